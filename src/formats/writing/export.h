/* Formats that hold many tensors in one file. Any range of such a file can be made on its own, so
 * export/ serves it and an edit writes it from the one description. */
#pragma once

#include "base/window.h"
#include "formats/writing/contents.h"
#include "model/names/tensor_paths.h"
#include "output/output.h"

/* A model may have a million members in each of four exports, so their sizes and offsets are not
 * kept: a row adds its member's size to the cursor's `part`. */
struct export_layout {
    const struct model *model;
    const struct tensor_path *candidates; /* by the names that they would have */
    const uint8_t *roles; /* an enum role for each of those; NULL if all are weights */
    uint32_t *members;    /* positions among those, which the format may sort */
    size_t count;
    uint64_t data_size;          /* for a format that needs it before the data */
    atomic_uint_least32_t *crcs; /* by member, for a format that wants them; 0 until known */
    const struct rows *rows;
    const char *metadata; /* for a format that has any, as it spells it */
};

static inline const struct tensor_path *export_member(const struct export_layout *layout,
                                                      size_t number)
{
    return &layout->candidates[layout->members[number]];
}

struct export_format {
    struct content_rules rules;
    /* Fills in the rows, and whatever else they need. */
    bool (*lay_out)(struct export_layout *layout, struct arena *arena, struct error *error);
    row_function *put_row; /* its context is the layout */
};

/* For a file of some of an edit's tensors. */
bool export_lay_out(struct export_layout *layout, struct model_edit *edit, struct contents contents,
                    const struct export_format *format, struct error *error);

/* Creates, fills and syncs an output that has been begun. */
bool export_fill(struct output *output, const struct model_edit *edit, struct export_layout *layout,
                 const struct export_format *format, struct error *error);

/* The two halves of a writer for such a format. */
void *export_prepare(struct model_edit *edit, const struct export_format *format,
                     struct error *error);
bool export_write(struct model_edit *edit, void *prepared, struct error *error);

/* Writes a changed copy of a model. Each writer lies beside the reader of its format. */
#pragma once

#include "model/names/labels.h"

/* What becomes of one tensor of the model. */
struct tensor_edit {
    const struct tensor *original;
    enum role role;
    const struct tensor *values; /* the original, or what takes its place; NULL if it is left out */
    struct span path;            /* in by-name/, once renamed */
    struct span name;            /* what the path spells, or the path if the name does not tell */
    const struct tensor *dropped; /* what its values were when --drop left it out; or NULL */
    bool is_renamed;
    bool is_replaced;
};

struct model_edit {
    const struct model *model;
    const struct tensor_set *set;
    const struct tensor_label *labels;
    /* A tensor that only says how the others belong together, and so is the writer's; or NULL. */
    const struct tensor *structure;
    struct tensor_edit *tensors; /* by a tensor's number; any inner constants follow the set's */
    size_t count;
    struct buffer inputs; /* a pointer to each model that values come from, its own first */
    bool only_sets_values;
    bool keeps_buffers;  /* even under --weights, since the writer needs them */
    uint32_t cast_dtype; /* of the last --cast; DTYPE_INVALID without one */

    const char *destination;
    bool by_name;        /* an object-based checkpoint is not to stay one */
    bool force;          /* what is at the destination may be replaced */
    uint64_t shard_size; /* in bytes; 0 for the usual */

    struct arena arena;
    struct problems notes;           /* what the copy loses or changes unasked */
    atomic_uint_least64_t *progress; /* counts the bytes that are written; or NULL */
};

static inline bool is_reshaped(const struct tensor_edit *entry)
{
    return entry->values && !shape_equal(entry->values->shape, entry->original->shape);
}

/* See struct tensor_label. */
static inline bool holds_scales(const struct model_edit *edit, const struct tensor_edit *entry)
{
    return entry->original->set == edit->set &&
           edit->labels[tensor_number(entry->original)].holds_scales;
}

/* The entry of a tensor of the model, or NULL for any other. */
struct tensor_edit *edit_entry_of(const struct model_edit *edit, const struct tensor *tensor);

void edit_note(struct model_edit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

struct writer {
    const char *title;

    /* Refuses what the format cannot hold and a destination that may not be written, and leaves out
     * what the copy has no place for. Writes nothing. Returns what `write` needs. */
    void *(*prepare)(struct model_edit *edit, struct error *error);

    /* The destination appears whole and synced, or stays as it was. */
    bool (*write)(struct model_edit *edit, void *prepared, struct error *error);

    bool holds_graph; /* and so is of use even without tensors */
    bool writes_shards;
    bool needs_buffers; /* its loader misses a counter as it would a weight */
};

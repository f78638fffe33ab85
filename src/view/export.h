/* What export/ shares among its formats: which tensors go in, and under what names. */
#pragma once

#include "base/window.h"
#include "model/labels.h"

struct export_member {
    struct span name;
    const struct tensor *tensor;
    uint64_t offset;
    uint64_t size;
};

struct export_layout {
    const struct model *model;
    struct export_member *members; /* by name, until the format sorts them */
    size_t count;
    uint64_t members_size; /* all of them together, as the format stores them */
    const struct rows *rows;
};

struct export_format {
    bool (*can_hold)(const struct tensor *tensor);
    /* Fills in the offsets, the sizes and the rows. */
    bool (*lay_out)(struct export_layout *layout, struct arena *arena, struct error *error);
    row_function *put_row; /* its context is the layout */
};

extern const struct export_format safetensors_format, npz_format;

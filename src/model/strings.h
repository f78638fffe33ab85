/* Tensors whose elements vary in size: strings, and variants as they are stored. */
#pragma once

#include "model/piece.h"

struct string_totals {
    uint64_t bytes;
    uint64_t longest;
};

bool strings_measure(const struct tensor *tensor, struct string_totals *totals,
                     struct error *error);

/* From the bytes of all elements, end to end. */
bool strings_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                  struct error *error);

/* Visits elements in any order, fastest in ascending order. Zero all but `tensor` to start, and do
 * not copy it afterwards. Nothing of a checkpoint is visited before it has been verified. */
struct string_reader {
    const struct tensor *tensor;
    struct region string; /* the current element; its source is NULL if a constant leaves it out */

    struct piece *piece;
    struct open_piece open;
    struct element_cursor cursor;
    uint64_t next; /* within the piece, of the element at the cursor */
    struct reader lengths;
    struct reader bytes;
};

void string_reader_free(struct string_reader *strings);

/* Makes that element the current one. */
bool string_seek(struct string_reader *strings, uint64_t element, struct error *error);

/* A range of the current element. */
bool string_read(struct string_reader *strings, uint64_t offset, void *out, size_t size,
                 struct error *error);

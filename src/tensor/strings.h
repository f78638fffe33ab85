/* Tensors whose elements vary in size: strings, and variants as they are stored. */
#pragma once

#include "io/reader.h"
#include "tensor/storage.h"

bool strings_measure(const struct tensor *tensor, struct string_totals *totals,
                     struct error *error);

/* From the bytes of all elements, end to end. */
bool strings_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                  struct error *error);

/* Visits elements in any order, fastest in ascending order. Zero all but `tensor` to start. Nothing
 * that has a checksum is visited before it has been verified. */
struct string_reader {
    const struct tensor *tensor;
    struct region string; /* the current element; its source may be NULL if it is empty */
    void *cursor;         /* the storage's own */
    struct reader bytes;
};

void string_reader_free(struct string_reader *strings);

/* Makes that element the current one. */
bool string_seek(struct string_reader *strings, uint64_t element, struct error *error);

/* A range of the current element. */
bool string_read(struct string_reader *strings, uint64_t offset, void *out, size_t size,
                 struct error *error);

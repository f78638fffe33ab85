/* Fields of tab-separated files. Each call ends its field with a tab, which tsv_end_row replaces.
 */
#pragma once

#include "tensor/shape.h"

/* A name from a model; "-" if it is empty. */
void tsv_name(struct buffer *row, struct span name);

/* Text that needs no escaping. */
static inline void tsv_span(struct buffer *row, struct span text)
{
    buffer_add_span(row, text);
    buffer_add_char(row, '\t');
}

static inline void tsv_plain(struct buffer *row, const char *text)
{
    tsv_span(row, span_of(text));
}

void tsv_number(struct buffer *row, uint64_t number);
void tsv_shape(struct buffer *row, struct shape shape);
void tsv_end_row(struct buffer *row);

/* Fields of tab-separated files. Each call ends its field with a tab, which tsv_end_row replaces.
 */
#pragma once

#include "format/shape.h"

/* A name from a model; "-" if it is empty. */
void tsv_name(struct buffer *row, struct span name);

/* Text that needs no escaping. */
void tsv_plain(struct buffer *row, const char *text);

void tsv_number(struct buffer *row, uint64_t number);
void tsv_shape(struct buffer *row, struct shape shape);
void tsv_end_row(struct buffer *row);

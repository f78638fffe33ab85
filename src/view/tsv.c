#include "view/tsv.h"

#include "base/escape.h"

void tsv_name(struct buffer *row, struct span name)
{
    escape(row, name, ESCAPE_NAME);
    buffer_add_span(row, name.size ? SPAN("\t") : SPAN("-\t"));
}

void tsv_number(struct buffer *row, uint64_t number)
{
    buffer_add_decimal(row, number);
    buffer_add_char(row, '\t');
}

void tsv_shape(struct buffer *row, struct shape shape)
{
    shape_print(row, shape);
    buffer_add_char(row, '\t');
}

void tsv_end_row(struct buffer *row)
{
    if (!row->failed)
        row->data[row->size - 1] = '\n';
}

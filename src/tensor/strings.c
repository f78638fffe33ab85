#include "tensor/strings.h"

#include "base/window.h"

bool strings_measure(const struct tensor *tensor, struct string_totals *totals, struct error *error)
{
    *totals = (struct string_totals){0};
    return tensor->fault ? fail_with(error, tensor->fault)
                         : tensor->storage->measure_strings(tensor, totals, error);
}

void string_reader_free(struct string_reader *strings)
{
    if (strings->cursor)
        strings->tensor->storage->free_cursor(strings->cursor);
    strings->cursor = NULL;
    reader_free(&strings->bytes);
}

bool string_seek(struct string_reader *strings, uint64_t element, struct error *error)
{
    const struct tensor *tensor = strings->tensor;
    return tensor->fault ? fail_with(error, tensor->fault)
                         : tensor->storage->seek_string(strings, element, error);
}

bool string_read(struct string_reader *strings, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    if (!size)
        return true;
    if (strings->bytes.source != strings->string.source) {
        reader_free(&strings->bytes);
        strings->bytes = reader_on(strings->string.source, error);
    }
    strings->bytes.error = error;
    return reader_copy(&strings->bytes, strings->string.offset + offset, out, size);
}

static bool put_string(void *context, struct row_cursor *cursor, struct window *window,
                       struct error *error)
{
    struct string_reader *strings = context;
    if (!string_seek(strings, cursor->row++, error))
        return false;
    struct overlap wanted = window_claim(window, strings->string.size);
    return string_read(strings, wanted.offset, wanted.out, wanted.size, error);
}

static void *measure_rows(const void *subject, struct arena *arena, struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = subject};
    return rows_measure(strings.tensor->elements, put_string, &strings, arena, error);
}

bool strings_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                  struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = tensor};
    const struct rows *rows = memo_get(tensor->set->memo, measure_rows, tensor, error);
    return rows && rows_read(rows, put_string, &strings, window_on(offset, out, size), error);
}

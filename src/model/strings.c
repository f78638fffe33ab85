#include "model/strings.h"

#include "base/window.h"
#include "model/partition.h"

bool strings_measure(const struct tensor *tensor, struct string_totals *totals, struct error *error)
{
    *totals = (struct string_totals){0};
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    for (size_t i = 0; i < tensor->piece_count; i++) {
        struct piece *piece = &tensor->pieces[i];
        struct open_piece open;
        if (!piece_open(&open, piece, error))
            return false;
        /* Strings that seem empty are never read, so this is the only chance to verify them. */
        if (!open.elements.bytes && tensor->set->verification != VERIFY_NEVER &&
            !piece_verify(piece, NULL, error))
            return false;
        uint64_t repeats = piece->elements - open.elements.count;
        totals->bytes += open.elements.bytes + repeats * open.elements.last_size;
        totals->longest = MAX(totals->longest, open.elements.longest);
    }
    return true;
}

void string_reader_free(struct string_reader *strings)
{
    reader_free(&strings->lengths);
    reader_free(&strings->bytes);
}

static bool enter_piece(struct string_reader *strings, struct piece *piece, struct error *error)
{
    string_reader_free(strings);
    strings->piece = NULL;
    bool verify = strings->tensor->set->verification != VERIFY_NEVER;
    if ((verify && !piece_verify(piece, NULL, error)) || !piece_open(&strings->open, piece, error))
        return false;
    strings->piece = piece;
    strings->next = UINT64_MAX;
    strings->lengths = reader_on(strings->open.elements.region.source, error);
    strings->bytes = strings->lengths;
    return true;
}

bool string_seek(struct string_reader *strings, uint64_t element, struct error *error)
{
    if (strings->tensor->fault)
        return fail_with(error, strings->tensor->fault);
    uint64_t within;
    struct piece *piece = partition_holding(strings->tensor, element, strings->piece, &within);
    if (piece != strings->piece && !enter_piece(strings, piece, error))
        return false;
    const struct elements *elements = &strings->open.elements;
    if (!elements->count) {
        strings->string = (struct region){0};
        return true;
    }
    within = MIN(within, elements->count - 1);
    if (within + 1 == strings->next)
        return true;
    strings->lengths.error = error;
    if (within != strings->next &&
        !elements_seek(elements, &strings->lengths, within, &strings->cursor))
        return false;
    strings->next = within + 1;
    return elements_next_string(elements, &strings->lengths, &strings->cursor, &strings->string);
}

bool string_read(struct string_reader *strings, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    strings->bytes.error = error;
    return !size || reader_copy(&strings->bytes, strings->string.offset + offset, out, size);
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

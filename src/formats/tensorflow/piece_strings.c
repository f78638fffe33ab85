#include "formats/tensorflow/piece_strings.h"

#include "formats/tensorflow/piece.h"

bool pieces_measure_strings(const struct tensor *tensor, struct string_totals *totals,
                            struct error *error)
{
    for (size_t i = 0; i < tensor->partitions; i++) {
        struct piece *piece = &pieces_of(tensor)[i];
        struct open_piece open;
        if (!kind_of(piece)->open(&open, piece, error))
            return false;
        /* Strings that seem empty are never read, so this is the only chance to verify them. */
        if (!open.elements.bytes && tensor->set->verification != VERIFY_NEVER &&
            !kind_of(piece)->verify(piece, NULL, error))
            return false;
        uint64_t repeats = piece->elements - open.elements.count;
        totals->bytes += open.elements.bytes + repeats * open.elements.last_size;
        totals->longest = MAX(totals->longest, open.elements.longest);
    }
    return true;
}

struct cursor {
    struct piece *piece;
    struct open_piece open;
    struct element_cursor at;
    uint64_t next; /* within the piece, of the element at `at` */
    struct reader lengths;
};

void pieces_free_cursor(void *cursor)
{
    reader_free(&((struct cursor *)cursor)->lengths);
    free(cursor);
}

static bool enter_piece(struct cursor *cursor, struct piece *piece, struct error *error)
{
    reader_free(&cursor->lengths);
    cursor->piece = NULL;
    bool verify = piece->tensor->set->verification != VERIFY_NEVER;
    if ((verify && !kind_of(piece)->verify(piece, NULL, error)) ||
        !kind_of(piece)->open(&cursor->open, piece, error))
        return false;
    cursor->piece = piece;
    cursor->next = UINT64_MAX;
    cursor->lengths = reader_on(cursor->open.elements.region.source, error);
    return true;
}

bool pieces_seek_string(struct string_reader *strings, uint64_t element, struct error *error)
{
    if (!strings->cursor && !(strings->cursor = calloc(1, sizeof(struct cursor))))
        return fail_memory(error);
    struct cursor *cursor = strings->cursor;
    uint64_t within;
    struct piece *pieces = pieces_of(strings->tensor);
    size_t likely = cursor->piece ? (size_t)(cursor->piece - pieces) : 0;
    struct piece *piece = &pieces[partition_holding(&pieces_as_partitions, strings->tensor, element,
                                                    likely, &within)];
    if (piece != cursor->piece) {
        /* The next piece's source may take the address of this one's. */
        reader_free(&strings->bytes);
        strings->bytes = (struct reader){0};
        if (!enter_piece(cursor, piece, error))
            return false;
    }

    const struct elements *elements = &cursor->open.elements;
    if (!elements->count) {
        strings->string = (struct region){0};
        return true;
    }
    within = MIN(within, elements->count - 1);
    if (within + 1 == cursor->next)
        return true;
    cursor->lengths.error = error;
    if (within != cursor->next && !elements_seek(elements, &cursor->lengths, within, &cursor->at))
        return false;
    cursor->next = within + 1;
    return elements_next_string(elements, &cursor->lengths, &cursor->at, &strings->string);
}

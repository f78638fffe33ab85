#include "tensor/string_chain.h"

#include "tensor/strings.h"

#define STRINGS_PER_MARK 256

struct chain {
    struct region region;
    string_step *step;
};

struct chain_index {
    struct string_totals totals;
    const uint64_t *marks;
};

struct chain_cursor {
    const struct chain_index *index;
    struct reader reader;
    uint64_t element; /* the one that `at` stands for */
    uint64_t at;
};

static void *index_chain(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    const struct chain *chain = tensor->stored;
    AUTO(reader_free) struct reader reader = reader_on(chain->region.source, error);
    AUTO(buffer_free) struct buffer marks = {0};
    struct chain_index *index = ARENA_NEW(arena, struct chain_index, 1, error);
    uint64_t at = chain->region.offset;
    if (!index ||
        (tensor->set->verification != VERIFY_NEVER && !source_verify(reader.source, error)))
        return NULL;
    for (uint64_t i = 0; i < tensor->elements; i++) {
        struct region string;
        if (i % STRINGS_PER_MARK == 0)
            BUFFER_PUSH(&marks, at);
        if (!chain->step(&reader, chain->region, &at, &string))
            return NULL;
        index->totals.bytes += string.size;
        index->totals.longest = MAX(index->totals.longest, string.size);
    }
    index->marks = arena_adopt(arena, &marks, error);
    return index->marks ? index : NULL;
}

static bool measure_chain(const struct tensor *tensor, struct string_totals *totals,
                          struct error *error)
{
    const struct chain_index *index = memo_get(tensor->set->memo, index_chain, tensor, error);
    if (index)
        *totals = index->totals;
    return index;
}

static bool start_cursor(struct string_reader *strings, struct error *error)
{
    const struct tensor *tensor = strings->tensor;
    const struct chain *chain = tensor->stored;
    const struct chain_index *index = memo_get(tensor->set->memo, index_chain, tensor, error);
    if (!index)
        return false;
    struct chain_cursor *cursor = strings->cursor = malloc(sizeof *cursor);
    if (!cursor)
        return fail_memory(error);
    *cursor = (struct chain_cursor){index, reader_on(chain->region.source, error), 0,
                                    chain->region.offset};
    return true;
}

static bool seek_chain(struct string_reader *strings, uint64_t element, struct error *error)
{
    const struct chain *chain = strings->tensor->stored;
    if (!strings->cursor && !start_cursor(strings, error))
        return false;
    struct chain_cursor *cursor = strings->cursor;
    cursor->reader.error = error;
    if (element < cursor->element || element - cursor->element >= STRINGS_PER_MARK) {
        cursor->element = element - element % STRINGS_PER_MARK;
        cursor->at = cursor->index->marks[element / STRINGS_PER_MARK];
    }
    for (; cursor->element <= element; cursor->element++)
        if (!chain->step(&cursor->reader, chain->region, &cursor->at, &strings->string))
            return false;
    return true;
}

static void free_cursor(void *cursor)
{
    if (cursor)
        reader_free(&((struct chain_cursor *)cursor)->reader);
    free(cursor);
}

static struct region place_of_chain(const struct tensor *tensor)
{
    return ((const struct chain *)tensor->stored)->region;
}

bool store_as_chain(struct tensor_list *list, struct tensor *tensor, struct region region,
                    string_step *step, struct error *error)
{
    static const struct storage storage = {.place = place_of_chain,
                                           .measure_strings = measure_chain,
                                           .seek_string = seek_chain,
                                           .free_cursor = free_cursor};
    struct chain *chain = ARENA_NEW(list->arena, struct chain, 1, error);
    if (!chain)
        return false;
    *chain = (struct chain){region, step};
    tensor->storage = &storage;
    tensor->stored = chain;
    return true;
}

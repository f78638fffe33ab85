#include "model/names/folding.h"

#include "model/names/braces.h"

#define DEEPEST_BRANCH 64 /* what lies below is listed as it is */
#define MOST_WORDS 6      /* in one pair of braces */

struct folder {
    item_order *order;
    struct foldable *spare; /* room for all */
    struct buffer text;     /* of the names so far, up to the block that is being folded */
    struct buffer names;
    struct arena *arena;
    struct error *error;
};

static void folder_free(struct folder *folder)
{
    free(folder->spare);
    buffer_free(&folder->text);
    buffer_free(&folder->names);
}

/* Names that start alike, in natural order. Each row has `copies` members that have been folded
 * already, and the first stands for them. */
struct block {
    struct foldable *members;
    size_t rows;
    size_t copies;
    size_t offset; /* how much of each row's name the text covers */
};

static struct foldable *row_of(struct block block, size_t row)
{
    return block.members + row * block.copies;
}

static struct span rest_of(struct block block, size_t row)
{
    return span_from(row_of(block, row)->name, block.offset);
}

static int compare_rows(struct block a, size_t a_row, struct block b, size_t b_row,
                        item_order *order)
{
    int result = span_compare(rest_of(a, a_row), rest_of(b, b_row));
    return result || !order ? result : order(row_of(a, a_row)->item, row_of(b, b_row)->item);
}

/* Rows with the same name share a line. */
static bool add_rows(struct folder *folder, struct block block)
{
    size_t size = folder->text.size;
    for (size_t first = 0, past = 0; first < block.rows; first = past) {
        while (past < block.rows && compare_rows(block, first, block, past, folder->order) == 0)
            past++;
        buffer_add_span(&folder->text, rest_of(block, first));
        struct folded_name name = {.text = buffer_span(&folder->text),
                                   .members = row_of(block, first),
                                   .count = (past - first) * block.copies};
        if (!arena_keep(folder->arena, &name.text, folder->error))
            return false;
        sort_items(row_of(block, first), name.count, sizeof *block.members, natural_order);
        BUFFER_PUSH(&folder->names, name);
        folder->text.size = size;
    }
    return true;
}

/* The rows of a block that go on with one token. */
struct branch {
    struct name_token token;
    struct block block;            /* past the token */
    const struct foldable *leader; /* the members of the first branch that it folds with */
};

/* A scope that ends here has an empty counter, so that "dense/" folds with "dense_1/". */
static struct branch branch_at(struct block block, size_t first)
{
    struct name_token token = first_token(rest_of(block, first));
    size_t past = first + 1;
    while (past < block.rows && span_equal(first_token(rest_of(block, past)).text, token.text))
        past++;
    if (!token.text.size || ends_scope(token.text.data[0]))
        token = (struct name_token){.text = SPAN(""), .kind = TOKEN_COUNTER};
    struct block rows = {.members = row_of(block, first),
                         .rows = past - first,
                         .copies = block.copies,
                         .offset = block.offset + token.text.size};
    return (struct branch){.token = token, .block = rows, .leader = rows.members};
}

static int compare_contents(const struct branch *a, const struct branch *b, item_order *order)
{
    int result = ORDER(a->token.kind, b->token.kind);
    if (!result)
        result = ORDER(a->block.rows, b->block.rows);
    for (size_t row = 0; !result && row < a->block.rows; row++)
        result = compare_rows(a->block, row, b->block, row, order);
    return result;
}

static int by_leader(const void *a, const void *b)
{
    const struct branch *first = a;
    const struct branch *second = b;
    int result = ORDER(first->leader, second->leader);
    return result ? result : ORDER(first->block.members, second->block.members);
}

static int by_contents(const void *a, const void *b, void *folder)
{
    int result = compare_contents(a, b, ((const struct folder *)folder)->order);
    return result ? result : by_leader(a, b);
}

static size_t most_in_braces(enum token_kind kind)
{
    if (kind == TOKEN_MARK)
        return 1;
    return kind == TOKEN_WORD ? MOST_WORDS : SIZE_MAX;
}

/* Makes neighbours of the branches that fold together. */
static void group_branches(struct folder *folder, struct branch *branches, size_t count)
{
    qsort_r(branches, count, sizeof *branches, by_contents, folder);
    for (size_t first = 0, i = 1; i < count; i++) {
        if (i - first < most_in_braces(branches[i].token.kind) &&
            compare_contents(&branches[first], &branches[i], folder->order) == 0)
            branches[i].leader = branches[first].leader;
        else
            first = i;
    }
    sort_items(branches, count, sizeof *branches, by_leader);
}

static size_t group_size(const struct branch *branches, size_t count)
{
    size_t size = 1;
    while (size < count && branches[size].leader == branches->leader)
        size++;
    return size;
}

/* Each group becomes a block, whose rows hold those of all its branches. */
static void merge_groups(struct folder *folder, struct block whole, const struct branch *branches,
                         size_t count)
{
    struct foldable *out = folder->spare;
    for (size_t first = 0, size; first < count; first += size) {
        size = group_size(branches + first, count - first);
        for (size_t row = 0; row < branches[first].block.rows; row++)
            for (size_t i = first; i < first + size; i++)
                out = mempcpy(out, row_of(branches[i].block, row), whole.copies * sizeof *out);
    }
    memcpy(whole.members, folder->spare, whole.rows * whole.copies * sizeof *out);
}

static bool fold_block(struct folder *folder, struct block block, unsigned depth);

static bool fold_branches(struct folder *folder, struct block whole, unsigned depth)
{
    AUTO(buffer_free) struct buffer list = {0};
    for (size_t row = 0; row < whole.rows;) {
        struct branch branch = branch_at(whole, row);
        BUFFER_PUSH(&list, branch);
        row += branch.block.rows;
    }
    if (!buffer_ok(&list, folder->error))
        return false;
    struct branch *branches = BUFFER_ITEMS(&list, struct branch);
    size_t count = BUFFER_COUNT(&list, struct branch);
    group_branches(folder, branches, count);
    merge_groups(folder, whole, branches, count);

    size_t text_size = folder->text.size;
    struct foldable *members = whole.members;
    for (size_t first = 0, size; first < count; first += size) {
        size = group_size(branches + first, count - first);
        struct block block = branches[first].block;
        block.members = members;
        block.copies *= size;
        print_in_braces(&folder->text, &branches[first].token, size, sizeof *branches);
        if (!fold_block(folder, block, depth + 1))
            return false;
        folder->text.size = text_size;
        members += block.rows * block.copies;
    }
    return true;
}

static bool fold_block(struct folder *folder, struct block block, unsigned depth)
{
    struct span first = rest_of(block, 0);
    struct span last = rest_of(block, block.rows - 1);
    if (span_equal(first, last) || depth == DEEPEST_BRANCH)
        return add_rows(folder, block);
    size_t shared = shared_tokens_size(first, last);
    buffer_add_span(&folder->text, span_head(first, shared));
    block.offset += shared;
    return fold_branches(folder, block, depth);
}

bool fold_names(struct foldable *foldables, size_t count, item_order *order,
                struct folded_names *folded, struct arena *arena, struct error *error)
{
    *folded = (struct folded_names){0};
    if (!count)
        return true;
    AUTO(folder_free)
    struct folder folder = {
        .order = order, .spare = malloc(count * sizeof *foldables), .arena = arena, .error = error};
    if (!folder.spare)
        return fail_memory(error);
    sort_items(foldables, count, sizeof *foldables, natural_order);
    struct block all = {.members = foldables, .rows = count, .copies = 1};
    if (!fold_block(&folder, all, 0) || !buffer_ok(&folder.text, error))
        return false;
    folded->count = BUFFER_COUNT(&folder.names, struct folded_name);
    folded->items = arena_adopt(arena, &folder.names, error);
    return folded->items;
}

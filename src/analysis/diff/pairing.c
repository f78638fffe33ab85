#include "analysis/diff/pairing.h"

#include "model/inner_weights.h"

struct candidate {
    struct tensor_path entry;
    struct span key; /* its path, less any scope that is ignored */
    uint32_t crc;
    bool has_crc; /* only under MATCH_CONTENT, and only if it could be read */
    bool is_paired;
};

struct side_list {
    struct candidate *items;
    size_t count;
};

static bool list_weight_names(const struct model *model, struct sorted_names *names,
                              struct arena *arena, struct error *error)
{
    const struct tensor_label *labels = model_labels(model, error);
    const struct tensor_paths *paths = labels ? by_name_paths(model, error) : NULL;
    struct span *items = paths ? ARENA_NEW(arena, struct span, paths->count, error) : NULL;
    *names = (struct sorted_names){items, 0, sizeof *items};
    for (size_t i = 0; items && i < paths->count; i++)
        if (labels[tensor_number(paths->sorted[i].tensor)].role == ROLE_WEIGHT)
            items[names->count++] = paths->sorted[i].path;
    return items;
}

static bool scopes_of_models(const struct model *a, const struct model *b, struct scopes *scopes,
                             struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct sorted_names a_names;
    struct sorted_names b_names;
    if (!list_weight_names(a, &a_names, &scratch, error) ||
        !list_weight_names(b, &b_names, &scratch, error))
        return false;
    *scopes = scopes_to_ignore(a_names, b_names);
    return true;
}

struct request {
    enum matching matching;
    bool weights_only;
    struct arena scratch;
    struct buffer pairs;
};

static void request_free(struct request *request)
{
    arena_free(&request->scratch);
    buffer_free(&request->pairs);
}

static bool is_wanted(const struct request *request, const struct tensor_label *label)
{
    if (request->weights_only)
        return label->role == ROLE_WEIGHT;
    return !label->holds_names; /* those are compared by the pairing itself */
}

static bool list_side(struct request *request, const struct model *model, struct span scope,
                      struct side_list *side, struct error *error)
{
    bool by_name = request->matching == MATCH_NAME;
    const struct tensor_label *labels = NULL;
    if ((by_name || request->weights_only) && !(labels = model_labels(model, error)))
        return false;
    const struct tensor_paths *paths =
        by_name ? by_name_paths(model, error) : shown_paths(model, error);
    const struct tensor_paths *inner = paths ? inner_weights(model, error) : NULL;
    if (!inner || !(side->items = ARENA_NEW(&request->scratch, struct candidate,
                                            paths->count + inner->count, error)))
        return false;
    side->count = 0;
    for (size_t i = 0; i < paths->count + inner->count; i++) {
        bool is_inner = i >= paths->count;
        struct tensor_path entry = is_inner ? inner->sorted[i - paths->count] : paths->sorted[i];
        struct candidate candidate = {entry, without_scope(entry.path, scope)};
        if (labels && !is_inner && !is_wanted(request, &labels[tensor_number(entry.tensor)]))
            continue;
        if (request->matching == MATCH_CONTENT) {
            candidate.has_crc = tensor_crc32c(entry.tensor, &candidate.crc, error);
            if (!candidate.has_crc && !error_is_permanent(error))
                return false;
        }
        side->items[side->count++] = candidate;
    }
    return true;
}

/* Each of these orders makes one round of pairing: those that are equal in it belong together. */

static int by_key(const void *a, const void *b)
{
    return span_compare(((const struct candidate *)a)->key, ((const struct candidate *)b)->key);
}

static int by_content(const void *a, const void *b)
{
    const struct candidate *x = a;
    const struct candidate *y = b;
    if (x->crc != y->crc)
        return ORDER(x->crc, y->crc);
    return tensor_type_compare(x->entry.tensor, y->entry.tensor);
}

static int by_content_and_key(const void *a, const void *b)
{
    int order = by_content(a, b);
    return order ? order : by_key(a, b);
}

static void pair_equal(struct buffer *pairs, struct side_list a, struct side_list b,
                       int (*order_of)(const void *, const void *))
{
    bool needs_crc = order_of != by_key;
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        struct candidate *x = &a.items[i];
        struct candidate *y = &b.items[j];
        int order = order_of(x, y);
        if (x->is_paired || (needs_crc && !x->has_crc) || order < 0) {
            i++;
        } else if (y->is_paired || (needs_crc && !y->has_crc) || order > 0) {
            j++;
        } else {
            struct pair pair = {x->entry, y->entry, by_key(x, y) ? CHANGE_RENAMED : CHANGE_NONE};
            BUFFER_PUSH(pairs, pair);
            x->is_paired = y->is_paired = true;
        }
    }
}

static void sort_sides(struct side_list a, struct side_list b,
                       int (*order_of)(const void *, const void *))
{
    sort_items(a.items, a.count, sizeof *a.items, order_of);
    sort_items(b.items, b.count, sizeof *b.items, order_of);
}

static enum nesting nesting_of(const struct model *model)
{
    const struct format *format = model->location.format;
    return format->nesting ? format->nesting(model) : NESTING_UNKNOWN;
}

/* Whether "base/conv/kernel" of one may be "conv/kernel" of the other. */
static bool nest_differently(const struct model *a, const struct model *b)
{
    enum nesting of_a = nesting_of(a);
    enum nesting of_b = nesting_of(b);
    return of_a != NESTING_UNKNOWN && of_b != NESTING_UNKNOWN && of_a != of_b;
}

struct ending {
    struct candidate *candidate;
    bool is_of_a;
};

/* From the last byte back, so that a key is followed by those that add scopes to it. */
static int by_ending(const void *a, const void *b)
{
    struct span x = ((const struct ending *)a)->candidate->key;
    struct span y = ((const struct ending *)b)->candidate->key;
    for (; x.size && y.size; x.size--, y.size--) {
        char of_x = x.data[x.size - 1];
        char of_y = y.data[y.size - 1];
        if (of_x != of_y)
            return of_x == '/' ? -1 : of_y == '/' ? 1 : ORDER(of_x, of_y);
    }
    return ORDER(x.size, y.size);
}

static bool adds_scopes(struct ending longer, struct ending shorter)
{
    struct span key = longer.candidate->key;
    struct span end = shorter.candidate->key;
    return key.size > end.size && key.data[key.size - end.size - 1] == '/' &&
           span_equal(span_from(key, key.size - end.size), end);
}

/* Pairs LAYER/WEIGHT with SCOPE/LAYER/WEIGHT, if nothing else on either side ends so. */
static bool pair_endings(struct request *request, struct side_list a, struct side_list b,
                         size_t *paired, struct error *error)
{
    size_t count = a.count + b.count;
    struct ending *all = ARENA_NEW(&request->scratch, struct ending, count, error);
    if (!all)
        return false;
    for (size_t i = 0; i < count; i++)
        all[i] = (struct ending){i < a.count ? &a.items[i] : &b.items[i - a.count], i < a.count};
    sort_items(all, count, sizeof *all, by_ending);
    for (size_t i = 0; i + 1 < count; i++) {
        struct candidate *x = all[all[i].is_of_a ? i : i + 1].candidate;
        struct candidate *y = all[all[i].is_of_a ? i + 1 : i].candidate;
        if (all[i].is_of_a == all[i + 1].is_of_a || x->is_paired || y->is_paired ||
            !span_contains(all[i].candidate->key, "/") || !adds_scopes(all[i + 1], all[i]) ||
            (i + 2 < count && adds_scopes(all[i + 2], all[i])))
            continue;
        struct pair pair = {x->entry, y->entry};
        BUFFER_PUSH(&request->pairs, pair);
        x->is_paired = y->is_paired = true;
        ++*paired;
    }
    return true;
}

static int pair_order(const void *a, const void *b)
{
    int order = span_compare(pair_path(a), pair_path(b));
    return order ? order
                 : ORDER(!((const struct pair *)a)->a.tensor, !((const struct pair *)b)->a.tensor);
}

bool pair_tensors(struct pairing *pairing, const struct model *a_model, const struct model *b_model,
                  enum matching matching, bool weights_only, struct arena *arena,
                  struct error *error)
{
    AUTO(request_free) struct request request = {matching, weights_only};
    struct buffer *pairs = &request.pairs;
    struct side_list a;
    struct side_list b;
    *pairing = (struct pairing){.ignored = NO_SCOPES};
    if ((matching == MATCH_NAME && !scopes_of_models(a_model, b_model, &pairing->ignored, error)) ||
        !list_side(&request, a_model, pairing->ignored.a, &a, error) ||
        !list_side(&request, b_model, pairing->ignored.b, &b, error))
        return false;
    /* Many tensors are alike, such as biases of zeros. Those that stayed in place go first. */
    if (matching == MATCH_CONTENT) {
        sort_sides(a, b, by_content_and_key);
        pair_equal(pairs, a, b, by_content_and_key);
        pair_equal(pairs, a, b, by_content);
    }
    sort_sides(a, b, by_key);
    pair_equal(pairs, a, b, by_key);
    if (matching == MATCH_NAME && nest_differently(a_model, b_model) &&
        !pair_endings(&request, a, b, &pairing->by_ending, error))
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!a.items[i].is_paired)
            buffer_add(pairs, &(struct pair){.a = a.items[i].entry}, sizeof(struct pair));
    for (size_t i = 0; i < b.count; i++)
        if (!b.items[i].is_paired)
            buffer_add(pairs, &(struct pair){.b = b.items[i].entry}, sizeof(struct pair));
    pairing->count = BUFFER_COUNT(pairs, struct pair);
    sort_items(pairs->data, pairing->count, sizeof(struct pair), pair_order);
    return (pairing->pairs = arena_adopt(arena, pairs, error));
}

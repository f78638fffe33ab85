/* Weights with the same name in both models, apart from a prefix that either puts on its names. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/steps.h"

#define MOST_PREFIX_PARTS 8
#define SAMPLES 256
#define LONGEST_CYCLE 1024

struct named_weight {
    struct span name;
    struct weight *weight; /* NULL if several have the name */
};

struct name_list {
    struct buffer items; /* by name */
    struct span prefixes[MOST_PREFIX_PARTS + 1];
    size_t prefix_count;
};

static void name_list_free(struct name_list *list)
{
    buffer_free(&list->items);
}

/* Those that at least three in four of the given names start with. The first is empty. */
static void find_prefixes(struct name_list *list, const struct span *given, size_t count)
{
    struct span middle = count ? given[count / 2] : SPAN("");
    list->prefixes[list->prefix_count++] = SPAN("");
    for (size_t i = 0; i < middle.size && list->prefix_count < COUNT_OF(list->prefixes); i++) {
        struct span prefix = span_head(middle, i + 1);
        if (middle.data[i] != '.')
            continue;
        size_t first = span_lower_bound(prefix, given, count, sizeof *given);
        size_t last = first + (count - count / 4) - 1;
        if (last < count && span_has_prefix(given[last], prefix))
            list->prefixes[list->prefix_count++] = prefix;
    }
}

static bool list_names(struct name_list *list, struct model_side *side)
{
    AUTO(buffer_free) struct buffer given = {0};
    for (struct weight *weight = side->weights; weight < side->weights + side->count; weight++) {
        struct named_weight named = {.name = weight->hints.site.name, .weight = weight};
        if (weight->is_weight && named.name.size)
            BUFFER_PUSH(&list->items, named);
    }
    struct named_weight *items = BUFFER_ITEMS(&list->items, struct named_weight);
    size_t count = BUFFER_COUNT(&list->items, struct named_weight);
    sort_items(items, count, sizeof *items, span_order);
    for (size_t i = 0; i < count; i++)
        if (items[i].weight->hints.site.has_given_name)
            BUFFER_PUSH(&given, items[i].name);
    for (size_t i = 1; i < count; i++) {
        if (span_equal(items[i - 1].name, items[i].name)) {
            items[i - 1].weight = NULL;
            items[i].weight = NULL;
        }
    }
    find_prefixes(list, BUFFER_ITEMS(&given, struct span), BUFFER_COUNT(&given, struct span));
    return workspace_buffer_ok(side->work, &list->items) && workspace_buffer_ok(side->work, &given);
}

struct renaming {
    struct span from;
    struct span to;
};

/* Names that a converter made up have no prefix, and are looked for as they are. */
static struct weight *look_up(const struct name_list *list, const struct named_weight *named,
                              struct renaming renaming, struct buffer *text)
{
    bool is_renamed = span_has_prefix(named->name, renaming.from) && named->weight &&
                      named->weight->hints.site.has_given_name;
    text->size = 0;
    buffer_add_span(text, is_renamed ? renaming.to : SPAN(""));
    buffer_add_span(text, span_from(named->name, is_renamed ? renaming.from.size : 0));
    const struct named_weight *found =
        span_search(buffer_span(text), list->items.data,
                    BUFFER_COUNT(&list->items, struct named_weight), sizeof *found);
    return found && named->weight ? found->weight : NULL;
}

static struct renaming likeliest_renaming(const struct name_list *a, const struct name_list *b,
                                          struct buffer *text)
{
    const struct named_weight *items = BUFFER_ITEMS(&a->items, struct named_weight);
    size_t count = BUFFER_COUNT(&a->items, struct named_weight);
    size_t samples = MIN(count, SAMPLES);
    struct renaming best = {.from = SPAN(""), .to = SPAN("")};
    size_t most = 0;
    for (size_t n = 0; n < a->prefix_count * b->prefix_count; n++) {
        struct renaming renaming = {.from = a->prefixes[n / b->prefix_count],
                                    .to = b->prefixes[n % b->prefix_count]};
        size_t found = 0;
        for (size_t i = 0; i < samples; i++)
            found += look_up(b, &items[i * count / samples], renaming, text) != NULL;
        if (found > most) {
            best = renaming;
            most = found;
        }
    }
    return best;
}

void find_namesakes(struct model_side *a, struct model_side *b)
{
    AUTO(name_list_free) struct name_list of_a = {0};
    AUTO(name_list_free) struct name_list of_b = {0};
    AUTO(buffer_free) struct buffer text = {0};
    if (!list_names(&of_a, a) || !list_names(&of_b, b))
        return;
    struct renaming renaming = likeliest_renaming(&of_a, &of_b, &text);
    for (size_t i = 0; i < BUFFER_COUNT(&of_a.items, struct named_weight); i++) {
        const struct named_weight *named = &BUFFER_ITEMS(&of_a.items, struct named_weight)[i];
        struct weight *namesake = look_up(&of_b, named, renaming, &text);
        if (!named->weight || !namesake || namesake->namesake)
            continue;
        named->weight->namesake = namesake;
        namesake->namesake = named->weight;
    }
    workspace_buffer_ok(a->work, &text);
}

bool is_under_own_name(const struct weight *weight)
{
    return weight->partner_count == 1 && weight->partners[0] == weight->namesake;
}

bool do_names_agree(const struct model_side *a)
{
    size_t named = 0;
    size_t at_home = 0;
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!weight->namesake || !weight->hints.site.has_given_name || !is_kept(weight) ||
            weight->has_double)
            continue;
        if (weight->namesake->hints.use.evidence < EVIDENCE_GRAPH && weight->rank > 1 &&
            !shape_equal(weight->tensor->shape, weight->namesake->tensor->shape))
            return false;
        named++;
        at_home += is_under_own_name(weight);
    }
    return at_home && 2 * at_home >= named;
}

/* Names that were only renumbered lead away, and never back. An exporter renumbers none, and drops
 * those of what it folds. */
const struct weight *whose_name_it_has(const struct weight *weight)
{
    const struct weight *next = weight;
    bool is_exported = is_kept(weight) && weight->partners[0]->hints.use.evidence == EVIDENCE_GRAPH;
    for (int steps = 0; steps < LONGEST_CYCLE; steps++) {
        if (steps && is_exported && has_passed(next) && next->carrier)
            return weight->partners[0]->namesake;
        if (next->partner_count != 1 || next->has_double || !next->hints.site.has_given_name)
            return NULL;
        next = next->partners[0]->namesake;
        if (next && next->elements != weight->elements)
            return NULL;
        if (!next || next == weight)
            return next && steps ? weight->partners[0]->namesake : NULL;
    }
    return NULL;
}

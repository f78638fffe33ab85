/* smtool match of "model" and "other". The values of a weight that is called exact must all be in
 * its counterparts, and no weight may be lost between a model and itself. */
#include "analysis/match/match.h"
#include "fuzz.h"
#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "operand.h"
#include "values.h"

enum {
    STRICT = FOLDER_FIRST_FREE_FLAG,
    TOLERANT = STRICT << 1,
};

static const struct tensor *weight_at(const struct model *model, struct span path)
{
    struct error error;
    const struct tensor_paths *lists[] = {by_name_paths(model, &error),
                                          inner_weights(model, &error)};
    const struct tensor_path *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(lists); i++)
        found = span_search(path, lists[i]->sorted, lists[i]->count, sizeof *found);
    REQUIRE(found);
    const struct tensor *unpacked = model_unpacked(model, found->tensor);
    return unpacked ? unpacked : found->tensor;
}

static bool sort_numbers(struct buffer *numbers, const struct model *model,
                         const struct span *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(values_free) struct values values = {0};
        if (!values_read(&values, weight_at(model, paths[i])))
            return false;
        buffer_add_span(numbers, buffer_span(&values.numbers));
    }
    sort_items(numbers->data, BUFFER_COUNT(numbers, double), sizeof(double), number_order);
    return true;
}

/* Both are sorted, and a number counts as often as it comes. */
static bool is_among(const struct buffer *part, const struct buffer *whole)
{
    size_t found = 0;
    for (size_t at = 0; at < whole->size && found < part->size; at += sizeof(double))
        if (number_order(part->data + found, whole->data + at) == 0)
            found += sizeof(double);
    return found == part->size;
}

static void require_same_values(const struct model *a, const struct model *b,
                                const struct matched_weight *weight)
{
    AUTO(buffer_free) struct buffer x = {0};
    AUTO(buffer_free) struct buffer y = {0};
    if (!sort_numbers(&x, a, &weight->path, 1) ||
        !sort_numbers(&y, b, weight->counterparts, weight->counterpart_count))
        return;
    unsigned how = weight->finding.how;
    REQUIRE(how & HOW_CUT ? is_among(&y, &x) : is_among(&x, &y));
    if (!(how & (HOW_SPLIT | HOW_JOINED | HOW_CUT)) && weight->counterpart_count == 1)
        REQUIRE(x.size == y.size);
}

static void match_models(const struct model *a, const struct model *b, uint64_t flags, bool are_one)
{
    struct error error = {0};
    struct match_options options = {.absolute = flags & TOLERANT ? 1e-3 : 0,
                                    .is_strict = flags & STRICT,
                                    .progress = &(struct work_done){0}};
    AUTO(arena_free) struct arena arena = {0};
    budget_start_command();
    const struct match *match = models_match(a, b, &options, &arena, &error);
    if (!match) {
        require_explained(&error);
        return;
    }
    for (size_t i = 0; i < match->count; i++) {
        const struct matched_weight *weight = &match->weights[i];
        enum verdict verdict = weight->finding.verdict;
        REQUIRE(!match->is_matched || verdict_passes(verdict));
        if (verdict == VERDICT_EXACT)
            require_same_values(a, b, weight);
        if (are_one && !match->unreadable_count)
            REQUIRE(verdict != VERDICT_DIFFERS && verdict != VERDICT_MISSING);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    operand_visit_pairs(span_of_input(data, size), match_models);
    return 0;
}

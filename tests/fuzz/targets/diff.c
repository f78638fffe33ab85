/* smtool diff of "model" and "other". Each verdict is held against the elements themselves, and no
 * model may differ from itself. */
#include "analysis/diff/diff.h"
#include "analysis/diff/fit.h"
#include "analysis/diff/signatures.h"
#include "fuzz.h"
#include "operand.h"
#include "values.h"

enum {
    BY_NAME = FOLDER_FIRST_FREE_FLAG,
    BY_CONTENT = BY_NAME << 1,
    WEIGHTS_ONLY = BY_NAME << 2,
    TOLERANT = BY_NAME << 3,
    QUICK = BY_NAME << 4,
    COMPATIBLE = BY_NAME << 5,
};

static struct diff_options options_of(uint64_t flags)
{
    struct diff_options options = {.weights_only = flags & WEIGHTS_ONLY, .quick = flags & QUICK};
    if (flags & (BY_NAME | BY_CONTENT))
        options.matching = flags & BY_NAME ? MATCH_NAME : MATCH_CONTENT;
    if (flags & TOLERANT)
        options.tolerance = (struct tolerance){.absolute = 1e-3, .relative = 1e-2};
    return options;
}

static void require_true_verdict(const struct pair *pair)
{
    bool is_equal = pair->change == CHANGE_NONE || pair->change == CHANGE_RENAMED;
    if (!is_equal && pair->change != CHANGE_VALUES)
        return;
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    REQUIRE(a && b && !a->fault && !b->fault);
    REQUIRE(a->dtype == b->dtype && shape_equal(a->shape, b->shape));
    AUTO(values_free) struct values x = {0};
    AUTO(values_free) struct values y = {0};
    if (!values_read(&x, a) || !values_read(&y, b))
        return;
    bool has_same_bytes = span_equal(buffer_span(&x.bytes), buffer_span(&y.bytes));
    enum dtype_kind kind = tensor_dtype(a)->kind;
    if (kind == KIND_SIGNED || kind == KIND_UNSIGNED)
        REQUIRE(is_equal == has_same_bytes);
    if (is_equal)
        REQUIRE(values_equal(&x, &y));
    else
        REQUIRE(!has_same_bytes);
}

static void require_each_paired(const struct diff *diff)
{
    size_t of_a = 0;
    size_t of_b = 0;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        const struct pair *pair = &diff->pairing.pairs[i];
        of_a += pair->a.tensor && pair->a.tensor->set == &diff->a->tensors;
        of_b += pair->b.tensor && pair->b.tensor->set == &diff->b->tensors;
    }
    REQUIRE(of_a == diff->a->tensors.count && of_b == diff->b->tensors.count);
}

static void compare_tensors(const struct model *a, const struct model *b, uint64_t flags,
                            bool are_one)
{
    struct error error = {0};
    AUTO(diff_free) struct diff diff = {a, b, options_of(flags)};
    budget_start_command();
    if (!diff_tensors(&diff, &(struct work_done){0}, &error)) {
        require_explained(&error);
        return;
    }
    if (are_one)
        REQUIRE(diff.changed == diff.unreadable);
    if (!(flags & (BY_NAME | WEIGHTS_ONLY)))
        require_each_paired(&diff);
    for (size_t i = 0; i < diff.pairing.count && !(flags & (TOLERANT | QUICK)); i++)
        require_true_verdict(&diff.pairing.pairs[i]);
}

static void compare_graphs(const struct model *a, const struct model *b, uint64_t flags,
                           bool are_one)
{
    struct error error = {0};
    struct signature_options options = {.compatible = flags & COMPATIBLE, .graph = true};
    AUTO(signature_changes_free) struct signature_changes changes = {0};
    budget_start_command();
    if (!compare_signatures(a, b, options, &changes, &error))
        require_explained(&error);
    else if (are_one)
        REQUIRE(!changes.items.size && !changes.breaking);
}

static void compare_shapes(const struct model *a, const struct model *b, uint64_t flags,
                           bool are_one)
{
    struct error error = {0};
    struct fit fit = {0};
    AUTO(arena_free) struct arena arena = {0};
    budget_start_command();
    if (!find_fit(&fit, a, b, flags & BY_NAME, &arena, &error))
        require_explained(&error);
    else if (are_one)
        REQUIRE(!fit.misfit_count && !fit_needs_renaming(&fit));
}

static void compare_models(const struct model *a, const struct model *b, uint64_t flags,
                           bool are_one)
{
    compare_tensors(a, b, flags, are_one);
    compare_graphs(a, b, flags, are_one);
    compare_shapes(a, b, flags, are_one);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    operand_visit_pairs(span_of_input(data, size), compare_models);
    return 0;
}

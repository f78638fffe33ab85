#include "tool/diff_outline.h"

#include "model/inner_weights.h"
#include "model/names/natural.h"
#include "model/names/selection.h"
#include "view/people/figures.h"
#include "view/people/outline.h"

#include <math.h>

#define REMARK_ROOM 22 /* "drift 0.0123 to 0.0456" */

struct text_table diff_table(void)
{
    return (struct text_table){.kinds = {COLUMN_TEXT, COLUMN_NAME, COLUMN_PROSE},
                               .prose_room = REMARK_ROOM};
}

enum tint tint_of_change(enum change change)
{
    if (change == CHANGE_ADDED)
        return TINT_GREEN;
    return change == CHANGE_REMOVED || change == CHANGE_UNREADABLE ? TINT_RED : TINT_YELLOW;
}

/* Lines come in this order, and only pairs of one sort are folded together. */
enum sort {
    SORT_UNREADABLE,
    SORT_NOT_FINITE,
    SORT_WAS_ZEROS,
    SORT_DRIFTED,
    SORT_MENDED,
    SORT_UNMEASURED,
    SORT_QUANTIZATION,
    SORT_RENAMED,
    SORT_SHAPE, /* from here on, a line shows types */
    SORT_DTYPE,
    SORT_REMOVED,
    SORT_ADDED,
    SORT_COUNT
};

static enum sort sort_of(const struct pair *pair)
{
    static const enum sort of_changes[] = {
        [CHANGE_ADDED] = SORT_ADDED,       [CHANGE_REMOVED] = SORT_REMOVED,
        [CHANGE_DTYPE] = SORT_DTYPE,       [CHANGE_SHAPE] = SORT_SHAPE,
        [CHANGE_RENAMED] = SORT_RENAMED,   [CHANGE_QUANTIZATION] = SORT_QUANTIZATION,
        [CHANGE_VALUES] = SORT_UNMEASURED, [CHANGE_UNREADABLE] = SORT_UNREADABLE};
    const struct difference *difference = pair->difference;
    if (pair->change != CHANGE_VALUES || !difference)
        return of_changes[pair->change];
    if (difference->new_nan || difference->new_inf)
        return SORT_NOT_FINITE;
    if (difference->mended)
        return SORT_MENDED;
    if (isnan(difference->drift))
        return SORT_UNMEASURED;
    return isinf(difference->drift) ? SORT_WAS_ZEROS : SORT_DRIFTED;
}

/* Its path in by-name/, since a checkpoint's keys say little. A copy has none there. */
static struct span name_for_people(const struct diff *diff, const struct pair *pair)
{
    const struct tensor_path *side = pair->a.tensor ? &pair->a : &pair->b;
    const struct model *model = pair->a.tensor ? diff->a : diff->b;
    const struct tensor_label *label = diff_label_of(diff, side->tensor);
    struct error ignored; /* the path serves then */
    if (!label || label->role == ROLE_COPY || pair->change == CHANGE_RENAMED)
        return side->path;
    const struct tensor_paths *named = by_name_paths(model, &ignored);
    return named ? path_of_tensor(named, side->tensor) : side->path;
}

/* Without labels, any tensor may be one. */
static bool is_weight(const struct diff *diff, const struct pair *pair)
{
    const struct tensor *tensor = pair->a.tensor ? pair->a.tensor : pair->b.tensor;
    const struct tensor_label *label = diff_label_of(diff, tensor);
    return !label || label->role == ROLE_WEIGHT;
}

static int pair_order(const void *a, const void *b)
{
    const struct pair *first = a;
    const struct pair *second = b;
    int order = 0;
    if (first->a.tensor)
        order = tensor_type_compare(first->a.tensor, second->a.tensor);
    if (!order && first->b.tensor)
        order = tensor_type_compare(first->b.tensor, second->b.tensor);
    return order;
}

struct line {
    struct folded_name name;
    enum sort sort;
    double least_drift; /* NaN if none has one */
    double most_drift;
    struct difference sums; /* only the counts */
};

static struct line line_of(struct folded_name name, enum sort sort)
{
    struct line line = {.name = name, .sort = sort, .least_drift = NAN, .most_drift = NAN};
    for (size_t i = 0; i < name.count; i++) {
        const struct difference *found = ((const struct pair *)name.members[i].item)->difference;
        if (!found)
            continue;
        line.least_drift = fmin(line.least_drift, found->drift);
        line.most_drift = fmax(line.most_drift, found->drift);
        line.sums.differing += found->differing;
        line.sums.new_nan += found->new_nan;
        line.sums.new_inf += found->new_inf;
        line.sums.mended += found->mended;
    }
    return line;
}

static int line_order(const void *a, const void *b)
{
    const struct line *first = a;
    const struct line *second = b;
    int order = ORDER(fmax(second->most_drift, 0), fmax(first->most_drift, 0));
    return order ? order : natural_order(first->name.members, second->name.members);
}

static void print_drift(struct buffer *out, const struct line *line)
{
    struct figure least = brief_real(line->least_drift);
    struct figure most = brief_real(line->most_drift);
    buffer_printf(out, "drift %s", least.text);
    if (strcmp(least.text, most.text) != 0)
        buffer_printf(out, " to %s", most.text);
}

static void print_not_finite(struct buffer *out, const struct difference *sums)
{
    if (sums->new_nan)
        buffer_printf(out, "%s new NaN%s", brief_count(sums->new_nan).text,
                      sums->new_inf ? ", " : "");
    if (sums->new_inf)
        buffer_printf(out, "%s new Inf", brief_count(sums->new_inf).text);
}

static void print_remark(struct buffer *out, const struct line *line)
{
    const struct pair *pair = line->name.members->item;
    switch (line->sort) {
    case SORT_NOT_FINITE:
        print_not_finite(out, &line->sums);
        break;
    case SORT_WAS_ZEROS:
        buffer_add_text(out, "was all zeros");
        break;
    case SORT_DRIFTED:
        print_drift(out, line);
        break;
    case SORT_QUANTIZATION:
        buffer_add_text(out, isfinite(line->most_drift) ? "other scales, " : "other scales");
        if (isfinite(line->most_drift))
            print_drift(out, line);
        break;
    case SORT_MENDED:
        buffer_printf(out, "%s no longer NaN or Inf", brief_count(line->sums.mended).text);
        break;
    case SORT_UNMEASURED:
        if (pair->difference)
            buffer_printf(out, "%s differ%s", brief_count(line->sums.differing).text,
                          line->sums.differing == 1 ? "s" : "");
        else
            buffer_add_text(out, "checksums differ");
        break;
    case SORT_SHAPE:
        shape_print(out, pair->a.tensor->shape);
        buffer_add_text(out, " -> ");
        shape_print(out, pair->b.tensor->shape);
        break;
    case SORT_DTYPE:
        buffer_printf(out, "%s -> %s", dtype_name(pair->a.tensor->dtype).text,
                      dtype_name(pair->b.tensor->dtype).text);
        break;
    case SORT_RENAMED:
        buffer_printf(out, "-> %s%s", pair->b.path.data, line->name.count > 1 ? ", …" : "");
        break;
    case SORT_REMOVED:
    case SORT_ADDED:
        print_tensor_type(out, pair->a.tensor ? pair->a.tensor : pair->b.tensor);
        break;
    default:
        break;
    }
}

static void add_line(struct text_table *table, const struct line *line)
{
    const struct pair *pair = line->name.members->item;
    add_cell(table, change_name(pair->change), tint_of_change(pair->change));
    buffer_add_span(&table->text, line->name.text);
    end_cell(table, TINT_NONE);
    print_remark(&table->text, line);
    end_cell(table, line->sort == SORT_NOT_FINITE ? TINT_RED : TINT_NONE);
    end_row(table);
}

static bool add_lines(struct text_table *table, const struct diff *diff, bool of_weights,
                      enum sort sort, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct foldable *members = ARENA_NEW(&scratch, struct foldable, diff->changed, error);
    if (!members)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        const struct pair *pair = &diff->pairing.pairs[i];
        if (pair->change != CHANGE_NONE && sort_of(pair) == sort &&
            is_weight(diff, pair) == of_weights)
            members[count++] = (struct foldable){.name = name_for_people(diff, pair), .item = pair};
    }
    struct folded_names names;
    struct selection_rules rules = {.of_lines = sort >= SORT_SHAPE ? pair_order : NULL,
                                    .of_words = pair_order};
    if (!fold_selection(members, count, rules, &names, &scratch, error))
        return false;
    struct line *lines = ARENA_NEW(&scratch, struct line, names.count, error);
    if (!lines)
        return false;
    for (size_t i = 0; i < names.count; i++)
        lines[i] = line_of(names.items[i], sort);
    sort_items(lines, names.count, sizeof *lines, line_order);
    for (size_t i = 0; i < names.count; i++)
        add_line(table, &lines[i]);
    return true;
}

bool print_diff_outline(struct buffer *out, const struct diff *diff, struct screen screen,
                        struct error *error)
{
    AUTO(text_table_free) struct text_table table = diff_table();
    for (enum sort sort = 0; sort < SORT_COUNT; sort++)
        if (!add_lines(&table, diff, true, sort, error))
            return false;
    /* A step counter drifts more than any weight, and matters less. */
    for (enum sort sort = 0; sort < SORT_COUNT; sort++)
        if (!add_lines(&table, diff, false, sort, error))
            return false;
    print_table(out, &table, screen);
    return true;
}

static void print_changes(struct buffer *out, const struct diff *diff, const char *noun)
{
    static const char *const words[] = {[CHANGE_NONE] = "equal",
                                        [CHANGE_ADDED] = "added",
                                        [CHANGE_REMOVED] = "removed",
                                        [CHANGE_DTYPE] = "of another dtype",
                                        [CHANGE_SHAPE] = "of another shape",
                                        [CHANGE_QUANTIZATION] = "with other scales",
                                        [CHANGE_VALUES] = "changed",
                                        [CHANGE_RENAMED] = "renamed",
                                        [CHANGE_UNREADABLE] = "unreadable"};
    size_t counts[COUNT_OF(words)] = {0};
    for (size_t i = 0; i < diff->pairing.count; i++)
        counts[diff->pairing.pairs[i].change]++;
    buffer_printf(out, "%s %s%s", group_digits(diff->pairing.count).text, noun,
                  plural(diff->pairing.count));
    const char *separator = ": ";
    for (size_t change = COUNT_OF(words); change-- > 0;) {
        if (!counts[change])
            continue;
        buffer_printf(out, "%s%s %s", separator, group_digits(counts[change]).text, words[change]);
        separator = ", ";
    }
}

static void print_spoilt(struct buffer *out, const struct diff *diff)
{
    size_t count = 0;
    for (size_t i = 0; i < diff->pairing.count; i++)
        count += sort_of(&diff->pairing.pairs[i]) == SORT_NOT_FINITE;
    if (count)
        buffer_printf(out, " %s %s new NaN or Inf.", group_digits(count).text,
                      count == 1 ? "has" : "have");
}

/* A folded line gives only the range. */
static void print_largest_drift(struct buffer *out, const struct diff *diff)
{
    const struct pair *largest = NULL;
    size_t count = 0;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        const struct pair *pair = &diff->pairing.pairs[i];
        if (sort_of(pair) != SORT_DRIFTED || !is_weight(diff, pair))
            continue;
        count++;
        if (!largest || pair->difference->drift > largest->difference->drift)
            largest = pair;
    }
    if (count > 1)
        buffer_printf(out, " The largest drift is %s, in %s.",
                      brief_real(largest->difference->drift).text,
                      name_for_people(diff, largest).data);
}

void print_diff_total(struct buffer *out, const struct diff *diff,
                      const struct signature_changes *signatures)
{
    const char *noun = diff->options.weights_only ? "weight" : "tensor";
    struct tolerance tolerance = diff->options.tolerance;
    size_t count = diff->pairing.count;
    if (!diff->changed && diff->is_whole && count > 1)
        buffer_printf(out, "All %s %ss are equal", group_digits(count).text, noun);
    else
        print_changes(out, diff, noun);
    if (diff->changed < count && has_tolerance(tolerance))
        buffer_add_text(out, " within the tolerance");
    if (diff->changed < count && diff->options.quick)
        buffer_add_text(out, ", trusting their checksums");
    if (signatures->items.size)
        buffer_add_text(out, diff->changed ? "; signatures or graphs differ too"
                                           : ", but signatures or graphs differ");
    buffer_add_char(out, '.');
    print_spoilt(out, diff);
    print_largest_drift(out, diff);
    if (!diff->is_whole)
        buffer_add_text(out, " A model is not whole, and so equals no other.");
}

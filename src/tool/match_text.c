#include "tool/match_report.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"
#include "model/names/natural.h"
#include "tool/match_lines.h"
#include "view/people/text_table.h"

#include <inttypes.h>
#include <math.h>

#define WIDEST_A 56 /* in a sentence */
#define WIDEST_B 40 /* converters join names into very long ones, which are cut */
#define MOST_BESIDES 12
#define MOST_WORST 3
#define NOTABLE_ERROR 1e-5 /* more than float32 arithmetic makes */

/* What a line shows of each of its weights. */
typedef struct span weight_text(const struct matched_weight *weight);

static struct span counterpart_of(const struct matched_weight *weight)
{
    return weight->counterpart_count ? weight->counterparts[0] : SPAN("-");
}

static struct span fold_of(const struct matched_weight *weight)
{
    return span_of(weight->finding.fold);
}

static struct span reason_of(const struct matched_weight *weight)
{
    return span_of(weight->finding.reason);
}

/* Appends the texts as one if they fold so in the order of the weights, and else the first. */
static void print_texts(struct buffer *out, const struct folded_name *line, weight_text *text_of)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error error;
    struct foldable *texts = ARENA_NEW(&scratch, struct foldable, line->count, &error);
    if (!texts) {
        out->failed = true;
        return;
    }
    struct span first = text_of(weight_of_line(line, 0));
    bool are_equal = true;
    bool ascend = true;
    for (size_t i = 0; i < line->count; i++) {
        texts[i].name = text_of(weight_of_line(line, i));
        are_equal &= span_equal(texts[i].name, first);
        ascend &= !i || natural_compare(texts[i - 1].name, texts[i].name) < 0;
    }
    struct folded_names folded = {0};
    if (ascend && !are_equal)
        out->failed |= !fold_names(texts, line->count, NULL, &folded, &scratch, &error);
    buffer_add_span(out, folded.count == 1 ? folded.items->text : first);
    buffer_add_text(out, are_equal || folded.count == 1 ? "" : ", …");
}

static void print_counterparts(struct buffer *out, const struct folded_name *line)
{
    AUTO(buffer_free) struct buffer whole = {0};
    size_t count = weight_of_line(line, 0)->counterpart_count;
    print_texts(&whole, line, counterpart_of);
    print_shortened(out, buffer_span(&whole), WIDEST_B);
    if (count > 1)
        buffer_printf(out, " +%zu", count - 1);
    out->failed |= whole.failed;
}

static void separate(struct buffer *text, const char *separator)
{
    buffer_add_text(text, text->size ? separator : "");
}

static void print_layout(struct buffer *text, const struct folded_name *line)
{
    const struct matched_weight *weight = weight_of_line(line, 0);
    const struct finding *finding = &weight->finding;
    for (unsigned bit = 0; bit < HOW_COUNT; bit++) {
        unsigned how = finding->how & (1U << bit);
        if (!how || how == HOW_CAST || how == HOW_QUANTIZED)
            continue;
        separate(text, ", ");
        buffer_add_text(text, how_name(bit));
        if (how != HOW_TRANSPOSED || !finding->axes)
            continue;
        for (int axis = 0; axis < weight->shape.rank; axis++)
            buffer_printf(text, axis ? ",%d" : " (%d", finding->axes[axis]);
        buffer_add_char(text, ')');
    }
    if (finding->fold) {
        separate(text, ", ");
        print_texts(text, line, fold_of);
    }
}

static void print_precision(struct buffer *text, const struct finding *finding)
{
    const struct deviation *deviation = &finding->deviation;
    if (finding->how & (HOW_CAST | HOW_QUANTIZED)) {
        separate(text, "; ");
        buffer_add_text(text, dtype_name(finding->coarser_type).text);
        bool is_within = finding->how & HOW_QUANTIZED && deviation->compared &&
                         !deviation->differing && !deviation->needs_tolerance;
        if (is_within && !finding_has_blocks(finding))
            buffer_add_text(text, ", within one step");
        else if (is_within && finding->verdict != VERDICT_EXACT)
            buffer_add_text(text, ", within its usual error");
    }
    if (deviation->needs_tolerance && !deviation->differing) {
        separate(text, "; ");
        buffer_printf(text, "within the tolerance, by up to %s",
                      real_format(deviation->largest, 'g', 3).text);
    }
}

static void print_difference(struct buffer *text, const struct matched_weight *weight)
{
    const struct deviation *deviation = &weight->finding.deviation;
    int64_t index[LIMIT_RANK];
    bool is_one = deviation->differing == 1;
    separate(text, "; ");
    buffer_printf(text, "%" PRIu64 " of %" PRIu64 " %s, ", deviation->differing,
                  deviation->compared, is_one ? "differs" : "differ");
    if (isfinite(deviation->largest))
        buffer_printf(text, "by %s%s at ", is_one ? "" : "up to ",
                      real_format(deviation->largest, 'g', 3).text);
    else
        buffer_add_text(text, "with NaN or Inf at ");
    shape_unravel(weight->shape, deviation->at, index);
    shape_print(text, (struct shape){.dims = index, .rank = weight->shape.rank});
}

static struct span remarks_text(struct buffer *text, const struct folded_name *line)
{
    const struct matched_weight *weight = worst_of(line);
    const struct finding *finding = &weight->finding;
    text->size = 0;
    /* The reason for doubting a reshape says what was done. */
    if (finding->verdict != VERDICT_SUSPECT || finding->how != HOW_RESHAPED || finding->fold)
        print_layout(text, line);
    print_precision(text, finding);
    if (finding->deviation.differing && !finding->deviation.is_unusual && line->count == 1)
        print_difference(text, weight);
    if (error_of(weight) > 0 && isfinite(error_of(weight))) {
        separate(text, "; ");
        buffer_printf(text, "error %s%s", line->count > 1 ? "up to " : "",
                      real_format(error_of(weight), 'g', 2).text);
    }
    if (finding->reason) {
        separate(text, "; ");
        print_texts(text, line, reason_of);
    } else if (finding->verdict == VERDICT_MISSING && line->count == 1) {
        buffer_add_text(text, "shape ");
        shape_print(text, weight->shape);
    }
    if (verdict_passes(finding->verdict) && finding->question) {
        separate(text, "; ");
        buffer_printf(text, "unchecked: %s", finding->question);
    }
    return buffer_span(text);
}

static enum tint tint_of(const struct finding *finding)
{
    if (!verdict_passes(finding->verdict))
        return TINT_RED;
    return finding->placement == PLACEMENT_CONFIRMED ? TINT_GREEN : TINT_YELLOW;
}

static bool print_weights(struct buffer *out, const struct match *match, struct screen screen,
                          struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer remarks = {0};
    AUTO(text_table_free)
    struct text_table table = {.kinds = {COLUMN_NAME, COLUMN_TEXT, COLUMN_TEXT, COLUMN_PROSE}};
    struct folded_names lines;
    if (!find_match_lines(&lines, match, &scratch, error))
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        const struct folded_name *line = &lines.items[i];
        const struct finding *finding = &weight_of_line(line, 0)->finding;
        buffer_add_span(&table.text, line->text);
        end_cell(&table, TINT_NONE);
        print_counterparts(&table.text, line);
        end_cell(&table, TINT_NONE);
        add_cell(&table, verdict_name(finding->verdict), tint_of(finding));
        buffer_add_span(&table.text, remarks_text(&remarks, line));
        end_cell(&table, TINT_NONE);
        end_row(&table);
    }
    print_table(out, &table, screen);
    return buffer_ok(&remarks, error);
}

static bool is_unexplained(const struct match *match, struct span path)
{
    return span_search(path, match->unexplained, match->unexplained_count,
                       sizeof *match->unexplained);
}

/* A long list would push the problems off the screen. */
static void print_besides(struct buffer *out, const struct match *match)
{
    size_t count = match->only_in_b_count - match->unexplained_count;
    size_t left = count > MOST_BESIDES ? MOST_BESIDES - 1 : count;
    size_t hidden = count - left;
    for (const struct span *path = match->only_in_b; left; path++) {
        if (is_unexplained(match, *path))
            continue;
        buffer_add_text(out, "only in B: ");
        print_shortened(out, *path, (size_t)2 * WIDEST_B);
        buffer_add_char(out, '\n');
        left--;
    }
    if (hidden)
        buffer_printf(out, "only in B: %zu more, which --json lists\n", hidden);
    for (size_t i = 0; i < match->unexplained_count; i++)
        buffer_printf(out, "unexplained in B: %s: %s\n", match->unexplained[i].path.data,
                      match->unexplained[i].reason);
}

/* What is folded into a kernel has that kernel's error, and is not named beside it. */
static bool is_worse(const struct matched_weight *weight, const struct matched_weight *other)
{
    if (!verdict_passes(weight->finding.verdict) || !weight->finding.deviation.compared)
        return false;
    return error_of(weight) > (other ? error_of(other) : NOTABLE_ERROR);
}

static void print_worst(struct buffer *out, const struct match *match)
{
    const struct matched_weight *worst[MOST_WORST + 1] = {0};
    for (size_t i = 0; i < match->count; i++) {
        for (size_t at = MOST_WORST; at > 0 && is_worse(&match->weights[i], worst[at - 1]); at--) {
            worst[at] = worst[at - 1];
            worst[at - 1] = &match->weights[i];
        }
    }
    for (size_t i = 0; i < MOST_WORST && worst[i]; i++) {
        buffer_printf(out, "%s%s in ",
                      i ? ", " : "largest errors: ", real_format(error_of(worst[i]), 'g', 2).text);
        print_shortened(out, worst[i]->path, WIDEST_A);
    }
    buffer_add_text(out, worst[0] ? "\n" : "");
}

static void print_failures(struct buffer *out, const struct match *match, size_t failed)
{
    buffer_printf(out, "%zu of %zu weight%s did not arrive intact", failed, match->count,
                  plural(match->count));
    const char *separator = ": ";
    for (enum verdict verdict = VERDICT_SUSPECT; verdict < VERDICT_COUNT; verdict++) {
        size_t count = match->tally[verdict];
        if (!count || verdict == VERDICT_UNKNOWN)
            continue;
        bool is_plural_verb = verdict == VERDICT_DIFFERS && count > 1;
        buffer_printf(out, "%s%zu %s", separator, count,
                      is_plural_verb ? "differ" : verdict_name(verdict));
        separator = ", ";
    }
    buffer_add_char(out, '.');
}

static void print_arrivals(struct buffer *out, const struct match *match)
{
    size_t unchecked = match->count - match->confirmed;
    if (!match->lists_all_of_a)
        buffer_printf(out, "Part of A cannot be read, but the other %zu arrived", match->count);
    else if (match->count == 1)
        buffer_add_text(out, "The one weight arrived");
    else
        buffer_printf(out, "All %zu weights arrived", match->count);
    if (match->unexplained_count)
        buffer_printf(out, ", but B has %zu more that change%s what they compute.",
                      match->unexplained_count, match->unexplained_count == 1 ? "s" : "");
    else if (!unchecked)
        buffer_add_text(out, ", in the right place.");
    else if (match->confirmed)
        buffer_printf(out, ", %zu in the right place. For %zu the files do not tell.",
                      match->confirmed, unchecked);
    else
        buffer_add_text(out, ". The files do not tell whether in the right place.");
    if (match->may_be_fine_tune)
        buffer_add_text(out, " With so few bits, a fine-tune would pass too.");
}

static void print_conclusion(struct buffer *out, const struct match *match)
{
    const size_t *tally = match->tally;
    size_t unknown = tally[VERDICT_UNKNOWN];
    size_t failed = match->count - tally[VERDICT_EXACT] - tally[VERDICT_ROUNDED] -
                    tally[VERDICT_FOLDED] - unknown;
    if (failed)
        print_failures(out, match, failed);
    else if (!unknown)
        print_arrivals(out, match);
    if (unknown)
        buffer_printf(out, "%sFor %zu of %zu weights, smfs cannot tell whether they arrived.",
                      failed ? " " : "", unknown, match->count);
    else if (!failed && match->new_layers)
        buffer_printf(out, " B has %zu new layer%s besides.", match->new_layers,
                      plural(match->new_layers));
    buffer_add_char(out, '\n');
}

bool print_match(struct buffer *out, const struct match *match, struct screen screen,
                 struct error *error)
{
    AUTO(buffer_free) struct buffer sentences = {0};
    if (!print_weights(out, match, screen, error))
        return false;
    print_besides(&sentences, match);
    print_worst(&sentences, match);
    print_conclusion(&sentences, match);
    print_wrapped(out, buffer_span(&sentences), 4, screen);
    return buffer_ok(&sentences, error);
}

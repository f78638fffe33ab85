#include "tool/match_report.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"

#include <inttypes.h>
#include <math.h>
#include <uniwidth.h>

#define WIDEST_A 56 /* a longer name pushes its own line out, and no other */
#define WIDEST_B 40 /* converters join names into very long ones, which are cut */
#define MOST_BESIDES 12

static size_t width_of(struct span text)
{
    return (size_t)u8_width((const uint8_t *)text.data, text.size, "UTF-8");
}

static void print_padded(struct buffer *out, struct span text, size_t width)
{
    buffer_add_span(out, text);
    buffer_add_repeated(out, ' ', width - MIN(width_of(text), width) + 2);
}

/* Names differ at their ends more often than in the middle. */
static void print_shortened(struct buffer *out, struct span path, size_t limit)
{
    if (path.size <= limit) {
        buffer_add_span(out, path);
        return;
    }
    size_t kept = limit - strlen("...");
    buffer_add_span(out, span_head(path, cut_between_characters(path, kept / 2)));
    buffer_add_text(out, "...");
    buffer_add_span(out, span_from(path, cut_between_characters(path, path.size - kept / 2)));
}

static struct span counterparts_text(struct buffer *text, const struct matched_weight *weight)
{
    size_t count = weight->counterpart_count;
    text->size = 0;
    print_shortened(text, count ? weight->counterparts[0] : SPAN("-"), WIDEST_B);
    if (count > 1)
        buffer_printf(text, " +%zu", count - 1);
    return buffer_span(text);
}

static void separate(struct buffer *text, const char *separator)
{
    buffer_add_text(text, text->size ? separator : "");
}

static void print_layout(struct buffer *text, const struct matched_weight *weight)
{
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
        buffer_add_text(text, finding->fold);
    }
}

static void print_precision(struct buffer *text, const struct finding *finding)
{
    const struct deviation *deviation = &finding->deviation;
    if (finding->how & (HOW_CAST | HOW_QUANTIZED)) {
        separate(text, "; ");
        buffer_add_text(text, dtype_name(finding->coarser_type).text);
        if (finding->how & HOW_QUANTIZED && deviation->compared && !deviation->differing &&
            !deviation->needs_tolerance)
            buffer_add_text(text, ", within one step");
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

static struct span remarks_text(struct buffer *text, const struct matched_weight *weight)
{
    const struct finding *finding = &weight->finding;
    text->size = 0;
    /* The reason for doubting a reshape says what was done. */
    if (finding->verdict != VERDICT_SUSPECT || finding->how != HOW_RESHAPED || finding->fold)
        print_layout(text, weight);
    print_precision(text, finding);
    if (finding->deviation.differing)
        print_difference(text, weight);
    if (finding->reason) {
        separate(text, "; ");
        buffer_add_text(text, finding->reason);
    } else if (finding->verdict == VERDICT_MISSING) {
        buffer_add_text(text, "shape ");
        shape_print(text, weight->shape);
    }
    return buffer_span(text);
}

static void print_weights(struct buffer *out, const struct match *match)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct matched_weight *end = match->weights + match->count;
    size_t a_width = 0;
    size_t b_width = 0;
    for (const struct matched_weight *weight = match->weights; weight < end; weight++) {
        a_width = MAX(a_width, MIN(width_of(weight->path), WIDEST_A));
        b_width = MAX(b_width, width_of(counterparts_text(&text, weight)));
    }
    for (enum verdict group = VERDICT_FOLDED; group < VERDICT_COUNT; group++) {
        for (const struct matched_weight *weight = match->weights; weight < end; weight++) {
            if (MAX(weight->finding.verdict, VERDICT_FOLDED) != group)
                continue;
            struct span verdict = span_of(verdict_name(weight->finding.verdict));
            print_padded(out, weight->path, a_width);
            print_padded(out, counterparts_text(&text, weight), b_width);
            struct span remarks = remarks_text(&text, weight);
            if (remarks.size)
                print_padded(out, verdict, strlen("rounded"));
            buffer_add_span(out, remarks.size ? remarks : verdict);
            buffer_add_char(out, '\n');
        }
    }
    out->failed |= text.failed;
}

/* A long list would push the problems off the screen. */
static void print_besides(struct buffer *out, const struct match *match)
{
    size_t count = match->only_in_b_count;
    size_t shown = count > MOST_BESIDES ? MOST_BESIDES - 1 : count;
    for (size_t i = 0; i < shown; i++) {
        buffer_add_text(out, "only in B: ");
        print_shortened(out, match->only_in_b[i], (size_t)2 * WIDEST_B);
        buffer_add_char(out, '\n');
    }
    if (shown < count)
        buffer_printf(out, "only in B: %zu more, which --json lists\n", count - shown);
}

static void print_conclusion(struct buffer *out, const struct match *match)
{
    const size_t *tally = match->tally;
    size_t failed = tally[VERDICT_SUSPECT] + tally[VERDICT_DIFFERS] + tally[VERDICT_MISSING];
    if (failed)
        buffer_printf(out, "%zu of %zu weight%s did not arrive intact", failed, match->count,
                      match->count == 1 ? "" : "s");
    else if (!match->lists_all_of_a)
        buffer_printf(out, "Part of A cannot be read, but the other %zu arrived", match->count);
    else if (match->count == 1)
        buffer_add_text(out, "The one weight arrived");
    else
        buffer_printf(out, "All %zu weights arrived", match->count);
    const char *separator = ": ";
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (!tally[verdict] || verdict_passes(verdict) != !failed)
            continue;
        bool is_plural_verb = verdict == VERDICT_DIFFERS && tally[verdict] > 1;
        const char *word = is_plural_verb ? "differ" : verdict_name(verdict);
        buffer_printf(out, "%s%zu %s", separator, tally[verdict], word);
        separator = ", ";
    }
    buffer_add_text(out, ".\n");
}

void print_match(struct buffer *out, const struct match *match)
{
    print_weights(out, match);
    print_besides(out, match);
    print_conclusion(out, match);
}

#include "model/names/braces.h"

#include <inttypes.h>

#define MOST_RUNS 8
#define RUNS_BEFORE_GAP 3

struct choices {
    const char *tokens;
    size_t count;
    size_t stride;
};

/* A counter comes without its underscore. */
static struct span choice_at(struct choices choices, size_t n)
{
    const struct name_token *token = (const void *)(choices.tokens + n * choices.stride);
    return span_from(token->text, token->kind == TOKEN_COUNTER);
}

static bool is_padded(struct span number)
{
    return number.size > 1 && number.data[0] == '0';
}

/* From the nth choice to the next; or 0 unless they are numbers that a range would spell so. */
static uint64_t step_after(struct choices choices, size_t n)
{
    struct span first = choice_at(choices, n);
    struct span second = choice_at(choices, n + 1);
    uint64_t from;
    uint64_t to;
    if (!span_to_decimal(first, &from) || !span_to_decimal(second, &to))
        return 0;
    if (first.size != second.size && (is_padded(first) || is_padded(second)))
        return 0;
    return to - from;
}

/* The last of the choices that follow each other by that step. */
static size_t end_of_run(struct choices choices, size_t first, uint64_t step)
{
    size_t last = first;
    while (last + 1 < choices.count && step_after(choices, last) == step)
        last++;
    return last;
}

static void print_run(struct buffer *out, struct choices choices, size_t first, size_t last)
{
    buffer_add_span(out, choice_at(choices, first));
    if (last == first)
        return;
    buffer_add_text(out, last == first + 1 ? "," : "..");
    buffer_add_span(out, choice_at(choices, last));
}

static void print_runs(struct buffer *out, struct choices choices)
{
    size_t run_count = 0;
    for (size_t first = 0; first < choices.count; first = end_of_run(choices, first, 1) + 1)
        run_count++;
    for (size_t run = 0, first = 0; run < run_count; run++) {
        size_t last = end_of_run(choices, first, 1);
        if (run_count <= MOST_RUNS || run < RUNS_BEFORE_GAP || run == run_count - 1) {
            buffer_add_text(out, run ? "," : "");
            print_run(out, choices, first, last);
        } else if (run == RUNS_BEFORE_GAP) {
            buffer_add_text(out, ",…");
        }
        first = last + 1;
    }
}

static void print_choices(struct buffer *out, struct choices choices)
{
    size_t last = choices.count - 1;
    if (!last) {
        buffer_add_span(out, choice_at(choices, 0));
        return;
    }
    uint64_t step = step_after(choices, 0);
    buffer_add_char(out, '{');
    if (step > 1 && choices.count > 3 && end_of_run(choices, 0, step) == last) {
        print_run(out, choices, 0, last);
        buffer_printf(out, "..%" PRIu64, step);
    } else {
        print_runs(out, choices);
    }
    buffer_add_char(out, '}');
}

void print_in_braces(struct buffer *out, const struct name_token *tokens, size_t count,
                     size_t stride)
{
    struct choices choices = {.tokens = (const char *)tokens, .count = count, .stride = stride};
    if (count == 1) {
        buffer_add_span(out, tokens->text);
        return;
    }
    bool has_empty = !tokens->text.size;
    if (has_empty) {
        buffer_add_text(out, "{,");
        choices.tokens += stride;
        choices.count--;
    }
    buffer_add_text(out, tokens->kind == TOKEN_COUNTER ? "_" : "");
    print_choices(out, choices);
    buffer_add_text(out, has_empty ? "}" : "");
}

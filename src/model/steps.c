#include "model/steps.h"

#include "model/locate_hints.h"

#define DIGITS "0123456789"

/* Compares runs of digits of any length as numbers. */
static int number_order(struct span a, struct span b)
{
    while (span_starts_with(a, "0"))
        a = span_from(a, 1);
    while (span_starts_with(b, "0"))
        b = span_from(b, 1);
    return a.size != b.size ? ORDER(a.size, b.size) : span_compare(a, b);
}

static struct span last_number(const char *name)
{
    struct span number = SPAN("");
    for (; *(name += strcspn(name, DIGITS)); name += number.size)
        number = (struct span){name, strspn(name, DIGITS)};
    return number;
}

/* In names of one pattern, such as weights.07-0.35, the first number that differs is the step.
 * Otherwise the last number is, and a name without any comes first. */
static int step_order(const char *a, const char *b)
{
    int first_difference = 0;
    for (const char *x = a, *y = b;;) {
        struct span x_text = {x, strcspn(x, DIGITS)};
        struct span y_text = {y, strcspn(y, DIGITS)};
        struct span x_number = {x + x_text.size, strspn(x + x_text.size, DIGITS)};
        struct span y_number = {y + y_text.size, strspn(y + y_text.size, DIGITS)};
        if (!span_equal(x_text, y_text) || !x_number.size != !y_number.size)
            break;
        if (!x_number.size)
            return first_difference;
        if (!first_difference)
            first_difference = number_order(x_number, y_number);
        x = x_number.data + x_number.size;
        y = y_number.data + y_number.size;
    }
    struct span a_last = last_number(a);
    struct span b_last = last_number(b);
    return a_last.size && b_last.size ? number_order(a_last, b_last)
                                      : ORDER(a_last.size, b_last.size);
}

static int compare_steps(const struct checkpoint_files *a, const struct checkpoint_files *b)
{
    return step_order(path_name(a->prefix), path_name(b->prefix));
}

/* Drops those without a footer. If that would be all, the indexes stay, to be explained later. */
static bool keep_finished(struct checkpoint_files *all, size_t *count, struct error *error)
{
    size_t finished = 0;
    for (size_t i = 0; i < *count; i++) {
        bool has_footer;
        if (!checkpoint_has_footer(&all[i], &has_footer, error))
            return false;
        if (has_footer)
            all[finished++] = all[i];
    }
    if (!finished)
        for (size_t i = 0; i < *count; i++)
            if (!all[i].is_v1 || all[i].shard_count)
                all[finished++] = all[i];
    *count = finished;
    return true;
}

bool choose_highest_step(const struct listing *listing, struct checkpoint_files *chosen,
                         struct buffer *notice, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer found = {0};
    *chosen = (struct checkpoint_files){0};
    if (!checkpoints_in(listing, &found, arena, error))
        return false;
    struct checkpoint_files *all = BUFFER_ITEMS(&found, struct checkpoint_files);
    size_t count = BUFFER_COUNT(&found, struct checkpoint_files);
    if (!keep_finished(all, &count, error))
        return false;
    if (!count)
        return true;

    const struct checkpoint_files *best = all;
    for (size_t i = 1; i < count; i++)
        if (compare_steps(&all[i], best) > 0)
            best = &all[i];
    AUTO(buffer_free) struct buffer names = {0};
    size_t tied = 0;
    for (size_t i = 0; i < count; i++)
        if (compare_steps(&all[i], best) == 0)
            hints_list_name(&names, tied++, path_name(all[i].prefix));
    if (tied > 1)
        return fail(
            error, ERROR_AMBIGUOUS,
            "%s holds %zu checkpoints that no step number tells apart: %s; name one of them, "
            "or use -o all",
            listing->directory, tied, buffer_text(&names));
    if (count > 1 || notice->size)
        buffer_printf(notice, "chose %s, the highest finished step", best->prefix);
    *chosen = *best;
    return true;
}

bool has_several_checkpoints(const struct listing *listing)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    struct error ignored;
    checkpoints_in(listing, &found, &scratch, &ignored);
    size_t count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct checkpoint_files); i++) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(&found, struct checkpoint_files)[i];
        count += !files->is_v1 || last_number(path_name(files->prefix)).size;
    }
    return count > 1;
}

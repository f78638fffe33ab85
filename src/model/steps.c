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

/* Gathers those that share the highest step. Only a contender is opened, and later names mostly
 * have higher steps, so a long run costs few footers. */
static bool find_highest(const struct buffer *all, bool must_be_finished, struct buffer *highest,
                         struct error *error)
{
    for (size_t i = BUFFER_COUNT(all, struct checkpoint_files); i-- > 0;) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(all, struct checkpoint_files)[i];
        int order = highest->size
                        ? compare_steps(files, BUFFER_ITEMS(highest, struct checkpoint_files))
                        : 1;
        bool counts = !files->is_v1 || files->shard_count; /* its name leaves no doubt */
        if (order >= 0 && must_be_finished && !checkpoint_has_footer(files, &counts, error))
            return false;
        if (order < 0 || !counts)
            continue;
        if (order > 0)
            highest->size = 0;
        BUFFER_PUSH(highest, *files);
    }
    return buffer_ok(highest, error);
}

bool choose_highest_step(const struct listing *listing, struct checkpoint_files *chosen,
                         struct buffer *notice, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer all = {0};
    AUTO(buffer_free) struct buffer highest = {0};
    *chosen = (struct checkpoint_files){0};
    /* If none is finished, one is chosen all the same, so that opening it says what is wrong. */
    if (!checkpoints_in(listing, &all, arena, error) ||
        !find_highest(&all, true, &highest, error) ||
        (!highest.size && !find_highest(&all, false, &highest, error)))
        return false;
    const struct checkpoint_files *tied = BUFFER_ITEMS(&highest, struct checkpoint_files);
    size_t count = BUFFER_COUNT(&highest, struct checkpoint_files);
    if (count > 1) {
        AUTO(buffer_free) struct buffer names = {0};
        for (size_t i = 0; i < count; i++)
            hints_list_name(&names, i, path_name(tied[count - 1 - i].prefix));
        return fail(error, ERROR_AMBIGUOUS,
                    "%s holds %zu checkpoints that no step number tells apart: %s; name one of "
                    "them, or use -o all",
                    listing->directory, count, buffer_text(&names));
    }
    if (count)
        *chosen = *tied;
    if (count && (notice->size || has_several_models(listing)))
        buffer_printf(notice, "chose %s, the highest finished step", chosen->prefix);
    return true;
}

bool has_several_models(const struct listing *listing)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    struct error ignored;
    checkpoints_in(listing, &found, &scratch, &ignored);
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++)
        count += span_ends_with(listing->names[i].name, ".pb");
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct checkpoint_files); i++) {
        const struct checkpoint_files *files = &BUFFER_ITEMS(&found, struct checkpoint_files)[i];
        count += !files->is_v1 || last_number(path_name(files->prefix)).size;
    }
    return count > 1;
}

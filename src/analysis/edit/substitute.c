#include "analysis/edit/substitute.h"

#include "analysis/edit/rename.h"
#include "base/limits.h"

#include <ctype.h>
#include <regex.h>

#define MOST_GROUPS 9

struct substitution {
    regex_t pattern;
    const char *text;
};

static void free_pattern(void *pattern)
{
    regfree(pattern);
}

/* What follows each backslash: the first of those that is among the characters, or NUL. */
static char first_escaped(const char *text, const char *characters)
{
    for (const char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\'))
        if (strchr(characters, at[1]))
            return at[1];
    return '\0';
}

static bool compile(struct substitution *substitution, const char *argument, struct arena *arena,
                    struct error *error)
{
    const char *equals = strrchr(argument, '=');
    if (!equals || equals == argument)
        return fail(error, ERROR_WRONG_KIND, "--sub %s is not of the form REGEX=TEXT; write it so",
                    argument);
    const char *pattern =
        arena_copy(arena, span_head(span_of(argument), (size_t)(equals - argument)), error);
    if (!pattern)
        return false;
    /* It would silently stand for the letter. */
    if (first_escaped(pattern, "dD"))
        return fail(error, ERROR_WRONG_KIND,
                    "--sub takes POSIX expressions, which have no \\d; write [0-9] in %s", pattern);
    int status = regcomp(&substitution->pattern, pattern, REG_EXTENDED);
    if (status != 0) {
        char cause[128];
        regerror(status, &substitution->pattern, cause, sizeof cause);
        return fail(error, ERROR_WRONG_KIND, "--sub cannot use %s: %s; see regex(7)", pattern,
                    cause);
    }
    substitution->text = equals + 1;
    const char *absent_groups = &"123456789"[MIN(substitution->pattern.re_nsub, MOST_GROUPS)];
    char absent = first_escaped(substitution->text, absent_groups);
    if (!arena_defer(arena, free_pattern, &substitution->pattern, error))
        return false;
    return !absent ||
           fail(error, ERROR_WRONG_KIND,
                "--sub uses \\%c, but %s has no such group; put that part in parentheses", absent,
                pattern);
}

static void add_replacement(struct buffer *out, const char *text, struct span name,
                            const regmatch_t *groups)
{
    for (; *text; text++) {
        bool is_escaped = *text == '\\' && text[1];
        text += is_escaped;
        if (!is_escaped || !isdigit((unsigned char)*text)) {
            buffer_add_char(out, *text);
            continue;
        }
        regmatch_t group = groups[*text - '0'];
        if (group.rm_so >= 0)
            buffer_add(out, name.data + group.rm_so, (size_t)(group.rm_eo - group.rm_so));
    }
}

/* Returns whether anything matched. As in sed, an empty match just after another does not count. */
static bool replace_all(struct buffer *out, const struct substitution *substitution,
                        struct span name)
{
    bool has_matched = false;
    size_t copied = 0;
    for (size_t from = 0; from <= name.size && out->size <= LIMIT_NAME_BYTES;) {
        regmatch_t groups[MOST_GROUPS + 1] = {
            {.rm_so = (regoff_t)from, .rm_eo = (regoff_t)name.size}};
        if (regexec(&substitution->pattern, name.data, COUNT_OF(groups), groups, REG_STARTEND) != 0)
            break;
        size_t start = (size_t)groups->rm_so;
        size_t end = (size_t)groups->rm_eo;
        from = end + (start == end);
        if (has_matched && end == copied)
            continue;
        buffer_add(out, name.data + copied, start - copied);
        add_replacement(out, substitution->text, name, groups);
        copied = end;
        has_matched = true;
    }
    buffer_add_span(out, span_from(name, copied));
    return has_matched;
}

/* A name that its path has to escape follows the path, unless the expression fits it too. */
static bool substitute_one(struct tensor_edit *entry, const struct substitution *substitution,
                           size_t *matched, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer path = {0};
    AUTO(buffer_free) struct buffer name = {0};
    if (!replace_all(&path, substitution, entry->path))
        return true;
    ++*matched;
    entry->is_renamed |= !span_equal(entry->path, buffer_span(&path));
    bool fits_name = replace_all(&name, substitution, entry->name);
    return take_new_name(&entry->name, fits_name ? &name : &path, arena, error) &&
           take_new_name(&entry->path, &path, arena, error);
}

bool substitute_names(struct tensor_edit **tensors, size_t count, const char *argument,
                      size_t *matched, struct arena *arena, struct error *error)
{
    struct substitution *substitution = ARENA_NEW(arena, struct substitution, 1, error);
    if (!substitution || !compile(substitution, argument, arena, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!substitute_one(tensors[i], substitution, matched, arena, error))
            return false;
    return check_distinct(tensors, count, error);
}

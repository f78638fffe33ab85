#include "analysis/edit/rename.h"

#include "base/escape.h"
#include "base/limits.h"

struct renaming {
    struct span old;
    struct span new;
    char separator; /* between a scope and what is below it */
    char new_separator;
};

static bool lies_below(struct span path, const struct renaming *renaming)
{
    size_t size = renaming->old.size;
    return !size || (span_has_prefix(path, renaming->old) &&
                     (path.size == size || path.data[size] == renaming->separator));
}

/* How much of a name the scope spells. A path escapes each part of a name, and has as many. */
static size_t scope_size_in(struct span name, const struct renaming *renaming)
{
    struct span part;
    size_t end = 0;
    if (lies_below(name, renaming))
        return renaming->old.size;
    for (size_t at = 0; span_next_part(renaming->old, '/', &at, &part);)
        span_next_part(name, '/', &end, &part);
    return end - 1;
}

bool take_new_name(struct span *name, const struct buffer *renamed, struct arena *arena,
                   struct error *error)
{
    if (!buffer_ok(renamed, error))
        return false;
    if (!renamed->size || renamed->size > LIMIT_NAME_BYTES)
        return fail(error, ERROR_WRONG_KIND, "renaming would give %s %s; choose another",
                    show(*name).text, renamed->size ? "too long a name" : "an empty name");
    *name = buffer_span(renamed);
    return arena_keep(arena, name, error);
}

static bool replace_scope(struct span *text, size_t scope_size, const struct renaming *renaming,
                          struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer renamed = {0};
    buffer_add_span(&renamed, renaming->new);
    if (renaming->new.size && (!renaming->old.size || scope_size < text->size))
        buffer_add_char(&renamed, renaming->new_separator);
    buffer_add_span(&renamed, span_from(*text, renaming->old.size ? scope_size + 1 : 0));
    return take_new_name(text, &renamed, arena, error);
}

static bool rename_one(struct tensor_edit *entry, const struct renaming *renaming,
                       struct arena *arena, struct error *error)
{
    struct span name = entry->name;
    bool is_plain = span_equal(name, entry->path) ||
                    (renaming->separator == '.' && !lies_below(name, renaming));
    entry->is_renamed = true;
    if (!replace_scope(&entry->path, renaming->old.size, renaming, arena, error))
        return false;
    if (!is_plain)
        return replace_scope(&entry->name, scope_size_in(name, renaming), renaming, arena, error);
    entry->name = entry->path;
    return true;
}

static int path_order(const void *a, const void *b)
{
    return span_compare((*(struct tensor_edit *const *)a)->path,
                        (*(struct tensor_edit *const *)b)->path);
}

bool check_distinct(struct tensor_edit **tensors, size_t count, struct error *error)
{
    sort_items(tensors, count, sizeof(struct tensor_edit *), path_order);
    for (size_t i = 1; i < count; i++)
        if (span_equal(tensors[i - 1]->path, tensors[i]->path))
            return fail(error, ERROR_AMBIGUOUS,
                        "renaming would give two tensors the name %s; first --drop or --rename "
                        "the one that has it",
                        show(tensors[i]->path).text);
    return true;
}

/* "state_dict/=model." exchanges the separator too. */
static struct renaming renaming_at(char separator, struct span old, struct span new)
{
    const char *own = separator == '/' ? "/" : ".";
    const char *other = separator == '/' ? "." : "/";
    struct renaming renaming = {
        .old = old, .new = new, .separator = separator, .new_separator = separator};
    if (span_strip_suffix(&renaming.old, own) && span_strip_suffix(&renaming.new, other))
        renaming.new_separator = other[0];
    else
        span_strip_suffix(&renaming.new, own);
    return renaming;
}

/* Scopes end at slashes. PyTorch's end at dots, so those count where no slash fits. */
static struct renaming parse(struct span old, struct span new, struct tensor_edit *const *tensors,
                             size_t count)
{
    struct renaming renaming = renaming_at('/', old, new);
    bool adds_dotted_scope = !old.size && span_ends_with(new, ".");
    for (size_t i = 0; !adds_dotted_scope && i < count; i++)
        if (lies_below(tensors[i]->path, &renaming))
            return renaming;
    return renaming_at('.', old, new);
}

bool rename_tensors(struct tensor_edit **tensors, size_t count, struct span old, struct span new,
                    size_t *matched, struct arena *arena, struct error *error)
{
    struct renaming renaming = parse(old, new, tensors, count);
    for (size_t i = 0; i < count && (renaming.old.size || renaming.new.size); i++) {
        if (!lies_below(tensors[i]->path, &renaming))
            continue;
        ++*matched;
        if (!rename_one(tensors[i], &renaming, arena, error))
            return false;
    }
    return !*matched || check_distinct(tensors, count, error);
}

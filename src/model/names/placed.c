#include "model/names/placed.h"

#include "base/limits.h"

struct nested {
    const struct name_index *index;
    const struct tensor_paths *paths;
};

/* Not where a part would be empty, hidden, or taken for an option. */
static bool splits_at(struct span path, size_t at)
{
    if (path.data[at] != '.' || !at || at + 1 == path.size)
        return false;
    return !strchr("./", path.data[at - 1]) && !strchr("./-=+@", path.data[at + 1]);
}

static bool split_at_dots(struct span *path, struct arena *arena, struct error *error)
{
    char *text = arena_copy(arena, *path, error);
    if (!text)
        return false;
    size_t depth = 1;
    for (size_t at = 0; at < path->size; at++)
        depth += text[at] == '/';
    for (size_t at = 0; at < path->size && depth < LIMIT_NAME_DEPTH; at++) {
        if (splits_at(*path, at)) {
            text[at] = '/';
            depth++;
        }
    }
    path->data = text;
    return true;
}

static struct named_item supply_path(const void *paths, size_t n)
{
    const struct tensor_path *entry = (const struct tensor_path *)paths + n;
    return (struct named_item){
        .name = entry->path, .form = NAME_VERBATIM, .item = (uint32_t)tensor_number(entry->tensor)};
}

static void *build_nested(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor_paths *flat = subject;
    AUTO(arena_free) struct arena scratch = {0};
    struct nested *nested = ARENA_NEW(arena, struct nested, 1, error);
    struct tensor_path *split = ARENA_NEW(&scratch, struct tensor_path, flat->count, error);
    if (!nested || !split)
        return NULL;
    for (size_t i = 0; i < flat->count; i++) {
        split[i] = flat->sorted[i];
        if (!split_at_dots(&split[i].path, arena, error))
            return NULL;
    }
    struct name_source source = {
        .supply = supply_path, .context = split, .count = flat->count, .rules = tensor_name_rules};
    nested->index = name_index_build(&source, arena, error);
    if (!nested->index)
        return NULL;
    nested->paths = flat->count
                        ? tensor_paths_from(flat->sorted->tensor->set, nested->index, arena, error)
                        : flat;
    return nested->paths ? nested : NULL;
}

static const struct name_index *nested_index(const struct model *model,
                                             const struct tensor_paths *flat, struct error *error)
{
    const struct nested *nested = flat ? memo_get(model->memo, build_nested, flat, error) : NULL;
    return nested ? nested->index : NULL;
}

static const struct tensor_paths *place(const struct model *model, const struct tensor_paths *flat,
                                        struct error *error)
{
    if (!flat || !model->options.nests)
        return flat;
    const struct nested *nested = memo_get(model->memo, build_nested, flat, error);
    return nested ? nested->paths : NULL;
}

const struct name_index *placed_index(const struct model *model, struct error *error)
{
    return model->options.nests ? nested_index(model, shown_paths(model, error), error)
                                : shown_index(model, error);
}

const struct tensor_paths *placed_paths(const struct model *model, struct error *error)
{
    return place(model, shown_paths(model, error), error);
}

const struct name_index *placed_by_name_index(const struct model *model, struct error *error)
{
    return model->options.nests ? nested_index(model, by_name_paths(model, error), error)
                                : by_name_index(model, error);
}

const struct tensor_paths *placed_by_name_paths(const struct model *model, struct error *error)
{
    return place(model, by_name_paths(model, error), error);
}

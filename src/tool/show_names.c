#include "tool/show_names.h"

#include "base/escape.h"
#include "model/inner_weights.h"
#include "model/names/nearest.h"
#include "model/names/placed.h"
#include "model/whole.h"
#include "tensor/cast.h"

/* The lists that a name is looked for in. One that damage has cost is NULL. */
struct directory {
    const struct tensor_set *set;
    const struct tensor_label *labels;
    const struct tensor_paths *by_name;
    const struct tensor_paths *by_key;
    const struct tensor_paths *in_by_name; /* these two differ from those under -o nest or names */
    const struct tensor_paths *in_views;
    const struct tensor_paths *inner;
};

static bool open_directory(struct directory *directory, const struct model *model,
                           struct error *error)
{
    *directory = (struct directory){.set = model_tensors(model, error)};
    directory->by_key = directory->set ? tensor_paths(directory->set, error) : NULL;
    if (!directory->by_key)
        return false;
    error->code = ERROR_NONE;
    directory->labels = model_labels(model, error);
    directory->by_name = by_name_paths(model, error);
    directory->in_by_name = placed_by_name_paths(model, error);
    directory->in_views = placed_paths(model, error);
    directory->inner = inner_weights(model, error);
    return error_is_in_files(error);
}

static const struct tensor *at_path(const struct tensor_paths *paths, struct span path)
{
    const struct tensor_path *found =
        paths ? span_search(path, paths->sorted, paths->count, sizeof *found) : NULL;
    return found ? found->tensor : NULL;
}

/* By the name as its owner spells it, without a path's escapes, if only one has it. */
static const struct tensor *with_name(const struct directory *directory, struct span name)
{
    const struct tensor *found = NULL;
    for (size_t i = 0; directory->labels && name.size && i < directory->set->count; i++) {
        if (directory->labels[i].role == ROLE_COPY || !span_equal(directory->labels[i].name, name))
            continue;
        if (found)
            return NULL;
        found = &directory->set->tensors[i];
    }
    return found;
}

static const struct tensor *by_any_name(const struct directory *directory, struct span name)
{
    const struct tensor_paths *lists[] = {directory->by_name, directory->in_by_name,
                                          directory->in_views, directory->by_key, directory->inner};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct tensor *tensor = at_path(lists[i], name);
        if (tensor)
            return tensor;
    }
    const struct tensor *tensor = tensor_find(directory->set, name);
    return tensor ? tensor : with_name(directory, name);
}

/* As in "npy/PATH.npy", where the ending may be left out. */
static const struct tensor *in_folder(const struct directory *directory, struct span path)
{
    struct span folder = span_before(path, '/');
    struct span rest = span_from(path, folder.size + 1);
    if (!span_among(folder, WORDS("variables", "by-name", "npy", "dequantized")))
        return NULL;
    const struct tensor_paths *paths =
        span_is(folder, "by-name") ? directory->in_by_name : directory->in_views;
    struct span stem = rest;
    if (!span_strip_suffix(&stem, "/value.npy"))
        span_strip_suffix(&stem, ".npy");
    const struct tensor *tensor = at_path(paths, stem);
    return tensor ? tensor : by_any_name(directory, rest);
}

static bool fail_unknown(const struct directory *directory, const struct model *model,
                         struct span name, struct error *error)
{
    AUTO(buffer_free) struct buffer nearest = {0};
    const char *path = model->location.path;
    if (!model_require_listed(model, error)) {
        error_prefix(error, "cannot find %s: ", show(name).text);
        return false;
    }
    print_nearest(&nearest, name, directory->by_name ? directory->by_name : directory->by_key);
    if (!nearest.size)
        return fail(error, ERROR_NOT_FOUND, "%s has no tensors; see smtool info", path);
    return fail(error, ERROR_NOT_FOUND, "%s has no tensor %s; did you mean %s?", path,
                show(name).text, buffer_text(&nearest));
}

bool find_named_tensor(struct named_tensor *found, const struct model *model, struct span operand,
                       struct arena *arena, struct error *error)
{
    struct directory directory;
    if (!open_directory(&directory, model, error))
        return false;
    for (struct span name = operand;;) {
        *found = (struct named_tensor){.tensor = by_any_name(&directory, name),
                                       .name = name,
                                       .subscript = span_from(operand, name.size)};
        if (found->tensor)
            return true;
        found->tensor = in_folder(&directory, name);
        if (found->tensor)
            break;
        const char *bracket = memrchr(name.data, '[', name.size);
        if (!bracket)
            return fail_unknown(&directory, model, name, error);
        name.size = (size_t)(bracket - name.data);
    }
    if (span_starts_with(found->name, DEQUANTIZED) && tensor_is_quantized(found->tensor))
        found->tensor = tensor_cast(found->tensor, DTYPE_FLOAT32, found->name, arena, error);
    return found->tensor;
}

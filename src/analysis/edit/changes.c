#include "analysis/edit/changes.h"

#include "analysis/edit/rename.h"
#include "analysis/edit/replacement.h"
#include "analysis/edit/substitute.h"
#include "base/escape.h"
#include "base/interrupt.h"
#include "model/ties.h"
#include "tensor/cast.h"
#include "tensor/narrow.h"

#include <fnmatch.h>

/* The tensors that a change can see. */
struct candidates {
    struct tensor_edit **items;
    size_t count;
};

static bool list_candidates(struct model_edit *edit, struct candidates *candidates,
                            struct arena *arena, struct error *error)
{
    *candidates = (struct candidates){ARENA_NEW(arena, struct tensor_edit *, edit->count, error)};
    for (size_t i = 0; candidates->items && i < edit->count; i++)
        if (edit->tensors[i].values && edit->tensors[i].original != edit->structure)
            candidates->items[candidates->count++] = &edit->tensors[i];
    return candidates->items;
}

/* A quantized weight is nothing without its scales. */
static bool keep_weights(const struct model_edit *edit, struct candidates all, size_t *matched)
{
    for (size_t i = 0; i < all.count; i++) {
        struct tensor_edit *entry = all.items[i];
        bool is_buffer = entry->role == ROLE_OTHER && edit->keeps_buffers;
        if (entry->role == ROLE_WEIGHT)
            ++*matched;
        else if (!is_buffer && !holds_scales(edit, entry))
            entry->values = NULL;
    }
    return true;
}

/* A star passes over slashes, and what matches a scope matches all below it. */
static bool matches_glob(const struct tensor_edit *entry, const char *glob)
{
    return span_is(entry->path, glob) || fnmatch(glob, entry->path.data, FNM_LEADING_DIR) == 0;
}

/* One that matches nothing as it stands may name a scope of PyTorch's, which ends at a dot. */
static const char *complete_glob(struct candidates all, const char *argument, struct arena *arena,
                                 struct error *error)
{
    struct span glob = span_of(argument);
    span_strip_suffix(&glob, "/");
    if (!arena_keep(arena, &glob, error))
        return NULL;
    for (size_t i = 0; i < all.count; i++)
        if (matches_glob(all.items[i], glob.data))
            return glob.data;
    return arena_printf(arena, error, span_ends_with(glob, ".") ? "%s*" : "%s.*", glob.data);
}

static bool select_by_glob(struct model_edit *edit, struct candidates all,
                           const struct change *change, size_t *matched, struct error *error)
{
    const char *glob = complete_glob(all, change->argument, &edit->arena, error);
    if (!glob)
        return false;
    for (size_t i = 0; i < all.count; i++) {
        bool matches = matches_glob(all.items[i], glob);
        *matched += matches;
        if (matches == (change->kind == CHANGE_DROP)) {
            all.items[i]->dropped = all.items[i]->values;
            all.items[i]->values = NULL;
        }
    }
    return true;
}

static bool split_pair(const char *argument, const char *form, struct span *left,
                       struct span *right, struct error *error)
{
    *left = span_before(span_of(argument), '=');
    *right = span_from(span_of(argument), left->size + 1);
    return argument[left->size] ||
           fail(error, ERROR_WRONG_KIND, "%s lacks an equals sign; write it as %s", argument, form);
}

/* A tensor that is still there goes before one that was dropped under the same path. */
static struct tensor_edit *find_to_set(struct model_edit *edit, struct span path)
{
    struct tensor_edit *dropped = NULL;
    for (struct tensor_edit *entry = edit->tensors; entry < edit->tensors + edit->count; entry++) {
        if (entry->original == edit->structure || !span_equal(entry->path, path))
            continue;
        if (entry->values)
            return entry;
        if (entry->dropped)
            dropped = entry;
    }
    return dropped;
}

static bool replace(struct model_edit *edit, struct tensor_edit *entry, const char *file,
                    struct error *error)
{
    entry->values = replacement_open(edit, entry, file, error);
    entry->is_replaced = true;
    return entry->values;
}

static bool set_values(struct model_edit *edit, struct candidates all, const char *argument,
                       size_t *matched, struct error *error)
{
    struct span path;
    struct span file;
    if (!split_pair(argument, "--set NAME=FILE.npy", &path, &file, error))
        return false;
    struct tensor_edit *named = find_to_set(edit, path);
    if (!named)
        return true;
    ++*matched;
    if (!replace(edit, named, file.data, error))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct tensor_edit *entry = all.items[i];
        if (entry == named || !are_tied(edit->model, entry->original, named->original))
            continue;
        edit_note(edit, "%s is set too, since it is tied to %s", show(entry->path).text,
                  show(path).text);
        if (is_reshaped(named)) {
            entry->dropped = entry->values;
            entry->values = NULL;
        }
        if (!replace(edit, entry, file.data, error))
            return false;
    }
    return true;
}

/* For a tensor that is about to be dequantized. */
static bool check_scales(struct model_edit *edit, const struct tensor_edit *entry,
                         struct error *error)
{
    const struct tensor *scale = entry->values->quantization->scale_tensor;
    const struct tensor_edit *scales = scale ? edit_entry_of(edit, scale) : NULL;
    if (!scales)
        return true;
    if (scales->is_replaced)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s would be dequantized by its old scales; --set those in one edit, and "
                    "--cast in another",
                    show(entry->path).text);
    if (scales->values && !holds_scales(edit, scales))
        edit_note(edit, "%s is dequantized, so %s no longer applies to it", show(entry->path).text,
                  show(scales->path).text);
    return true;
}

static bool cast_weights(struct model_edit *edit, struct candidates all, const char *name,
                         size_t *matched, struct error *error)
{
    uint32_t dtype = dtype_named(name);
    if (!can_narrow_to(dtype_of(dtype)))
        return fail(error, ERROR_WRONG_KIND,
                    "cannot cast to %s; give float16, bfloat16, float32, float64 or a float8 type "
                    "such as float8_e4m3fn",
                    name);
    for (size_t i = 0; i < all.count; i++) {
        struct tensor_edit *entry = all.items[i];
        const struct tensor *values = entry->values;
        if (!tensor_is_quantized(values) &&
            (entry->role != ROLE_WEIGHT || tensor_dtype(values)->kind != KIND_FLOAT))
            continue;
        ++*matched;
        if (values->quantization && !check_scales(edit, entry, error))
            return false;
        if ((values->dtype != dtype || tensor_is_quantized(values)) &&
            !(entry->values = tensor_cast(values, dtype, entry->path, &edit->arena, error)))
            return false;
    }
    /* A loader would find them unexpected, or apply them again. */
    for (size_t i = 0; i < all.count; i++)
        if (holds_scales(edit, all.items[i]))
            all.items[i]->values = NULL;
    edit->cast_dtype = dtype;
    return true;
}

static bool dispatch(struct model_edit *edit, struct candidates all, const struct change *change,
                     size_t *matched, struct error *error)
{
    struct span old;
    struct span new;
    switch (change->kind) {
    case CHANGE_WEIGHTS:
        return keep_weights(edit, all, matched);
    case CHANGE_RENAME:
        return split_pair(change->argument, "--rename OLD=NEW", &old, &new, error) &&
               rename_tensors(all.items, all.count, old, new, matched, &edit->arena, error);
    case CHANGE_SUB:
        return substitute_names(all.items, all.count, change->argument, matched, &edit->arena,
                                error);
    case CHANGE_SET:
        return set_values(edit, all, change->argument, matched, error);
    case CHANGE_CAST:
        return cast_weights(edit, all, change->argument, matched, error);
    default:
        return select_by_glob(edit, all, change, matched, error);
    }
}

bool change_apply(struct model_edit *edit, const struct change *change, struct error *error)
{
    static const char *const options[] = {
        [CHANGE_WEIGHTS] = "weights", [CHANGE_DROP] = "drop", [CHANGE_KEEP] = "keep",
        [CHANGE_RENAME] = "rename",   [CHANGE_SUB] = "sub",   [CHANGE_SET] = "set",
        [CHANGE_CAST] = "cast"};
    AUTO(arena_free) struct arena scratch = {0};
    struct candidates all;
    size_t matched = 0;
    if (!keep_going(error) || !list_candidates(edit, &all, &scratch, error) ||
        !dispatch(edit, all, change, &matched, error))
        return false;
    if (matched)
        return true;
    if (change->kind == CHANGE_WEIGHTS || change->kind == CHANGE_CAST || !all.count)
        return fail(error, ERROR_NOT_FOUND,
                    "--%s finds no %s in %s; see shapes.tsv for its tensors", options[change->kind],
                    change->kind == CHANGE_WEIGHTS ? "weight"
                    : change->kind == CHANGE_CAST  ? "float weight"
                                                   : "tensor left",
                    edit->model->location.path);
    return fail(error, ERROR_NOT_FOUND,
                "--%s %s matches no tensor; use the paths in by-name/, such as %s, as earlier "
                "changes leave them (-n lists them)",
                options[change->kind], change->argument, show(all.items[0]->path).text);
}

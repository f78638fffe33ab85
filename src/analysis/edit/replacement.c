#include "analysis/edit/replacement.h"

#include "base/escape.h"
#include "catalog/locate.h"
#include "tensor/narrow.h"
#include "tensor/widen.h"

#include <math.h>

#define ELEMENTS_PER_STEP 2048

static void close_model(void *model)
{
    model_close(model);
}

static const struct tensor *open_array(struct model_edit *edit, const char *path,
                                       struct error *error)
{
    struct model_options options = {.verification = edit->set->verification};
    struct model *model = model_open_path(path, &options, error);
    if (!model || !arena_defer(&edit->arena, close_model, model, error))
        return NULL;
    buffer_add(&edit->inputs, &model, sizeof(struct model *));
    const struct tensor_set *set = model_tensors(model, error);
    if (!set || !buffer_ok(&edit->inputs, error))
        return NULL;
    if (set->count != 1)
        error_set(error, ERROR_WRONG_KIND,
                  "%s holds %zu tensors; give --set one, as numpy.save writes it", path,
                  set->count);
    else if (set->tensors->fault)
        error_set(error, set->tensors->fault->code, "%s", set->tensors->fault->message);
    else
        return set->tensors;
    return NULL;
}

/* NumPy lacks some types, and npy/ shows those as wider ones. Such an array may be put back, if
 * each value is one that the narrow type has. */
static bool read_narrowed(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    const struct tensor *wide = tensor->stored;
    const struct dtype *dtype = tensor_dtype(tensor);
    char stored[ELEMENTS_PER_STEP * LARGEST_ELEMENT];
    double given[ELEMENTS_PER_STEP];
    double kept[ELEMENTS_PER_STEP];
    for (size_t at = 0; at < count; at += ELEMENTS_PER_STEP) {
        size_t step = MIN(count - at, ELEMENTS_PER_STEP);
        char *narrow = (char *)out + at * dtype->size;
        if (!tensor_read_elements(wide, first + at, step, stored, verification, error))
            return false;
        widen_to_doubles(tensor_dtype(wide), stored, step, given);
        bool is_exact =
            dtype->kind != KIND_FLOAT || narrow_doubles(dtype, given, step, narrow) == step;
        if (dtype->kind != KIND_FLOAT)
            memcpy(narrow, stored, step * dtype->size);
        if (is_exact)
            widen_to_doubles(dtype, narrow, step, kept);
        for (size_t i = 0; is_exact && i < step; i++)
            is_exact = given[i] == kept[i] || (isnan(given[i]) && isnan(kept[i]));
        if (!is_exact)
            return fail(error, ERROR_WRONG_KIND,
                        "%s holds values that %s lacks; round them first, or put --cast float32 "
                        "before --set and --cast %s after it",
                        tensor_file(wide), dtype->name, dtype->name);
    }
    return true;
}

static struct region place_narrowed(const struct tensor *tensor)
{
    return tensor_place(tensor->stored);
}

/* Whether npy/ shows the one type as the other. */
static bool is_shown_as(const struct dtype *dtype, const struct dtype *given)
{
    return dtype->npy && given->npy && strcmp(dtype->npy, given->npy) == 0 &&
           !npy_is_widened(given) && (dtype->kind != KIND_FLOAT || can_narrow_to(dtype));
}

static bool fail_mismatch(const struct tensor_edit *entry, const struct tensor *old,
                          const struct tensor *array, struct error *error)
{
    AUTO(buffer_free) struct buffer has = {0};
    AUTO(buffer_free) struct buffer needs = {0};
    shape_print(&has, array->shape);
    shape_print(&needs, old->shape);
    return fail(error, ERROR_WRONG_KIND,
                "%s is %s %s, but %s is %s %s; --set needs the same dtype, and the same shape "
                "unless --drop comes first",
                tensor_file(array), dtype_name(array->dtype).text, buffer_text(&has),
                show(entry->path).text, dtype_name(old->dtype).text, buffer_text(&needs));
}

const struct tensor *replacement_open(struct model_edit *edit, const struct tensor_edit *entry,
                                      const char *path, struct error *error)
{
    static const struct storage narrowed = {.read = read_narrowed, .place = place_narrowed};
    const struct tensor *old = entry->values ? entry->values : entry->dropped;
    const struct tensor *array = open_array(edit, path, error);
    struct tensor *new = array ? ARENA_NEW(&edit->arena, struct tensor, 1, error) : NULL;
    if (!new)
        return NULL;
    /* Its scales would fit no other shape. */
    bool may_reshape = !entry->values && !tensor_is_quantized(old);
    if ((!may_reshape && !shape_equal(old->shape, array->shape)) ||
        (old->dtype != array->dtype && !is_shown_as(tensor_dtype(old), tensor_dtype(array)))) {
        fail_mismatch(entry, old, array, error);
        return NULL;
    }
    if (old->dtype == array->dtype && !tensor_is_quantized(old))
        return array;
    *new = (struct tensor){.key = entry->path,
                           .shape = array->shape,
                           .elements = array->elements,
                           .set = array->set,
                           .storage = &narrowed,
                           .stored = (void *)array,
                           .quantization = old->quantization,
                           .dtype = old->dtype,
                           .undecoded = old->undecoded,
                           .element_size = tensor_dtype(old)->size};
    return new;
}

/* export/: which tensors go into each file, and under what names. */
#include "view/export.h"

#include "base/escape.h"
#include "formats/numpy/write_npz.h"
#include "formats/safetensors/write.h"
#include "model/inner_weights.h"
#include "view/views.h"

struct export_file {
    const struct export_format *format;
    bool weights_only;
    const char *path;
};

/* The subject of a memo has to be one pointer, so each model keeps a pair for each of its exports.
 */
struct export_request {
    const struct model *model;
    const struct export_file *file;
};

static const struct export_file files[] = {
    {&safetensors_export, false, "export/variables.safetensors"},
    {&safetensors_export, true, "export/weights.safetensors"},
    {&npz_export, false, "export/variables.npz"},
    {&npz_export, true, "export/weights.npz"}};

static void *list_requests(const void *model, struct arena *arena, struct error *error)
{
    struct export_request *requests =
        ARENA_NEW(arena, struct export_request, COUNT_OF(files), error);
    for (size_t i = 0; requests && i < COUNT_OF(files); i++)
        requests[i] = (struct export_request){model, &files[i]};
    return requests;
}

static bool choose_members(struct export_layout *layout, const struct export_file *file,
                           struct arena *arena, struct error *error)
{
    const struct model *model = layout->model;
    const struct tensor_set *set = model_tensors(model, error);
    const struct tensor_label *labels = NULL;
    if (!set || (file->weights_only && !(labels = model_labels(model, error))))
        return false;
    /* Nothing in the copy would show that tensors are missing. */
    if (set->incomplete)
        return fail(
            error, ERROR_DAMAGED,
            "%s cannot be exported, since not all of its tensors could be listed; see problems.txt",
            model->location.path);
    const struct tensor_paths *paths =
        file->weights_only ? by_name_paths(model, error) : shown_paths(model, error);
    if (!paths || !(layout->members = ARENA_NEW(arena, uint32_t, paths->count, error)))
        return false;
    layout->candidates = paths->sorted;
    for (uint32_t i = 0; i < paths->count; i++) {
        const struct tensor *tensor = paths->sorted[i].tensor;
        if (file->format->rules.can_hold(tensor) &&
            (!labels || labels[tensor_number(tensor)].role == ROLE_WEIGHT))
            layout->members[layout->count++] = i;
    }
    return true;
}

static void *build_layout(const void *subject, struct arena *arena, struct error *error)
{
    const struct export_request *request = subject;
    struct export_layout *layout = ARENA_NEW(arena, struct export_layout, 1, error);
    if (!layout)
        return NULL;
    layout->model = request->model;
    return choose_members(layout, request->file, arena, error) &&
                   request->file->format->lay_out(layout, arena, error)
               ? layout
               : NULL;
}

static struct export_layout *layout_of(const struct subject *subject, struct error *error)
{
    struct memo *memo = subject->model->memo;
    const struct export_request *requests = memo_get(memo, list_requests, subject->model, error);
    return requests ? memo_get(memo, build_layout, &requests[subject->variant], error) : NULL;
}

static bool export_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    const struct export_layout *layout = layout_of(subject, error);
    return rows_size(layout ? layout->rows : NULL, size);
}

static bool export_read(const struct subject *subject, struct window window, struct error *error)
{
    struct export_layout *layout = layout_of(subject, error);
    return layout &&
           rows_read(layout->rows, files[subject->variant].format->put_row, layout, window, error);
}

/* Some tensors, by the first of them. */
struct tally {
    struct span first;
    size_t count;
};

static void tally_add(struct tally *tally, struct span name)
{
    if (!tally->count++)
        tally->first = name;
}

static void print_loss(struct buffer *out, const char *path, const char *loss, struct tally tally,
                       const char *advice)
{
    if (!tally.count)
        return;
    buffer_printf(out, "%s lacks %s%s", show(span_of(path)).text, loss, show(tally.first).text);
    if (tally.count > 1)
        buffer_printf(out, " and %zu more", tally.count - 1);
    buffer_printf(out, "; %s\n", advice);
}

bool export_print_losses(struct buffer *out, const struct model *model, const char *path,
                         struct error *error)
{
    const struct export_file *file = NULL;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        file = span_ends_with(span_of(path), files[i].path) ? &files[i] : file;
    if (!file || !model)
        return true;
    const struct tensor_set *set = model_tensors(model, error);
    const struct tensor_paths *inner = set ? inner_weights(model, error) : NULL;
    const struct tensor_label *labels = NULL;
    if (!inner || (file->weights_only && !(labels = model_labels(model, error))))
        return false;
    struct tally unreadable = {0};
    struct tally unfit = {0};
    struct tally quantized = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        if (labels && labels[i].role != ROLE_WEIGHT)
            continue;
        if (file->format->rules.can_hold(tensor)) {
            if (tensor->quantization)
                tally_add(&quantized, tensor->key);
        } else if (tensor->fault) {
            tally_add(&unreadable, tensor->key);
        } else if (tensor->element_size) {
            tally_add(&unfit, tensor->key);
        }
    }
    print_loss(out, path, "the unreadable tensor ", unreadable, "see problems.txt");
    print_loss(out, path, "the type to hold ", unfit, "export to npz instead");
    print_loss(out, path, "the scales of ", quantized, "smtool edit --cast float32 dequantizes");
    if (inner->count)
        print_loss(out, path, "", (struct tally){inner->sorted->path, inner->count},
                   "copy graph/constants too");
    return buffer_ok(out, error);
}

#define EXPORT_VIEW(file)                                                                          \
    {                                                                                              \
        .size = export_size, .read = export_read, .variant = (file), .is_costly = true             \
    }

const struct view variables_safetensors_view = EXPORT_VIEW(0);
const struct view weights_safetensors_view = EXPORT_VIEW(1);
const struct view variables_npz_view = EXPORT_VIEW(2);
const struct view weights_npz_view = EXPORT_VIEW(3);

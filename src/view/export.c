#include "view/export.h"

#include "view/views.h"

struct export_file {
    const struct export_format *format;
    bool weights_only;
};

/* The subject of a memo has to be one pointer, so each model keeps a pair for each of its exports.
 */
struct export_request {
    const struct model *model;
    const struct export_file *file;
};

static const struct export_file files[] = {{&safetensors_format, false},
                                           {&safetensors_format, true},
                                           {&npz_format, false},
                                           {&npz_format, true}};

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
    const struct tensor_label *labels = set ? model_labels(model, error) : NULL;
    if (!labels)
        return false;
    /* Nothing in the copy would show that tensors are missing. */
    if (set->incomplete)
        return fail(
            error, ERROR_DAMAGED,
            "%s cannot be exported, since not all of its tensors could be listed; see problems.txt",
            model->location.path);
    const struct tensor_paths *paths =
        file->weights_only ? by_name_paths(model, error) : tensor_paths(set, error);
    if (!paths || !(layout->members = ARENA_NEW(arena, struct export_member, paths->count, error)))
        return false;
    for (const struct tensor_path *entry = paths->sorted; entry < paths->sorted + paths->count;
         entry++)
        if (file->format->can_hold(entry->tensor) &&
            (!file->weights_only || labels[tensor_number(entry->tensor)].role == ROLE_WEIGHT))
            layout->members[layout->count++] = (struct export_member){entry->path, entry->tensor};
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

#define EXPORT_VIEW(file)                                                                          \
    {                                                                                              \
        .size = export_size, .read = export_read, .variant = (file), .is_costly = true             \
    }

const struct view variables_safetensors_view = EXPORT_VIEW(0);
const struct view weights_safetensors_view = EXPORT_VIEW(1);
const struct view variables_npz_view = EXPORT_VIEW(2);
const struct view weights_npz_view = EXPORT_VIEW(3);

/* export/: which tensors go into each file, and under what names. */
#include "view/export.h"

#include "base/escape.h"
#include "formats/numpy/write_npz.h"
#include "formats/safetensors/write.h"
#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "model/weights.h"
#include "model/whole.h"
#include "tensor/cast.h"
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

static void add_all(struct buffer *candidates, const struct tensor_paths *paths)
{
    buffer_add(candidates, paths->sorted, paths->count * sizeof *paths->sorted);
}

/* Most models have no inner constants, and their list is not copied. */
static const struct tensor_path *list_variables(const struct model *model, size_t *count,
                                                struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer all = {0};
    const struct tensor_paths *own = shown_paths(model, error);
    const struct tensor_paths *weights = own ? inner_weights(model, error) : NULL;
    const struct tensor_paths *parameters = weights ? inner_parameters(model, error) : NULL;
    if (!parameters)
        return NULL;
    *count = own->count + weights->count + parameters->count;
    if (*count == own->count)
        return own->sorted;
    add_all(&all, own);
    add_all(&all, weights);
    add_all(&all, parameters);
    return arena_adopt(arena, &all, error);
}

/* The candidates end in the inner weights, and then their scales. */
static const uint8_t *list_roles(const struct export_layout *layout, size_t count,
                                 struct arena *arena, struct error *error)
{
    const struct tensor_label *labels = model_labels_for_display(layout->model, error);
    const struct tensor_paths *parameters = labels ? inner_parameters(layout->model, error) : NULL;
    uint8_t *roles = parameters ? ARENA_NEW(arena, uint8_t, count, error) : NULL;
    for (size_t i = 0; roles && i < count; i++) {
        const struct tensor *tensor = layout->candidates[i].tensor;
        if (!is_inner_weight(layout->model, tensor))
            roles[i] = (uint8_t)labels[tensor_number(tensor)].role;
        else
            roles[i] = i < count - parameters->count ? ROLE_WEIGHT : ROLE_OTHER;
    }
    return roles;
}

/* Neither format has block types, and leaving those out would leave out most of a model. */
static bool refuse_blocks(const struct model *model, struct error *error)
{
    for (size_t i = 0; i < model->tensors.count; i++) {
        const struct tensor *tensor = &model->tensors.tensors[i];
        if (tensor_has_blocks(tensor))
            return fail(error, ERROR_UNSUPPORTED,
                        "%s: tensor %s is in %s blocks, which export/variables.* cannot hold; "
                        "export/weights.* has the numbers, and its value.raw the blocks",
                        tensor_file(tensor), show(tensor->key).text, tensor_dtype(tensor)->name);
    }
    return true;
}

/* As they are stored, less those of a type that the format lacks. */
static bool choose_variables(struct export_layout *layout, const struct content_rules *rules,
                             struct arena *arena, struct error *error)
{
    size_t count;
    if (!model_require_listed(layout->model, error) || !refuse_blocks(layout->model, error))
        return false;
    layout->candidates = list_variables(layout->model, &count, arena, error);
    layout->roles = layout->candidates ? list_roles(layout, count, arena, error) : NULL;
    layout->members = layout->roles ? ARENA_NEW(arena, uint32_t, count, error) : NULL;
    if (!layout->members)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct tensor *tensor = layout->candidates[i].tensor;
        if (rules->can_hold(tensor))
            layout->members[layout->count++] = i;
        else if (tensor_is_damaged(tensor))
            return fail_with(error, tensor->fault);
    }
    return true;
}

static bool has_quantized(const struct tensor_paths *weights)
{
    for (size_t i = 0; i < weights->count; i++)
        if (tensor_is_quantized(weights->sorted[i].tensor))
            return true;
    return false;
}

/* Each weight as the numbers that it stands for. The list is copied only if that changes it. */
static const struct tensor_path *list_numbers(const struct tensor_paths *weights,
                                              struct arena *arena, struct error *error)
{
    if (!has_quantized(weights))
        return weights->sorted;
    struct tensor_path *numbers = ARENA_NEW(arena, struct tensor_path, weights->count, error);
    for (size_t i = 0; numbers && i < weights->count; i++) {
        struct tensor_path weight = weights->sorted[i];
        if (!weight.tensor->fault && tensor_is_quantized(weight.tensor))
            weight.tensor = tensor_cast(weight.tensor, DTYPE_FLOAT32, weight.path, arena, error);
        if (!weight.tensor)
            return NULL;
        numbers[i] = weight;
    }
    return numbers;
}

static bool require_held(struct tensor_path weight, const struct content_rules *rules,
                         struct error *error)
{
    const struct tensor *tensor = weight.tensor;
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    return rules->can_hold(tensor) ||
           fail(error, ERROR_UNSUPPORTED,
                "%s: %s cannot hold the weight %s, of dtype %s; take another export, or leave it "
                "out with smtool edit --weights --drop",
                tensor_file(tensor), rules->title, show(weight.path).text,
                dtype_name(tensor->dtype).text);
}

/* Every weight, or none. */
static bool choose_weights(struct export_layout *layout, const struct content_rules *rules,
                           struct arena *arena, struct error *error)
{
    const struct model *model = layout->model;
    const struct tensor_paths *weights = model_weights(model, error);
    if (!weights)
        return false;
    layout->candidates = list_numbers(weights, arena, error);
    layout->members = ARENA_NEW(arena, uint32_t, weights->count, error);
    if (!layout->candidates || !layout->members)
        return false;
    for (uint32_t i = 0; i < weights->count; i++) {
        struct tensor_path weight = layout->candidates[i];
        if (is_string_of_graph(model, weight.tensor) && !rules->can_hold(weight.tensor))
            continue;
        if (!require_held(weight, rules, error))
            return false;
        layout->members[layout->count++] = i;
    }
    return layout->count ||
           fail(error, ERROR_UNSUPPORTED,
                "%s has no weights to export; variables.tsv gives the role of each tensor",
                model->location.path);
}

static void *build_layout(const void *subject, struct arena *arena, struct error *error)
{
    const struct export_request *request = subject;
    const struct export_format *format = request->file->format;
    struct export_layout *layout = ARENA_NEW(arena, struct export_layout, 1, error);
    if (!layout)
        return NULL;
    layout->model = request->model;
    bool is_chosen = request->file->weights_only
                         ? choose_weights(layout, &format->rules, arena, error)
                         : choose_variables(layout, &format->rules, arena, error);
    return is_chosen && format->lay_out(layout, arena, error) ? layout : NULL;
}

static struct export_layout *layout_of(const struct subject *subject, struct error *error)
{
    struct memo *memo = subject->model->memo;
    const struct export_request *requests = memo_get(memo, list_requests, subject->model, error);
    return requests ? memo_get(memo, build_layout, &requests[subject->variant], error) : NULL;
}

static bool export_is_listed(const struct subject *subject)
{
    struct error error;
    if (!files[subject->variant].weights_only)
        return refuse_blocks(subject->model, &error);
    return layout_of(subject, &error) || error.code != ERROR_UNSUPPORTED;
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
    if (!file || file->weights_only || !model)
        return true;
    const struct tensor_set *set = model_tensors(model, error);
    if (!set)
        return false;
    struct tally unreadable = {0};
    struct tally unfit = {0};
    struct tally quantized = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct tensor *tensor = &set->tensors[i];
        if (file->format->rules.can_hold(tensor)) {
            if (tensor->quantization && !tensor->quantization->scale_tensor)
                tally_add(&quantized, tensor->key);
        } else if (tensor->fault) {
            tally_add(&unreadable, tensor->key);
        } else if (tensor->element_size) {
            tally_add(&unfit, tensor->key);
        }
    }
    print_loss(out, path, "the unreadable tensor ", unreadable, "see problems.txt");
    print_loss(out, path, "the type to hold ", unfit, "export to npz instead");
    print_loss(out, path, "the scales of ", quantized, "export/weights.* has the numbers");
    return buffer_ok(out, error);
}

#define EXPORT_VIEW(file)                                                                          \
    {                                                                                              \
        .is_listed = export_is_listed, .size = export_size, .read = export_read,                   \
        .variant = (file), .is_costly = true                                                       \
    }

const struct view variables_safetensors_view = EXPORT_VIEW(0);
const struct view weights_safetensors_view = EXPORT_VIEW(1);
const struct view variables_npz_view = EXPORT_VIEW(2);
const struct view weights_npz_view = EXPORT_VIEW(3);

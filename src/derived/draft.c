#include "derived/draft.h"

#include "model/names/labels.h"
#include "model/whole.h"

#define MOST_NAMES_SPELLED 20

struct keyed_label {
    struct span key;
    struct tensor_label label;
};

struct own {
    const struct model *source;
    const struct keyed_label *labels; /* in the order of the tensors */
};

static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct own *own = model->own;
    for (size_t i = 0; i < set->count; i++)
        labels[i] = own->labels[i].label;
    return true;
}

/* What the source says of itself holds only for a model that has kept its config. */
static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const struct model *source = ((const struct own *)model->own)->source;
    const struct format *format = source->location.format;
    return !model->config || !format->describe || format->describe(source, visit, context, error);
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct model *source = ((const struct own *)model->own)->source;
    const struct format *format = source->location.format;
    return !format->check || format->check(source, problems, error);
}

static const struct format computed_format = {
    .name = "computed", .label = label, .describe = describe, .check = check};

const struct location *location_on_disk(const struct model *model)
{
    while (model->location.format == &computed_format)
        model = ((const struct own *)model->own)->source;
    return &model->location;
}

void draft_free(struct draft *draft)
{
    tensor_list_free(&draft->tensors);
    buffer_free(&draft->labels);
}

bool model_add_source(struct model *model, struct model *source, struct error *error)
{
    if (!source || !model_keep(model, source, error) || !model_require_listed(source, error))
        return false;
    for (size_t i = 0; i < model_file_count(source); i++)
        model_add_side_file(model, model_file(source, i));
    model->stored_bytes += source->stored_bytes;
    model->withheld |= source->withheld;
    problems_add_all(&model->problems, &source->problems);
    buffer_add(&model->recipe, source->recipe.data, source->recipe.size);
    if (source->location.notice && !model_notice(model, error, "%s", source->location.notice))
        return false;
    return buffer_ok(&model->files, error) && buffer_ok(&model->recipe, error) &&
           problems_ok(&model->problems, error);
}

bool draft_begin(struct draft *draft, struct model **model, struct error *error)
{
    struct model *source = *model;
    struct location location = {
        .store = source->location.store, .format = &computed_format, .path = source->location.path};
    struct model *new = model_new(&location, &source->options, error);
    if (!new)
        return false;
    *model = new;
    if (!model_add_source(new, source, error))
        return false;
    const struct tensor_set *set = model_tensors(source, error);
    if (!set)
        return false;
    new->format_name = source->format_name;
    new->title = source->title;
    new->tensors.noise = set->noise;
    *draft = (struct draft){.model = new,
                            .source = source,
                            .source_labels = model_labels(source, error),
                            .tensors = {.set = &new->tensors, .arena = &new->arena}};
    return draft->source_labels;
}

bool draft_add(struct draft *draft, struct tensor tensor, struct tensor_label label,
               struct error *error)
{
    struct tensor *added =
        tensor_list_add(&draft->tensors, tensor.key, tensor.dtype, tensor.shape, error);
    if (!added)
        return false;
    tensor.key = added->key;
    tensor.set = added->set;
    *added = tensor;
    struct keyed_label keyed = {.key = tensor.key, .label = label};
    if (!label.name.data)
        keyed.label.name = tensor.key;
    BUFFER_PUSH(&draft->labels, keyed);
    return buffer_ok(&draft->labels, error);
}

bool draft_add_as(struct draft *draft, struct tensor tensor, struct tensor_path weight,
                  struct error *error)
{
    const struct tensor_set *set = model_tensors(draft->source, error);
    if (!set)
        return false;
    struct tensor_label label = {.name = weight.path, .role = ROLE_WEIGHT};
    tensor.key = weight.path;
    if (weight.tensor->set == set) {
        label = draft->source_labels[tensor_number(weight.tensor)];
        tensor.key = weight.tensor->key;
    }
    return draft_add(draft, tensor, label, error);
}

bool draft_finish(struct draft *draft, struct error *error)
{
    struct model *model = draft->model;
    struct own *own = ARENA_NEW(&model->arena, struct own, 1, error);
    if (!own || !tensor_list_finish(&draft->tensors, error))
        return false;
    if (!sort_stably(&draft->labels, sizeof(struct keyed_label), span_order))
        return fail_memory(error);
    own->source = draft->source;
    own->labels = arena_adopt(&model->arena, &draft->labels, error);
    model->own = own;
    return own->labels;
}

bool add_to_recipe(struct model *model, const char *label, struct buffer *text, struct error *error)
{
    struct fact fact = {.label = label, .value = buffer_span(text)};
    if (!buffer_ok(text, error) || !arena_keep(&model->arena, &fact.value, error))
        return false;
    if (text->size)
        BUFFER_PUSH(&model->recipe, fact);
    text->size = 0;
    return buffer_ok(&model->recipe, error);
}

void mentions_free(struct mentions *names)
{
    buffer_free(&names->text);
}

void mention(struct mentions *names, struct span name)
{
    if (names->count++ >= MOST_NAMES_SPELLED)
        return;
    buffer_add_text(&names->text, names->count > 1 ? ", " : "");
    buffer_add_span(&names->text, name);
}

bool add_names_to_recipe(struct model *model, const char *label, struct mentions *names,
                         const char *reason, struct error *error)
{
    if (names->count > MOST_NAMES_SPELLED)
        buffer_printf(&names->text, " and %zu more", names->count - MOST_NAMES_SPELLED);
    if (names->count)
        buffer_printf(&names->text, " (%s)", reason);
    return add_to_recipe(model, label, &names->text, error);
}

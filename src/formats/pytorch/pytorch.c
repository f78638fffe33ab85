#include "formats/pytorch/pytorch.h"

#include "base/path.h"
#include "formats/pytorch/imports.h"
#include "formats/pytorch/layouts.h"
#include "formats/pytorch/plain_values.h"
#include "formats/pytorch/walk.h"
#include "formats/state_dict/roles.h"
#include "formats/state_dict/state_dict.h"

#include <inttypes.h>
#include <stdio.h>

/* What is kept once the pickled values have been freed. */
struct pytorch {
    struct state_dict state_dict;
    const struct torch_layout *layout; /* these two are of the last shard */
    struct span content;
    struct buffer roles; /* of struct keyed_role */
    struct problems notes;
};

static const struct torch_layout *const layouts[] = {&zip_layout, &stream_layout, &tar_layout,
                                                     &unzipped_layout};

/* Sets the layout if there is a bid. */
static bool find_layout(const struct probe *probe, struct bid *bid,
                        const struct torch_layout **layout, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(layouts) && !bid->certainty; i++) {
        *layout = layouts[i];
        if (!layouts[i]->probe(probe, bid, error))
            return false;
    }
    return true;
}

/* What Hugging Face's Trainer leaves beside a model. These hold no weights. */
static bool is_trainer_record(struct span name)
{
    static const char *const names[] = {"scaler.pt", "scheduler.pt", "training_args.bin", NULL};
    return span_among(name, names) ||
           (span_starts_with(name, "rng_state") && span_ends_with(name, ".pth"));
}

/* Also what it and Stable-Baselines3 keep of their optimizers. */
static bool is_companion(struct span name)
{
    return is_trainer_record(name) || span_ends_with(name, ".optimizer.pth") ||
           span_among(name, WORDS("optimizer.pt", "optimizer.pth", "optimizer.bin",
                                  "ent_coef_optimizer.pth", "pytorch_variables.pth"));
}

static bool probe_file(const struct probe *probe, struct bid *bid, struct error *error)
{
    const struct torch_layout *layout;
    if (!find_layout(probe, bid, &layout, error))
        return false;
    bid->is_accessory =
        bid->certainty && is_trainer_record(span_of(path_name(probe->source->path)));
    return true;
}

static bool read_file(struct torch_file *file, struct pytorch *own, struct error *error)
{
    const struct source *source = file->source;
    struct probe probe = {file->model->location.store, source, .arena = &file->pickles.arena};
    struct bid bid = {0};
    const struct torch_layout *layout = NULL;
    if (!probe_start(&probe, &file->model->arena, error) ||
        !find_layout(&probe, &bid, &layout, error))
        return false;
    if (!bid.certainty)
        return fail(error, ERROR_DAMAGED,
                    "%s is no PyTorch file, or has lost most of its bytes; " COPY_AGAIN,
                    source->path);
    own->layout = layout;
    file->zip = probe.zip;
    return layout->read(file, error);
}

static bool describe_content(const struct torch_file *file, struct pytorch *own,
                             struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct py_value *root = file->value.root;
    bool is_state_dict = root->kind == PY_DICT && root->count;
    for (size_t i = 1; is_state_dict && i < root->count; i += 2)
        is_state_dict = pickled_of(root->items[i]).kind != PICKLED_OTHER;
    if (is_script_class(py_class(root)))
        buffer_add_text(&text, "a TorchScript module, ");
    else if (module_attributes(root))
        buffer_add_text(&text, "a whole module, ");
    else if (pickled_of(root).kind != PICKLED_OTHER)
        buffer_add_text(&text, "one tensor");
    else if (root->kind == PY_OBJECT)
        buffer_add_text(&text, "an object, ");
    else
        buffer_add_text(&text, is_state_dict ? "a state dict" : "nested or plain values");
    if (span_ends_with(buffer_span(&text), ", "))
        buffer_add_span(&text, py_class(root));
    own->content = buffer_span(&text);
    return buffer_ok(&text, error) && arena_keep(&file->model->arena, &own->content, error);
}

/* TorchScript's plain attributes and constants are mostly masks and the like. Where they are half
 * of all that it holds, they are its weights: it was frozen, or never declared them. */
static void promote_script_extras(const struct tensor_list *list, struct buffer *roles)
{
    uint64_t all = 0;
    uint64_t extra = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&list->tensors, struct tensor); i++)
        all += BUFFER_ITEMS(&list->tensors, struct tensor)[i].elements;
    for (size_t i = 0; i < BUFFER_COUNT(roles, struct keyed_role); i++)
        extra += BUFFER_ITEMS(roles, struct keyed_role)[i].elements;
    if (extra >= all - extra)
        roles->size = 0;
}

static bool add_tensors(struct torch_file *file, struct tensor_list *list, struct pytorch *own,
                        struct error *error)
{
    struct tensor_sink sink = {list,  &file->value, &file->pickles,
                               error, &own->notes,  &file->extras};
    if (!walk_value(&sink, SPAN(""), &own->roles))
        return false;
    sink.saved = &file->constants;
    if (!walk_constants(&sink, &own->roles))
        return false;
    if (file->constants.source)
        promote_script_extras(list, &own->roles);
    return true;
}

static void torch_file_free(struct torch_file *file)
{
    pickles_free(&file->pickles);
    buffer_free(&file->extras);
}

/* A second pickle there is a second value, whose tensors are missing from the list. */
static bool note_unread_bytes(const struct torch_file *file, struct problems *notes,
                              struct error *error)
{
    const struct source *source = file->source;
    char first;
    if (!file->unread_bytes)
        return true;
    if (!source_read(source, source->size - file->unread_bytes, &first, 1, error))
        return false;
    bool is_value = first == '\x80';
    file->model->tensors.incomplete |= is_value;
    problems_report(is_value ? &file->model->problems : notes, SEVERITY_WARNING,
                    PROBLEM_TRAILING_BYTES, source->path,
                    "%s has %" PRIu64 " bytes after its last storage, which smfs does not show; "
                    "if several values were saved to it, save them again as one",
                    source->path, file->unread_bytes);
    return problems_ok(notes, error);
}

static bool load_file(struct model *model, const struct source *source, struct tensor_list *list,
                      struct error *error)
{
    AUTO(torch_file_free) struct torch_file file = {model, source};
    struct pytorch *own = model->own;
    if (!read_file(&file, own, error) || !note_unread_bytes(&file, &own->notes, error))
        return false;
    enum pickler pickler = file.constants.source ? PICKLER_SCRIPT : PICKLER_ANY;
    if (model->options.is_inner && is_companion(span_of(path_name(source->path))))
        pickler = PICKLER_TRAINER;
    return imports_report(&file.pickles, pickler, source->path, &own->notes, error) &&
           describe_content(&file, own, error) && add_tensors(&file, list, own, error) &&
           add_plain_values(own->state_dict.metadata, file.value.root, error);
}

static const struct shard_format shards = {".bin", "pytorch_model.bin.index.json", probe_file,
                                           load_file, .may_repeat_keys = true};

static bool probe_pytorch(const struct probe *probe, struct bid *bid, struct error *error)
{
    return shards_probe(&shards, probe, bid, error);
}

static void release_own(void *pointer)
{
    struct pytorch *own = pointer;
    buffer_free(&own->roles);
    problems_free(&own->notes);
}

static bool open_pytorch(struct model *model, struct error *error)
{
    model->own = ARENA_NEW(&model->arena, struct pytorch, 1, error);
    return model->own && arena_defer(&model->arena, release_own, model->own, error) &&
           state_dict_open(&shards, model, error);
}

static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct pytorch *own = model->own;
    if (!label_by_key(model, set, labels, arena, error))
        return false;
    label_as_walked(&own->roles, set, labels);
    label_scales(&own->state_dict.quantized, set->count, labels);
    return true;
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    static const struct {
        const char *label;
        const char *key;
    } facts[] = {
        {"Lightning", "pytorch-lightning_version"}, {"Epoch", "epoch"}, {"Step", "global_step"}};
    const struct pytorch *own = model->own;
    if (own->content.size) {
        visit(context, "Holds", own->content);
        visit(context, "Layout", span_of(own->layout->title));
    }
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const json_t *value = json_object_get(own->state_dict.metadata, facts[i].key);
        char number[24];
        snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        if (json_is_integer(value) || json_is_string(value))
            visit(context, facts[i].label,
                  span_of(json_is_string(value) ? json_string_value(value) : number));
    }
    return state_dict_describe(model, visit, context, error);
}

/* Stable-Baselines3 keeps an agent's classes and schedules beside its policy, pickled in JSON. */
static bool note_agent_code(const struct model *model, struct problems *problems,
                            struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *folder = path_directory(model->location.path, &scratch, error);
    const char *marker =
        folder ? path_join(folder, "_stable_baselines3_version", &scratch, error) : NULL;
    if (marker && store_has(model->location.store, marker))
        problems_report(problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, folder,
                        "%s is an agent of Stable-Baselines3, which unpickles the objects in its "
                        "file data; load it only if you trust its author",
                        folder);
    return marker;
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct pytorch *own = model->own;
    problems_add_all(problems, &own->notes);
    return note_agent_code(model, problems, error) && state_dict_check(model, problems, error);
}

static const char *recognize(struct span head)
{
    return span_starts_with(head, "\x80\2\x8A\nl\xFC") ? "a PyTorch model" OPEN_IT : NULL;
}

const struct format pytorch_format = {
    .name = "pytorch",
    .title = "PyTorch",
    .framework = FRAMEWORK_PYTORCH,
    .probe = probe_pytorch,
    .open = open_pytorch,
    .names = {.shared = WORDS("*.pt", "*.pth", "*.pth.tar", "*model.bin"),
              .others = WORDS("*.bin", "*.th"),
              .shards = WORDS("*-of-*")},
    .recognize = recognize,
    .is_companion = is_companion,
    .version = shards_version,
    .label = label,
    .describe = describe,
    .metadata = state_dict_metadata,
    .check = check,
};

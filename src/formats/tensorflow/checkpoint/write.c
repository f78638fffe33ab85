#include "formats/tensorflow/checkpoint/write.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/write_objects.h"
#include "formats/tensorflow/checkpoint/write_slices.h"
#include "formats/tensorflow/piece_storage.h"
#include "formats/tensorflow/types.h"
#include "formats/writing/contents.h"

#include <dirent.h>

#define TITLE "a TensorFlow checkpoint"

struct checkpoint_plan {
    struct checkpoint_output files;
    struct target *target;
};

/* A variant is written as it is read, and only in a checkpoint has it the framing for that. */
static bool can_hold(const struct tensor *tensor)
{
    if (tensor_dtype(tensor)->kind == KIND_OPAQUE)
        return tensor->dtype == DTYPE_VARIANT && tensor_has_checksum(tensor);
    return dtype_to_tf(tensor->dtype) &&
           (tensor_dtype(tensor)->kind != KIND_UNKNOWN || is_made_of_pieces(tensor));
}

/* Keys that start with a NUL are those of partitions. */
static bool can_name(struct span name)
{
    return name.size && name.data[0];
}

static bool choose_tensors(struct model_edit *edit, bool stands_alone, struct contents *contents,
                           struct error *error)
{
    static const struct content_rules by_name = {TITLE, can_hold, can_name};
    static const struct content_rules by_object = {TITLE, can_hold};
    const struct tensor *graph = edit->structure;
    if (graph && !edit->by_name)
        return (edit->tensors[tensor_number(graph)].values =
                    object_graph_rewrite(edit, stands_alone, error)) &&
               contents_choose(contents, edit, &by_object, error);
    if (!contents_choose(contents, edit, &by_name, error))
        return false;
    return !span_search(SPAN(OBJECT_GRAPH_KEY), contents->items, contents->count,
                        sizeof *contents->items) ||
           fail(error, ERROR_UNSUPPORTED,
                "TensorFlow would take tensor " OBJECT_GRAPH_KEY
                " for the object graph of the copy; leave it out with --drop");
}

bool checkpoint_prepare(struct checkpoint_output *files, struct model_edit *edit,
                        struct error *error)
{
    AUTO(buffer_free) struct buffer entries = {0};
    struct contents contents;
    files->edit = edit;
    if (!choose_tensors(edit, files->stands_alone, &contents, error))
        return false;
    for (const struct keyed_tensor *item = contents.items; item < contents.items + contents.count;
         item++) {
        const struct tensor *original = tensor_origin(edit->tensors[item->number].original);
        struct bundle_entry entry = {item->key, edit->tensors[item->number].values};
        if (slices_can_stay(&entry, original) &&
            !slices_add(&entry, original, &entries, &edit->arena, error))
            return false;
        if (original->partitions > 1 && original->dtype != entry.tensor->dtype &&
            entry.tensor->element_size <= 2 && entry.tensor->dtype != DTYPE_BFLOAT16)
            edit_note(edit,
                      "the partitions of %s are joined, and TensorFlow restores such a %s tensor "
                      "only into a variable without any",
                      show(edit->tensors[item->number].path).text,
                      dtype_name(entry.tensor->dtype).text);
        BUFFER_PUSH(&entries, entry);
    }
    files->count = BUFFER_COUNT(&entries, struct bundle_entry);
    if (!(files->entries = arena_adopt(&edit->arena, &entries, error)))
        return false;
    sort_items(files->entries, files->count, sizeof *files->entries, span_order);
    return true;
}

static void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

static bool find_old_shards(struct model_edit *edit, struct checkpoint_plan *plan,
                            struct error *error)
{
    const struct target *target = plan->target;
    AUTO(close_directory) DIR *folder = opendir(target->folder.path);
    AUTO(buffer_free) struct buffer names = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct span name = span_of(entry->d_name);
        struct span prefix = name;
        if (!strip_data_shard_suffix(&prefix) || !span_is(prefix, target->name))
            continue;
        const char *path = path_join(target->folder.path, name.data, &edit->arena, error);
        if (!path || !may_write_file(edit, path, error) || !arena_keep(&edit->arena, &name, error))
            return false;
        BUFFER_PUSH(&names, name);
    }
    plan->files.old_shard_count = BUFFER_COUNT(&names, struct span);
    return (plan->files.old_shards = arena_adopt(&edit->arena, &names, error));
}

/* TensorFlow would take a file of the prefix's own name for a checkpoint of the first format. */
static bool check_prefix(struct model_edit *edit, const char *prefix, struct error *error)
{
    struct stat status;
    if (edit->model->config && is_directory(prefix))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is a directory; to write the model's folder there, give %s/", prefix,
                    prefix);
    if (stat(prefix, &status) == 0)
        return spares_inputs(edit, prefix, error) &&
               fail(error, ERROR_WRONG_KIND,
                    S_ISDIR(status.st_mode)
                        ? "%s is a directory; give a prefix within it, as in %s/ckpt"
                        : "%s is a file, and a checkpoint is %s" INDEX_SUFFIX
                          " and its data; remove it, or give another prefix",
                    prefix, prefix);
    return true;
}

static void *prepare(struct model_edit *edit, struct error *error)
{
    struct checkpoint_plan *plan = ARENA_NEW(&edit->arena, struct checkpoint_plan, 1, error);
    if (!plan || !(plan->target = target_new(edit, error)))
        return NULL;
    plan->files.folder = &plan->target->folder;
    plan->files.prefix = plan->target->name;
    plan->files.stands_alone = true;
    plan->files.old_index =
        arena_printf(&edit->arena, error, "%s" INDEX_SUFFIX, plan->target->path);
    if (!plan->files.old_index || !check_prefix(edit, plan->target->path, error) ||
        !may_write_file(edit, plan->files.old_index, error))
        return NULL;
    return find_old_shards(edit, plan, error) && checkpoint_prepare(&plan->files, edit, error)
               ? plan
               : NULL;
}

static bool write_prepared(struct model_edit *edit, void *prepared, struct error *error)
{
    const struct checkpoint_plan *plan = prepared;
    return target_open(plan->target, &edit->arena, error) && checkpoint_write(&plan->files, error);
}

const struct writer checkpoint_writer = {TITLE, prepare, write_prepared};

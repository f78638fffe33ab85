#include "formats/tensorflow/checkpoint/write_files.h"

#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/writing/contents.h"

#include <fcntl.h>
#include <unistd.h>

static const char *shard_name(const struct checkpoint_output *files, unsigned shard,
                              unsigned shards, struct error *error)
{
    return arena_printf(&files->edit->arena, error, "%s" DATA_SUFFIX SHARD_FORMAT, files->prefix,
                        shard, shards);
}

/* The name is NULL if making it has failed. All files are as private as the index was. */
static bool begin_file(const struct checkpoint_output *files, struct output *output,
                       const char *name, struct error *error)
{
    if (!name || !output_begin(output, files->folder, name, error))
        return false;
    output->withheld = withheld_by_inputs(files->edit);
    output_take_after(output, AT_FDCWD, files->old_index);
    return output_create_durable(output, error);
}

static bool write_index(const struct checkpoint_output *files, struct output *index,
                        unsigned shards, struct error *error)
{
    const char *name = arena_printf(&files->edit->arena, error, "%s" INDEX_SUFFIX, files->prefix);
    return begin_file(files, index, name, error) &&
           bundle_write_index(files->entries, files->count, shards, index, error) &&
           output_sync(index, error);
}

/* A number of shards that is not in the name of any that are there. */
static unsigned unused_shard_count(const struct checkpoint_output *files)
{
    unsigned count = 1;
    for (size_t i = 0; i < files->old_shard_count;) {
        struct span name = files->old_shards[i++];
        if (strip_shard_suffix(&name) == count) {
            count++;
            i = 0;
        }
    }
    return count;
}

static void remove_shards(const struct checkpoint_output *files, unsigned shards)
{
    struct error ignored;
    for (unsigned shard = 0; shard < shards; shard++) {
        const char *name = shard_name(files, shard, shards, &ignored);
        if (name)
            unlinkat(files->folder->fd, name, 0);
    }
}

static bool add_empty_shards(const struct checkpoint_output *files, unsigned shards,
                             struct error *error)
{
    for (unsigned shard = 1; shard < shards; shard++) {
        AUTO(output_end) struct output empty = NO_OUTPUT;
        if (!begin_file(files, &empty, shard_name(files, shard, shards, error), error) ||
            !output_commit(&empty, error))
            return false;
    }
    return true;
}

/* The index comes last, and the moment that it gets its name the checkpoint is there. */
static bool write_with_shards(const struct checkpoint_output *files, unsigned shards,
                              struct error *error)
{
    AUTO(output_end) struct output data = NO_OUTPUT;
    AUTO(output_end) struct output index = NO_OUTPUT;
    struct model_edit *edit = files->edit;
    if (!begin_file(files, &data, shard_name(files, 0, shards, error), error) ||
        !bundle_write_data(files->entries, files->count, &data, edit->progress, error) ||
        !output_sync(&data, error) || !write_index(files, &index, shards, error) ||
        !output_commit_new(&data, error))
        return false;
    if (add_empty_shards(files, shards, error) && destination_sync(files->folder, error) &&
        commit_for(edit, &index, error))
        return destination_sync(files->folder, error);
    remove_shards(files, shards);
    return false;
}

static bool move_to_one_shard(const struct checkpoint_output *files, unsigned shards,
                              struct error *error)
{
    AUTO(output_end) struct output data = NO_OUTPUT;
    AUTO(output_end) struct output index = NO_OUTPUT;
    const char *written = shard_name(files, 0, shards, error);
    const char *wanted = shard_name(files, 0, 1, error);
    return written && wanted && output_begin(&data, files->folder, wanted, error) &&
           output_create_hard_link(&data, written, error) && write_index(files, &index, 1, error) &&
           output_commit(&data, error) && destination_sync(files->folder, error) &&
           output_commit(&index, error) && destination_sync(files->folder, error);
}

/* Two files cannot be replaced in one step. So where the shard's name is taken, the checkpoint is
 * first written as one of more shards, the others empty, and takes that name once the old one is
 * gone. Whenever this is cut short, the index describes a whole checkpoint, old or new. */
bool checkpoint_write(const struct checkpoint_output *files, struct error *error)
{
    struct error ignored; /* without hard links it stays as it is, and is as good */
    unsigned shards = unused_shard_count(files);
    if (!write_with_shards(files, shards, error))
        return false;
    for (size_t i = 0; i < files->old_shard_count; i++)
        unlinkat(files->folder->fd, files->old_shards[i].data, 0);
    if (shards > 1 && move_to_one_shard(files, shards, &ignored))
        remove_shards(files, shards);
    return true;
}

#include "formats/dcp/files.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/dcp/folders.h"
#include "formats/dcp/metadata.h"
#include "io/lfs.h"

#include <inttypes.h>
#include <stdio.h>

#define FETCH_IT "wait if it is being copied, or copy it from the machine that saved it"

/* The metadata that was opened first, beside which all other files lie. */
static const char *index_of(const struct model *model)
{
    return model_file(model, 0)->path;
}

static bool read_metadata(struct model *model, struct save_names *names, const char *path,
                          struct error *error)
{
    const struct source *source = model_open_file(model, path, error);
    if (!source)
        return false;
    if (model->options.verification != VERIFY_NEVER && !source_verify(source, error))
        return false;
    return metadata_read(names, source, error);
}

/* Nothing records how many ranks there were, so the highest that has left a file is the last. */
static bool count_ranks(const struct listing *folder, size_t *count, struct error *error)
{
    bool has_metadata = false;
    for (size_t i = 0; i < folder->count; i++) {
        uint64_t rank;
        if (!dcp_rank_of(folder->names[i].name, &rank))
            continue;
        if (rank >= LIMIT_SHARDS)
            return fail_over_limit(error, folder->directory, LIMIT_SHARDS, "ranks");
        has_metadata |= span_ends_with(folder->names[i].name, METADATA_NAME);
        *count = MAX(*count, rank + 1);
    }
    return has_metadata ||
           fail(error, ERROR_MISSING_SHARD,
                "%s has pieces of a distributed checkpoint, but not the hidden file " METADATA_NAME
                " that lists them; wait if it is being saved, or copy that file too, which a "
                "shell's * leaves out",
                folder->directory);
}

static bool read_rank(struct model *model, struct save_names *names, size_t rank,
                      struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    char name[48];
    snprintf(name, sizeof name, "__%zu" METADATA_NAME, rank);
    const char *path = path_join(model->location.path, name, &scratch, error);
    if (!path)
        return false;
    if (read_metadata(model, names, path, error))
        return true;
    if (error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_MISSING_SHARD, "%s is missing; " FETCH_IT, path);
    model->tensors.incomplete = true;
    return error->code != ERROR_LIMIT && problems_absorb(&model->problems, path, error);
}

/* As in PyTorch, the metadata of the whole goes before that of each rank. */
static bool read_all_metadata(struct save *save, struct model *model, struct error *error)
{
    AUTO(save_names_free) struct save_names names = {.save = save, .arena = &model->arena};
    AUTO(arena_free) struct arena scratch = {0};
    const struct location *location = &model->location;
    const char *path = path_join(location->path, METADATA_NAME, &scratch, error);
    if (!path)
        return false;
    if (store_has(location->store, path))
        return read_metadata(model, &names, path, error);
    struct listing folder;
    if (!store_list(location->store, location->path, &folder, &scratch, error) ||
        !count_ranks(&folder, &save->rank_count, error))
        return false;
    for (size_t rank = 0; rank < save->rank_count; rank++)
        if (!read_rank(model, &names, rank, error))
            return false;
    return true;
}

static bool keep_fault(struct model *model, struct piece_file *file, const char *path,
                       struct error *error)
{
    file->source = NULL;
    file->fault = arena_fault(&model->arena, error);
    if (file->fault)
        problems_add_fault(&model->problems, path, file->fault);
    return file->fault;
}

/* Pieces that share their bytes would let a small file be unpickled without end. A single wrong
 * length is left to spoil only its own tensor. */
static bool check_room(const struct piece_file *file, struct error *error)
{
    if (file->claimed / 2 <= file->source->size)
        return true;
    return fail(error, ERROR_DAMAGED,
                "%s holds %" PRIu64 " bytes, but the metadata places %" PRIu64
                " in it; " COPY_AGAIN,
                file->source->path, file->source->size, file->claimed);
}

static bool hold_file(struct model *model, struct piece_file *file, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(model->location.path, file->name.data, &scratch, error);
    if (!path)
        return false;
    file->set = &model->tensors;
    file->source = model_hold_part(model, index_of(model), file->name, error);
    if (!file->source) {
        if (error->code == ERROR_MISSING_SHARD)
            error_set(error, ERROR_MISSING_SHARD,
                      "%s is missing: none of its %" PRIu64 " bytes are there; " FETCH_IT, path,
                      file->needed);
        return keep_fault(model, file, path, error);
    }
    if (file->source->size >= file->needed)
        return check_room(file, error) || keep_fault(model, file, path, error);
    if (!refuse_lfs_pointer(file->source, error))
        return keep_fault(model, file, path, error);
    problems_report(&model->problems, SEVERITY_ERROR, problem_of_error(ERROR_SHORT_SHARD), path,
                    "%s holds %" PRIu64 " of %" PRIu64 " bytes; if it is being copied, wait and "
                    "open it again; or " COPY_AGAIN,
                    path, file->source->size, file->needed);
    return true;
}

bool save_open_files(struct save *save, struct model *model, struct error *error)
{
    if (!read_all_metadata(save, model, error) || !metadata_finish(save, error))
        return false;
    for (size_t i = 0; i < save_file_count(save); i++)
        if (!hold_file(model, save_file_at(save, i), error))
            return false;
    return true;
}

#include "formats/dcp/files.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/dcp/folders.h"
#include "formats/dcp/metadata.h"
#include "io/lfs.h"

#include <inttypes.h>
#include <stdio.h>

/* The path of the .metadata serves to find the other files, even where there is none. */
static bool read_metadata(struct model *model, struct save_names *names, const char *index,
                          const char *name, struct error *error)
{
    const struct source *source = model_open_part(model, index, span_of(name), error);
    return source && model_verify_file(model, source->path, error) &&
           metadata_read(names, source, error);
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

static bool read_each_rank(struct model *model, struct save_names *names, const char *index,
                           struct error *error)
{
    for (size_t rank = 0; rank < names->save->rank_count; rank++) {
        char name[48];
        snprintf(name, sizeof name, "__%zu" METADATA_NAME, rank);
        if (read_metadata(model, names, index, name, error))
            continue;
        model->tensors.incomplete = true;
        if (error->code == ERROR_LIMIT ||
            !problems_absorb(&model->problems, model->location.path, error))
            return false;
    }
    return true;
}

/* As in PyTorch, the metadata of the whole goes before that of each rank. */
static bool read_all_metadata(struct save *save, struct model *model, const char *index,
                              struct error *error)
{
    AUTO(save_names_free) struct save_names names = {.save = save, .arena = &model->arena};
    AUTO(arena_free) struct arena scratch = {0};
    struct listing folder;
    if (store_has(model->location.store, index))
        return read_metadata(model, &names, index, METADATA_NAME, error);
    return store_list(model->location.store, model->location.path, &folder, &scratch, error) &&
           count_ranks(&folder, &save->rank_count, error) &&
           read_each_rank(model, &names, index, error);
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

static bool hold_file(struct model *model, struct piece_file *file, const char *index,
                      struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(model->location.path, file->name.data, &scratch, error);
    if (!path)
        return false;
    file->set = &model->tensors;
    file->source = model_hold_part(model, index, file->name, error);
    if (!file->source) {
        if (error->code == ERROR_MISSING_SHARD)
            error_set(error, ERROR_MISSING_SHARD,
                      "%s is missing, so 0 of its %" PRIu64 " bytes are there; wait if it is being "
                      "copied, or copy it from the machine that saved it, and open it again",
                      path, file->needed);
        return keep_fault(model, file, path, error);
    }
    if (file->source->size >= file->needed)
        return true;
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
    const char *index = path_join(model->location.path, METADATA_NAME, &model->arena, error);
    if (!index || !read_all_metadata(save, model, index, error) || !metadata_finish(save, error))
        return false;
    for (size_t i = 0; i < save_file_count(save); i++)
        if (!hold_file(model, save_file_at(save, i), index, error))
            return false;
    return true;
}

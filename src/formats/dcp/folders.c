#include "formats/dcp/folders.h"

#include "base/path.h"

#define METADATA_HEAD_SIZE 128

bool dcp_rank_of(struct span name, uint64_t *rank)
{
    if (!span_starts_with(name, "__"))
        return false;
    struct span digits = span_from(name, strlen("__"));
    if (span_ends_with(digits, PIECES_SUFFIX))
        return span_to_decimal(span_before(digits, '_'), rank);
    return span_strip_suffix(&digits, METADATA_NAME) && span_to_decimal(digits, rank);
}

static bool is_metadata_name(struct span name)
{
    uint64_t rank;
    return span_is(name, METADATA_NAME) ||
           (span_ends_with(name, METADATA_NAME) && dcp_rank_of(name, &rank));
}

static bool is_pieces_name(struct span name)
{
    return span_ends_with(name, PIECES_SUFFIX) && name.data[0] != '.';
}

bool dcp_owns_name(struct span name)
{
    return is_pieces_name(name) || is_metadata_name(name);
}

/* Accelerate saves optimizer_0/ beside pytorch_model_fsdp_0/. */
bool dcp_is_companion(struct span name)
{
    return span_is(span_without_counter(name), "optimizer") && !span_is(name, "optimizer");
}

static bool starts_as_metadata(struct span head)
{
    head = span_head(head, METADATA_HEAD_SIZE);
    return span_starts_with(head, "\x80") && span_contains(head, "torch.distributed.") &&
           span_contains(head, "checkpoint.metadata");
}

/* Other programs have files of that name too. */
static bool is_metadata_file(const struct listing *folder, const char *name)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    char bytes[METADATA_HEAD_SIZE];
    const char *path = path_join(folder->directory, name, &scratch, &ignored);
    const struct source *source = path ? store_open(folder->store, path, &scratch, &ignored) : NULL;
    if (!source)
        return false;
    struct span head = {.data = bytes, .size = MIN(source->size, sizeof bytes)};
    return source_read(source, 0, bytes, head.size, &ignored) && starts_as_metadata(head);
}

struct contents {
    bool is_save;
    bool has_metadata;
};

static struct contents contents_of(const struct listing *folder)
{
    const char *metadata = NULL;
    bool has_pieces = false;
    for (size_t i = 0; i < folder->count; i++) {
        const struct listed_name *entry = &folder->names[i];
        if (entry->type == DT_DIR)
            continue;
        has_pieces |= is_pieces_name(entry->name);
        if (!metadata && is_metadata_name(entry->name))
            metadata = entry->name.data;
    }
    return (struct contents){.is_save =
                                 has_pieces || (metadata && is_metadata_file(folder, metadata)),
                             .has_metadata = metadata};
}

/* A stray file of pieces does not hide the models beside it. */
static bool claim_folder(const struct listing *folder, bool only_saves, struct claim *claim,
                         struct arena *arena, struct error *error)
{
    struct contents contents = contents_of(folder);
    if (!contents.is_save || !contents.has_metadata)
        return true;
    return claim_as_folder(claim, folder, arena, error);
}

static bool survey_folder(const struct listing *folder, struct survey *survey, struct arena *arena,
                          struct error *error)
{
    struct named_model model = {.name = "checkpoint", .is_folder = true};
    if (!contents_of(folder).is_save)
        return true;
    if (!locate_as_folder(&model.location, folder->directory, arena, error))
        return false;
    BUFFER_PUSH(&survey->models, model);
    return true;
}

static bool owns_file(const struct listing *folder, struct span name)
{
    return dcp_owns_name(name);
}

/* The metadata is written last, and renamed into place. */
static bool check_finished(const struct location *location, const struct model_version *version,
                           bool *is_finished, struct error *error)
{
    *is_finished = version->index != 0;
    return true;
}

const struct folder_rules dcp_folder_rules = {
    .claim = claim_folder,
    .survey = survey_folder,
    .owns_file = owns_file,
    .is_finished = check_finished,
};

/* A file of pieces is a row of zips, or of zstd frames, so only its name tells. */
bool dcp_probe(const struct probe *probe, struct bid *bid, struct error *error)
{
    struct span name = span_of(path_name(probe->source->path));
    if (!dcp_owns_name(name))
        return true;
    AUTO(arena_free) struct arena scratch = {0};
    struct listing folder;
    const char *directory = path_directory(probe->source->path, probe->arena, error);
    if (!directory)
        return false;
    if (!is_pieces_name(name) && !starts_as_metadata(probe->head)) {
        if (!store_list(probe->store, directory, &folder, &scratch, error))
            return error_is_permanent(error);
        if (!contents_of(&folder).is_save)
            return true;
    }
    *bid =
        (struct bid){.certainty = CERTAINTY_SURE, .whole = directory, .whole_is_directory = true};
    return true;
}

bool dcp_version(const struct location *location, struct model_version *version,
                 struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing folder;
    *version = (struct model_version){.has_all_shards = true};
    if (!store_list(location->store, location->path, &folder, &scratch, error))
        return error_is_permanent(error);
    for (size_t i = 0; i < folder.count; i++) {
        struct span name = folder.names[i].name;
        if (!dcp_owns_name(name))
            continue;
        const char *path = path_join(location->path, name.data, &scratch, error);
        if (!path)
            return false;
        struct stat status;
        bool is_metadata = is_metadata_name(name);
        version_fold(is_metadata ? &version->index : &version->shards, location->store, path,
                     &status);
        if (is_metadata)
            version->mtime = status.st_mtim;
    }
    version->all = version->index + 2 * version->shards;
    return true;
}

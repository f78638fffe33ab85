#include "formats/state_dict/find_shards.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/state_dict/shard_index.h"

#define INDEX_START (256 * KIB) /* has its first key, unless the metadata before that is huge */
#define SEARCH_STEP (64 * KIB)

/* A variant is "model.safetensors.index.fp16.json". */
static bool has_index_name(struct span name)
{
    return span_contains(name, ".index.") && span_ends_with(name, ".json");
}

bool is_shard_index(const char *path, struct span head)
{
    bool is_text = !memchr(head.data, 0, head.size);
    return has_index_name(span_of(path_name(path))) ||
           (is_text && span_contains(head, "\"weight_map\""));
}

/* Leaves the bid alone if the shard cannot be read. */
static bool probe_shard(const struct shard_format *format, const struct probe *index,
                        struct span name, struct bid *bid, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *directory = path_directory(index->source->path, &scratch, error);
    const char *path = directory ? path_join(directory, name.data, &scratch, error) : NULL;
    struct probe shard = {index->store, .arena = &scratch};
    if (!path || !(shard.source = store_open(index->store, path, &scratch, error)))
        return error_is_permanent(error);
    return (probe_start(&shard, &scratch, error) && format->probe(&shard, bid, error)) ||
           error_is_permanent(error);
}

static bool probe_index(const struct shard_format *format, const struct probe *probe,
                        struct bid *bid, struct error *error)
{
    AUTO(shard_index_free) struct shard_index index = {0};
    json_auto_t *metadata = json_object();
    struct region start = {probe->source, 0, MIN(probe->source->size, INDEX_START)};
    if (!shard_index_read(&index, start, metadata, error) && !error_is_permanent(error))
        return false;
    struct span shard = shard_count(&index) ? shard_name(&index, 0) : SPAN("");
    if (shard.size && !span_contains(shard, "/") && !probe_shard(format, probe, shard, bid, error))
        return false;
    if (!bid->certainty &&
        (span_ends_with(shard, format->extension) ||
         span_contains(span_of(path_name(probe->source->path)), format->extension)))
        bid->certainty = CERTAINTY_LIKELY;
    return true;
}

/* Searches the text, since parsing a large index for each of its hundreds of shards takes long. */
static bool names_shard(const struct source *index, const char *name, bool *is_named,
                        struct arena *arena, struct error *error)
{
    const char *quoted = arena_printf(arena, error, "\"%s\"", name);
    size_t window_size = SEARCH_STEP + strlen(name) + 2;
    char *window = quoted ? ARENA_NEW(arena, char, window_size, error) : NULL;
    if (!window)
        return false;
    for (uint64_t at = 0; !*is_named && at < MIN(index->size, LIMIT_HEADER_BYTES);
         at += SEARCH_STEP) {
        size_t size = MIN(index->size - at, window_size);
        if (!source_read_step(index, at, window, size, error))
            return false;
        *is_named = span_contains((struct span){window, size}, quoted);
    }
    return true;
}

static bool try_index(const struct probe *probe, const char *directory, const char *name,
                      struct bid *bid, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(directory, name, probe->arena, error);
    const struct source *index = path ? store_open(probe->store, path, &scratch, error) : NULL;
    bool is_named = false;
    if (!index || !names_shard(index, path_name(probe->source->path), &is_named, &scratch, error))
        return error_is_permanent(error);
    bid->whole = is_named ? path : NULL;
    return true;
}

static bool has_shard_name(const char *path)
{
    const char *of = strstr(path_name(path), "-of-");
    return of && of > path_name(path) && strspn(of - 1, "0123456789") &&
           strspn(of + strlen("-of-"), "0123456789");
}

enum shard_likelihood shard_likelihood(const char *path)
{
    if (!has_shard_name(path))
        return SHARD_NO;
    struct span name = span_of(path_name(path));
    const char *count = strstr(name.data, "-of-") + strlen("-of-");
    if (strtoull(count, NULL, 10) < 2)
        return SHARD_NO;
    bool is_padded = span_starts_with(span_of(count), "00");
    bool is_usual = span_starts_with(name, "model-") && span_ends_with(name, ".safetensors");
    return is_padded || is_usual ? SHARD_SURELY : SHARD_PERHAPS;
}

void report_lone_shard(struct problems *problems, enum severity severity, const char *path,
                       const char *index_ending)
{
    problems_report(problems, severity, PROBLEM_MISSING_INDEX, path,
                    "%s is named like one shard of several, but no index beside it lists it; copy "
                    "the %s file from where it came from, or rename it to take it alone",
                    path, index_ending);
}

/* Only a shard's name earns a listing, or a folder of many files would be listed for each. */
static bool find_index(const struct shard_format *format, const struct probe *probe,
                       struct bid *bid, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing listing;
    const char *directory = path_directory(probe->source->path, &scratch, error);
    if (!directory || !try_index(probe, directory, format->usual_index, bid, error))
        return false;
    if (bid->whole || !has_shard_name(probe->source->path))
        return true;
    if (!store_list(probe->store, directory, &listing, &scratch, error))
        return error_is_permanent(error);
    for (size_t i = 0; i < listing.count && !bid->whole; i++)
        if (has_index_name(listing.names[i].name) &&
            !try_index(probe, directory, listing.names[i].name.data, bid, error))
            return false;
    return true;
}

bool shards_probe(const struct shard_format *format, const struct probe *probe, struct bid *bid,
                  struct error *error)
{
    if (!format->probe(probe, bid, error))
        return false;
    if (bid->certainty)
        return find_index(format, probe, bid, error);
    return !is_shard_index(probe->source->path, probe->head) ||
           probe_index(format, probe, bid, error);
}

/* It is asked often, so it goes by the names of the files beside an index, and reads none. */
bool shards_version(const struct location *location, struct model_version *version,
                    struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct stat status;
    struct listing listing = {0};
    *version = (struct model_version){.has_all_shards = true};
    version_fold(&version->index, location->store, location->path, &status);
    version->mtime = status.st_mtim;
    version->all = version->index;
    if (!span_ends_with(span_of(location->path), ".json"))
        return true;
    const char *directory = path_directory(location->path, &scratch, error);
    if (!directory || !store_list(location->store, directory, &listing, &scratch, error))
        return error_is_permanent(error);
    for (size_t i = 0; i < listing.count; i++) {
        struct span name = listing.names[i].name;
        if (!has_shard_name(name.data) && !span_ends_with(name, ".safetensors") &&
            !span_ends_with(name, ".bin"))
            continue;
        const char *path = path_join(directory, name.data, &scratch, error);
        if (!path)
            return false;
        version_fold(&version->shards, location->store, path, &status);
    }
    version->all ^= version->shards;
    return true;
}

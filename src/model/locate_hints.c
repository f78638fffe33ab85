#include "model/locate_hints.h"

#include "format/shard_name.h"
#include "model/discover.h"

#define MOST_NAMES_LISTED 12
#define DEPTH_SEARCHED 3

enum {
    WEIGHT_NONE,
    WEIGHT_DOCUMENT,
    WEIGHT_FOREIGN,
    WEIGHT_LONE_SHARD,
    WEIGHT_LFS
};

static int weigh(struct span name, const struct content *content)
{
    struct span stem = name;
    if (content->foreign.code == ERROR_LFS_POINTER)
        return WEIGHT_LFS;
    if (strip_data_shard_suffix(&stem))
        return WEIGHT_LONE_SHARD;
    if (span_ends_with(name, ".pb") || span_ends_with(name, ".pbtxt") ||
        span_ends_with(name, ".ckpt"))
        return WEIGHT_FOREIGN;
    if (content->foreign.code != ERROR_UNSUPPORTED)
        return WEIGHT_NONE;
    bool is_document = span_ends_with(name, ".json") || span_ends_with(name, "ml") ||
                       span_ends_with(name, ".md") || span_contains(name, "tfevents");
    return is_document ? WEIGHT_DOCUMENT : WEIGHT_FOREIGN;
}

void hints_note_file(struct hints *hints, const char *path, const struct content *content)
{
    int weight = weigh(span_of(path_name(path)), content);
    if (weight > hints->weight)
        *hints = (struct hints){weight, path, *content};
}

void hints_list_name(struct buffer *list, size_t n, const char *name)
{
    if (n <= MOST_NAMES_LISTED)
        buffer_printf(list, "%s%s", n ? ", " : "", n < MOST_NAMES_LISTED ? name : "...");
}

/* Lists the models below a directory, and returns their number. */
static size_t list_models(const char *directory, int depth, struct buffer *list)
{
    AUTO(discovery_free) struct discovery discovery = {.depth = depth};
    struct error ignored;
    size_t count = 0;
    discover(&discovery, directory, &ignored);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery.found, struct discovered); i++) {
        const struct location *location =
            &BUFFER_ITEMS(&discovery.found, struct discovered)[i].location;
        bool finished = true;
        if (!location->directory)
            checkpoint_has_footer(&location->checkpoint, &finished, &ignored);
        if (finished)
            hints_list_name(list, count++, location->path);
    }
    return count;
}

bool refuse_lone_shard(const char *path, struct error *error)
{
    struct span prefix = span_of(path);
    strip_data_shard_suffix(&prefix);
    return fail(error, ERROR_NOT_FOUND,
                "%.*s" INDEX_SUFFIX
                " is missing, and %s cannot be read without it; copy it from where "
                "the shard came from",
                (int)prefix.size, prefix.data, path);
}

bool refuse_directory(const char *directory, const struct hints *hints, const char *history,
                      struct error *error)
{
    AUTO(buffer_free) struct buffer models = {0};
    if (hints->weight < WEIGHT_LONE_SHARD && list_models(directory, DEPTH_SEARCHED, &models))
        return fail(error, ERROR_AMBIGUOUS,
                    "%s%s is no model itself, but holds %s; name one of them, or use -o all",
                    history, directory, buffer_text(&models));
    if (hints->weight == WEIGHT_NONE)
        return fail(error, ERROR_NOT_FOUND,
                    "%s%s holds no SavedModel, checkpoint or graph; give the folder that has "
                    "saved_model.pb or a .index file",
                    history, directory);
    if (hints->weight == WEIGHT_LONE_SHARD)
        refuse_lone_shard(hints->path, error);
    else
        refuse_content(&(struct source){.path = hints->path}, &hints->content, "a TensorFlow model",
                       error);
    error_prefix(error, "%s%s holds no model that smfs can open: ", history, directory);
    return false;
}

bool refuse_missing(const char *path, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer models = {0};
    if (strstr(path, "://"))
        return fail(error, ERROR_NOT_FOUND,
                    "%s is a URL; download the model, or mount its bucket first (see smfs(1))",
                    path);
    struct span stem = span_of(path_name(path));
    const char *directory = path_directory(path, &scratch, error);
    struct listing listing = {0};
    if (directory && listing_read(&listing, directory, &scratch, error))
        list_models(directory, 0, &models);
    for (size_t i = 0; i < listing.count; i++) {
        struct span name = listing.names[i].name;
        if (strip_data_shard_suffix(&name) &&
            (span_equal(name, stem) ||
             (span_ends_with(stem, INDEX_SUFFIX) &&
              span_equal(name, span_head(stem, stem.size - strlen(INDEX_SUFFIX)))))) {
            const char *shard = path_join(directory, listing.names[i].name.data, &scratch, error);
            return shard && refuse_lone_shard(shard, error);
        }
    }
    if (listing_find(&listing, stem, META_SUFFIX))
        return fail(error, ERROR_NOT_FOUND,
                    "%s" INDEX_SUFFIX
                    " is missing; copy the checkpoint's files, or open %s" META_SUFFIX
                    " for the graph alone",
                    path, path);
    return fail(error, ERROR_NOT_FOUND, "%s: no such file, directory or checkpoint prefix; %s%s",
                path, models.size ? "try " : "check the path", buffer_text(&models));
}

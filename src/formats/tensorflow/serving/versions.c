#include "formats/tensorflow/serving/versions.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/tensorflow/location.h"
#include "model/assets.h"

const char *saved_model_name_for(const struct content *content)
{
    return content->is_text ? "saved_model.pbtxt" : "saved_model.pb";
}

struct review {
    struct store *store;
    struct problems *problems;
    struct arena *arena;
    struct error *error;
};

static bool has_loadable_name(const struct listing *listing)
{
    return listing_has(listing, "saved_model.pb") || listing_has(listing, "saved_model.pbtxt");
}

static const char *first_ending_in(const struct listing *listing, const char *suffix)
{
    static const char *const companions[] = {"fingerprint.pb", "keras_metadata.pb",
                                             "tfhub_module.pb", NULL};
    for (size_t i = 0; i < listing->count; i++)
        if (span_ends_with(listing->names[i].name, suffix) &&
            !span_among(listing->names[i].name, companions))
            return listing->names[i].name.data;
    return NULL;
}

static const char *graph_file_in(const struct listing *listing)
{
    const char *name = saved_model_file_in(listing);
    name = name ? name : first_ending_in(listing, ".pb");
    return name ? name : first_ending_in(listing, ".pbtxt");
}

/* The first folder in the listing that holds a SavedModel, or NULL. */
static const char *folder_with_model(struct review *review, const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        struct listing below;
        struct error ignored;
        const char *path =
            path_join(listing->directory, listing->names[i].name.data, review->arena, &ignored);
        if (path && store_list(review->store, path, &below, review->arena, &ignored) &&
            has_loadable_name(&below))
            return path;
    }
    return NULL;
}

static const char *advise_on(struct review *review, const char *directory, const char *name)
{
    struct error ignored;
    struct content content = {0};
    const char *path = path_join(directory, name, review->arena, &ignored);
    const struct source *source =
        path ? store_open(review->store, path, review->arena, &ignored) : NULL;
    const char *advice = NULL;
    if (source && sniff(source, &content, &ignored) && content.foreign.message)
        advice = arena_printf(review->arena, &ignored, "it is %s", content.foreign.message);
    else if (content.kind == CONTENT_SAVED_MODEL)
        advice = arena_printf(review->arena, &ignored, "rename it to %s",
                              saved_model_name_for(&content));
    else if (content.kind == CONTENT_CHUNKED_SAVED_MODEL)
        advice = "it is a chunked SavedModel; export the model again without chunking";
    else if (content.kind == CONTENT_GRAPH || content.kind == CONTENT_META_GRAPH)
        advice = arena_printf(review->arena, &ignored,
                              "it is a %s graph, so renaming is not enough: import it and export "
                              "it with tf.compat.v1.saved_model.Builder",
                              content.kind == CONTENT_GRAPH ? "frozen" : "lone meta");
    return advice ? advice : "it is no SavedModel; export one there";
}

static void explain_missing_file(struct review *review, const struct listing *version,
                                 enum severity severity)
{
    const char *directory = version->directory;
    const char *graph = graph_file_in(version);
    const char *nested = graph ? NULL : folder_with_model(review, version);
    if (graph)
        problems_report(review->problems, severity, PROBLEM_WRONG_FILE_NAME, directory,
                        "%s holds %s and no saved_model.pb, the only name that Serving loads; %s",
                        directory, graph, advise_on(review, directory, graph));
    else if (nested)
        problems_report(review->problems, severity, PROBLEM_NESTED_MODEL, directory,
                        "%s has no saved_model.pb: the model lies one level too deep; move the "
                        "content of %s up into it",
                        directory, nested);
    else
        problems_report(review->problems, severity, PROBLEM_NO_SAVED_MODEL, directory,
                        "%s has no saved_model.pb; export a SavedModel there, or if it is still "
                        "being copied, copy to "
                        "a name that is no number and rename that when it is whole",
                        directory);
}

/* Of several names for one number, Serving takes the last in byte order. */
static const struct listed_name *highest_version(const struct listing *base, int64_t *version)
{
    const struct listed_name *highest = NULL;
    for (size_t i = 0; i < base->count; i++) {
        int64_t number;
        if (parse_serving_version(base->names[i].name.data, &number) &&
            (!highest || number >= *version)) {
            highest = &base->names[i];
            *version = number;
        }
    }
    return highest;
}

/* An archive mostly wraps all that it holds in one folder or more. Returns NULL if that is not so.
 */
static const char *wrapped_base(struct review *review, struct listing listing)
{
    struct error ignored;
    for (int depth = 0; depth < LIMIT_FOLDER_DEPTH && listing.count == 1; depth++) {
        const char *path =
            path_join(listing.directory, listing.names->name.data, review->arena, &ignored);
        if (!path || !store_list(review->store, path, &listing, review->arena, &ignored))
            return NULL;
        if (highest_version(&listing, &(int64_t){0}))
            return path;
    }
    return NULL;
}

static void explain_no_versions(struct review *review, const struct listing *base)
{
    const char *directory = base->directory;
    const char *graph = graph_file_in(base);
    const char *absolute = path_absolute_name(directory, review->arena, review->error);
    const char *wrapped = wrapped_base(review, *base);
    int64_t number;
    if (graph && absolute && parse_serving_version(path_name(absolute), &number))
        problems_report(review->problems, SEVERITY_ERROR, PROBLEM_NO_VERSIONS, directory,
                        "%s is itself a version, and has no numeric version folder; give Serving "
                        "the folder above it as "
                        "the base path",
                        directory);
    else if (graph)
        problems_report(review->problems, SEVERITY_ERROR, PROBLEM_NO_VERSIONS, directory,
                        "%s lies directly in %s, which has no numeric version folder; make %s/1 "
                        "and move the model into it",
                        graph, directory, directory);
    else if (wrapped)
        problems_report(review->problems, SEVERITY_ERROR, PROBLEM_NO_VERSIONS, directory,
                        "%s has no numeric version folder, but %s has; give that as the base path",
                        directory, wrapped);
    else
        problems_report(review->problems, SEVERITY_ERROR, PROBLEM_NO_VERSIONS, directory,
                        "%s has no numeric version folder; export a SavedModel to %s/1", directory,
                        directory);
}

/* Serving loads only the highest version unless told otherwise, so faults elsewhere are warnings.
 */
static bool review_other(struct review *review, const struct listing *base,
                         const struct listed_name *entry)
{
    const char *path = path_join(base->directory, entry->name.data, review->arena, review->error);
    struct listing listing;
    int64_t number;
    if (!path || !store_list(review->store, path, &listing, review->arena, review->error))
        return error_is_permanent(review->error);
    if (parse_serving_version(entry->name.data, &number)) {
        if (!has_loadable_name(&listing))
            explain_missing_file(review, &listing, SEVERITY_WARNING);
    } else if (graph_file_in(&listing) &&
               !span_among(entry->name, (const char *[]){"debug", EXTRA_ASSETS_FOLDER, NULL})) {
        problems_report(
            review->problems, SEVERITY_WARNING, PROBLEM_IGNORED_VERSION, path,
            "Serving ignores %s, whose name is not a whole number; rename it to one, such as 1",
            path);
    }
    return true;
}

/* Sets `*loadable` to the directory, unless there is nothing in it to open. */
static bool review_highest(struct review *review, const char *directory, const char **loadable)
{
    struct listing listing;
    if (!store_list(review->store, directory, &listing, review->arena, review->error))
        return problems_absorb(review->problems, directory, review->error);
    if (listing_has(&listing, "export.meta"))
        problems_report(review->problems, SEVERITY_ERROR, PROBLEM_SESSION_BUNDLE, directory,
                        "%s holds export.meta, so Serving takes it for a session bundle, which it "
                        "no longer loads; export a SavedModel, without that file",
                        directory);
    else if (!has_loadable_name(&listing))
        explain_missing_file(review, &listing, SEVERITY_ERROR);
    *loadable = has_loadable_name(&listing) ? directory : NULL;
    return true;
}

bool find_served_version(struct store *store, const char *base, const char **directory,
                         struct problems *problems, struct arena *arena, struct error *error)
{
    struct review review = {store, problems, arena, error};
    struct listing listing;
    *directory = NULL;
    if (!store_enter(store, base, error) || !store_list(store, base, &listing, arena, error)) {
        if (error->code != ERROR_WRONG_KIND)
            return false;
        problems_report(
            problems, SEVERITY_ERROR, PROBLEM_NO_VERSIONS, base,
            "%s is a file; give the base directory, which holds numeric version folders", base);
        return true;
    }
    int64_t version = 0;
    const struct listed_name *highest = highest_version(&listing, &version);
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed_name *entry = &listing.names[i];
        int64_t number;
        bool spells_highest =
            highest && parse_serving_version(entry->name.data, &number) && number == version;
        if (!spells_highest && !review_other(&review, &listing, entry))
            return false;
        if (spells_highest && entry != highest)
            problems_report(problems, SEVERITY_WARNING, PROBLEM_IGNORED_VERSION, base,
                            "Serving ignores %s in %s, since %s spells the same number; remove one",
                            entry->name.data, base, highest->name.data);
    }
    if (!highest) {
        explain_no_versions(&review, &listing);
        return true;
    }
    const char *path = path_join(base, highest->name.data, arena, error);
    if (path && !listing_is_directory(&listing, highest)) {
        problems_report(
            problems, SEVERITY_ERROR, PROBLEM_VERSION_IS_FILE, path,
            "%s is a file, but Serving takes its name for the highest version; remove or rename it",
            path);
        return true;
    }
    return path && review_highest(&review, path, directory);
}

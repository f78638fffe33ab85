#include "tool/check.h"

#include "base/escape.h"
#include "format/fields.h"
#include "format/tfrecord.h"
#include "model/locate.h"

#include <inttypes.h>
#include <unistd.h>

#define WARMUP_FILE EXTRA_ASSETS_FOLDER "/tf_serving_warmup_requests"
#define MOST_WARMUP_RECORDS 1000

struct review {
    const struct model_options *options;
    struct findings *findings;
    struct problems *problems;
    struct arena arena;
    struct error *error;
};

static void review_free(struct review *review)
{
    arena_free(&review->arena);
}

static bool has(const struct listing *listing, const char *name)
{
    return listing_find(listing, span_of(name), "");
}

static bool has_loadable_name(const struct listing *listing)
{
    return has(listing, "saved_model.pb") || has(listing, "saved_model.pbtxt");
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
            path_join(listing->directory, listing->names[i].name.data, &review->arena, &ignored);
        if (path && listing_read(&below, path, &review->arena, &ignored) &&
            has_loadable_name(&below))
            return path;
    }
    return NULL;
}

/* TensorFlow picks its parser by the name. */
static const char *name_that_fits(const struct content *content)
{
    return content->is_text ? "saved_model.pbtxt" : "saved_model.pb";
}

static const char *advise_on(struct review *review, const char *directory, const char *name)
{
    struct error ignored;
    struct content content = {0};
    const char *path = path_join(directory, name, &review->arena, &ignored);
    const struct source *source = path ? source_open(path, &review->arena, &ignored) : NULL;
    const char *advice = NULL;
    if (source && sniff(source, &content, &ignored) && content.foreign.message)
        advice = arena_printf(&review->arena, &ignored, "it is %s", content.foreign.message);
    else if (content.kind == CONTENT_SAVED_MODEL)
        advice =
            arena_printf(&review->arena, &ignored, "rename it to %s", name_that_fits(&content));
    else if (content.kind == CONTENT_CHUNKED_SAVED_MODEL)
        advice = "it is a chunked SavedModel; export the model again without chunking";
    else if (content.kind == CONTENT_GRAPH || content.kind == CONTENT_META_GRAPH)
        advice = arena_printf(&review->arena, &ignored,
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
        problems_report(review->problems, severity, "wrong_file_name", directory,
                        "%s holds %s and no saved_model.pb, the only name that Serving loads; %s",
                        directory, graph, advise_on(review, directory, graph));
    else if (nested)
        problems_report(review->problems, severity, "nested_model", directory,
                        "%s has no saved_model.pb: the model lies one level too deep; move the "
                        "content of %s up into it",
                        directory, nested);
    else
        problems_report(review->problems, severity, "no_saved_model", directory,
                        "%s has no saved_model.pb; export a SavedModel there, or if it is still "
                        "being copied, copy to "
                        "a name that is no number and rename that when it is whole",
                        directory);
}

static void check_tags(struct review *review, const struct model *model)
{
    const char *tags = review->options->tags ? review->options->tags : "serve";
    const struct meta_graph *graph = graph_file_find(&model->graphs, tags);
    const char *path = model->location.graph;
    AUTO(buffer_free) struct buffer names = {0};
    if (!model->graphs.count || model->graphs.content.kind != CONTENT_SAVED_MODEL)
        return; /* the model's own problems say so */
    if (!graph) {
        graph_file_print_tag_sets(&names, &model->graphs);
        problems_report(review->problems, SEVERITY_ERROR, "missing_tags", path,
                        "%s has no meta graph tagged exactly %s, only: %s; export it with that "
                        "tag, or start Serving "
                        "with --saved_model_tags",
                        path, tags, buffer_text(&names));
    } else if (!meta_graph_signature(graph, SPAN("serving_default"))) {
        for (size_t i = 0; i < graph->signature_count; i++)
            if (!span_starts_with(graph->signatures[i].key, "__saved_model_"))
                buffer_printf(&names, "%s%s", names.size ? ", " : "",
                              show(graph->signatures[i].key).text);
        problems_report(review->problems, SEVERITY_WARNING, "no_serving_default", path,
                        "%s has no serving_default signature; %s%s", path,
                        names.size ? "each request must set signature_name to one of: "
                                   : "it has no other either, so export it again with signatures=",
                        buffer_text(&names));
    }
}

static bool read_warmup(const struct source *source, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire file = wire_on(&reader, whole_of(source));
    struct content content;
    if (!sniff(source, &content, error))
        return false;
    if (content.foreign.message && strstr(content.foreign.message, "gzip"))
        return fail(
            error, ERROR_UNSUPPORTED,
            "%s is compressed with gzip, which Serving does not read; write it uncompressed",
            source->path);
    uint64_t count = 0;
    for (struct wire record; tfrecord_next(&file, &record);) {
        bool is_supported = false;
        for (struct field field; wire_next(&record, &field);)
            is_supported |=
                field_type(&field) == WIRE_BYTES && field_number(&field) >= LOG_CLASSIFY &&
                field_number(&field) <= LOG_STREAM && field_number(&field) != LOG_SESSION_RUN;
        if (++count > MOST_WARMUP_RECORDS)
            return fail(error, ERROR_LIMIT,
                        "%s holds more than the %d requests that Serving allows; keep fewer",
                        source->path, MOST_WARMUP_RECORDS);
        if (!is_supported && !reader.failed)
            return fail(error, ERROR_DAMAGED,
                        "%s: record %" PRIu64
                        " is no PredictionLog with a predict, classify, regress or "
                        "multi-inference request; write it again",
                        source->path, count);
    }
    return !reader.failed;
}

static bool check_warmup(struct review *review, const char *directory)
{
    struct error *error = review->error;
    const char *path = path_join(directory, WARMUP_FILE, &review->arena, error);
    const struct source *source = path ? source_open(path, &review->arena, error) : NULL;
    if ((source && read_warmup(source, error)) || error->code == ERROR_NOT_FOUND)
        return true;
    if (error_is_permanent(error))
        problems_report(review->problems, SEVERITY_ERROR, "warmup", path,
                        "the warmup file stops the model from loading: %s, or delete it",
                        error->message);
    return error_is_permanent(error);
}

static bool check_version(struct review *review, const char *directory)
{
    struct listing listing;
    if (!listing_read(&listing, directory, &review->arena, review->error))
        return problems_absorb(review->problems, directory, review->error);
    if (has(&listing, "export.meta"))
        problems_report(review->problems, SEVERITY_ERROR, "session_bundle", directory,
                        "%s holds export.meta, so Serving takes it for a session bundle, which it "
                        "no longer loads; "
                        "export a SavedModel, without that file",
                        directory);
    else if (!has_loadable_name(&listing))
        explain_missing_file(review, &listing, SEVERITY_ERROR);
    if (!has_loadable_name(&listing))
        return true;

    AUTO(model_release)
    struct model *model = model_open_path(directory, review->options, review->error);
    if (!model)
        return problems_absorb(review->problems, directory, review->error);
    check_tags(review, model);
    const struct content *content = &model->graphs.content;
    if (content->kind == CONTENT_SAVED_MODEL &&
        strcmp(path_name(model->location.graph), name_that_fits(content)) != 0)
        problems_report(
            review->problems, SEVERITY_ERROR, "wrong_file_name", model->location.graph,
            "%s is in %s format, which TensorFlow does not expect under that name; rename it to %s",
            model->location.graph, content->is_text ? "text" : "binary", name_that_fits(content));
    const char *prefix = model->location.checkpoint.prefix;
    if (prefix && (model->location.checkpoint.is_v1 || strcmp(path_name(prefix), "variables") != 0))
        problems_report(review->problems, SEVERITY_ERROR, "old_variables", prefix,
                        "%s is not " VARIABLES_PREFIX
                        ".index, so Serving would leave the variables unset; load the "
                        "model in TensorFlow 1 and export it again",
                        prefix);
    return check_model(model, review->findings, review->error) && check_warmup(review, directory);
}

static void explain_no_versions(struct review *review, const struct listing *base)
{
    const char *directory = base->directory;
    const char *graph = graph_file_in(base);
    const char *absolute = path_absolute_name(directory, &review->arena, review->error);
    int64_t number;
    if (graph && absolute && parse_serving_version(path_name(absolute), &number))
        problems_report(review->problems, SEVERITY_ERROR, "no_versions", directory,
                        "%s is itself a version, and has no numeric version folder; give Serving "
                        "the folder above it as "
                        "the base path",
                        directory);
    else if (graph)
        problems_report(review->problems, SEVERITY_ERROR, "no_versions", directory,
                        "%s lies directly in %s, which has no numeric version folder; make %s/1 "
                        "and move the model into it",
                        graph, directory, directory);
    else
        problems_report(review->problems, SEVERITY_ERROR, "no_versions", directory,
                        "%s has no numeric version folder; export a SavedModel to %s/1", directory,
                        directory);
}

/* Serving loads only the highest version unless told otherwise, so faults elsewhere are warnings.
 */
static bool review_other(struct review *review, const struct listing *base,
                         const struct listed_name *entry)
{
    const char *path = path_join(base->directory, entry->name.data, &review->arena, review->error);
    struct listing listing;
    int64_t number;
    if (!path || !listing_read(&listing, path, &review->arena, review->error))
        return error_is_permanent(review->error);
    if (parse_serving_version(entry->name.data, &number)) {
        if (!has_loadable_name(&listing))
            explain_missing_file(review, &listing, SEVERITY_WARNING);
    } else if (graph_file_in(&listing) &&
               !span_among(entry->name, (const char *[]){"debug", EXTRA_ASSETS_FOLDER, NULL})) {
        problems_report(
            review->problems, SEVERITY_WARNING, "ignored_version", path,
            "Serving ignores %s, whose name is not a whole number; rename it to one, such as 1",
            path);
    }
    return true;
}

bool check_serving(const char *base, const struct model_options *options, struct findings *findings,
                   struct error *error)
{
    AUTO(review_free)
    struct review review = {options, findings, &findings->problems, .error = error};
    struct listing listing;
    if (access(base, F_OK) == 0 && !is_directory(base)) {
        problems_report(
            review.problems, SEVERITY_ERROR, "no_versions", base,
            "%s is a file; give the base directory, which holds numeric version folders", base);
        return true;
    }
    if (!listing_read(&listing, base, &review.arena, error))
        return false;
    size_t highest = listing.count;
    int64_t highest_number = 0;
    for (size_t i = 0; i < listing.count; i++) {

        int64_t number;
        if (parse_serving_version(listing.names[i].name.data, &number) &&
            (highest == listing.count || number > highest_number)) {
            highest = i;
            highest_number = number;
        }
    }
    for (size_t i = 0; i < listing.count; i++)
        if (i != highest && !review_other(&review, &listing, &listing.names[i]))
            return false;
    if (highest == listing.count) {
        explain_no_versions(&review, &listing);
        return true;
    }
    const char *version = path_join(base, listing.names[highest].name.data, &review.arena, error);
    if (version && !is_directory(version)) {
        problems_report(
            review.problems, SEVERITY_ERROR, "version_is_file", version,
            "%s is a file, but Serving takes its name for the highest version; remove or rename it",
            version);
        return true;
    }
    return version && check_version(&review, version);
}

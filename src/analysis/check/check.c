#include "analysis/check/check.h"

#include "analysis/check/check_data.h"
#include "analysis/check/check_empty.h"
#include "analysis/check/check_tail.h"
#include "catalog/locate.h"
#include "model/all_problems.h"

static const char *keep(struct findings *findings, const char *text, struct error *error)
{
    return arena_copy(&findings->problems.arena, span_of(text), error);
}

bool check_model(const struct model *model, struct findings *findings, struct error *error)
{
    const struct format *format = model->location.format;
    const struct problems *known = model_problems(model, error);
    if (!known || !(findings->subject = keep(findings, model->location.path, error)))
        return false;
    problems_add_all(&findings->problems, known);
    if (!check_data(model, findings, error) || !check_tails(model, &findings->problems, error) ||
        !check_empty(model, &findings->problems, error))
        return false;
    return !format->check || model->is_unreadable ||
           format->check(model, &findings->problems, error);
}

bool check_opened(const char *path, const struct model *model, struct findings *findings,
                  struct error *error)
{
    const char *notice = model->location.notice;
    if (model->location.is_fallback) {
        problems_report(&findings->problems, SEVERITY_WARNING, PROBLEM_STATE_FILE, path,
                        "%s, where TensorFlow would find none; mend or delete the state file",
                        notice);
    } else if (notice) {
        findings->notice = keep(findings, notice, error);
        if (!findings->notice)
            return false;
    }
    return check_model(model, findings, error);
}

/* An archive that is cut before its model has been checked all the same, and has failed. */
static bool check_archive_alone(struct store *store, const char *path, struct findings *findings,
                                struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct archive_faults faults;
    return (error->code == ERROR_DAMAGED || error->code == ERROR_CHECKSUM) &&
           store_archive_faults(store, path, &faults, &scratch, &(struct error){0}) &&
           faults.damage && problems_absorb(&findings->problems, path, error);
}

static bool check_location(const char *path, const struct location *location,
                           const struct model_options *given, struct findings *findings,
                           struct error *error)
{
    struct model_options options = {
        .tags = given->tags, .verification = VERIFY_AS_READ, .lenient = true};
    const char *tags = options.tags;
    AUTO(model_release) struct model *model = model_open(location, &options, error);
    if (!model)
        return false;
    if (tags && !meta_graphs_find(&model->graphs, tags))
        problems_report(&findings->problems, SEVERITY_ERROR, PROBLEM_MISSING_TAGS,
                        model->graphs.path, "%s has no meta graph tagged %s; see smtool info",
                        model->location.path, tags);
    return check_opened(path, model, findings, error);
}

bool check_path(const char *path, const struct model_options *options, struct findings *findings,
                struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(store_release) struct store *store = store_for_models(path, options, error);
    struct location location;
    if (!store)
        return false;
    if (!locate(store, path, &location, &scratch, error))
        return check_archive_alone(store, path, findings, error);
    return check_location(path, &location, options, findings, error);
}

bool check_listed(const struct listed_model *listed, const struct model_options *options,
                  struct findings *findings, struct error *error)
{
    const char *path = listed->location.path;
    if (!listed->fault)
        return check_location(path, &listed->location, options, findings, error);
    problems_add_fault(&findings->problems, path, listed->fault);
    return true;
}

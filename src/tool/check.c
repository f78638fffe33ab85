/* smtool check */
#include "tool/check.h"

#include "base/escape.h"
#include "view/json.h"

#include <inttypes.h>

#define MOST_CASUALTIES_SHOWN 10

bool check_model(const struct model *model, struct findings *findings, struct error *error)
{
    const struct problems *known = model_problems(model, error);
    if (!known || !(findings->subject = arena_copy(&findings->problems.arena,
                                                   span_of(model->location.path), error)))
        return false;
    for (size_t i = 0; i < problems_count(known); i++)
        problems_add(&findings->problems, *problem_at(known, i));
    return check_data(model, findings, error) && check_graphs(model, &findings->problems, error);
}

static size_t count_of(const struct problems *problems, enum severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < problems_count(problems); i++)
        count += problem_at(problems, i)->severity == severity;
    return count;
}

/* One lost shard can take thousands of tensors with it, and they would bury the cause. */
static bool follows_from_shard(const struct problem *problem)
{
    return problem->tensor &&
           span_among(span_of(problem->code), (const char *[]){"missing_shard", "short_shard",
                                                               "lfs_pointer", "denied", NULL});
}

static void print_findings(struct buffer *out, const struct findings *findings)
{
    const struct problems *problems = &findings->problems;
    size_t casualties = 0;
    for (size_t i = 0; i < problems_count(problems); i++) {
        const struct problem *problem = problem_at(problems, i);
        if (!follows_from_shard(problem) || ++casualties <= MOST_CASUALTIES_SHOWN)
            buffer_printf(out, "%s: %s\n", severity_name(problem->severity), problem->message);
    }
    if (casualties > MOST_CASUALTIES_SHOWN)
        buffer_printf(out, "error: %zu more tensors lie in those shards; --json names them all\n",
                      casualties - MOST_CASUALTIES_SHOWN);
    size_t errors = count_of(problems, SEVERITY_ERROR);
    escape(out, span_of(findings->subject), ESCAPE_TERMINAL);
    if (errors)
        buffer_printf(out, ": %zu problem%s", errors, errors == 1 ? "" : "s");
    else
        buffer_add_text(out, ": ok");
    if (findings->verified_tensors)
        buffer_printf(
            out, "; %" PRIu64 " tensor%s (%" PRIu64 " bytes) %s", findings->verified_tensors,
            findings->verified_tensors == 1 ? "" : "s", findings->verified_bytes,
            findings->has_checksums ? "verified" : "well-formed; constants have no checksums");
    buffer_add_char(out, '\n');
}

static bool check_path(const char *path, const struct model_options *options,
                       struct findings *findings, struct error *error)
{
    AUTO(model_release) struct model *model = model_open_path(path, options, error);
    if (model && model->location.is_fallback)
        problems_report(&findings->problems, SEVERITY_WARNING, "state_file", path,
                        "%s, where TensorFlow would find none; mend or delete the state file",
                        model->location.notice);
    else if (model && model->location.notice)
        say("%s", model->location.notice);
    if (model && options->tags && !graph_file_find(&model->graphs, options->tags))
        problems_report(&findings->problems, SEVERITY_ERROR, "missing_tags", model->location.graph,
                        "%s has no meta graph tagged %s; see smtool info", model->location.path,
                        options->tags);
    return model && check_model(model, findings, error);
}

static void findings_free(struct findings *findings)
{
    problems_free(&findings->problems);
}

enum outcome run_check(const struct invocation *invocation)
{
    AUTO(findings_free) struct findings findings = {.subject = invocation->operands[0]};
    AUTO(buffer_free) struct buffer out = {0};
    struct problems *problems = &findings.problems;
    struct model_options options = {.tags = invocation->tree.model.tags, .lenient = true};
    struct error error;
    bool ran = (invocation->serving ? check_serving : check_path)(findings.subject, &options,
                                                                  &findings, &error) &&
               problems_ok(problems, &error);
    if (!ran) {
        give_up(&error);
        problems_add(problems, (struct problem){SEVERITY_ERROR, error_code_name(error.code),
                                                findings.subject, NULL, error.message});
    }
    bool ok = ran && !count_of(problems, SEVERITY_ERROR);
    if (invocation->json)
        json_print(&out, json_pack("{sb so}", "ok", ok, "problems", json_problems(problems)),
                   &error);
    else if (ran)
        print_findings(&out, &findings);
    if (!print_buffer(&out, &error))
        return give_up(&error);
    return ok ? OUTCOME_FINE : ran ? OUTCOME_PROBLEMS : OUTCOME_TROUBLE;
}

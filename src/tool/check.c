/* smtool check */
#include "analysis/check/check.h"
#include "analysis/check/check_serving.h"
#include "tool/command.h"
#include "tool/progress.h"

#include "base/escape.h"
#include "model/json.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_LOST_TENSORS_SHOWN 10

struct settings {
    bool serving;
    bool json;
    bool is_denied[PROBLEM_CODE_END];
};

/* A misspelt code would let through what it was meant to stop. */
static bool take_codes(const char *list, void *setting)
{
    bool *is_denied = setting;
    struct span name;
    for (size_t at = 0; span_next_part(span_of(list), ',', &at, &name);) {
        enum problem_code code;
        if (!problem_code_find(name, &code)) {
            say("\"%s\" is no code of smtool check; smtool-check(1) lists them", show(name).text);
            return false;
        }
        is_denied[code] = true;
    }
    return true;
}

/* The shell completions read this line. */
static void print_codes(struct buffer *out)
{
    buffer_add_text(out, "Codes:");
    for (enum problem_code code = problem_of_error(ERROR_NONE + 1); code < PROBLEM_CODE_END; code++)
        buffer_printf(out, " %s", problem_code_name(code));
}

static void make_errors_of_denied(struct problems *problems, const bool *is_denied)
{
    struct problem *items = BUFFER_ITEMS(&problems->items, struct problem);
    for (size_t i = 0; i < problems_count(problems); i++)
        if (is_denied[items[i].code])
            items[i].severity = SEVERITY_ERROR;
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
    static const enum error_code causes[] = {ERROR_MISSING_SHARD, ERROR_SHORT_SHARD,
                                             ERROR_LFS_POINTER, ERROR_DENIED};
    for (size_t i = 0; problem->tensor && i < COUNT_OF(causes); i++)
        if (problem->code == problem_of_error(causes[i]))
            return true;
    return false;
}

/* So can one checksum that covers them all. */
static bool repeats_cause(const struct problem *problem, const struct problem *before)
{
    const char *cause = problem->tensor ? strstr(problem->message, BEFORE_CAUSE) : NULL;
    return cause && span_ends_with(span_of(before->message), cause);
}

static void print_assurance(struct buffer *out, const struct findings *findings)
{
    if (!findings->sound_tensors)
        return;
    if (!findings->unguarded_tensors)
        buffer_add_text(out, "verified");
    else if (findings->unguarded_tensors < findings->sound_tensors)
        buffer_printf(out, "well-formed; %" PRIu64 " of them %s no checksums",
                      findings->unguarded_tensors,
                      findings->unguarded_tensors == 1 ? "has" : "have");
    else
        buffer_printf(out, "well-formed; %s no checksums",
                      findings->are_constants ? "constants have" : "the format has");
}

static void print_findings(struct buffer *out, const struct findings *findings)
{
    const struct problems *problems = &findings->problems;
    size_t lost_tensors = 0;
    size_t hidden = 0;
    size_t repeats = 0;
    for (size_t i = 0; i < problems_count(problems); i++) {
        const struct problem *problem = problem_at(problems, i);
        /* A pointer holds no tensor at all, and the advice is the same for each. */
        bool is_pointer = problem->code == problem_of_error(ERROR_LFS_POINTER);
        bool is_repeat = i && repeats_cause(problem, problem_at(problems, i - 1));
        if (follows_from_shard(problem) &&
            (is_pointer || is_repeat || ++lost_tensors > MOST_LOST_TENSORS_SHOWN))
            hidden++;
        else if (is_repeat)
            repeats++;
        else
            buffer_printf(out, "%s: %s\n", severity_name(problem->severity), problem->message);
    }
    if (hidden)
        buffer_printf(out, "error: %zu %stensor%s in those shards; --json names them all\n", hidden,
                      lost_tensors ? "more " : "", hidden == 1 ? " lies" : "s lie");
    if (repeats)
        buffer_printf(out, "error: the same goes for %zu more tensor%s; --json names them all\n",
                      repeats, plural(repeats));
    size_t errors = count_of(problems, SEVERITY_ERROR);
    size_t warnings = count_of(problems, SEVERITY_WARNING);
    escape(out, span_of(findings->subject), ESCAPE_TERMINAL);
    if (errors)
        buffer_printf(out, ": %zu problem%s", errors, plural(errors));
    else if (warnings)
        buffer_printf(out, ": ok, with %zu warning%s", warnings, plural(warnings));
    else
        buffer_add_text(out, ": ok");
    if (findings->sound_tensors)
        buffer_printf(out, "; %" PRIu64 " tensor%s (%" PRIu64 " bytes) ", findings->sound_tensors,
                      plural(findings->sound_tensors), findings->sound_bytes);
    print_assurance(out, findings);
    buffer_add_char(out, '\n');
}

static bool check_computed(const char *path, const struct model_options *given,
                           const struct derivation *derivation, struct findings *findings,
                           struct error *error)
{
    struct model_options options = *given;
    options.verification = VERIFY_AS_READ;
    AUTO(model_release) struct model *model = derived_open(path, &options, derivation, error);
    return model && check_opened(path, model, findings, error);
}

/* Of the operand; or with -o all, of a model that is listed below it. */
static enum outcome find(const struct invocation *invocation, const struct listed_model *listed,
                         struct findings *findings)
{
    const struct settings *settings = invocation->settings;
    const struct model_options *options = &invocation->tree.model;
    AUTO(progress_stop) struct progress progress = {0};
    struct problems *problems = &findings->problems;
    struct error error;
    findings->subject = listed ? listed->location.path : invocation->operands[0];
    findings->work = &progress.work;
    progress_start(&progress, "verifying", 0);
    bool ran;
    if (listed)
        ran = check_listed(listed, options, findings, &error);
    else if (derivation_is_set(&invocation->tree.derivation))
        ran = check_computed(findings->subject, options, &invocation->tree.derivation, findings,
                             &error);
    else if (settings->serving)
        ran = check_serving(findings->subject, options->tags, findings, &error);
    else
        ran = check_path(findings->subject, options, findings, &error);
    ran = ran && problems_ok(problems, &error);
    progress_stop(&progress);
    findings->work = NULL;
    if (findings->notice)
        say("%s", findings->notice);
    if (!ran) {
        problems_add_fault(problems, findings->subject,
                           &(struct fault){.code = error.code, .message = error.message});
        return give_up(&error);
    }
    make_errors_of_denied(problems, settings->is_denied);
    return count_of(problems, SEVERITY_ERROR) ? OUTCOME_PROBLEMS : OUTCOME_FINE;
}

static json_t *json_verdict(enum outcome outcome, json_t *problems)
{
    return json_pack("{sb so}", "ok", outcome == OUTCOME_FINE, "problems", problems);
}

static enum outcome check_one(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(findings_free) struct findings findings = {0};
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    enum outcome outcome = find(invocation, NULL, &findings);
    if (settings->json)
        json_print(&out, json_verdict(outcome, json_problems(&findings.problems)), &error);
    else if (outcome != OUTCOME_TROUBLE)
        print_findings(&out, &findings);
    return print_buffer(&out, &error) ? outcome : give_up(&error);
}

/* What -o all has found so far. */
struct total {
    enum outcome outcome;
    size_t count;
    size_t failed;
    json_t *models;
    json_t *problems; /* of them all, so that a program can read the result as that of one */
};

static void total_free(struct total *total)
{
    json_decref(total->models);
    json_decref(total->problems);
}

static bool check_member(const struct invocation *invocation, const struct listed_model *listed,
                         struct total *total, struct error *error)
{
    const struct settings *settings = invocation->settings;
    AUTO(findings_free) struct findings findings = {0};
    AUTO(buffer_free) struct buffer out = {0};
    enum outcome outcome = find(invocation, listed, &findings);
    total->outcome = MAX(total->outcome, outcome);
    total->count++;
    total->failed += outcome != OUTCOME_FINE;
    if (!settings->json) {
        if (outcome != OUTCOME_TROUBLE)
            print_findings(&out, &findings);
        return print_buffer(&out, error);
    }
    json_t *problems = json_problems(&findings.problems);
    bool is_added = json_array_extend(total->problems, problems) == 0;
    json_t *verdict = json_with_member(json_verdict(outcome, problems), SPAN("name"),
                                       json_name(span_of(listed->name)));
    total->models = json_with_item(total->models, verdict);
    return (is_added && total->models) || fail_memory(error);
}

static enum outcome check_all(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(every_model_free) struct every_model all = {0};
    AUTO(total_free) struct total total = {.models = json_array(), .problems = json_array()};
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    if (!list_every_model(&all, invocation->operands[0], &invocation->tree.model, &error))
        return give_up(&error);
    if (all.notice)
        say("%s", all.notice);
    for (size_t i = 0; i < BUFFER_COUNT(&all.items, struct listed_model); i++)
        if (!check_member(invocation, &BUFFER_ITEMS(&all.items, struct listed_model)[i], &total,
                          &error))
            return give_up(&error);
    if (settings->json) {
        json_t *verdict = json_verdict(total.outcome, json_incref(total.problems));
        json_print(&out, json_with_member(verdict, SPAN("models"), json_incref(total.models)),
                   &error);
    } else {
        buffer_printf(&out, "%zu of %zu model%s ok\n", total.count - total.failed, total.count,
                      plural(total.count));
    }
    return print_buffer(&out, &error) ? total.outcome : give_up(&error);
}

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->serving && derivation_is_set(&invocation->tree.derivation)) {
        say("TF Serving loads files; write the computed model with smtool edit, and check that");
        return OUTCOME_TROUBLE;
    }
    if (!invocation->tree.all)
        return check_one(invocation);
    if (!settings->serving)
        return check_all(invocation);
    say("--serving checks the one version that TF Serving would load; leave out -o all");
    return OUTCOME_TROUBLE;
}

static const struct command_option options[] = {
    {"serving", NULL, take_flag, offsetof(struct settings, serving),
     "check MODEL as a base directory of TF Serving"},
    {"json", NULL, take_flag, offsetof(struct settings, json), "print the findings as JSON"},
    {"deny", "CODE,...", take_codes, offsetof(struct settings, is_denied),
     "treat findings with these codes as errors"},
    {0},
};

const struct command check_command = {
    .name = "check",
    .usage = "[--serving] [--deny CODE,...] [--json] MODEL",
    .purpose = "Find damage in MODEL, and faults that stop it loading or serving.",
    .print_choices = print_codes,
    .manual = "smtool-check",
    .run = run,
    .least_operands = 1,
    .most_operands = 1,
    .takes_all = true,
    .settings_size = sizeof(struct settings),
    .options = options,
};

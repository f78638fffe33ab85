/* smtool history */
#include "analysis/history/find_run.h"
#include "base/escape.h"
#include "base/path.h"
#include "base/real.h"
#include "output/output.h"
#include "tool/command.h"
#include "tool/progress.h"
#include "tool/terminal.h"
#include "view/history_plot.h"
#include "view/people/history_report.h"
#include "view/tsv.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

struct settings {
    bool json;
    bool tsv;
    const char *plot;
};

struct printer {
    const struct settings *settings;
    struct buffer out;
    struct progress progress;
    bool has_header;
    bool plot_exists;
    struct stat plot;
};

static void printer_free(struct printer *printer)
{
    progress_stop(&printer->progress);
    buffer_free(&printer->out);
}

static void tsv_real(struct buffer *row, double number)
{
    tsv_plain(row, isnan(number) ? "-" : double_shortest(number).text);
}

static bool print_rows(struct printer *printer, const char *name,
                       const struct open_checkpoint *checkpoint, struct error *error)
{
    struct buffer *out = &printer->out;
    if (!printer->has_header)
        buffer_add_text(out, "checkpoint\tname\tnan\tinf\tl2\tdrift\n");
    printer->has_header = true;
    for (size_t i = 0; i < checkpoint->count; i++) {
        const struct weight_state *weight = &checkpoint->weights[i];
        tsv_name(out, span_of(name));
        tsv_span(out, weight->name);
        tsv_number(out, weight->nan);
        tsv_number(out, weight->inf);
        tsv_real(out, weight->l2);
        tsv_real(out, weight->drift);
        tsv_end_row(out);
        if (out->size > 64 * KIB && !print_buffer(out, error))
            return false;
    }
    return print_buffer(out, error);
}

static bool on_measured(void *context, const struct run_member *member,
                        const struct open_checkpoint *checkpoint, struct error *error)
{
    struct printer *printer = context;
    if (printer->plot_exists && model_reads(checkpoint->model, &printer->plot))
        return fail(error, ERROR_DENIED, "%s is one of the run's own files; plot elsewhere",
                    printer->settings->plot);
    return !printer->settings->tsv || print_rows(printer, member->name, checkpoint, error);
}

static void on_skipped(void *context, const struct run_member *member)
{
    say("skipped %s: %s", show(span_of(member->name)).text, member->failure);
}

/* "--plot epoch-*.h5", with the picture's name forgotten, must not cost a checkpoint. */
static bool may_replace(const char *path, struct error *error)
{
    char start[sizeof "<svg"] = "";
    AUTO(close_descriptor) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 || read(fd, start, sizeof start - 1) == 0 || strcmp(start, "<svg") == 0 ||
           span_ends_with(span_of(path), ".svg") ||
           fail(error, ERROR_DENIED,
                "%s exists, and is no picture; give --plot a name such as run.svg", path);
}

/* The old picture stays until the new one is whole. A link is written through. */
static bool replace_file(const char *path, struct span content, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(free_pointer) char *real_path = realpath(path, NULL);
    path = real_path ? real_path : path;
    const char *folder = path_directory(path, &scratch, error);
    if (!folder)
        return false;
    AUTO(close_descriptor) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "create", path);
    struct destination destination = {.fd = fd, .path = folder};
    AUTO(output_end) struct output output;
    return output_begin(&output, &destination, path_name(path), error) &&
           output_create_file(&output, error) && output_write(&output, 0, content, error) &&
           output_commit(&output, error);
}

/* Such as a pipe, or /dev/stdout wherever that leads. */
static bool is_stream(const char *path)
{
    struct stat status;
    return span_starts_with_any(span_of(path), WORDS("/dev/std", "/dev/fd/", "/proc/self/fd/")) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static bool write_plot(const char *path, const struct history *history, struct error *error)
{
    AUTO(buffer_free) struct buffer svg = {0};
    if (!draw_history(&svg, history, error))
        return false;
    if (!is_stream(path))
        return replace_file(path, buffer_span(&svg), error);
    AUTO(close_descriptor) int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd >= 0 ? write_all(fd, path, svg.data, svg.size, error)
                   : fail_errno(error, "write", path);
}

static bool read_history(struct history *history, struct printer *printer, struct error *error)
{
    const struct run *run = history->run;
    struct history_observer observer = {on_measured, on_skipped, printer, &printer->progress.work};
    if (run->others)
        say("left out %s%s, named unlike the %zu checkpoints; list the models to choose others",
            show(span_of(run->first_other)).text, run->others > 1 ? " and more" : "", run->count);
    /* Rows on a terminal show progress by themselves. */
    if (!printer->settings->tsv || !isatty(STDOUT_FILENO))
        progress_start(&printer->progress, "reading", 0);
    if (!history_read(history, &observer, error))
        return false;
    progress_stop(&printer->progress);
    if (history->left_out)
        say("not every weight is counted: %s", history->left_out);
    if (!history->measured)
        return fail(error, ERROR_DAMAGED, "no checkpoint could be read; see smtool check");
    return history->weight_count ||
           fail(error, ERROR_NOT_FOUND, "%s has no weights that are numbers; see its shapes.tsv",
                run->members[0].name);
}

static enum outcome run_history(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(run_free) struct run run = {.options = &invocation->tree.model};
    AUTO(history_free) struct history history = {&run, invocation->tree.model};
    AUTO(printer_free) struct printer printer = {settings};
    struct error error;
    if (settings->json && settings->tsv) {
        say("choose one of --json and --tsv");
        return OUTCOME_TROUBLE;
    }
    printer.plot_exists =
        settings->plot && stat(settings->plot, &printer.plot) == 0 && S_ISREG(printer.plot.st_mode);
    if ((printer.plot_exists && !may_replace(settings->plot, &error)) ||
        !run_find(&run, invocation->operands, invocation->operand_count, &error))
        return give_up(&error);
    history.columns = settings->plot ? heat_map_columns(run.count) : 0;
    if (!read_history(&history, &printer, &error))
        return give_up(&error);
    if (settings->json)
        print_history_as_json(&printer.out, &history, &error);
    else if (!settings->tsv && !print_history(&printer.out, &history, output_screen(), &error))
        return give_up(&error);
    if (!print_buffer(&printer.out, &error) ||
        (settings->plot && !write_plot(settings->plot, &history, &error)))
        return give_up(&error);
    return history.not_finite_at == NEVER ? OUTCOME_FINE : OUTCOME_PROBLEMS;
}

const struct command history_command = {
    .name = "history",
    .usage = "[--json | --tsv] [--plot FILE.svg] RUN | MODEL...",
    .purpose = "Find a run's first NaN, and the weights that moved most or never.",
    .manual = "smtool-history",
    .run = run_history,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .refuses_computed = true,
    .verification = VERIFY_AS_READ,
    .settings_size = sizeof(struct settings),
    .options =
        (const struct command_option[]){
            {"json", NULL, take_flag, offsetof(struct settings, json), "print the report as JSON"},
            {"tsv", NULL, take_flag, offsetof(struct settings, tsv),
             "print a row for each weight in each checkpoint"},
            {"plot", "FILE.svg", take_text, offsetof(struct settings, plot),
             "also draw a heat map of how much each weight moved"},
            {0},
        },
};

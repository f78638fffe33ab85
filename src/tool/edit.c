/* smtool edit */
#include "analysis/edit/edit.h"
#include "base/escape.h"
#include "model/inner_weights.h"
#include "tool/command.h"
#include "tool/progress.h"
#include "tool/signals.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define MOST_NOTES_SHOWN 10

struct settings {
    struct buffer changes;
    bool by_name;
    bool force;
    bool is_dry_run;
    uint64_t shard_size;
};

static bool take_change(enum change_kind kind, const char *value, void *changes)
{
    struct change change = {kind, value};
    BUFFER_PUSH(changes, change);
    return true;
}

static bool take_weights(const char *value, void *changes)
{
    return take_change(CHANGE_WEIGHTS, value, changes);
}

static bool take_drop(const char *value, void *changes)
{
    return take_change(CHANGE_DROP, value, changes);
}

static bool take_keep(const char *value, void *changes)
{
    return take_change(CHANGE_KEEP, value, changes);
}

static bool take_rename(const char *value, void *changes)
{
    return take_change(CHANGE_RENAME, value, changes);
}

static bool take_sub(const char *value, void *changes)
{
    return take_change(CHANGE_SUB, value, changes);
}

static bool take_set(const char *value, void *changes)
{
    return take_change(CHANGE_SET, value, changes);
}

static bool take_cast(const char *value, void *changes)
{
    return take_change(CHANGE_CAST, value, changes);
}

/* As in transformers, 5G and 5GB count in thousands, and 5GiB in 1024s. */
static bool take_size(const char *text, void *size)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double bytes = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    unit += prefix != NULL;
    bool is_binary = prefix && *unit == 'i';
    unit += is_binary;
    if (prefix)
        bytes *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
    if (span_among(span_of(unit), WORDS("", "B", "b")) && bytes >= 1 && bytes < 0x1p63) {
        *(uint64_t *)size = (uint64_t)bytes;
        return true;
    }
    say("%s is no size; give one such as 500M or 5G", text);
    return false;
}

static void print_changes(struct buffer *out, const struct tensor_edit *entry, struct span old_path)
{
    const struct tensor *original = entry->original;
    size_t start = out->size;
    if (entry->is_renamed) {
        buffer_add_text(out, "renamed from ");
        escape(out, old_path, ESCAPE_FIELD);
    }
    if (entry->is_replaced)
        buffer_add_text(out, out->size > start ? "; set" : "set");
    if (entry->values->dtype != original->dtype)
        buffer_printf(out, "%s%s from %s", out->size > start ? "; " : "",
                      tensor_is_quantized(original) ? "dequantized" : "cast",
                      dtype_name(original->dtype).text);
    buffer_add_text(out, out->size > start ? "\n" : "-\n");
}

static bool print_rows(const struct model_edit *edit, const struct tensor_paths *paths,
                       size_t *written, struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const struct tensor_edit *entry = edit_entry_of(edit, paths->sorted[i].tensor);
        if (!entry->values)
            continue;
        ++*written;
        escape(&out, entry->path, ESCAPE_NAME);
        buffer_printf(&out, "\t%s\t%s\t", role_name(entry->role),
                      dtype_name(entry->values->dtype).text);
        shape_print(&out, entry->values->shape);
        buffer_add_char(&out, '\t');
        print_changes(&out, entry, paths->sorted[i].path);
        if (out.size > 64 * KIB && !print_buffer(&out, error))
            return false;
    }
    return print_buffer(&out, error);
}

static bool print_plan(const struct edit_plan *plan, struct error *error)
{
    static const char header[] = "name\trole\tdtype\tshape\tchange\n";
    const struct model_edit *edit = &plan->edit;
    const struct tensor_paths *lists[] = {by_name_paths(edit->model, error),
                                          inner_weights(edit->model, error),
                                          inner_parameters(edit->model, error)};
    size_t listed = 0;
    size_t written = 0;
    if (!write_all(STDOUT_FILENO, "standard output", header, strlen(header), error))
        return false;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!lists[i] || !print_rows(edit, lists[i], &written, error))
            return false;
        listed += lists[i]->count;
    }
    say("would write %zu of %zu tensors, %" PRIu64 " bytes, to %s as %s", written, listed,
        plan->bytes, edit->destination, plan->writer->title);
    return true;
}

static void say_notes(const struct problems *notes)
{
    size_t count = problems_count(notes);
    for (size_t i = 0; i < MIN(count, MOST_NOTES_SHOWN); i++)
        say("%s", problem_at(notes, i)->message);
    if (count > MOST_NOTES_SHOWN)
        say("and %zu more notes like these", count - MOST_NOTES_SHOWN);
}

static bool edit(const struct model *model, const char *destination,
                 const struct settings *settings, struct error *error)
{
    AUTO(edit_plan_free) struct edit_plan plan = {0};
    AUTO(progress_stop) struct progress progress = {0};
    struct edit_request request = {.changes = BUFFER_ITEMS(&settings->changes, struct change),
                                   .change_count = BUFFER_COUNT(&settings->changes, struct change),
                                   .destination = destination,
                                   .by_name = settings->by_name,
                                   .force = settings->force,
                                   .shard_size = settings->shard_size};
    if (!buffer_ok(&settings->changes, error) || !edit_plan(&plan, model, &request, error))
        return false;
    say_notes(&plan.edit.notes);
    if (settings->is_dry_run)
        return print_plan(&plan, error);
    signals_defer();
    progress_start(&progress, "writing", plan.bytes);
    return edit_write(&plan, &progress.work.done, error);
}

static bool is_damage(const struct error *error)
{
    return error->code >= ERROR_LFS_POINTER && error->code <= ERROR_PARTITIONS;
}

static enum outcome run(const struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct error error;
    enum outcome outcome = OUTCOME_TROUBLE;
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    if (tree && edit(tree_open_model(tree, 0), invocation->operands[1], settings, &error)) {
        outcome = OUTCOME_FINE;
    } else if (tree && error.code != ERROR_INTERRUPTED) {
        say("%s", error.message);
        outcome = is_damage(&error) ? OUTCOME_PROBLEMS : OUTCOME_TROUBLE;
    }
    buffer_free(&settings->changes);
    signals_deliver();
    return outcome;
}

#define CHANGES offsetof(struct settings, changes)

const struct command edit_command = {
    .name = "edit",
    .usage = "[-n] [--force] [--by-name] [--shard-size 5G] MODEL DEST [--weights] [--drop GLOB] "
             "[--keep GLOB] "
             "[--rename OLD=NEW] [--sub REGEX=TEXT] [--set NAME=FILE.npy] [--cast DTYPE]...",
    .purpose = "Write a changed copy of MODEL, in the same format or another.",
    .details = "Changes apply in the order given, and may be repeated. DEST ends in .safetensors "
               "or .npz; or in / for a SavedModel or Hugging Face folder like MODEL; any other "
               "DEST is the prefix of a TensorFlow checkpoint.",
    .manual = "smtool-edit",
    .run = run,
    .least_operands = 2,
    .most_operands = 2,
    .verification = VERIFY_AS_READ,
    .settings_size = sizeof(struct settings),
    .options =
        (const struct command_option[]){
            {"weights", NULL, take_weights, CHANGES,
             "drop optimizer state, counters and other non-weights"},
            {"drop", "GLOB", take_drop, CHANGES, "drop the tensors that match"},
            {"keep", "GLOB", take_keep, CHANGES, "keep only the tensors that match"},
            {"rename", "OLD=NEW", take_rename, CHANGES, "rename a tensor, or a prefix of names"},
            {"sub", "REGEX=TEXT", take_sub, CHANGES, "rename by an extended regular expression"},
            {"set", "NAME=FILE.npy", take_set, CHANGES, "replace the values of a tensor"},
            {"cast", "DTYPE", take_cast, CHANGES,
             "convert float and quantized weights, as to bfloat16"},
            {"shard-size", "SIZE", take_size, offsetof(struct settings, shard_size),
             "largest shard of a Hugging Face folder (default 5G)"},
            {"by-name", NULL, take_flag, offsetof(struct settings, by_name),
             "write a name-based (TensorFlow 1) checkpoint"},
            {"force", NULL, take_flag, offsetof(struct settings, force),
             "replace DEST if it exists"},
            {"n", NULL, take_flag, offsetof(struct settings, is_dry_run),
             "only list the tensors that would be written"},
            {0},
        },
};

/* smtool show */
#include "base/escape.h"
#include "model/whole.h"
#include "tensor/subscript.h"
#include "tool/command.h"
#include "tool/show_names.h"
#include "tool/terminal.h"
#include "view/people/array_text.h"
#include "view/people/weights_table.h"
#include "view/views.h"

#include <unistd.h>

struct settings {
    bool npy;
    bool all;
};

/* Returns how many weights could not be read. */
static size_t say_failures(const struct portraits *portraits)
{
    size_t count = 0;
    for (size_t i = 0; i < portraits->entries->count; i++) {
        const char *failure = portraits->items[i].failure;
        if (failure && count++ < MOST_FAILURES_SAID)
            say("cannot read %s: %s", portraits->entries->items[i].path.data, failure);
    }
    return count;
}

static enum outcome show_table(const struct model *model, bool of_all, struct arena *arena)
{
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    struct portraits portraits;
    if (!take_portraits_with_progress(&portraits, model, of_all, arena, &error) ||
        !print_weights_table(&out, &portraits, of_all, output_screen(), &error) ||
        !print_buffer(&out, &error))
        return give_up(&error);
    size_t unreadable = say_failures(&portraits);
    if (model_require_listed(model, &error))
        return unreadable ? OUTCOME_PROBLEMS : OUTCOME_FINE;
    say("%s", error.message);
    return error_is_permanent(&error) ? OUTCOME_PROBLEMS : OUTCOME_TROUBLE;
}

static enum outcome refuse_slice(const char *operand, const struct tensor *whole,
                                 const struct error *error)
{
    AUTO(buffer_free) struct buffer shape = {0};
    shape_print(&shape, whole->shape);
    say("cannot show %s, of shape %s: %s", show(span_of(operand)).text, buffer_text(&shape),
        error->message);
    return OUTCOME_TROUBLE;
}

static enum outcome write_npy(const char *operand, const struct tensor *slice)
{
    struct error error;
    struct subject subject = {.tensor = slice};
    AUTO(view_close) struct view_file file;
    if (!view_open(&file, &npy_view, &subject, &error))
        return report_unreadable(operand, &error);
    for (uint64_t at = 0; at < file.size; at += CHUNK_BYTES) {
        struct chunk_room chunk;
        size_t size = MIN(file.size - at, CHUNK_BYTES);
        if (!view_read(&file, at, chunk.bytes, size, &error))
            return report_unreadable(operand, &error);
        if (!write_all(STDOUT_FILENO, "standard output", chunk.bytes, size, &error))
            return give_up(&error);
    }
    return OUTCOME_FINE;
}

static void print_caption(struct buffer *out, const char *operand, const struct tensor *slice,
                          struct screen screen)
{
    print_tinted(out, span_of(show(span_of(operand)).text), TINT_BOLD, screen);
    buffer_add_text(out, "  ");
    print_tensor_type(out, slice);
    buffer_add_char(out, '\n');
}

static enum outcome show_slice(const struct invocation *invocation, const struct model *model,
                               const char *operand, struct arena *arena)
{
    const struct settings *settings = invocation->settings;
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    struct named_tensor named;
    if (!find_named_tensor(&named, model, span_of(operand), arena, &error))
        return give_up(&error);
    if (named.tensor->fault) {
        (void)fail_with(&error, named.tensor->fault);
        return report_unreadable(operand, &error);
    }
    if (!npy_view.exists(&(struct subject){.tensor = named.tensor})) {
        say("%s is of type %s, which has no values to show; its value.raw has its bytes",
            show(named.name).text, dtype_name(named.tensor->dtype).text);
        return OUTCOME_TROUBLE;
    }
    const struct tensor *slice = tensor_subscript(named.tensor, named.subscript, arena, &error);
    if (!slice)
        return refuse_slice(operand, named.tensor, &error);
    if (named.tensor->quantization)
        say("%s is quantized; for what its elements stand for, show " DEQUANTIZED "%s",
            show(named.name).text, show(named.name).text);
    if (settings->npy)
        return write_npy(operand, slice);

    struct screen screen = output_screen();
    if (invocation->operand_count > 2)
        print_caption(&out, operand, slice, screen);
    if (!print_array(&out, slice, settings->all, screen, &error))
        return error.code == ERROR_WRONG_KIND ? refuse_slice(operand, named.tensor, &error)
                                              : report_unreadable(operand, &error);
    return print_buffer(&out, &error) ? OUTCOME_FINE : give_up(&error);
}

static bool may_write_npy(const struct invocation *invocation)
{
    if (invocation->operand_count != 2) {
        say("--npy writes one array; give one NAME or 'NAME[SLICE]'");
        return false;
    }
    if (isatty(STDOUT_FILENO)) {
        say("--npy is not for a terminal; add > FILE.npy");
        return false;
    }
    return true;
}

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->npy && !may_write_npy(invocation))
        return OUTCOME_TROUBLE;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    if (!tree)
        return OUTCOME_TROUBLE;
    const struct model *model = tree_open_model(tree, 0);
    if (invocation->operand_count == 1)
        return show_table(model, settings->all, &arena);
    enum outcome worst = OUTCOME_FINE;
    for (size_t i = 1; i < invocation->operand_count; i++) {
        enum outcome outcome = show_slice(invocation, model, invocation->operands[i], &arena);
        worst = MAX(worst, outcome);
    }
    return worst;
}

static const struct command_option options[] = {
    {"npy", NULL, take_flag, offsetof(struct settings, npy),
     "write one slice to standard output as a .npy file"},
    {"all", NULL, take_flag, offsetof(struct settings, all),
     "list all tensors, or print all elements of a slice"},
    {0},
};

const struct command show_command = {
    .name = "show",
    .usage = "[--all] [--npy] MODEL ['NAME[SLICE]'...]",
    .purpose = "Print statistics of each weight, or the values of a tensor.",
    .details = "SLICE is in NumPy's syntax, as in 'dense/kernel[0, :4]'.",
    .manual = "smtool-show",
    .run = run,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .settings_size = sizeof(struct settings),
    .options = options,
};

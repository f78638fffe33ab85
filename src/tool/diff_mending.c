#include "tool/diff_mending.h"

#include "base/escape.h"
#include "view/people/figures.h"

static void add_rename(struct buffer *out, struct span old, struct span new)
{
    AUTO(buffer_free) struct buffer word = {0};
    buffer_add_text(out, " --rename");
    buffer_add_span(&word, old);
    buffer_add_char(&word, '=');
    buffer_add_span(&word, new);
    add_shell_word(out, &word);
}

static void add_keep(struct buffer *out, struct span prefix)
{
    AUTO(buffer_free) struct buffer word = {0};
    buffer_add_text(out, " --keep");
    for (size_t i = 0; i < prefix.size; i++) {
        buffer_add_text(&word, strchr("*?[", prefix.data[i]) ? "\\" : "");
        buffer_add_char(&word, prefix.data[i]);
    }
    buffer_add_char(&word, '*');
    add_shell_word(out, &word);
}

/* `value` is NULL if the option was not given. */
static void add_option(struct buffer *out, const char *name, const char *value)
{
    AUTO(buffer_free) struct buffer word = {0};
    if (!value)
        return;
    buffer_add_text(out, " -o");
    buffer_printf(&word, "%s%s", name, *value ? "=" : "");
    escape(&word, span_of(value), ESCAPE_TERMINAL);
    add_shell_word(out, &word);
}

/* Without those that choose the weights, the command would copy another model than A. */
static void add_options(struct buffer *out, const struct tree_options *options)
{
    add_option(out, "variant", options->model.variant);
    add_option(out, "average", options->derivation.average);
    add_option(out, "adapter", options->derivation.adapter);
    add_option(out, "layout", options->derivation.layout);
    add_option(out, "minus", options->derivation.minus);
}

/* The copy is in the model's own format, if smfs writes that. */
static const char *name_for_copy(const struct model *model)
{
    const struct format *format = model->location.format;
    if (format->writer_for && format->writer_for("renamed.ckpt", model))
        return "renamed.ckpt";
    if (format->writer_for && format->writer_for("renamed.npz", model))
        return "renamed.npz";
    return "renamed.safetensors";
}

static bool is_skeleton(const struct model *model)
{
    const struct tensor_set *set = &model->tensors;
    for (size_t i = 0; i < set->count; i++)
        if (!set->tensors[i].fault || tensor_is_damaged(&set->tensors[i]))
            return false;
    return set->count;
}

/* Why smtool edit cannot mend the names; or NULL if it can. */
static const char *obstacle_to(const struct fit *fit, const struct model *model)
{
    if (fit->loading == LOADING_BY_ATTRIBUTE)
        return "Those are the attributes that lead to the variables, so restore A through objects "
               "that have its attributes.";
    if (fit->loading == LOADING_BY_POSITION)
        return "Those are the models around the layers, so load A into the model that it was "
               "saved from.";
    if (is_skeleton(model))
        return "A has no values to copy; give the checkpoint first, and the skeleton second.";
    if (fit->has_clash)
        return "But A has some names both ways, so choose with smtool edit --drop before --rename.";
    if (span_contains(fit->prefixes.a, "="))
        return "smtool edit cannot rename a scope that has an equals sign.";
    return NULL;
}

void print_mending_command(struct buffer *out, const struct fit *fit, const struct model *model,
                           const struct invocation *invocation)
{
    AUTO(buffer_free) struct buffer word = {0};
    if (!fit_needs_renaming(fit) || obstacle_to(fit, model))
        return;
    buffer_add_text(out, "smtool edit");
    add_options(out, &invocation->tree);
    escape(&word, span_of(invocation->operands[0]), ESCAPE_TERMINAL);
    add_shell_word(out, &word);
    buffer_printf(out, " %s", name_for_copy(model));
    if (fit->shed)
        add_keep(out, fit->prefixes.a);
    add_rename(out, fit->prefixes.a, fit->prefixes.b);
    for (size_t i = 0; i < fit->kept_count; i++)
        add_rename(out, fit->kept[i].with_prefix, fit->kept[i].name);
}

void print_mending_advice(struct buffer *out, const struct fit *fit, const struct model *model)
{
    struct scopes prefixes = fit->prefixes;
    buffer_printf(out, "%s name%s ", group_digits(fit->renamed).text,
                  fit->renamed == 1 ? " starts" : "s start");
    if (prefixes.a.size)
        buffer_printf(out, "with \"%s\" in A", show(prefixes.a).text);
    if (prefixes.b.size)
        buffer_printf(out, "%swith \"%s\" in B", prefixes.a.size ? ", and " : "",
                      show(prefixes.b).text);
    if (!prefixes.a.size || !prefixes.b.size)
        buffer_printf(out, ", and not in %s", prefixes.a.size ? "B" : "A");
    const char *obstacle = obstacle_to(fit, model);
    if (obstacle)
        buffer_printf(out, ". %s", obstacle);
    else if (fit->shed)
        buffer_printf(out, ". This mends them, and leaves out %s tensor%s outside that scope:",
                      group_digits(fit->shed).text, plural(fit->shed));
    else
        buffer_add_text(out, ". This mends them:");
}

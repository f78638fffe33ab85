#include "base/escape.h"
#include "base/interrupt.h"
#include "formats/keras/config.h"

#define MOST_NOTES 100

struct code_search {
    const char *path;
    struct problems *problems;
    json_t *noted; /* the messages so far, as keys: a layer may be described several times */
};

static void note(struct code_search *search, const char *what, struct span name, const char *effect)
{
    AUTO(buffer_free) struct buffer found = {0};
    buffer_printf(&found, "%s %s", what, show(name).text);
    const char *text = buffer_text(&found);
    if (json_object_size(search->noted) == MOST_NOTES || json_object_get(search->noted, text))
        return;
    json_object_set_new_nocheck(search->noted, text, json_true());
    problems_report(search->problems, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, search->path,
                    "%s has %s, so loading it in Keras %s; load it only if you trust its author",
                    search->path, text, effect);
}

/* How Keras 1 and 2 mark bytecode, in a Lambda, a Merge or a subclass of either. */
static bool has_bytecode(json_t *settings)
{
    for (const char *const *key = WORDS("function_type", "output_shape_type", "output_mask_type",
                                        "mask_type", "mode_type");
         *key; key++)
        if (span_is(json_text(settings, *key), "lambda"))
            return true;
    return false;
}

/* "builtins" is what Keras writes for a function that it looks up among its own. Failing that,
 * older releases take Python's of that name. */
static bool is_own_function(json_t *object)
{
    return span_is(json_text(object, "module"), "builtins") &&
           span_is(json_text(object, "class_name"), "function") &&
           !span_among(json_text(object, "config"),
                       WORDS("__import__", "breakpoint", "compile", "eval", "exec", "getattr",
                             "open", "setattr"));
}

static bool is_foreign_module(json_t *object)
{
    struct span module = json_text(object, "module");
    return module.size && json_object_get(object, "class_name") && !is_keras_module(module) &&
           !is_own_function(object);
}

/* `owner` names the nearest layer, loss or the like. Jansson has bounded the depth. */
static bool search_value(struct code_search *search, json_t *value, struct span owner,
                         struct error *error)
{
    struct span class_name = span_after_last(json_text(value, "class_name"), '>');
    struct span name = json_text(json_object_get(value, "config"), "name");
    struct span module = json_text(value, "module");
    owner = name.size ? name : owner;
    if (span_is(class_name, "Lambda")) {
        note(search, "the Lambda layer", owner, "runs Python code");
        return true;
    }
    if (span_is(class_name, "__lambda__") || has_bytecode(value))
        note(search, "a Python lambda in", owner, "runs that code");
    else if (span_is(class_name, "TorchModuleWrapper"))
        note(search, "a pickled PyTorch module in", owner, "may run any code");
    else if (span_is(class_name, "TFSMLayer"))
        note(search, "a reference to a SavedModel in", owner, "runs whatever that holds");
    if (is_foreign_module(value))
        note(search, "an object from the Python module", module, "imports that module");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!search_value(search, json_array_get(value, i), owner, error))
            return false;
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member))
        if (!search_value(search, json_object_iter_value(member), owner, error))
            return false;
    return !class_name.size || keep_going(error);
}

bool keras_check_code(json_t *config, const char *path, struct problems *problems,
                      struct error *error)
{
    json_auto_t *noted = json_object();
    struct code_search search = {path, problems, noted};
    return search_value(&search, config, SPAN("its config"), error);
}

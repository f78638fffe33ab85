/* layers.tsv, layers/NAME/config.json and training.json */
#include "base/real.h"
#include "model/json.h"
#include "model/layers.h"
#include "view/tsv.h"
#include "view/views.h"

#define DEEPEST_INDENT 16 /* or a file of nested lists would grow a thousandfold */

/* Damage leaves these files out, and smtool check names it. */
static const struct layers *layers_if_readable(const struct subject *subject)
{
    struct error ignored;
    return model_layers(subject->model, &ignored);
}

bool has_layers(const struct subject *subject)
{
    const struct layers *layers = layers_if_readable(subject);
    return layers && layers->count;
}

static bool has_training(const struct subject *subject)
{
    const struct layers *layers = layers_if_readable(subject);
    return layers && layers->training;
}

static bool render_table(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct layers *layers = model_layers(subject->model, error);
    AUTO(buffer_free) struct buffer inputs = {0};
    buffer_add_text(out, "name\tclass\tinputs\toutput_shape\tparameters\ttrainable\n");
    for (size_t i = 0; layers && i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        tsv_name(out, layer->name);
        tsv_name(out, layer->class_name);
        inputs.size = 0;
        layer_print_inputs(&inputs, layer);
        tsv_name(out, buffer_span(&inputs));
        layer_print_outputs(out, layer);
        buffer_add_char(out, '\t');
        if (layer->has_all_weights)
            tsv_number(out, layer->parameters);
        else
            tsv_plain(out, "-");
        tsv_plain(out, layer->is_trainable ? "yes" : "no");
        tsv_end_row(out);
    }
    return layers && buffer_ok(&inputs, error);
}

static void start_line(struct buffer *out, const char *before, size_t depth)
{
    buffer_printf(out, "%s\n", before);
    buffer_add_repeated(out, ' ', 2 * MIN(depth, DEEPEST_INDENT));
}

/* Jansson would print a momentum of 0.99 as 0.98999999999999999. */
static void print_value(struct buffer *out, json_t *value, size_t depth)
{
    if (json_is_real(value)) {
        struct real_text real = double_shortest(json_real_value(value));
        buffer_printf(out, "%s%s", real.text, strpbrk(real.text, ".e") ? "" : ".0");
    } else if (json_array_size(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            start_line(out, i ? "," : "[", depth + 1);
            print_value(out, json_array_get(value, i), depth + 1);
        }
        start_line(out, "", depth);
        buffer_add_char(out, ']');
    } else if (json_object_size(value)) {
        void *first = json_object_iter(value);
        for (void *member = first; member; member = json_object_iter_next(value, member)) {
            start_line(out, member == first ? "{" : ",", depth + 1);
            json_print_name(out, span_of(json_object_iter_key(member)));
            buffer_add_text(out, ": ");
            print_value(out, json_object_iter_value(member), depth + 1);
        }
        start_line(out, "", depth);
        buffer_add_char(out, '}');
    } else {
        AUTO(free_pointer) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        out->failed |= value && !text;
        buffer_add_text(out, text ? text : "{}");
    }
}

static bool render_config(const struct subject *subject, struct buffer *out, struct error *error)
{
    print_value(out, subject->layer->settings, 0);
    buffer_add_char(out, '\n');
    return true;
}

static bool render_training(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct layers *layers = model_layers(subject->model, error);
    if (layers)
        print_value(out, layers->training, 0);
    buffer_add_char(out, '\n');
    return layers;
}

const struct view layers_table_view = {.exists = has_layers, .render = render_table};
const struct view layer_config_view = {.render = render_config};
const struct view training_view = {.exists = has_training, .render = render_training};

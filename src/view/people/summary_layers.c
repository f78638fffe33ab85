/* The table of layers in summary.txt. */
#include "base/escape.h"
#include "base/real.h"
#include "model/layers.h"
#include "view/people/figures.h"
#include "view/people/summary_text.h"
#include "view/people/text_table.h"

/* Not if each layer is fed by the one before, or if none records its inputs. */
static bool are_inputs_telling(const struct layers *layers)
{
    bool is_chain = true, has_inputs = false;
    for (size_t i = 1; i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        is_chain &= layer->input_count == 1 && span_equal(*layer->inputs, layer[-1].name);
        has_inputs |= layer->input_count > 0;
    }
    return has_inputs && !is_chain;
}

static void add_layer(struct text_table *table, const struct layer *layer, bool with_inputs)
{
    buffer_printf(&table->text, "  %s (%s)%s", show(layer->name).text, show(layer->class_name).text,
                  layer->weight_count && !layer->is_trainable ? ", frozen" : "");
    end_cell(table, TINT_NONE);
    layer_print_outputs(&table->text, layer);
    end_cell(table, TINT_NONE);
    add_cell(table, layer->has_all_weights ? group_digits(layer->parameters).text : "-", TINT_NONE);
    for (size_t i = 0; with_inputs && i < layer->input_count; i++)
        buffer_printf(&table->text, "%s%s", i ? ", " : "", show(layer->inputs[i]).text);
    end_cell(table, TINT_NONE);
    end_row(table);
}

static void print_layer_table(struct buffer *out, const struct layers *layers, struct screen screen)
{
    AUTO(text_table_free)
    struct text_table table = {.kinds = {COLUMN_TEXT, COLUMN_TEXT, COLUMN_NUMBER, COLUMN_TEXT}};
    bool with_inputs = are_inputs_telling(layers);
    add_titles(&table,
               WORDS("  layer (class)", "output shape", "parameters", with_inputs ? "inputs" : ""));
    for (size_t i = 0; i < layers->count; i++)
        add_layer(&table, &layers->items[i], with_inputs);
    print_table(out, &table, screen);
}

/* A shared layer has several rows, and its weights count once. */
static bool print_total(struct buffer *out, const struct model *model, const struct layers *layers,
                        struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    bool *is_counted = ARENA_NEW(&scratch, bool, model->tensors.count, error);
    uint64_t total = 0, frozen = 0;
    for (size_t i = 0; is_counted && i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        if (!layer->has_all_weights)
            return true;
        for (size_t n = 0; n < layer->weight_count; n++) {
            const struct tensor *tensor = layer->weights[n].tensor;
            if (is_counted[tensor_number(tensor)])
                continue;
            is_counted[tensor_number(tensor)] = true;
            total += tensor->elements;
            frozen += layer->is_trainable ? 0 : tensor->elements;
        }
    }
    if (total)
        buffer_printf(out, "  %s parameters", group_digits(total).text);
    if (frozen)
        buffer_printf(out, ", %s of them in frozen layers", group_digits(frozen).text);
    buffer_add_text(out, total ? "\n" : "");
    return is_counted;
}

static void print_training(struct buffer *out, json_t *training)
{
    const char *optimizer = json_string_value(json_object_get(training, "optimizer"));
    const char *loss = json_string_value(json_object_get(training, "loss"));
    json_t *rate = json_object_get(training, "learning_rate");
    if (!optimizer)
        return;
    buffer_printf(out, "  compiled with %s", show(span_of(optimizer)).text);
    if (json_is_number(rate))
        buffer_printf(out, ", learning rate %s", real_format(json_number_value(rate), 'g', 6).text);
    if (loss)
        buffer_printf(out, ", loss %s", show(span_of(loss)).text);
    buffer_add_text(out, "; see training.json\n");
}

bool print_layers(struct buffer *out, const struct model *model, struct screen screen,
                  struct error *error)
{
    AUTO(buffer_free) struct buffer training = {0};
    const struct layers *layers = model_layers(model, error);
    if (!layers || !layers->model_class.size)
        return layers || error_is_in_files_or_disk(error);
    buffer_printf(out, "\nModel %s (%s)\n", show(layers->model_name).text,
                  show(layers->model_class).text);
    if (layers->count)
        print_layer_table(out, layers, screen);
    else
        buffer_add_text(out, "  its layers are made by its class's code, and are not recorded\n");
    if (!print_total(out, model, layers, error))
        return false;
    print_training(&training, layers->training);
    print_wrapped(out, buffer_span(&training), 4, screen);
    return buffer_ok(&training, error);
}

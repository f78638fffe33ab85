/* The table of layers in summary.txt. */
#include "base/escape.h"
#include "base/real.h"
#include "model/layers.h"
#include "view/summary_text.h"

#define WIDEST_COLUMN 48

enum column {
    COLUMN_LAYER,
    COLUMN_OUTPUT,
    COLUMN_PARAMETERS,
    COLUMN_INPUTS,
    COLUMN_COUNT
};

struct layer_table {
    const struct layers *layers;
    size_t widths[COLUMN_COUNT]; /* 0 for a column that would say nothing */
    struct buffer cell;
};

static void layer_table_free(struct layer_table *table)
{
    buffer_free(&table->cell);
}

/* Without a layer, the heading. */
static struct span cell_of(struct layer_table *table, const struct layer *layer, enum column column)
{
    struct buffer *cell = &table->cell;
    cell->size = 0;
    if (!layer)
        return span_of(
            (const char *[]){"layer (class)", "output shape", "parameters", "inputs"}[column]);
    if (column == COLUMN_LAYER)
        buffer_printf(cell, "%s (%s)%s", show(layer->name).text, show(layer->class_name).text,
                      layer->weight_count && !layer->is_trainable ? ", frozen" : "");
    else if (column == COLUMN_OUTPUT)
        layer_print_outputs(cell, layer);
    else if (column == COLUMN_PARAMETERS)
        buffer_add_text(cell, layer->has_all_weights ? group_digits(layer->parameters).text : "-");
    else
        for (size_t i = 0; i < layer->input_count; i++)
            buffer_printf(cell, "%s%s", i ? ", " : "", show(layer->inputs[i]).text);
    return buffer_span(cell);
}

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

static void measure(struct layer_table *table)
{
    const struct layers *layers = table->layers;
    for (size_t row = 0; row <= layers->count; row++) {
        for (enum column column = 0; column < COLUMN_COUNT; column++) {
            size_t size = cell_of(table, row ? &layers->items[row - 1] : NULL, column).size;
            table->widths[column] = MAX(table->widths[column], MIN(size, WIDEST_COLUMN));
        }
    }
    if (!are_inputs_telling(layers))
        table->widths[COLUMN_INPUTS] = 0;
}

static void print_row(struct buffer *out, struct layer_table *table, const struct layer *layer)
{
    for (enum column column = 0; column < COLUMN_COUNT && table->widths[column]; column++) {
        struct span cell = cell_of(table, layer, column);
        size_t padding = table->widths[column] - MIN(cell.size, table->widths[column]);
        buffer_add_repeated(out, ' ',
                            (cell.size ? 2 : 0) + (column == COLUMN_PARAMETERS ? padding : 0));
        buffer_add_span(out, cell);
        buffer_add_repeated(out, ' ', column < COLUMN_PARAMETERS ? padding : 0);
    }
    buffer_add_char(out, '\n');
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

bool print_layers(struct buffer *out, const struct model *model, struct error *error)
{
    AUTO(layer_table_free) struct layer_table table = {model_layers(model, error)};
    const struct layers *layers = table.layers;
    if (!layers || !layers->model_class.size)
        return layers || error_is_in_files_or_disk(error);
    buffer_printf(out, "\nModel %s (%s)\n", show(layers->model_name).text,
                  show(layers->model_class).text);
    measure(&table);
    for (size_t row = 0; layers->count && row <= layers->count; row++)
        print_row(out, &table, row ? &layers->items[row - 1] : NULL);
    if (!layers->count)
        buffer_add_text(out, "  its layers are made by its class's code, and are not recorded\n");
    if (!print_total(out, model, layers, error))
        return false;
    print_training(out, layers->training);
    return buffer_ok(&table.cell, error);
}

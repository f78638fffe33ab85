/* nn.RNN, nn.LSTM and nn.GRU, with one direction or two. */
#include "derived/layout/module.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_GATES 4

struct cell {
    const struct old_weight *kernel;
    const struct old_weight *recurrent_kernel;
    const struct old_weight *bias; /* or NULL */
};

/* What the directions of a module share. */
struct sizes {
    enum layer_op op;
    int64_t inputs;
    int64_t units;
    int64_t flattened_channels;
    size_t gate_count;
    size_t old_places[MOST_GATES]; /* of each of PyTorch's gates */
};

static struct old_weight *take_of_direction(const struct porting *porting, enum use_kind kind,
                                            bool is_backward)
{
    const struct old_layer *layer = porting->layer;
    for (struct old_weight *weight = layer->weights; weight < layer->weights + layer->count;
         weight++) {
        if (!weight->is_taken && weight->use.kind == kind &&
            (weight->site.direction == DIRECTION_BACKWARD) == is_backward) {
            weight->is_taken = true;
            return weight;
        }
    }
    return NULL;
}

static struct cell take_cell(const struct porting *porting, bool is_backward)
{
    return (struct cell){.kernel = take_of_direction(porting, USE_KERNEL, is_backward),
                         .recurrent_kernel =
                             take_of_direction(porting, USE_RECURRENT_KERNEL, is_backward),
                         .bias = take_of_direction(porting, USE_BIAS, is_backward)};
}

/* An order is a letter for each gate, with commas between. */
static bool find_gates(const struct porting *porting, const char *old_order, struct sizes *sizes)
{
    const char *new_order = convention_of(FRAMEWORK_PYTORCH, sizes->op)->gates;
    sizes->gate_count = new_order ? (strlen(new_order) + 1) / 2 : 1;
    for (size_t gate = 0; new_order && gate < sizes->gate_count; gate++) {
        bool is_known = old_order && strlen(old_order) == strlen(new_order);
        const char *found = is_known ? strchr(old_order, new_order[2 * gate]) : NULL;
        if (!found)
            return refuse_layer(porting, "the order of its gates is not known");
        sizes->old_places[gate] = (size_t)(found - old_order) / 2;
    }
    return true;
}

/* The first axis of the cutting has the gates, in the old order. */
static bool add_by_gates(struct porting *porting, const char *name, const struct sizes *sizes,
                         struct cutting all, struct shape shape)
{
    struct cutting gates[MOST_GATES];
    for (size_t gate = 0; gate < sizes->gate_count; gate++) {
        gates[gate] = all;
        gates[gate].first +=
            sizes->old_places[gate] * (uint64_t)(sizes->units * all.axes[0].stride);
        gates[gate].axes[0].length = sizes->units;
    }
    return add_joined(porting, name, shape, gates, sizes->gate_count);
}

struct parameter_name {
    char text[sizeof "weight_ih_l0_reverse"];
};

static struct parameter_name name_of(const char *stem, bool is_reverse)
{
    struct parameter_name name;
    snprintf(name.text, sizeof name.text, "%s_l0%s", stem, is_reverse ? "_reverse" : "");
    return name;
}

static bool add_kernel(struct porting *porting, const char *name, const struct old_weight *kernel,
                       const struct sizes *sizes)
{
    bool takes_inputs = kernel->use.kind == USE_KERNEL;
    struct turned turned;
    if (!turn_kernel(porting, kernel, sizes->op, &turned))
        return false;
    if (turned.cutting.rank != 2 || turned.dims[0] != (int64_t)sizes->gate_count * sizes->units ||
        turned.dims[1] != (takes_inputs ? sizes->inputs : sizes->units))
        return refuse_layer(porting, "the shape of %s does not fit those of its other weights",
                            show(kernel->path).text);
    struct cutting cutting =
        with_channels_first(turned.cutting, takes_inputs ? sizes->flattened_channels : 0);
    return add_by_gates(porting, name, sizes, cutting, shape_of_turned(&turned));
}

/* PyTorch adds a second bias to what the recurrent kernel gives. Only a GRU has one in Keras, and
 * any other gets 0 times the first. */
static bool add_biases(struct porting *porting, const struct old_weight *bias,
                       const struct sizes *sizes, bool is_reverse)
{
    int64_t length = (int64_t)sizes->gate_count * sizes->units;
    struct shape shape = {.dims = &length, .rank = 1};
    bool is_pair = sizes->op == LAYER_GRU;
    struct cutting cutting = whole_cutting(bias->tensor);
    if (!require_length(porting, bias, is_pair ? 2 * length : length) ||
        !add_by_gates(porting, name_of("bias_ih", is_reverse).text, sizes, cutting, shape))
        return false;
    cutting.first = is_pair ? (uint64_t)length : 0;
    cutting.is_zeroed = !is_pair;
    return add_by_gates(porting, name_of("bias_hh", is_reverse).text, sizes, cutting, shape);
}

static bool add_cell(struct porting *porting, struct cell cell, struct sizes sizes, bool is_reverse)
{
    return find_gates(porting, cell.kernel->site.gates, &sizes) &&
           add_kernel(porting, name_of("weight_ih", is_reverse).text, cell.kernel, &sizes) &&
           add_kernel(porting, name_of("weight_hh", is_reverse).text, cell.recurrent_kernel,
                      &sizes) &&
           (!cell.bias || add_biases(porting, cell.bias, &sizes, is_reverse));
}

/* Without a config, only a second bias shows that a GRU resets as PyTorch's does. */
static bool require_usual_cell(const struct porting *porting, struct cell cell)
{
    if (cell.kernel->site.lacks_sigmoid)
        return refuse_layer(porting, "its gates have another activation than sigmoid");
    bool has_second_bias = cell.bias && has_axis(cell.bias->use.axes, AXIS_PAIR);
    if (cell.kernel->use.op != LAYER_GRU || has_second_bias ||
        porting->layer->blueprint.class_name.size)
        return true;
    return refuse_layer(porting, "nothing shows that it has reset_after, as PyTorch's GRU does");
}

static bool find_sizes(struct porting *porting, struct cell cell, struct sizes *sizes)
{
    struct turned kernel;
    struct turned recurrent;
    *sizes = (struct sizes){.op = cell.kernel->use.op};
    if (!turn_kernel(porting, cell.kernel, sizes->op, &kernel) ||
        !turn_kernel(porting, cell.recurrent_kernel, sizes->op, &recurrent))
        return false;
    sizes->inputs = kernel.dims[1];
    sizes->units = recurrent.dims[1];
    return find_flattened_channels(porting, sizes->inputs, &sizes->flattened_channels);
}

static void begin_recurrent(struct porting *porting, const struct sizes *sizes, bool has_bias,
                            bool has_two_directions)
{
    static const char *const classes[] = {
        [LAYER_LSTM] = "LSTM", [LAYER_GRU] = "GRU", [LAYER_RNN] = "RNN"};
    const struct blueprint *blueprint = &porting->layer->blueprint;
    module_begin(porting, "", "%s(%" PRId64 ", %" PRId64 "%s%s%s%s", classes[sizes->op],
                 sizes->inputs, sizes->units, blueprint->has_relu ? ", nonlinearity=\"relu\"" : "",
                 has_bias ? "" : ", bias=False",
                 blueprint->is_time_major ? "" : ", batch_first=True",
                 has_two_directions ? ", bidirectional=True" : "");
    bool graph_shows_them =
        porting->layer->weights->use.evidence == EVIDENCE_GRAPH && sizes->op != LAYER_RNN;
    if (!blueprint->class_name.size && !graph_shows_them)
        remark(porting, "if its activations are the usual %s, which smfs cannot tell",
               sizes->op == LAYER_RNN ? "tanh" : "tanh and sigmoid");
    if (blueprint->merge_mode.size)
        remark(porting, "then merge the two halves of y as merge_mode %s does",
               show(blueprint->merge_mode).text);
}

bool port_recurrent(struct porting *porting)
{
    struct cell forward = take_cell(porting, false);
    struct cell backward = take_cell(porting, true);
    bool has_two_directions = forward.kernel && backward.kernel;
    struct cell first = forward.kernel ? forward : backward;
    struct sizes sizes;
    if (!first.kernel || !first.recurrent_kernel ||
        (has_two_directions && !backward.recurrent_kernel))
        return refuse_layer(porting, "it has one kernel for its input and its state, as the cells "
                                     "of TensorFlow 1 do, which smfs does not take apart");
    if (!require_usual_cell(porting, first) ||
        (has_two_directions && !require_usual_cell(porting, backward)) ||
        !find_sizes(porting, first, &sizes))
        return false;
    if (has_two_directions && !forward.bias != !backward.bias)
        return refuse_layer(porting, "only one of its directions has a bias");
    begin_recurrent(porting, &sizes, first.bias, has_two_directions);
    if (!forward.kernel || porting->layer->blueprint.reads_backward)
        remark(porting, "first x.flip(%d)", porting->layer->blueprint.is_time_major ? 0 : 1);
    return add_cell(porting, first, sizes, false) &&
           (!has_two_directions || add_cell(porting, backward, sizes, true)) && module_end(porting);
}

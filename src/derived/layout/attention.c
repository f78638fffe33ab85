/* nn.MultiheadAttention; or four nn.Linear, where the sizes are not those that it insists on. */
#include "derived/layout/module.h"

#include <inttypes.h>

enum {
    QUERY,
    KEY,
    VALUE,
    OUTPUT,
    PROJECTION_COUNT
};

static const char *const part_names[PROJECTION_COUNT] = {"query", "key", "value", "output"};

struct attention {
    const struct old_weight *biases[PROJECTION_COUNT];
    struct turned turned[PROJECTION_COUNT];
    int64_t heads[PROJECTION_COUNT];
};

static bool take_projections(struct porting *porting, struct attention *attention)
{
    for (int i = 0; i < PROJECTION_COUNT; i++) {
        const struct old_weight *kernel = take_weight(porting, USE_KERNEL, part_names[i]);
        if (!kernel || !has_axis(kernel->use.axes, AXIS_HEADS))
            return refuse_layer(porting, "it has no kernel for the heads of its %s", part_names[i]);
        if (!turn_kernel(porting, kernel, LAYER_DENSE, &attention->turned[i]))
            return false;
        attention->biases[i] = take_weight(porting, USE_BIAS, part_names[i]);
        attention->heads[i] = kernel->tensor->shape.dims[i == OUTPUT ? 0 : 1];
    }
    return true;
}

/* Its heads share out the width of its queries, which is that of its result too. */
static bool fits_one_module(const struct attention *attention)
{
    int64_t width = attention->turned[QUERY].dims[1];
    for (int i = 0; i < PROJECTION_COUNT; i++)
        if (attention->turned[i].dims[0] != width ||
            attention->heads[i] != attention->heads[QUERY] ||
            !attention->biases[i] != !attention->biases[QUERY])
            return false;
    return attention->turned[OUTPUT].dims[1] == width;
}

static void remark_on_positions(struct porting *porting)
{
    const struct old_layer *layer = porting->layer;
    if (layer->blueprint.is_causal)
        remark(porting, "with a causal mask");
    if (layer->output.rank > 3 + layer->blueprint.is_for_each_step)
        remark(porting,
               "with the original's attention_axes as one axis, and any others in the batch");
}

static bool add_linears(struct porting *porting, const struct attention *attention)
{
    for (int i = 0; i < PROJECTION_COUNT; i++) {
        if (!add_linear(porting, part_names[i], &attention->turned[i], attention->biases[i]))
            return false;
        remark(porting, "%s %" PRId64 " heads %s F.scaled_dot_product_attention",
               i == OUTPUT ? "takes the" : "gives", attention->heads[i], i == OUTPUT ? "of" : "to");
        if (i == OUTPUT)
            remark_on_positions(porting);
        if (!module_end(porting))
            return false;
    }
    return true;
}

/* The module keeps the three kernels apart only if their inputs differ in width. */
static bool add_kernels(struct porting *porting, const struct attention *attention)
{
    const struct turned *turned = attention->turned;
    int64_t width = turned[QUERY].dims[1];
    if (turned[KEY].dims[1] != width || turned[VALUE].dims[1] != width) {
        buffer_printf(&porting->call, ", kdim=%" PRId64 ", vdim=%" PRId64, turned[KEY].dims[1],
                      turned[VALUE].dims[1]);
        return add_turned(porting, "q_proj_weight", &turned[QUERY]) &&
               add_turned(porting, "k_proj_weight", &turned[KEY]) &&
               add_turned(porting, "v_proj_weight", &turned[VALUE]);
    }
    struct cutting cuttings[] = {turned[QUERY].cutting, turned[KEY].cutting, turned[VALUE].cutting};
    int64_t dims[] = {3 * width, width};
    return add_joined(porting, "in_proj_weight", (struct shape){.dims = dims, .rank = 2}, cuttings,
                      COUNT_OF(cuttings));
}

static bool add_biases(struct porting *porting, const struct attention *attention, int64_t width)
{
    struct cutting cuttings[PROJECTION_COUNT];
    for (int i = 0; i < PROJECTION_COUNT; i++) {
        if (!require_length(porting, attention->biases[i], width))
            return false;
        cuttings[i] = whole_cutting(attention->biases[i]->tensor);
    }
    int64_t length = 3 * width;
    return add_joined(porting, "in_proj_bias", (struct shape){.dims = &length, .rank = 1}, cuttings,
                      3) &&
           add_joined(porting, "out_proj.bias", (struct shape){.dims = &width, .rank = 1},
                      &cuttings[OUTPUT], 1);
}

bool port_attention(struct porting *porting)
{
    struct attention attention = {0};
    if (!take_projections(porting, &attention))
        return false;
    if (!fits_one_module(&attention))
        return add_linears(porting, &attention);
    int64_t width = attention.turned[QUERY].dims[1];
    bool has_biases = attention.biases[QUERY];
    module_begin(porting, "", "MultiheadAttention(%" PRId64 ", %" PRId64 "%s, batch_first=True",
                 width, attention.heads[QUERY], has_biases ? "" : ", bias=False");
    remark(porting, "it takes (query, key, value), where Keras takes (query, value, key)");
    remark_on_positions(porting);
    return add_kernels(porting, &attention) &&
           add_turned(porting, "out_proj.weight", &attention.turned[OUTPUT]) &&
           (!has_biases || add_biases(porting, &attention, width)) && module_end(porting);
}

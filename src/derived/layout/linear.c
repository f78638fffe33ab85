/* nn.Linear and nn.Embedding. */
#include "derived/layout/module.h"

#include <inttypes.h>

bool add_linear(struct porting *porting, const char *part, const struct turned *kernel,
                const struct old_weight *bias)
{
    int64_t outputs = kernel->dims[0];
    int64_t inputs = kernel->dims[1];
    module_begin(porting, part, "Linear(%" PRId64 ", %" PRId64, inputs, outputs);
    return add_turned(porting, "weight", kernel) && add_bias(porting, bias, outputs);
}

bool port_dense(struct porting *porting)
{
    const struct old_weight *kernel = take_weight(porting, USE_KERNEL, "");
    struct turned turned;
    int64_t channels = 0;
    if (!kernel)
        return refuse_layer(porting, "it has no kernel of its own");
    if (!turn_kernel(porting, kernel, LAYER_DENSE, &turned))
        return false;
    if (turned.cutting.rank != 2)
        remark(porting, "with several axes of x or y as one, in the order of the old kernel");
    else if (!find_flattened_channels(porting, turned.dims[1], &channels))
        return false;
    turned.cutting = with_channels_first(turned.cutting, channels);
    if (!add_linear(porting, "", &turned, take_weight(porting, USE_BIAS, "")))
        return false;
    remark_on_activation(porting);
    return module_end(porting);
}

bool port_embedding(struct porting *porting)
{
    const struct old_weight *table = take_weight(porting, USE_TABLE, "");
    struct turned turned;
    if (!table)
        return refuse_layer(porting, "it has no table");
    if (!turn_kernel(porting, table, LAYER_EMBEDDING, &turned))
        return false;
    module_begin(porting, "", "Embedding(%" PRId64 ", %" PRId64, turned.dims[0], turned.dims[1]);
    if (porting->layer->blueprint.masks_zero)
        remark(porting, "index 0 is padding, which the layers after it skip");
    return add_turned(porting, "weight", &turned) && module_end(porting);
}

#include "formats/keras/dialects.h"

/* Found by saving each layer of tf-keras 2.18, and loading it in Keras 3.15. */
static const struct {
    const char *class_start;
    const char *setting; /* that Keras 3 does not take; or NULL if it refuses the class anyway */
} refused[] = {
    {"", "time_major"},
    {"Attention", "score_mode"},
    {"Conv1DTranspose", "groups"},
    {"Conv2DTranspose", "groups"},
    {"Conv3DTranspose", "groups"},
    {"DepthwiseConv", "groups"},
    {"Discretization", "trainable"},
    {"MultiHeadAttention", "query_shape"},
    {"SeparableConv", "kernel_initializer"},
    {"SpatialDropout", "trainable"},
    {"Functional"},
    {"LocallyConnected"},
    {"RandomHeight"},
    {"RandomWidth"},
    {"SlicingOpLambda"},
    {"TFOpLambda"},
    {"TensorFlowOpLayer"},
    {"ThresholdedReLU"},
};

static bool is_refused_by_keras3(json_t *entry)
{
    struct span class_name = json_text(entry, "class_name");
    json_t *settings = json_object_get(entry, "config");
    if (span_is(class_name, "Sequential"))
        return json_object_get(entry, "inbound_nodes"); /* it is called within a graph of layers */
    for (size_t i = 0; class_name.size && i < COUNT_OF(refused); i++)
        if (span_starts_with(class_name, refused[i].class_start) &&
            (!refused[i].setting || json_object_get(settings, refused[i].setting)))
            return true;
    return false;
}

static bool is_keras3_input(json_t *entry)
{
    json_t *settings = json_object_get(entry, "config");
    return span_is(json_text(entry, "class_name"), "InputLayer") &&
           json_object_get(settings, "batch_shape") &&
           !json_object_get(settings, "batch_input_shape");
}

/* Jansson has bounded the depth. */
static json_t *find_entry(json_t *value, bool (*is_wanted)(json_t *entry))
{
    json_t *found = is_wanted(value) ? value : NULL;
    for (size_t i = 0; !found && i < json_array_size(value); i++)
        found = find_entry(json_array_get(value, i), is_wanted);
    for (void *at = json_object_iter(value); !found && at; at = json_object_iter_next(value, at))
        found = find_entry(json_object_iter_value(at), is_wanted);
    return found;
}

struct span keras3_first_refused(json_t *config)
{
    json_t *content = json_object_get(config, "config");
    return json_text(find_entry(content, is_refused_by_keras3), "class_name");
}

static bool is_refused_loss(json_t *loss)
{
    if (json_is_string(loss))
        return span_among(span_of(json_string_value(loss)), WORDS("mse", "mae"));
    return json_object_get(json_object_get(loss, "config"), "fn");
}

struct span keras3_refused_loss(json_t *training)
{
    json_t *loss = find_entry(json_object_get(training, "loss"), is_refused_loss);
    return json_is_string(loss) ? span_of(json_string_value(loss)) : json_text(loss, "class_name");
}

bool has_keras3_inputs(json_t *config)
{
    return find_entry(config, is_keras3_input);
}

#include "formats/keras/training.h"

#include "formats/keras/config.h"

static json_t *either(json_t *object, const char *key, const char *older_key)
{
    json_t *value = json_object_get(object, key);
    return value ? value : json_object_get(object, older_key);
}

/* An optimizer is its name, or its class and settings. A class may be "Package>Class". */
static json_t *optimizer_name(json_t *optimizer)
{
    struct span name =
        json_is_string(optimizer) ? span_of_json(optimizer) : json_text(optimizer, "class_name");
    name = span_after_last(name, '>');
    return name.size ? json_stringn(name.data, name.size) : json_null();
}

/* TensorFlow.js spells it its own way. */
static json_t *learning_rate(json_t *settings)
{
    json_t *rate = either(settings, "learning_rate", "lr");
    return rate ? rate : json_object_get(settings, "learningRate");
}

json_t *keras_training(json_t *stored)
{
    json_t *optimizer = either(stored, "optimizer", "optimizer_config");
    json_t *settings = json_object_get(optimizer, "config");
    /* Mixed precision wraps the optimizer in one that scales the loss. */
    json_t *inner = either(settings, "inner_optimizer", "optimizer");
    json_t *real = json_object_get(inner, "config") ? inner : optimizer;
    return json_pack("{so sO? sO? sO? sO? sO? sO?}", "optimizer", optimizer_name(real),
                     "learning_rate", learning_rate(json_object_get(real, "config")), "loss",
                     json_object_get(stored, "loss"), "loss_weights",
                     json_object_get(stored, "loss_weights"), "metrics",
                     json_object_get(stored, "metrics"), "weighted_metrics",
                     json_object_get(stored, "weighted_metrics"), "optimizer_config", settings);
}

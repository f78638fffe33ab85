#include "formats/registry.h"

#include "formats/keras/formats.h"
#include "formats/numpy/numpy.h"
#include "formats/onnx/onnx.h"
#include "formats/pytorch/pytorch.h"
#include "formats/safetensors/safetensors.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tfjs/tfjs.h"
#include "formats/tflite/tflite.h"

/* Of equal bids, the first wins. */
static const struct format *const formats[] = {
    &keras_format,      &hdf5_format,        &tflite_format,  &tfjs_format,  &onnx_format,
    &tensorflow_format, &safetensors_format, &pytorch_format, &numpy_format,
};

bool formats_probe(struct store *store, const struct source *source, struct location *location,
                   struct bid *bid, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct probe probe = {store, source, .arena = arena};
    *location = (struct location){store};
    *bid = (struct bid){0};
    if (!probe_start(&probe, &scratch, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(formats) && bid->certainty != CERTAINTY_SURE; i++) {
        struct bid offer = {0};
        if (!formats[i]->probe(&probe, &offer, error))
            return false;
        if (offer.certainty > bid->certainty) {
            *bid = offer;
            location->format = formats[i];
        }
    }
    location->path = arena_copy(arena, span_of(bid->whole ? bid->whole : source->path), error);
    location->directory = bid->whole_is_directory ? location->path : NULL;
    return location->path;
}

bool formats_own_name(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->owns_name && formats[i]->owns_name(name))
            return true;
    return false;
}

bool formats_is_companion(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->is_companion && formats[i]->is_companion(name))
            return true;
    return false;
}

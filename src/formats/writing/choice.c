#include "formats/writing/choice.h"

#include "base/path.h"
#include "formats/numpy/write_npz.h"
#include "formats/safetensors/write.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/tensorflow/checkpoint/write_objects.h"
#include "formats/tensorflow/write_saved_model.h"

#include <strings.h>

/* Whoever gives one of these does not want a checkpoint with that prefix. */
static bool has_unwritten_extension(const char *destination)
{
    static const char *const extensions[] = {
        "bin",    "bz2",        "caffemodel",  "engine",  "ggml",      "gguf",    "gz",
        "h5",     "hdf",        "hdf5",        "index",   "joblib",    "json",    "keras",
        "lite",   "mar",        "meta",        "mlmodel", "mlpackage", "msgpack", "nemo",
        "npy",    "npz",        "onnx",        "ort",     "pb",        "pbtxt",   "pdparams",
        "pickle", "pkl",        "plan",        "pt",      "pt2",       "pte",     "pth",
        "ptl",    "safetensor", "safetensors", "sft",     "tar",       "task",    "tfl",
        "tflite", "tgz",        "th",          "trt",     "xz",        "zip",     "zst"};
    const char *dot = strrchr(path_name(destination), '.');
    for (size_t i = 0; dot && i < COUNT_OF(extensions); i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

const struct writer *writer_for(const char *destination, struct error *error)
{
    struct span name = span_of(destination);
    if (span_ends_with(name, ".safetensors"))
        return &safetensors_writer;
    if (span_ends_with(name, ".npz"))
        return &npz_writer;
    if (span_ends_with(name, "/"))
        return &saved_model_writer;
    if (!has_unwritten_extension(destination))
        return &checkpoint_writer;
    error_set(error, ERROR_UNSUPPORTED,
              "cannot write %s, since smfs does not write %s files; end the name in .safetensors "
              "or .npz, or in .ckpt for a TensorFlow checkpoint",
              destination, strrchr(destination, '.'));
    return NULL;
}

const struct tensor *structure_tensor(const struct model_edit *edit)
{
    return object_graph_of(edit);
}

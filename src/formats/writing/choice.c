#include "formats/writing/choice.h"

#include "formats/numpy/write_npz.h"
#include "formats/safetensors/write.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/tensorflow/checkpoint/write_objects.h"
#include "formats/tensorflow/write_saved_model.h"

const struct writer *writer_for(const char *destination)
{
    struct span name = span_of(destination);
    if (span_ends_with(name, ".safetensors"))
        return &safetensors_writer;
    if (span_ends_with(name, ".npz"))
        return &npz_writer;
    return span_ends_with(name, "/") ? &saved_model_writer : &checkpoint_writer;
}

const struct tensor *structure_tensor(const struct model_edit *edit)
{
    return object_graph_of(edit);
}

/* The one file that names every format. */
#include "formats/dcp/dcp.h"
#include "formats/gguf/gguf.h"
#include "formats/hub/hub.h"
#include "formats/keras/formats.h"
#include "formats/numpy/numpy.h"
#include "formats/onnx/onnx.h"
#include "formats/orbax/orbax.h"
#include "formats/pytorch/pytorch.h"
#include "formats/registry.h"
#include "formats/safetensors/safetensors.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tfjs/tfjs.h"
#include "formats/tflite/tflite.h"

const struct format *const all_formats[] = {
    &dcp_format,   /* its pieces start as PyTorch's and safetensors' own files do */
    &orbax_format, /* like TensorFlow, it has numbered folders and a file named "checkpoint" */
    &keras_format, &hdf5_format,       &tflite_format,      &tfjs_format,
    &onnx_format,  &tensorflow_format, &safetensors_format, &pytorch_format,
    &numpy_format, &gguf_format,       &hub_format,         NULL,
};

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

/* A folder's own weights go before a checkpoint that lies in it, so the hub is before Orbax and
 * DCP. DCP's pieces start as the files of safetensors and PyTorch do, so it is before those. */
const struct format *const all_formats[] = {
    &keras_format,      &hdf5_format,  &tflite_format, &tfjs_format, &onnx_format,
    &tensorflow_format, &hub_format,   &orbax_format,  &dcp_format,  &safetensors_format,
    &pytorch_format,    &numpy_format, &gguf_format,   NULL,
};

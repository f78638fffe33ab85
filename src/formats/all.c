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
    &keras_format,       &hdf5_format,    &tflite_format, &tfjs_format, &onnx_format,
    &tensorflow_format,  &hub_format, /* a folder's own weights go before a checkpoint that lies in
                                         it */
    &orbax_format,       &dcp_format, /* its pieces start as the files of the next two do */
    &safetensors_format, &pytorch_format, &numpy_format,  &gguf_format, NULL,
};

#include "formats/tensorflow/graph/dialect.h"

#include "saved_model.pb-c.h"
#include "session_bundle.pb-c.h"

static const ProtobufCMessageDescriptor *type_for_url(struct span url)
{
    struct span name = span_after_last(url, '/');
    if (span_is(name, "tensorflow.AssetFileDef"))
        return &tf__asset_file__descriptor;
    if (span_is(name, "tensorflow.TensorInfo"))
        return &tf__tensor_info__descriptor;
    if (span_is(name, "tensorflow.GraphDef"))
        return &tf__graph__descriptor;
    if (span_is(name, "tensorflow.serving.AssetFile"))
        return &tf__bundle_asset__descriptor;
    if (span_is(name, "tensorflow.serving.Signatures"))
        return &tf__bundle_signatures__descriptor;
    return NULL;
}

const struct text_dialect tf_dialect = {&tf__any__descriptor, type_for_url,
                                        &tf__tensor__descriptor};

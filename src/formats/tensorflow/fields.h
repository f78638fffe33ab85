/* Field numbers of the messages that are walked by hand, because they can be huge or because their
 * place in the file matters. The schemas are in proto/. */
#pragma once

enum {
    SAVED_MODEL_SCHEMA_VERSION = 1,
    SAVED_MODEL_META_GRAPH = 2
};

enum {
    META_GRAPH_INFO = 1,
    META_GRAPH_GRAPH = 2,
    META_GRAPH_SAVER = 3,
    META_GRAPH_COLLECTION = 4,
    META_GRAPH_SIGNATURE = 5,
    META_GRAPH_ASSET = 6,
    META_GRAPH_OBJECTS = 7,
};

enum {
    META_INFO_TAG = 4,
    META_INFO_TENSORFLOW_VERSION = 5
};

enum {
    COLLECTION_NODES = 1,
    COLLECTION_BYTES = 2,
    COLLECTION_INTEGERS = 3,
    COLLECTION_FLOATS = 4,
    COLLECTION_ANYS = 5,
};

enum {
    LIST_ITEM = 1
};
enum {
    ASSET_TENSOR = 1,
    ASSET_FILENAME = 2
};
enum {
    SIGNATURE_DEFAULT = 4
};

enum {
    TENSOR_INFO_NAME = 1
};
enum {
    SAVER_FILENAME_TENSOR = 1,
    SAVER_SAVE_TENSOR = 2,
    SAVER_RESTORE_OP = 3
};

enum {
    GRAPH_NODE = 1,
    GRAPH_LIBRARY = 2,
    GRAPH_VERSIONS = 4
};
enum {
    VERSIONS_PRODUCER = 1,
    VERSIONS_MIN_CONSUMER = 2
};
enum {
    LIBRARY_FUNCTION = 1
};
enum {
    FUNCTION_SIGNATURE = 1,
    FUNCTION_NODE = 3,
    FUNCTION_RESULT = 4,
    FUNCTION_ATTR = 5,
    FUNCTION_EFFECT = 6
};
enum {
    FUNCTION_SIGNATURE_NAME = 1,
    FUNCTION_SIGNATURE_INPUT = 2,
    FUNCTION_SIGNATURE_OUTPUT = 3
};
enum {
    ARGUMENT_NAME = 1
};
enum {
    FUNCTION_CALL_NAME = 1
};
enum {
    NODE_NAME = 1,
    NODE_OP = 2,
    NODE_INPUT = 3,
    NODE_DEVICE = 4,
    NODE_ATTR = 5
};
enum {
    ATTR_LIST = 1,
    ATTR_STRING = 2,
    ATTR_INTEGER = 3,
    ATTR_FLOAT = 4,
    ATTR_BOOL = 5,
    ATTR_TYPE = 6,
    ATTR_SHAPE = 7,
    ATTR_TENSOR = 8,
    ATTR_LIST_FUNCTION = 9,
    ATTR_FUNCTION = 10
};

enum {
    TENSOR_DTYPE = 1,
    TENSOR_SHAPE = 2,
    TENSOR_CONTENT = 4,
    TENSOR_FLOATS = 5,
    TENSOR_DOUBLES = 6,
    TENSOR_INTS = 7,
    TENSOR_STRINGS = 8,
    TENSOR_COMPLEX64 = 9,
    TENSOR_INT64S = 10,
    TENSOR_BOOLS = 11,
    TENSOR_COMPLEX128 = 12,
    TENSOR_HALVES = 13,
    TENSOR_RESOURCES = 14,
    TENSOR_VARIANTS = 15,
    TENSOR_UINT32S = 16,
    TENSOR_UINT64S = 17,
    TENSOR_FLOAT8S = 18,
};

enum {
    SHAPE_DIM = 2,
    SHAPE_UNKNOWN_RANK = 3
};
enum {
    DIM_SIZE = 1
};

/* An index can have millions of these, and protobuf-c takes five times as long over each. */
enum {
    BUNDLE_DTYPE = 1,
    BUNDLE_SHAPE,
    BUNDLE_SHARD,
    BUNDLE_OFFSET,
    BUNDLE_SIZE,
    BUNDLE_CRC32C,
    BUNDLE_SLICE
};
enum {
    BUNDLE_HEADER_SHARDS = 1,
    BUNDLE_HEADER_VERSION = 3
};
enum {
    SLICE_EXTENT = 1
};
enum {
    EXTENT_START = 1,
    EXTENT_LENGTH = 2
};

/* Both object graphs: the checkpoint's and the SavedModel's. */
enum {
    OBJECTS_NODE = 1
};
enum {
    OBJECT_ATTRIBUTE = 2,
    SAVED_OBJECT_VARIABLE = 7
};
enum {
    SAVED_VARIABLE_NAME = 6
};

enum {
    V1_CONTENTS = 1,
    V1_SLICE = 2
};
enum {
    V1_CONTENTS_TENSOR = 1,
    V1_CONTENTS_VERSIONS = 2
};
enum {
    V1_SLICE_TENSOR = 3
};

/* What one file says before its data: its version, its metadata, and where its tensors lie. */
#pragma once

#include "formats/gguf/metadata.h"
#include "tensor/shape.h"

#define GGUF_MAGIC "GGUF"

struct gguf_tensor {
    struct span name;
    struct shape shape; /* in NumPy's order */
    uint32_t type;      /* ggml's number */
    uint64_t offset;    /* from the start of the data */
};

struct gguf_header {
    uint32_t version;
    struct gguf_metadata metadata;
    const struct gguf_tensor *tensors; /* in the order of the file */
    size_t tensor_count;
    uint64_t alignment;
    uint64_t data_start;
};

bool gguf_read_header(struct gguf_header *header, const struct source *source, struct arena *arena,
                      struct error *error);

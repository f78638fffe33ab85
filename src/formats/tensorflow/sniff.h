/* Tells what a file is from its content. */
#pragma once

#include "io/source.h"

enum content_kind {
    CONTENT_OTHER, /* nothing that smfs opens */
    CONTENT_BUNDLE_INDEX,
    CONTENT_V1_CHECKPOINT,
    CONTENT_STATE_FILE,
    CONTENT_SAVED_MODEL,
    CONTENT_CHUNKED_SAVED_MODEL,
    CONTENT_META_GRAPH,
    CONTENT_GRAPH,
};

struct content {
    enum content_kind kind;
    bool is_text;
    /* For a foreign format that is known by name: what it is and what to do, to follow "PATH is ".
     */
    struct fault foreign;
};

/* Reads the first and the last few bytes. Fails only if those cannot be read. */
bool sniff(const struct source *source, struct content *content, struct error *error);

/* Explains why a file of that content cannot be used. Returns false. */
bool refuse_content(const struct source *source, const struct content *content, const char *wanted,
                    struct error *error);

/* The kinds of problem. Each has a stable name, which programs depend on. */
#pragma once

#include "base/error.h"

/* The values below the first are the error codes, since any error can be listed as a problem. */
enum problem_code {
    PROBLEM_BROKEN_SIGNATURE = ERROR_INTERRUPTED + 1,
    PROBLEM_CONFIG_MISMATCH,
    PROBLEM_DIFFERENT_SAVES,
    PROBLEM_EMPTY_WEIGHTS,
    PROBLEM_FILE_OP,
    PROBLEM_FINGERPRINT,
    PROBLEM_FLEX_OP,
    PROBLEM_GRAPH_VERSION,
    PROBLEM_IGNORED_VERSION,
    PROBLEM_MISSING_ASSET,
    PROBLEM_MISSING_CHECKPOINT,
    PROBLEM_MISSING_INDEX,
    PROBLEM_MISSING_TAGS,
    PROBLEM_MISSING_VARIABLE,
    PROBLEM_NAMES,
    PROBLEM_NEEDS_TF_KERAS,
    PROBLEM_NESTED_MODEL,
    PROBLEM_NETWORK_OP,
    PROBLEM_NO_REST_REQUEST,
    PROBLEM_NO_SAVED_MODEL,
    PROBLEM_NO_SERVING_DEFAULT,
    PROBLEM_NO_VERSIONS,
    PROBLEM_NOT_A_SAVED_MODEL,
    PROBLEM_NOT_FINITE,
    PROBLEM_OLD_VARIABLES,
    PROBLEM_PINNED_DEVICE,
    PROBLEM_PYTHON_CODE,
    PROBLEM_PYTHON_OP,
    PROBLEM_SESSION_BUNDLE,
    PROBLEM_STATE_FILE,
    PROBLEM_STRAY_NAME,
    PROBLEM_SURPLUS_BYTES,
    PROBLEM_TOKENIZER_MISMATCH,
    PROBLEM_TRAILING_BYTES,
    PROBLEM_UNDEFINED_VALUE,
    PROBLEM_UNINITIALIZED_TABLE,
    PROBLEM_UNKNOWN_OP,
    PROBLEM_UNKNOWN_QUANTIZATION,
    PROBLEM_UNLOADABLE,
    PROBLEM_UNRESTORED_VARIABLE,
    PROBLEM_VERSION_IS_FILE,
    PROBLEM_WARMUP,
    PROBLEM_WRONG_DTYPE,
    PROBLEM_WRONG_FILE_NAME,
    PROBLEM_XLA_CALL,
    PROBLEM_CODE_END
};

static inline enum problem_code problem_of_error(enum error_code code)
{
    return (enum problem_code)code;
}

const char *problem_code_name(enum problem_code code);

/* Returns whether a code has that name. */
bool problem_code_find(struct span name, enum problem_code *code);

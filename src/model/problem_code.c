#include "model/problem_code.h"

static const char *const names[PROBLEM_CODE_END] = {
    [PROBLEM_ABSENT_CHUNKS] = "absent_chunks",
    [PROBLEM_BROKEN_SIGNATURE] = "broken_signature",
    [PROBLEM_CONFIG_MISMATCH] = "config_mismatch",
    [PROBLEM_DIFFERENT_RANKS] = "different_ranks",
    [PROBLEM_DIFFERENT_SAVES] = "different_saves",
    [PROBLEM_EMPTY_WEIGHTS] = "empty_weights",
    [PROBLEM_FILE_OP] = "file_op",
    [PROBLEM_FINGERPRINT] = "fingerprint",
    [PROBLEM_FLEX_OP] = "flex_op",
    [PROBLEM_GRAPH_VERSION] = "graph_version",
    [PROBLEM_IGNORED_VERSION] = "ignored_version",
    [PROBLEM_MISSING_ASSET] = "missing_asset",
    [PROBLEM_MISSING_CHECKPOINT] = "missing_checkpoint",
    [PROBLEM_MISSING_INDEX] = "missing_index",
    [PROBLEM_MISSING_TAGS] = "missing_tags",
    [PROBLEM_MISSING_VARIABLE] = "missing_variable",
    [PROBLEM_NAMES] = "names",
    [PROBLEM_NEEDS_TF_KERAS] = "needs_tf_keras",
    [PROBLEM_NESTED_MODEL] = "nested_model",
    [PROBLEM_NETWORK_OP] = "network_op",
    [PROBLEM_NO_REST_REQUEST] = "no_rest_request",
    [PROBLEM_NO_SAVED_MODEL] = "no_saved_model",
    [PROBLEM_NO_SERVING_DEFAULT] = "no_serving_default",
    [PROBLEM_NO_VERSIONS] = "no_versions",
    [PROBLEM_NOT_A_SAVED_MODEL] = "not_a_saved_model",
    [PROBLEM_NOT_FINITE] = "not_finite",
    [PROBLEM_OLD_VARIABLES] = "old_variables",
    [PROBLEM_PINNED_DEVICE] = "pinned_device",
    [PROBLEM_PYTHON_CODE] = "python_code",
    [PROBLEM_PYTHON_OP] = "python_op",
    [PROBLEM_SESSION_BUNDLE] = "session_bundle",
    [PROBLEM_STATE_FILE] = "state_file",
    [PROBLEM_STRAY_NAME] = "stray_name",
    [PROBLEM_SURPLUS_BYTES] = "surplus_bytes",
    [PROBLEM_TOKENIZER_MISMATCH] = "tokenizer_mismatch",
    [PROBLEM_TRAILING_BYTES] = "trailing_bytes",
    [PROBLEM_UNDEFINED_VALUE] = "undefined_value",
    [PROBLEM_UNINITIALIZED_TABLE] = "uninitialized_table",
    [PROBLEM_UNKNOWN_OP] = "unknown_op",
    [PROBLEM_UNKNOWN_QUANTIZATION] = "unknown_quantization",
    [PROBLEM_UNLISTED_TENSORS] = "unlisted_tensors",
    [PROBLEM_UNLOADABLE] = "unloadable",
    [PROBLEM_UNRESTORED_VARIABLE] = "unrestored_variable",
    [PROBLEM_VERSION_IS_FILE] = "version_is_file",
    [PROBLEM_WARMUP] = "warmup",
    [PROBLEM_WRONG_DTYPE] = "wrong_dtype",
    [PROBLEM_WRONG_FILE_NAME] = "wrong_file_name",
    [PROBLEM_XLA_CALL] = "xla_call",
};

const char *problem_code_name(enum problem_code code)
{
    return names[code] ? names[code] : error_code_name((enum error_code)code);
}

bool problem_code_find(struct span name, enum problem_code *code)
{
    for (*code = problem_of_error(ERROR_NONE + 1); *code < PROBLEM_CODE_END; ++*code)
        if (span_is(name, problem_code_name(*code)))
            return true;
    return false;
}

#include "analysis/check/codes.h"

bool is_problem_code(struct span code)
{
    /* Besides the names of the error codes. */
    static const char *const codes[] = {
        "broken_signature",
        "different_saves",
        "empty_weights",
        "file_op",
        "fingerprint",
        "flex_op",
        "graph_version",
        "ignored_version",
        "missing_asset",
        "missing_checkpoint",
        "missing_index",
        "missing_tags",
        "missing_variable",
        "names",
        "nested_model",
        "needs_tf_keras",
        "network_op",
        "no_rest_request",
        "no_saved_model",
        "no_serving_default",
        "no_versions",
        "not_a_saved_model",
        "not_finite",
        "old_variables",
        "pinned_device",
        "python_code",
        "python_op",
        "session_bundle",
        "state_file",
        "stray_name",
        "trailing_bytes",
        "surplus_bytes",
        "undefined_value",
        "uninitialized_table",
        "unknown_op",
        "unloadable",
        "unrestored_variable",
        "unknown_quantization",
        "version_is_file",
        "warmup",
        "wrong_dtype",
        "wrong_file_name",
        "xla_call",
        NULL,
    };
    for (enum error_code known = ERROR_NONE + 1; known <= ERROR_INTERRUPTED; known++)
        if (span_is(code, error_code_name(known)))
            return true;
    return span_among(code, codes);
}

void deny_codes(struct problems *problems, struct span codes)
{
    struct span code;
    for (size_t at = 0; span_next_part(codes, ',', &at, &code);)
        for (size_t i = 0; i < problems_count(problems); i++)
            if (span_is(code, problem_at(problems, i)->code))
                BUFFER_ITEMS(&problems->items, struct problem)[i].severity = SEVERITY_ERROR;
}

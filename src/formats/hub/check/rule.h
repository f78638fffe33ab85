/* What the rules of a config's fit share. */
#pragma once

#include "formats/hub/check/sections.h"
#include "formats/hub/sizes.h"
#include "model/problems.h"

#include <inttypes.h>

/* A section that is being checked. */
struct section_check {
    const struct section *section;
    const char *path;   /* of the config */
    const char *remedy; /* for a weight that is lacking */
    struct problems *problems;
};

/* A config that has two sizes of a kind gives the one to the decoder, and the other to the rest. */
static inline bool size_covers(const json_t *settings, enum model_size size, struct span key)
{
    bool is_of_decoder = span_contains(key, "decoder.");
    switch (size) {
    case SIZE_DECODER_LAYERS:
    case SIZE_DECODER_FEED_FORWARD:
        return is_of_decoder;
    case SIZE_LAYERS:
        return !is_of_decoder || !stated_size(settings, SIZE_DECODER_LAYERS).key;
    case SIZE_FEED_FORWARD:
        return !is_of_decoder || !stated_size(settings, SIZE_DECODER_FEED_FORWARD).key;
    default:
        return true;
    }
}

/* Whether a setting that the rules do not know has that value, and one of the words in its key. It
 * may then be the one that counts. */
static inline bool is_stated_otherwise(const json_t *settings, const char *const *words,
                                       int64_t value)
{
    json_t *object = (json_t *)settings;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct span key = span_of(json_object_iter_key(at));
        if (json_integer_value(json_object_iter_value(at)) == value &&
            span_contains_any(key, words) && !is_size_key(key))
            return true;
    }
    return false;
}

/* "PATH has KEY VALUE, but EVIDENCE; ..." */
static inline void report_size(const struct section_check *check, struct stated_size stated,
                               const char *evidence)
{
    const char *section = check->section->name;
    problems_report(check->problems, SEVERITY_ERROR, PROBLEM_CONFIG_MISMATCH, check->path,
                    "%s has %s%s%s %" PRId64 ", but %s; take the config from the same save as the "
                    "weights, or correct it",
                    check->path, section ? section : "", section ? "." : "", stated.key,
                    stated.value, evidence);
}

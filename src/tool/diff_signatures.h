/* Prints how signatures differ. */
#pragma once

#include "analysis/diff/signatures.h"

#include <jansson.h>

/* A line for each signature. */
void print_signature_changes(struct buffer *out, const struct signature_changes *changes);

/* A line for each detail, marked breaking or compatible. */
void print_compatibility(struct buffer *out, const struct signature_changes *changes);

json_t *json_signature_changes(const struct signature_changes *changes);

/* Names that differ only in their numbers, written as one: "layers.{0..31}.mlp.weight". */
#pragma once

#include "base/buffer.h"

/* 0 if two names are the same but for their numbers. Such names then sort as neighbours. */
int pattern_compare(struct span a, struct span b);

/* Takes numbers for numbers: "layer2" comes before "layer10". */
int natural_compare(struct span a, struct span b);

/* For names of one pattern in natural order: how many of the first can be written as one, which is
 * so if they have every combination of their numbers. It is at least 1. */
size_t count_foldable(const struct span *names, size_t count);

/* Appends that many as one. */
void print_folded(struct buffer *out, const struct span *names, size_t count);

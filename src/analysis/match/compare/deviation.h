/* Compares elements of two parts that have been brought into the same order. */
#pragma once

#include "analysis/match/compare/layout.h"

/* A plain part is read as it is stored, and any other as reals. */
static inline size_t part_element_size(const struct part *part)
{
    return part_is_plain(part) ? weight_element_size(part->weight) : sizeof(struct real);
}

/* The result's `at` counts from the first of these elements. Unless it `measures_all`, elements
 * that are stored the same are not measured, which is much faster. */
struct deviation deviation_between(const struct pairing *pairing, const char *a_elements,
                                   const char *b_elements, size_t count, bool measures_all);

/* The functions of struct storage for strings and variants that lie in pieces. */
#pragma once

#include "tensor/strings.h"

bool pieces_measure_strings(const struct tensor *tensor, struct string_totals *totals,
                            struct error *error);
bool pieces_seek_string(struct string_reader *strings, uint64_t element, struct error *error);
void pieces_free_cursor(void *cursor);

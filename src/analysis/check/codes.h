/* The codes of a check's findings, and making errors of some. */
#pragma once

#include "model/problems.h"

bool is_problem_code(struct span code);

/* Makes an error of each problem whose code is in a list with commas between. */
void deny_codes(struct problems *problems, struct span codes);

/* Reads every tensor, verifies every checksum, and looks for weights that are not finite. */
#pragma once

#include "analysis/check/findings.h"
#include "model/model.h"

bool check_data(const struct model *model, struct findings *findings, struct error *error);

/* Opens a model of any format. Its whole tree is listed, looked up and read. */
#pragma once

#include "fuzz.h"
#include "tensor/storage.h"

void fuzz_tree(const char *model, enum verification verification);

/* For a model that is one file. */
void fuzz_file(struct span content);

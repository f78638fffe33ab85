/* Opens a model of any format. Its whole tree is listed, looked up and read. */
#pragma once

#include "fuzz.h"
#include "tree/options.h"

void fuzz_tree(const char *model, enum verification verification);
void fuzz_tree_with(const char *model, const struct tree_options *options);

/* As smtool check does. */
void fuzz_check(const char *model);

/* For a model that is one file. */
void fuzz_file(struct span content);

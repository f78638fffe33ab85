/* Opens the models of commands that compare two. Only the first can be a computed one. */
#pragma once

#include "tool/command.h"

/* If it is not whole, that is said here, and the rest of it can still be compared. */
struct model *open_operand(const struct invocation *invocation, size_t side, struct error *error);

/* For a comparison that needs no tensor. */
struct model *open_operand_graphs(const struct invocation *invocation, size_t side,
                                  struct error *error);

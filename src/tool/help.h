/* What --help prints. */
#pragma once

#include "tool/command.h"

#include <stdio.h>

/* The usage and purpose of each command, and the options that they share. */
void print_overview(FILE *file, const struct command *const *commands, size_t count);

/* Every option that the command takes, to standard output. */
void print_command_help(const struct command *command);

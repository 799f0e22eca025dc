#ifndef INJECT_CLI_HELP_H
#define INJECT_CLI_HELP_H

#include "inject/cli/options.h"

void print_help(const struct option_entry *table);

#endif

/* The text of --help. */
#ifndef INJECT_CLI_HELP_H
#define INJECT_CLI_HELP_H

void print_help(void);

#endif

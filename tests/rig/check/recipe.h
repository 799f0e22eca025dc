/* Runs the commands of docs/recipes.md as they stand there. */
#ifndef TESTS_RIG_CHECK_RECIPE_H
#define TESTS_RIG_CHECK_RECIPE_H

/* The block of commands with that number, from 1, under the heading that starts so. */
const char *recipe_commands(const char *heading, int block);

/*
 * Returns their output, squeezed. What they say besides is left in the file "messages". Programs in
 * the folder "bin" come before the machine's.
 */
const char *recipe_follow(const char *heading, int block);

#endif

/*
 * A draft is an output under its temporary name. Its writer keeps a lock on it, so that any run, on
 * any machine, can tell one that is being written from one that a killed run has left.
 */
#ifndef FORMAT_DRAFT_H
#define FORMAT_DRAFT_H

#include "base/scope.h"

/* The hidden files and folders that traceinject makes have names that start like this. */
#define HIDDEN_PREFIX ".traceinject"

/* The name that an output's draft takes at that attempt. On failure, errno. */
MUST_CHECK int draft_name(char name[PATH_MAX], const char *output, uint64_t attempt);

/* Takes the writer's lock. Where the file system has none, drafts are never taken for dead. */
void draft_lock(int fd);

/* Whether the draft of that name is the open file, or a directory that has it as its data. */
bool draft_is_file(const char *name, int fd);

/* Safe in a signal handler. */
void draft_remove(struct draft *draft);

/* Returns whether there was a dead draft of that name. */
bool draft_remove_if_dead(const char *name);

/* Removes the dead drafts that lie directly in the folder. */
void drafts_sweep(const char *folder);

#endif

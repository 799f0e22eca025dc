/*
 * Where the output goes. A file or directory appears whole or not at all, whatever ends the
 * program; a pipe or device is written as it is.
 */
#ifndef FORMAT_DESTINATION_H
#define FORMAT_DESTINATION_H

#include <stdbool.h>

#include "base/scope.h"

struct destination {
	char *name; /* for messages */
	int fd;
	bool is_stream;
	char *path; /* of the finished file, with symbolic links followed */
	bool is_directory;
	bool is_held; /* set it to keep the name back until destination_release() */
	struct draft *draft;
};

/* "-" is standard output. With `kcore`, a file becomes a directory that also has a copy of it. */
MUST_CHECK int destination_open(struct destination *destination, const char *path,
				const char *kcore);

/* Unlike a recording, text may go to a terminal, and others may read the file. */
MUST_CHECK int destination_open_text(struct destination *destination, const char *path);

/* Ends the writing, and gives the output its name unless it is held. */
MUST_CHECK int destination_publish(struct destination *destination);
MUST_CHECK int destination_release(struct destination *destination);

/* Discards the output unless it has its name. All zeros may be closed too. */
void destination_close(struct destination *destination);

/* Removes what the scope's destinations have under temporary names. Safe in a signal handler. */
void destination_remove_drafts(struct scope *scope);

/* Removes the draft that a killed run may have left of that output, which no other run writes. */
void destination_remove_leftover(const char *path);

#endif

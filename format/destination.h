/*
 * Where the output goes. A file or directory appears whole or not at all, whatever ends the
 * program; a pipe or device is written as it is. It replaces no protected file (base/protect.h)
 * and no program.
 */
#ifndef FORMAT_DESTINATION_H
#define FORMAT_DESTINATION_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/scope.h"

struct destination {
	char *name; /* for messages */
	int fd;
	int lock; /* keeps the draft locked once `fd` is closed; or -1 */
	bool is_stream;
	char *path; /* of the finished file, with symbolic links followed */
	bool is_directory, is_copy;
	bool is_held; /* set it to keep the name back until destination_release() */
	struct draft *draft;
};

/* Fails, as opening would, if that is a file that must stay. */
MUST_CHECK int destination_check_path(const char *path);

/* "-" is standard output. With `kcore`, a file becomes a directory that also has a copy of it. */
MUST_CHECK int destination_open(struct destination *destination, const char *path,
				const char *kcore);

/* Unlike a recording, text may go to a terminal, and others may read the file. */
MUST_CHECK int destination_open_text(struct destination *destination, const char *path);

/* Whether text for that path is written as it comes, and replaces nothing. */
bool destination_is_stream(const char *path);

/* For a copy of a program. It takes the place of whatever has that name, even of a link. */
MUST_CHECK int destination_open_copy(struct destination *destination, const char *path,
				     mode_t mode);

/* Ends the writing, and gives the output its name unless it is held. */
MUST_CHECK int destination_publish(struct destination *destination);
MUST_CHECK int destination_release(struct destination *destination);

/* Fails, as releasing would, if the name now belongs to a file that must stay. */
MUST_CHECK int destination_check(const struct destination *destination);

/*
 * Frees the descriptor of a held file that has been published. Its draft then looks dead to
 * drafts_sweep(), so the caller must keep other runs off the folder.
 */
MUST_CHECK int destination_set_aside(struct destination *destination);

/* Discards the output unless it has its name. All zeros may be closed too. */
void destination_close(struct destination *destination);

/* Removes what the scope's destinations have under temporary names. Safe in a signal handler. */
void destination_remove_drafts(struct scope *scope);

#endif

/* The recordings in and among the operands. */
#ifndef INJECT_ARCHIVE_INPUTS_H
#define INJECT_ARCHIVE_INPUTS_H

#include "inject/settings.h"

struct recording {
	char *path;	/* as the user would spell it */
	char *relative; /* to the deepest folder that holds all operands */
	uint64_t size;
	uint64_t identity; /* the same for all its names; 0 if it is not there */
	bool is_operand, is_link, is_directory;
	bool is_nested; /* it lies in a directory that is a recording */
};

/* All zeros is an empty one. Each count is of the shard. */
struct inputs {
	VEC(struct recording) recordings; /* by relative path */
	uint64_t bytes;
	size_t other_files;
	size_t links;	  /* further names of a recording that is added up */
	size_t converted; /* earlier outputs, which lie among recordings */
};

/*
 * A file or folder that cannot be read is listed, so that its conversion fails with the cause. The
 * recordings of all shards are protected. Fails if the summary would be the output of one.
 */
MUST_CHECK int inputs_find(struct inputs *inputs, const struct settings *settings);
void inputs_free(struct inputs *inputs);

/* Where a recording's own output goes, to be freed; NULL if the format adds them up. */
char *output_path_of(const struct settings *settings, const struct recording *recording);

#endif

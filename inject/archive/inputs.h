/* The recordings in and among the operands. */
#ifndef INJECT_ARCHIVE_INPUTS_H
#define INJECT_ARCHIVE_INPUTS_H

#include "base/table.h"
#include "inject/settings.h"

struct recording {
	char *path;	/* as the user would spell it */
	char *relative; /* to the deepest folder that holds all operands */
	uint64_t size;
};

/* All zeros is an empty one. */
struct inputs {
	VEC(struct recording) recordings; /* of the shard, by relative path */
	uint64_t bytes;
	size_t other_files;
	struct table recording_inodes, other_inodes;
};

/* A file or folder that cannot be read is listed, so that its conversion fails with the cause. */
MUST_CHECK int inputs_find(struct inputs *inputs, const struct settings *settings);
void inputs_free(struct inputs *inputs);

/* Fails if `path` is a recording of any shard, or with `others_too` any file that was met. */
MUST_CHECK int inputs_refuse_to_overwrite(const struct inputs *inputs, const char *path,
					  bool others_too);

#endif

/* Tells recordings from other files and folders, by what they hold. */
#ifndef FORMAT_RECOGNISE_H
#define FORMAT_RECOGNISE_H

#include <stdbool.h>

/* What a file's first bytes tell. */
struct first_look {
	bool may_be_recording; /* also if they cannot be read or unpacked: the reader will say why
				*/
	bool is_packed;
	bool has_aux_trace; /* one in pipe mode does not say */
};

struct first_look look_at_file(const char *path);

/* Whether it holds what `perf record --threads` or `--kcore` makes, whatever else it holds. */
bool folder_is_recording(const char *path);

/* Warns of the recordings that lie directly in that one, if it is a directory. */
void note_nested_recordings(const char *path);

#endif

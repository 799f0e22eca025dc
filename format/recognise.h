/* Tells recordings from other files and folders, by what they hold. */
#ifndef FORMAT_RECOGNISE_H
#define FORMAT_RECOGNISE_H

#include <stdbool.h>

/* Also true if the start of the file cannot be read or unpacked: the reader will say why. */
bool file_may_be_recording(const char *path);

/* Whether it is what `perf record --threads` or `--kcore` makes, and nothing more. */
bool folder_is_recording(const char *path);

#endif

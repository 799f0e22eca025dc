/* Reads a text file line by line, however it was saved. */
#ifndef INJECT_CODE_TEXT_FILE_H
#define INJECT_CODE_TEXT_FILE_H

#include <stdbool.h>

/*
 * Calls `visit` with each line, without its end or a byte order mark, and closes `fd`. If that is
 * negative or cannot be read, false and errno. A file that is no text gives a note and EILSEQ.
 */
bool text_file_read(int fd, const char *path, void (*visit)(void *context, char *line),
		    void *context);

#endif

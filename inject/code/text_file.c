#include "inject/code/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

/* `text` is several lines where they end in a bare carriage return. */
static void visit_lines(char *text, void (*visit)(void *context, char *line), void *context)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	text += strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
	while (text)
		visit(context, strsep(&text, "\r\n"));
}

bool text_file_read(int fd, const char *path, void (*visit)(void *context, char *line),
		    void *context)
{
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char *text = NULL;
	size_t capacity = 0;
	ssize_t size;
	int cause;

	if (!file)
		return false;
	while ((size = getline(&text, &capacity, file)) > 0 && strlen(text) == (size_t)size)
		visit_lines(text, visit, context);
	cause = size > 0 ? EILSEQ : ferror(file) ? errno : 0;
	if (cause == EILSEQ)
		note("%s holds zero bytes, as UTF-16 does, and is not used; save it as UTF-8",
		     path);
	free(text);
	fclose(file);
	errno = cause;
	return !cause;
}

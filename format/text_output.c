#include "format/text_output.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/io.h"

enum {
	BUFFER_SIZE = 256 << 10
};

static int fail_errno(const struct text_output *output)
{
	return fail_as(FAILURE_OUTPUT, "%s: %s", output->destination.name, strerror(errno));
}

static int open_stream(struct text_output *output)
{
	output->destination.is_held = true;
	output->file = open_blocking_stream(output->destination.fd);
	if (!output->file)
		return fail_errno(output);
	output->buffer = xrealloc(NULL, BUFFER_SIZE);
	setvbuf(output->file, output->buffer, _IOFBF, BUFFER_SIZE);
	return 0;
}

int text_output_open(struct text_output *output, const char *path)
{
	*output = (struct text_output){ 0 };
	return destination_open_text(&output->destination, path) ? -1 : open_stream(output);
}

int text_output_open_copy(struct text_output *output, const char *path, mode_t mode)
{
	*output = (struct text_output){ 0 };
	return destination_open_copy(&output->destination, path, mode) ? -1 : open_stream(output);
}

int text_output_check(const struct text_output *output)
{
	return ferror(output->file) ? fail_errno(output) : 0;
}

static void close_stream(struct text_output *output)
{
	if (output->file)
		fclose(output->file);
	free(output->buffer);
	output->file = NULL;
	output->buffer = NULL;
}

int text_output_finish(struct text_output *output)
{
	if (fflush(output->file) || ferror(output->file))
		return fail_errno(output);
	close_stream(output);
	return destination_publish(&output->destination);
}

int text_output_publish(struct text_output *output)
{
	return destination_release(&output->destination);
}

void text_output_close(struct text_output *output)
{
	close_stream(output);
	destination_close(&output->destination);
	*output = (struct text_output){ 0 };
}

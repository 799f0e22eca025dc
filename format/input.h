/* Buffered bytes from a file or a pipe, unpacked if the whole is compressed. */
#ifndef FORMAT_INPUT_H
#define FORMAT_INPUT_H

#include "base/error.h"
#include "format/decompressor.h"

/* The short runs of bytes between a twin's far seeks. They spare the input a read for each. */
struct run_cache {
	struct buffer runs; /* each a struct cached_run and its bytes, in the order of reading */
	size_t used;
};

struct input {
	const char *name;
	int fd;
	bool owns_fd;
	bool seekable;
	uint64_t size;	   /* if seekable */
	uint64_t position; /* of the first byte not yet consumed */
	struct buffer window;
	size_t consumed;    /* of the window */
	size_t read_size;   /* of a file's next read, or 0 for the usual */
	uint64_t run_start; /* where the last far seek led */
	struct run_cache cache;
	struct run_cache *cache_to_fill; /* of a twin */

	struct decompressor *decompressor;
	struct buffer packed;
	struct cursor unread; /* of `packed` */

	/* Called when a pipe has run dry, before sleeping on it. Not 0 fails the read. */
	int (*on_idle)(void *context);
	void *idle_context;
};

/* Takes ownership of `fd`, also on failure. `name` must outlive the input. */
MUST_CHECK int input_open(struct input *input, int fd, const char *name);
void input_close(struct input *input);

/* A second position in a seekable input, to run ahead of it. Close it first. */
struct input input_twin(struct input *input);

/* Copies all that is left of a pipe, of which nothing was consumed, to a temporary file. */
MUST_CHECK int input_make_seekable(struct input *input);

/*
 * Shows the next `size` bytes, which stay valid until the next peek. Returns how many there are,
 * fewer only at the end of the input, or -1.
 */
ssize_t input_peek(struct input *input, size_t size, const uint8_t **bytes);

/* The same for at least one and at most `size` bytes, with no more reading than that takes. */
ssize_t input_peek_some(struct input *input, size_t size, const uint8_t **bytes);

/* Steps over bytes that were peeked. */
void input_consume(struct input *input, size_t size);

void input_seek(struct input *input, uint64_t position);

/* At the end of the input: whether it was compressed and stops short. */
static inline bool input_is_cut(const struct input *input)
{
	return input->decompressor && decompressor_is_mid_stream(input->decompressor);
}

#endif

/* A fragment together with its bytes, which are read as they are needed. */
#ifndef INJECT_INPUT_FRAGMENT_DATA_H
#define INJECT_INPUT_FRAGMENT_DATA_H

#include "inject/input/aux_buffers.h"
#include "inject/input/fragment.h"

/* All zeros is an empty one. */
struct trace_bytes {
	uint64_t size;		 /* of what is left */
	struct file_range first; /* mostly the only part */
	QUEUE(struct file_range) others;
	struct buffer embedded; /* in place of the parts, for the trace in a sample */
	bool is_borrowed;	/* another one gives the bytes up to their scratch file */
};

struct fragment_data {
	struct fragment fragment;
	struct aux_buffer *buffer;
	struct trace_bytes bytes;
};

void trace_bytes_free(struct trace_bytes *bytes);

/* Takes the AUX buffer's first bytes, up to `end` or the first hole. */
void trace_bytes_take(struct trace_bytes *bytes, struct aux_buffer *buffer, uint64_t end);

/* In all of these, the bytes named are among those that are left. */
MUST_CHECK int trace_bytes_peek(const struct trace_bytes *bytes, uint64_t offset, uint8_t *to,
				size_t size);
void trace_bytes_skip(struct trace_bytes *bytes, uint64_t size);

/* The first bytes, to be freed. They can be read until `bytes` skips them. */
struct trace_bytes trace_bytes_borrow(const struct trace_bytes *bytes, uint64_t size);

/* Whether the first bytes lie in the input file, where they can be read even after that. */
bool trace_bytes_are_in_input(const struct trace_bytes *bytes, uint64_t size);

/* Moves it to the end of a list of bytes. */
void fragment_data_put(struct buffer *list, struct fragment_data *data);

/* Takes it out again, and returns the offset of what follows. */
size_t fragment_data_get(const struct buffer *list, size_t offset, struct fragment_data *data);

#endif

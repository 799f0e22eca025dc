/* A fragment together with its bytes, which are read as they are needed. */
#ifndef INJECT_INPUT_FRAGMENT_DATA_H
#define INJECT_INPUT_FRAGMENT_DATA_H

#include "inject/input/aux_buffers.h"
#include "inject/input/fragment.h"

struct fragment_data {
	struct fragment fragment;
	struct aux_buffer *buffer;
	uint64_t size; /* of what is left */
	QUEUE(struct file_range) parts;
	struct buffer embedded; /* in place of the parts, for the trace in a sample */
};

void fragment_data_free(struct fragment_data *fragment_data);

/* Moves it to the end of a list of bytes. It is taken out again with fragment_data_get(). */
void fragment_data_put(struct buffer *list, struct fragment_data *fragment_data);

/* Returns the offset of the next one. */
size_t fragment_data_get(const struct buffer *list, size_t offset,
			 struct fragment_data *fragment_data);

/* Takes the AUX buffer's first bytes, up to `end` or the first hole. */
void fragment_data_take(struct fragment_data *fragment_data, uint64_t end);

/* In all of these, the bytes named are among those that are left. */
MUST_CHECK int fragment_data_peek(const struct fragment_data *fragment_data, uint64_t offset,
				  uint8_t *bytes, size_t size);
void fragment_data_skip(struct fragment_data *fragment_data, uint64_t size);

/* Whether the first bytes lie in the input file, where they stay for any thread to read. */
bool fragment_data_is_in_input(const struct fragment_data *fragment_data, uint64_t size);

/* A copy of such first bytes, to be freed. */
struct fragment_data fragment_data_front(const struct fragment_data *fragment_data, uint64_t size);

#endif

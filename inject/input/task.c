#include "inject/input/task.h"

#include "decode/etm/packet/packet.h"
#include "decode/spe/parser.h"
#include "inject/input/frame_blocks.h"

enum {
	/* Linux asks for a sync point every 4,096 bytes, so one read mostly finds it. */
	SYNC_SEARCH_SIZE = 4096 + 256,
	RECORD_SEARCH_SIZE = 512,
	/* A task uses up one block at most, so with two the threads get ahead. */
	BLOCKS_PER_TASK = 2,
};

struct unloaded_task {
	struct task task;
	struct trace_bytes raw; /* from the nominal start to `usual_size` past the nominal end */
	size_t usual_size;
	VEC(struct slice) slices;
	struct frame_block *blocks_ahead[BLOCKS_PER_TASK];
};

static struct unloaded_task *unloaded(struct task *task)
{
	return (struct unloaded_task *)task;
}

struct task *task_new(enum task_kind kind)
{
	struct unloaded_task *own = xrealloc(NULL, sizeof(*own));

	*own = (struct unloaded_task){ .task.kind = kind };
	return &own->task;
}

static void forget_places(struct unloaded_task *own)
{
	trace_bytes_free(&own->raw);
	for (size_t i = 0; i < own->slices.count; i++)
		frame_block_release(own->slices.items[i].block);
	vec_free(&own->slices);
	for (size_t i = 0; i < BLOCKS_PER_TASK && own->blocks_ahead[i]; i++) {
		frame_block_release(own->blocks_ahead[i]);
		own->blocks_ahead[i] = NULL;
	}
	own->task.size_to_load = 0;
}

void task_free(struct task *task)
{
	forget_places(unloaded(task));
	buffer_free(&task->bytes);
	free(task);
}

void task_add_slice(struct task *task, struct slice slice)
{
	*vec_add(&unloaded(task)->slices) = slice;
	task->size_to_load += slice.size;
}

void task_unpack_ahead(struct task *task, struct frame_blocks *blocks)
{
	for (size_t i = 0; i < BLOCKS_PER_TASK; i++)
		unloaded(task)->blocks_ahead[i] = frame_blocks_offer(blocks);
}

/* Reads on until `seen`, which starts at `start`, reaches `end`. */
static int read_up_to(const struct trace_bytes *raw, struct buffer *seen, size_t start, size_t end)
{
	size_t at = start + seen->size;

	if (end <= at)
		return 0;
	if (trace_bytes_peek(raw, at, buffer_room(seen, end - at), end - at))
		return -1;
	seen->size += end - at;
	return 0;
}

/*
 * Moves `*offset` on to the next record, or to the next sync point if there is one, and adds what
 * it reads to `seen`. It looks only at bytes that both neighbours have. Half of `usual_size` always
 * follows the offset.
 */
static int find_boundary(const struct unloaded_task *own, struct buffer *seen, size_t start,
			 size_t *offset)
{
	size_t end = min64(*offset + own->usual_size, own->raw.size) - PIECE_LOOKAHEAD;
	const uint8_t *sync = NULL;

	if (own->task.kind == TASK_SPE) {
		if (read_up_to(&own->raw, seen, start, *offset + RECORD_SEARCH_SIZE))
			return -1;
		*offset += spe_guess_boundary(seen->bytes + *offset - start, RECORD_SEARCH_SIZE);
		return 0;
	}
	for (size_t at = *offset; !sync && at + ASYNC_SIZE <= end;
	     at += SYNC_SEARCH_SIZE - (ASYNC_SIZE - 1)) {
		size_t size = min64(end - at, SYNC_SEARCH_SIZE);

		if (read_up_to(&own->raw, seen, start, at + size))
			return -1;
		sync = packet_find_sync(seen->bytes + at - start, size);
	}
	if (sync)
		*offset = start + (size_t)(sync - seen->bytes);
	return 0;
}

size_t raw_piece_size(const struct trace_bytes *rest, size_t usual_size)
{
	return rest->size < usual_size + usual_size / 2 ? rest->size : usual_size;
}

static int read_raw_piece(struct unloaded_task *own)
{
	struct piece *piece = &own->task.piece;
	struct buffer *bytes = &own->task.bytes;
	size_t start = 0, end = raw_piece_size(&own->raw, own->usual_size);

	buffer_room(bytes,
		    end + (piece->last ? 0 : SYNC_SEARCH_SIZE + ASYNC_SIZE + PIECE_LOOKAHEAD) +
			    PIECE_PADDING);
	if (!piece->first && find_boundary(own, bytes, 0, &start))
		return -1;
	bytes->size -= start;
	if (start)
		memmove(bytes->bytes, bytes->bytes + start, bytes->size);
	if (!piece->last && find_boundary(own, bytes, start, &end))
		return -1;
	piece->lookahead =
		piece->last || own->task.kind == TASK_SPE ? 0 : ASYNC_SIZE + PIECE_LOOKAHEAD;
	end += piece->lookahead;
	if (read_up_to(&own->raw, bytes, start, end))
		return -1;
	bytes->size = end - start;
	return 0;
}

int task_load(struct task *task)
{
	struct unloaded_task *own = unloaded(task);
	int result = 0;

	for (size_t i = 0; i < BLOCKS_PER_TASK && own->blocks_ahead[i]; i++)
		result |= frame_block_unpack(own->blocks_ahead[i]);
	if (own->raw.size)
		result |= read_raw_piece(own);
	else if (task->size_to_load)
		buffer_room(&task->bytes, task->size_to_load + PIECE_PADDING);
	for (size_t i = 0; i < own->slices.count; i++)
		put_bytes(&task->bytes, own->slices.items[i].bytes, own->slices.items[i].size);
	if (task->kind == TASK_ETM)
		memset(buffer_room(&task->bytes, PIECE_PADDING), 0, PIECE_PADDING);
	forget_places(own);
	return result;
}

int raw_piece_first_timestamp(const struct trace_bytes *rest, size_t usual_size,
			      const struct etm_config *unit, uint64_t *ticks)
{
	size_t size = raw_piece_size(rest, usual_size);
	struct buffer seen = { 0 };
	int result = 0;

	for (*ticks = 0; !result && !*ticks && seen.size < size;) {
		result = read_up_to(rest, &seen, 0,
				    min64(size, max64(2 * seen.size, SYNC_SEARCH_SIZE)));
		*ticks = result ? 0 : packet_first_timestamp(unit, seen.bytes, seen.size);
	}
	buffer_free(&seen);
	return result;
}

int task_take_raw_piece(struct task *task, struct trace_bytes *rest, size_t usual_size)
{
	struct unloaded_task *own = unloaded(task);
	size_t size = raw_piece_size(rest, usual_size);

	own->raw = trace_bytes_borrow(rest, min64(size + usual_size, rest->size));
	own->usual_size = usual_size;
	task->size_to_load = size;
	if (!trace_bytes_are_in_input(rest, own->raw.size) && task_load(task))
		return -1;
	trace_bytes_skip(rest, size);
	return 0;
}

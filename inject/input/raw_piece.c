#include "inject/input/raw_piece.h"

#include "decode/etm/packet/packet.h"
#include "decode/spe/record.h"

enum {
	/* Linux asks for a sync point every 4,096 bytes, so one read mostly finds it. */
	SYNC_SEARCH_SIZE = 4096 + 256,
	RECORD_SEARCH_SIZE = 512,
};

struct raw_piece {
	struct fragment_data data; /* from the nominal start to `usual_size` past the nominal end */
	size_t usual_size;
};

/* Moves `*offset` on to the first sync point that ends by `end`, if there is one. */
static int find_sync(const struct fragment_data *data, size_t *offset, size_t end)
{
	uint8_t bytes[SYNC_SEARCH_SIZE];

	for (size_t at = *offset; at + ASYNC_SIZE <= end; at += sizeof(bytes) - (ASYNC_SIZE - 1)) {
		size_t size = min64(end - at, sizeof(bytes));
		const uint8_t *sync;

		if (fragment_data_peek(data, at, bytes, size))
			return -1;
		sync = packet_find_sync(bytes, size);
		if (sync) {
			*offset = at + (size_t)(sync - bytes);
			break;
		}
	}
	return 0;
}

static int find_record(const struct fragment_data *data, size_t *offset)
{
	uint8_t bytes[RECORD_SEARCH_SIZE];

	if (fragment_data_peek(data, *offset, bytes, sizeof(bytes)))
		return -1;
	*offset += spe_guess_boundary(bytes, sizeof(bytes));
	return 0;
}

/* It looks only at bytes that both neighbours have. Half of `usual_size` always follows. */
static int find_boundary(const struct fragment_data *data, size_t usual_size, size_t *offset)
{
	if (data->fragment.kind == TRACE_SPE)
		return find_record(data, offset);
	return find_sync(data, offset, min64(*offset + usual_size, data->size) - PIECE_LOOKAHEAD);
}

static int read_piece(struct task *task, const struct fragment_data *data, size_t usual_size)
{
	struct piece *piece = &task->piece;
	size_t start = 0, end = raw_piece_size(data, usual_size);

	if ((!piece->first && find_boundary(data, usual_size, &start)) ||
	    (!piece->last && find_boundary(data, usual_size, &end)))
		return -1;
	piece->lookahead = piece->last || task->kind == TASK_SPE ? 0 : ASYNC_SIZE + PIECE_LOOKAHEAD;
	end += piece->lookahead;
	if (fragment_data_peek(data, start, buffer_room(&task->bytes, end - start), end - start))
		return -1;
	task->bytes.size = end - start;
	return 0;
}

int raw_piece_first_timestamp(const struct fragment_data *rest, size_t usual_size,
			      const struct etm_config *unit, uint64_t *ticks)
{
	size_t size = raw_piece_size(rest, usual_size);
	struct buffer seen = { 0 };
	int result = 0;

	for (*ticks = 0; !result && !*ticks && seen.size < size;) {
		size_t step = min64(size - seen.size, max64(seen.size, SYNC_SEARCH_SIZE));

		result = fragment_data_peek(rest, seen.size, buffer_room(&seen, step), step);
		seen.size += step;
		*ticks = result ? 0 : packet_first_timestamp(unit, seen.bytes, seen.size);
	}
	buffer_free(&seen);
	return result;
}

int raw_piece_take(struct task *task, struct fragment_data *rest, size_t usual_size)
{
	size_t size = raw_piece_size(rest, usual_size);
	size_t reach = min64(size + usual_size, rest->size);

	if (fragment_data_is_in_input(rest, reach)) {
		task->unread = xzalloc(sizeof(*task->unread));
		*task->unread = (struct raw_piece){ fragment_data_front(rest, reach), usual_size };
		task->size_to_load = size;
	} else if (read_piece(task, rest, usual_size)) {
		return -1;
	}
	fragment_data_skip(rest, size);
	return 0;
}

int raw_piece_load(struct task *task)
{
	int result = read_piece(task, &task->unread->data, task->unread->usual_size);

	raw_piece_free(task->unread);
	task->unread = NULL;
	return result;
}

void raw_piece_free(struct raw_piece *piece)
{
	if (piece)
		fragment_data_free(&piece->data);
	free(piece);
}

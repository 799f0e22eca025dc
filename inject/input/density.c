#include "inject/input/density.h"

#include "decode/etm/packet/frames.h"
#include "decode/etm/packet/packet.h"

enum {
	/* Room for the usual distance to a sync point, and then for enough packets. */
	EXCERPT_BYTES = 8 << 10,
	/* Excerpts get rarer, so that a thousand times the trace takes some sixty more. */
	EXCERPT_SPACING = 8,
};

/* Of real programs, roughly. */
#define INSTRUCTIONS_PER_ATOM 4.5
#define USUAL_ATOMS_PER_BYTE 1.8

/* The start of a payload. It stands for the payloads up to the next one. */
struct excerpt {
	struct buffer bytes;
	uint64_t payloads;
};

void density_free(struct density *density)
{
	for (size_t i = 0; i < density->excerpts.count; i++)
		buffer_free(&density->excerpts.items[i].bytes);
	vec_free(&density->excerpts);
}

static int read_excerpt(struct buffer *excerpt, struct reader *reader)
{
	const uint8_t *bytes;
	ssize_t size = 0;

	while (excerpt->size < EXCERPT_BYTES && (size = reader_take_payload(reader, &bytes)) > 0)
		put_bytes(excerpt, bytes, min64((size_t)size, EXCERPT_BYTES - excerpt->size));
	return size < 0 ? -1 : 0;
}

int density_add(struct density *density, struct reader *reader)
{
	if (density->payloads++ < density->next_excerpt) {
		vec_last(&density->excerpts)->payloads++;
		return 0;
	}
	density->next_excerpt = density->payloads + density->payloads / EXCERPT_SPACING;
	*vec_add(&density->excerpts) = (struct excerpt){ .payloads = 1 };
	return read_excerpt(&vec_last(&density->excerpts)->bytes, reader);
}

/* Leaves the bytes of the first source in the frames. */
static void unpack_first_source(struct buffer *bytes)
{
	struct deformatter deformatter = { .id = TRACE_ID_UNKNOWN };
	size_t size =
		frames_unpack(&deformatter, bytes->bytes, bytes->size / FRAME_SIZE, bytes->bytes);
	unsigned id = 0;

	bytes->size = 0;
	for (size_t i = 0; i < deformatter.run_count; i++) {
		const struct frame_run *run = &deformatter.runs[i];
		size_t length = (i + 1 < deformatter.run_count ? run[1].start : size) - run->start;

		id = !id && trace_id_is_source(run->id) ? run->id : id;
		if (!id || run->id != id)
			continue;
		memmove(bytes->bytes + bytes->size, bytes->bytes + run->start, length);
		bytes->size += length;
	}
	deformatter_free(&deformatter);
}

struct packet_totals {
	double atoms, bytes;
};

static void count_packets(struct packet_totals *totals, const struct etm_config *unit,
			  const struct excerpt *excerpt)
{
	const uint8_t *end = excerpt->bytes.bytes + excerpt->bytes.size;
	const uint8_t *at = packet_find_sync(excerpt->bytes.bytes, excerpt->bytes.size);
	struct packet_history history = { 0 };
	struct packet packet;
	size_t size;

	while (at && (size = packet_parse(unit, &history, at, (size_t)(end - at), &packet)) &&
	       packet.kind != PACKET_BAD) {
		totals->atoms += (double)(excerpt->payloads * atom_packets[*at].count);
		totals->bytes += (double)(*at == HEADER_IGNORE ? 0 : excerpt->payloads * size);
		at += size;
	}
}

uint64_t density_instructions(struct density *density, const struct etm_config *unit, bool is_raw,
			      uint64_t trace_bytes)
{
	struct packet_totals totals = { 0 };

	for (size_t i = 0; etm_has_v4_packets(unit) && i < density->excerpts.count; i++) {
		struct excerpt *excerpt = &density->excerpts.items[i];

		if (!excerpt->bytes.size)
			continue;
		if (!is_raw)
			unpack_first_source(&excerpt->bytes);
		count_packets(&totals, unit, excerpt);
	}
	trace_bytes -= is_raw ? 0 : trace_bytes / FRAME_SIZE; /* a frame's last byte is flags */
	return (uint64_t)((double)min64(trace_bytes, BIT64(50)) * INSTRUCTIONS_PER_ATOM *
			  (totals.atoms > 0 ? totals.atoms / totals.bytes : USUAL_ATOMS_PER_BYTE));
}

/*
 * The table of paths is too large for the CPU's cache. So a first pass only parses and prefetches,
 * and a second one, which then seldom waits, adds up the paths.
 */
#include "decode/etm/skim.h"

#include "decode/etm/address.h"

#define LOW_BITS UINT64_C(0x0101010101010101)
#define NO_OFFSET UINT32_MAX

/* Up to PATH_MAX_PACKETS atom packets, and an address unless more atoms follow. */
struct stride {
	uint64_t packets;
	uint32_t slot;	 /* where the search for its path starts, unless `offset` is NO_OFFSET */
	uint32_t offset; /* where it starts, if an address has said so */
};

enum {
	MAX_STRIDES = LAP_BYTES / 2 + 1
};

struct course {
	size_t count;
	struct stride strides[MAX_STRIDES + 1]; /* the last has only an offset */
	uint64_t addresses[MAX_STRIDES + 3], *latest;
	const uint8_t *end;
};

/* How many of the word's low bits are atom packets, up to as many as a path has. */
static inline unsigned atom_packet_bits(uint64_t word)
{
	uint64_t are_others = ~(word >> 7 & word >> 6) & LOW_BITS;

	return (unsigned)__builtin_ctzll(are_others | UINT64_C(1) << 8 * PATH_MAX_PACKETS);
}

/* Parses up to `most` strides. */
static void survey_course(struct course *course, const struct lap *lap, size_t most)
{
	const struct paths paths = lap->span->paths;
	const uint8_t *at = lap->at, *limit = lap->limit;
	const uint64_t base = lap->base;
	const uint32_t code_size = lap->span->size;
	struct stride *stride = course->strides, *end = stride + most;
	uint64_t *latest = memcpy(course->addresses, lap->addresses, sizeof(lap->addresses));
	uint64_t offset = stride->offset;

	for (latest += 2; at < limit && stride < end; (++stride)->offset = (uint32_t)offset) {
		uint64_t word = load_word(at);
		unsigned bits = atom_packet_bits(word);
		size_t size = address_size(word >> bits);

		stride->packets = word & ~(UINT64_MAX << bits);
		stride->slot = paths_home(&paths, (uint32_t)offset, stride->packets);
		__builtin_prefetch(&paths.slots[stride->slot]);
		if (__builtin_expect(size && bits, 1)) {
			latest[1] = address_parse(at + bits / 8, size, latest);
			offset = latest[1] - base;
			if (!is_instruction_offset(offset, code_size))
				break;
			latest++;
		} else if (at[bits / 8] >= FIRST_ATOM_HEADER) {
			offset = NO_OFFSET;
		} else {
			break;
		}
		at += bits / 8 + size;
	}
	course->count = (size_t)(stride - course->strides);
	course->latest = latest;
	course->end = at;
}

/* Its end is BLOCK_UNLINKED if the general path has to see it. */
static struct path walk_path(struct block_cache *cache, struct span *span, uint32_t offset,
			     uint64_t packets)
{
	block_id block = block_decode(cache, span, offset);
	uint32_t instructions = 0, atoms = 0;

	for (uint64_t rest = packets; rest; rest >>= 8) {
		struct atom_packet packet = atom_packets[rest & 0xff];

		for (unsigned i = 0; i < packet.count; i++, atoms++) {
			if (block < FIRST_BLOCK)
				return (struct path){ 0 };
			instructions += block_at(cache, block)->count;
			block = block_link(cache, span, edge_from(block, packet.bits >> i & 1));
		}
	}
	return path_make(offset, packets, instructions, atoms, block);
}

static struct path look_further(struct block_cache *cache, struct span *span, uint32_t offset,
				uint64_t packets)
{
	struct path *slot = paths_slot(&span->paths, offset, packets), path = *slot;

	if (path_packets(&path))
		return path;
	path = walk_path(cache, span, offset, packets);
	if (path_end(&path) != BLOCK_UNLINKED) {
		*slot = path;
		span->paths.count++;
	}
	return path;
}

/* Returns how many strides fit the code, and moves the lap's counts and block over them. */
static size_t add_up(const struct course *course, struct lap *lap, struct block_cache *cache)
{
	const struct path *slots = lap->span->paths.slots;
	const struct stride *stride = course->strides, *end = stride + course->count;
	uint64_t instructions = 0, atoms = 0;
	block_id block = lap->block;

	for (; stride < end; stride++) {
		struct path path = slots[stride->slot];
		uint32_t offset = stride->offset, next = stride[1].offset;

		if (__builtin_expect(
			    path.offset != offset || path_packets(&path) != stride->packets, 0))
			path = look_further(cache, lap->span,
					    offset == NO_OFFSET ? block_at(cache, block)->offset
								: offset,
					    stride->packets);
		if (next == NO_OFFSET ? path_end(&path) < FIRST_BLOCK
				      : !block_leads_to(cache, path_end(&path), next))
			break;
		instructions += path_instructions(&path);
		atoms += path_atoms(&path);
		block = path_end(&path);
	}
	lap->instructions += instructions;
	lap->edge += atoms;
	lap->block = block;
	return (size_t)(stride - course->strides);
}

void skim(struct lap *lap, struct block_cache *cache)
{
	struct course course;
	size_t count;

	cache->span_bytes += paths_reserve(&lap->span->paths, MAX_STRIDES);
	course.strides[0].offset =
		lap->ends_with_address ? lap_offset(lap) : block_at(cache, lap->block)->offset;
	survey_course(&course, lap, MAX_STRIDES);
	count = add_up(&course, lap, cache);
	if (!count)
		return;
	if (count < course.count)
		survey_course(&course, lap, count);
	memcpy(lap->addresses, course.latest - 2, sizeof(lap->addresses));
	lap->at = course.end;
	lap->ends_with_address = course.strides[count].offset != NO_OFFSET;
	if (lap->ends_with_address)
		lap->block = BLOCK_UNLINKED;
}

#include "decode/etm/rounds.h"

enum {
	CHUNK_SIZE = 512,
	SHORT_ROUND_PACKETS = 3,
};

/* The compiler turns these into SSE2 or NEON where it can. A comparison gives 0xff or 0. */
typedef uint8_t bytes16 __attribute__((vector_size(16)));

/* For each byte of a chunk: the round that would start there, if it is a short one. */
struct chunk {
	uint8_t sizes[CHUNK_SIZE]; /* 0 if there is none */
	uint8_t atom_packets[CHUNK_SIZE];
};

static inline bytes16 load16(const uint8_t *at)
{
	bytes16 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

/* plain_address_size() at 16 places. */
static inline bytes16 address_sizes(const uint8_t *at)
{
	bytes16 header = load16(at), goes_on = (bytes16)(load16(at + 1) >= 0x80);

	return ((bytes16)(header == 0x95) & (2 - goes_on)) | ((bytes16)(header - 0x90 <= 2) & 1) |
	       ((bytes16)(header == 0x9a) & 5) | ((bytes16)(header == 0x9d) & 9);
}

static inline bytes16 are_atoms(const uint8_t *at)
{
	return (bytes16)(load16(at) >= FIRST_ATOM_HEADER);
}

/* With this done in advance, the step from one round to the next is a single load. */
static void measure_chunk(struct chunk *chunk, const uint8_t *at, size_t size)
{
	uint8_t addresses[CHUNK_SIZE + 16];

	for (size_t i = 0; i < size + 16; i += 16) {
		bytes16 sizes = address_sizes(at + i);

		memcpy(addresses + i, &sizes, sizeof(sizes));
	}
	for (size_t i = 0; i < size; i += 16) {
		bytes16 one = are_atoms(at + i), two = one & are_atoms(at + i + 1);
		bytes16 three = two & are_atoms(at + i + 2), packets = -(one + two + three);
		/* An atom packet's place has size 0, so at most one of these counts. */
		bytes16 address = (one & load16(addresses + i + 1)) |
				  (two & load16(addresses + i + 2)) |
				  (three & load16(addresses + i + 3));
		bytes16 sizes = (address + packets) & (bytes16)(address != 0);

		memcpy(chunk->sizes + i, &sizes, sizeof(sizes));
		memcpy(chunk->atom_packets + i, &packets, sizeof(packets));
	}
}

struct atoms {
	uint64_t bits;
	unsigned count;
};

/* Any other header adds nothing. */
static inline void add_atoms(struct atoms *atoms, uint8_t header)
{
	atoms->bits |= (uint64_t)atom_packets[header].bits << (atoms->count & 63);
	atoms->count += atom_packets[header].count;
}

static inline struct atoms short_atoms(const uint8_t *at, unsigned packets)
{
	static const uint32_t masks[SHORT_ROUND_PACKETS + 1] = { 0, 0xff, 0xffff, 0xffffff };
	uint32_t headers = (uint32_t)load_word(at) & masks[packets];
	struct atoms atoms = { 0 };

	add_atoms(&atoms, (uint8_t)headers);
	add_atoms(&atoms, (uint8_t)(headers >> 8));
	add_atoms(&atoms, (uint8_t)(headers >> 16));
	return atoms;
}

struct shape {
	struct atoms atoms;
	unsigned packets, size; /* `size` is 0 if this is no round */
};

static struct shape long_shape(const uint8_t *at)
{
	struct shape shape = { 0 };

	while (at[shape.packets] >= FIRST_ATOM_HEADER && shape.atoms.count <= ROUND_MAX_ATOMS)
		add_atoms(&shape.atoms, at[shape.packets++]);
	if (shape.packets && plain_address_size(at + shape.packets))
		shape.size = shape.packets + plain_address_size(at + shape.packets);
	return shape;
}

static inline struct shape shape_at(const struct chunk *chunk, const uint8_t *start, size_t index)
{
	unsigned packets = chunk->atom_packets[index];

	if (__builtin_expect(!chunk->sizes[index], 0))
		return long_shape(start + index);
	return (struct shape){ short_atoms(start + index, packets), packets, chunk->sizes[index] };
}

/* Returns whether more rounds may follow. */
static bool parse_chunk(struct rounds *rounds, const struct rounds_request *request)
{
	const uint64_t base = request->region->start, instructions = request->region->size / 4;
	const uint8_t *start = rounds->starts[rounds->count];
	size_t left = (size_t)(request->limit - start), size = left < CHUNK_SIZE ? left : CHUNK_SIZE;
	size_t count = rounds->count, wanted = request->count, index = 0;
	unsigned edges = rounds->items[count].first_edge;
	struct chunk chunk;

	measure_chunk(&chunk, start, size);
	while (index < size && count < wanted) {
		struct shape shape = shape_at(&chunk, start, index);
		struct round *round = &rounds->items[count];
		uint64_t address, offset;

		if (!shape.size || shape.atoms.count > ROUND_MAX_ATOMS)
			break;
		address = plain_address(start + index + shape.packets, shape.size - shape.packets,
					&rounds->addresses[count + 2]);
		offset = address - base;
		if ((offset >> 2 | offset << 62) >= instructions) /* also if it is misaligned */
			break;
		round->atoms = shape.atoms.bits;
		round->previous = rounds->last_by_length[shape.atoms.count];
		rounds->last_by_length[shape.atoms.count] = (uint16_t)count++;
		edges += shape.atoms.count;
		index += shape.size;
		round[1].offset = (uint32_t)offset;
		round[1].first_edge = (uint16_t)edges;
		rounds->addresses[count + 2] = address;
		rounds->starts[count] = start + index;
	}
	rounds->count = count;
	return index >= size;
}

void rounds_parse(struct rounds *rounds, const struct rounds_request *request)
{
	rounds->count = 0;
	rounds->items[0] = (struct round){ .offset = request->offset };
	rounds->starts[0] = request->at;
	for (unsigned i = 0; i < 3; i++)
		rounds->addresses[i] = request->history->addresses[2 - i];
	memset(rounds->last_by_length, 0xff, sizeof(rounds->last_by_length));
	while (rounds->starts[rounds->count] < request->limit && parse_chunk(rounds, request))
		continue;
}

#include "decode/etm/native/lexer.h"

#include "base/bytes.h"
#include "decode/etm/packet/address.h"

#define CONTINUATION_BITS UINT64_C(0x8080808080808080)

uint64_t timestamp_spread(uint64_t timestamp)
{
	uint64_t spread = 0;

	for (unsigned byte = 0; byte < MAX_TIMESTAMP_BYTES; byte++)
		spread |= (timestamp >> 7 * byte & 0x7f) << 8 * byte;
	return spread;
}

uint64_t timestamp_gather(uint64_t spread)
{
	spread = (spread & UINT64_C(0x007f007f007f007f)) | (spread >> 1 & UINT64_C(0x3f803f803f803f80));
	spread = (spread & UINT64_C(0x00003fff00003fff)) | (spread >> 2 & UINT64_C(0x0fffc0000fffc000));
	return (spread & 0x0fffffff) | (spread >> 32) << 28;
}

static inline uint64_t apply_timestamp(uint64_t earlier, const uint8_t *header)
{
	uint64_t payload = load_word(header + 1), ends = ~payload & CONTINUATION_BITS;
	uint64_t replaced = ends ^ (ends - 1);

	return (earlier & ~replaced) | (payload & replaced & ~CONTINUATION_BITS);
}

uint64_t chunk_timestamp_after(const struct batch *batch, size_t index, uint64_t headers)
{
	const uint8_t *bytes = batch->bytes + index * chunk_size(batch->config);
	uint64_t timestamp = batch->chunks[index].timestamp;

	for (headers &= batch->chunks[index].timestamps; headers; headers &= headers - 1)
		timestamp = apply_timestamp(timestamp, bytes + __builtin_ctzll(headers));
	return timestamp;
}

bool batch_read_timestamps(struct batch *batch)
{
	const uint8_t *bytes = batch->bytes;
	uint64_t latest = batch->timestamp;
	bool runs_back = false;

	for (size_t i = 0; i < batch->chunk_count; i++, bytes += chunk_size(batch->config)) {
		batch->chunks[i].timestamp = latest;
		for (uint64_t left = batch->chunks[i].timestamps; left; left &= left - 1) {
			uint64_t earlier = latest;

			latest = apply_timestamp(earlier, bytes + __builtin_ctzll(left));
			runs_back |= latest < earlier;
		}
	}
	return !runs_back;
}

/* The size of a packet that has `size` bytes and then a number; 0 if either is too long. */
static size_t with_number(const uint8_t *packet, size_t size, size_t longest)
{
	size_t count = 1;

	while (size && count <= longest && packet[size + count - 1] & 0x80)
		count++;
	return size && count <= longest ? size + count : 0;
}

static size_t timestamp_size(const struct batch *batch, const uint8_t *packet)
{
	size_t size = batch->takes_timestamps ? with_number(packet, 1, MAX_TIMESTAMP_BYTES) : 0;

	if (*packet == HEADER_TIMESTAMP)
		return size;
	return batch->config->cycle_counts ? with_number(packet, size, MAX_CYCLE_COUNT_BYTES) : 0;
}

static size_t cycle_count_size(const struct etm_config *config, const uint8_t *packet)
{
	size_t size = 1;

	if (*packet < HEADER_CYCLES_LONG)
		return 2;
	if (*packet <= HEADER_CYCLES_UNKNOWN && config->counts_carry_commits)
		size = with_number(packet, size, MAX_CYCLE_COUNT_BYTES);
	return *packet == HEADER_CYCLES_LONG ? with_number(packet, size, MAX_CYCLE_COUNT_BYTES)
					     : size;
}

/* Returns the packet's size, or 0 if it ends the batch. */
static size_t lex_packet(struct batch *batch, struct chunk *chunk, size_t offset, uint64_t bit)
{
	const struct etm_config *config = batch->config;
	const uint8_t *packet = batch->bytes + offset;
	size_t size = plain_address_size(packet);

	if (*packet >= FIRST_ATOM_HEADER) {
		chunk->atoms |= bit;
		batch->tokens[batch->token_count++] = *packet;
		return 1;
	}
	if (size) {
		chunk->addresses |= bit;
		batch->tokens[batch->token_count++] = *packet;
		batch->address_offsets[batch->address_count++] = (uint16_t)offset;
	} else if (*packet == HEADER_TIMESTAMP || *packet == HEADER_TIMESTAMP_WITH_CYCLES) {
		size = timestamp_size(batch, packet);
		chunk->timestamps |= size ? bit : 0;
	} else if (config->cycle_counts && *packet >= FIRST_CYCLES_HEADER &&
		   *packet <= LAST_CYCLES_HEADER) {
		size = cycle_count_size(config, packet);
		chunk->cycles |= size ? bit : 0;
	} else {
		size = *packet == HEADER_TIMESTAMP_MARKER && config->timestamp_markers;
	}
	return size;
}

static bool lex_portably(struct batch *batch)
{
	size_t offset = 0, size = 1, stride = chunk_size(batch->config);

	batch->chunk_count = batch->token_count = batch->address_count = 0;
	for (size_t start = 0; size && start < batch->size; start += stride) {
		struct chunk *chunk = &batch->chunks[batch->chunk_count++];
		size_t end = min64(start + stride, batch->size);

		*chunk = (struct chunk){ .tokens_before = (uint16_t)batch->token_count,
					 .addresses_before = (uint16_t)batch->address_count };
		for (; size && offset < end; offset += size)
			size = lex_packet(batch, chunk, offset, BIT64(offset - start));
	}
	return batch_read_timestamps(batch);
}

lexer *lexer_for(enum etm_kernel kernel)
{
#ifdef __x86_64__
	if ((kernel == KERNEL_AVX2 || kernel == KERNEL_FASTEST) && __builtin_cpu_supports("avx2") &&
	    __builtin_cpu_supports("bmi2"))
		return lex_avx2;
#elif defined(__AARCH64EL__)
	if (kernel == KERNEL_NEON || kernel == KERNEL_FASTEST)
		return lex_neon;
#endif
	return kernel == KERNEL_PORTABLE || kernel == KERNEL_FASTEST ? lex_portably : NULL;
}

/* Both counts go up in one addition: atoms in the low half, addresses in the high one. */
#define ONE_ADDRESS BIT64(32)
#define ATOM_COUNT(count, bits) count
#define ATOM_BYTE(bits, index) ((bits) >> (index)&1 ? EDGE_EXECUTED : 0)
#define ATOM_BYTES(count, bits)                                                            \
	{                                                                                  \
		ATOM_BYTE(bits, 0), ATOM_BYTE(bits, 1), ATOM_BYTE(bits, 2), ATOM_BYTE(bits, 3), \
			ATOM_BYTE(bits, 4), ATOM_BYTE(bits, 5), ATOM_BYTE(bits, 6),        \
			ATOM_BYTE(bits, 7)                                                 \
	}

/* Only the last atom of such a packet can be an N. */
static void unpack_long_run(uint8_t *atoms, struct atom_packet packet)
{
	memset(atoms, EDGE_EXECUTED, MAX_PACKET_ATOMS);
	atoms[packet.count - 1] = ATOM_BYTE(packet.bits, packet.count - 1);
}

void batch_unpack_atoms(struct batch *batch)
{
	static const uint8_t first_atoms[256][8] = { [FIRST_ATOM_HEADER] =
							     EVERY_ATOM_PACKET(ATOM_BYTES) };
	static const uint64_t increments[256] = {
		[HEADER_ADDRESS_MATCH] = ONE_ADDRESS,
		[HEADER_ADDRESS_MATCH + 1] = ONE_ADDRESS,
		[HEADER_ADDRESS_MATCH + 2] = ONE_ADDRESS,
		[HEADER_ADDRESS_SHORT] = ONE_ADDRESS,
		[HEADER_ADDRESS_32] = ONE_ADDRESS,
		[HEADER_ADDRESS_64] = ONE_ADDRESS,
		[FIRST_ATOM_HEADER] = EVERY_ATOM_PACKET(ATOM_COUNT),
	};
	const size_t count = batch->token_count;
	uint64_t counts = 0;

	/* No branch on the kind of token, which is hard to predict: later stores mend the excess. */
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		uint8_t token = batch->tokens[i];
		uint32_t atoms = (uint32_t)counts;

		batch->atoms_before_token[i] = batch->atoms_before_address[counts >> 32] = atoms;
		memcpy(batch->atoms + atoms, first_atoms[token], sizeof(*first_atoms));
		if (__builtin_expect((uint32_t)increments[token] > sizeof(*first_atoms), 0))
			unpack_long_run(batch->atoms + atoms, atom_packets[token]);
		counts += increments[token];
	}
	batch->atom_count = (uint32_t)counts;
	batch->atoms_before_token[count] = batch->atom_count;
	batch->atoms_before_address[batch->address_count] = batch->atom_count;
}

#include "tests/rig/write/etm_writer.h"

#include <inttypes.h>
#include <string.h>

enum header {
	EXTENSION = 0x00,
	TRACE_INFO = 0x01,
	TIMESTAMP = 0x02,
	TIMESTAMP_WITH_CYCLES = 0x03,
	TIMESTAMP_MARKER = 0x88,
	TRACE_ON = 0x04,
	EXCEPTION = 0x06,
	EXCEPTION_RETURN = 0x07,
	CYCLES_2 = 0x0c,
	CYCLES_1 = 0x0e,
	CYCLES_UNKNOWN = 0x0f,
	CYCLES_3 = 0x10,
	CONTEXT = 0x81,
	ATOMS_6 = 0xc0,
	ATOMS_2 = 0xd8,
	ATOMS_1 = 0xf6,
	ATOMS_3 = 0xf8,
};

enum {
	MORE = 0x80,
	MAX_ATOMS_IN_PACKET = 24
};

/* The headers of a family of address packets. Those for T32 are one higher, except a match. */
struct address_headers {
	uint8_t match;
	uint8_t short_form;
	uint8_t long_32;
	uint8_t long_64;
};

static const struct address_headers target_headers = { 0x90, 0x95, 0x9a, 0x9d };
static const struct address_headers source_headers = { 0xb0, 0xb4, 0xb6, 0xb8 };
static const struct address_headers context_headers = { .long_32 = 0x82, .long_64 = 0x85 };

/* Formats 5 and 4, which exist for these patterns only. */
static const struct {
	uint8_t count;
	uint8_t atoms;
	uint8_t header;
} atom_patterns[] = {
	{ 5, 0x1e, 0xf5 }, { 5, 0x00, 0xd5 }, { 5, 0x0a, 0xd6 }, { 5, 0x15, 0xd7 },
	{ 4, 0x0e, 0xdc }, { 4, 0x00, 0xdd }, { 4, 0x0a, 0xde }, { 4, 0x05, 0xdf },
};

static uint64_t low_bits(uint64_t value, unsigned count)
{
	return value & ((1ULL << count) - 1);
}

static void put_atoms(struct etm_writer *etm, uint8_t header, unsigned count)
{
	blob_u8(&etm->bytes, header);
	etm->atoms >>= count;
	etm->atom_count -= count;
}

static void put_atom_packet(struct etm_writer *etm)
{
	static const uint8_t any_pattern[] = { 0, ATOMS_1, ATOMS_2, ATOMS_3 };
	unsigned count = etm->atom_count;
	unsigned taken = __builtin_ctzll(~etm->atoms);

	if (taken >= 3 && count > 3) {
		if (taken >= count)
			taken = count - 1;
		put_atoms(etm, ATOMS_6 | (etm->atoms >> taken & 1 ? 0 : 0x20) | (taken - 3),
			  taken + 1);
		return;
	}
	for (size_t i = 0; count > 3 && i < COUNT_OF(atom_patterns); i++) {
		if (count >= atom_patterns[i].count &&
		    low_bits(etm->atoms, atom_patterns[i].count) == atom_patterns[i].atoms) {
			put_atoms(etm, atom_patterns[i].header, atom_patterns[i].count);
			return;
		}
	}
	if (count > 3)
		count = 3;
	put_atoms(etm, any_pattern[count] | low_bits(etm->atoms, count), count);
}

struct blob *etm_bytes(struct etm_writer *etm)
{
	while (etm->atom_count)
		put_atom_packet(etm);
	return &etm->bytes;
}

void etm_writer_free(struct etm_writer *etm)
{
	blob_free(&etm->bytes);
}

void etm_atom(struct etm_writer *etm, bool taken)
{
	etm->atoms |= (uint64_t)taken << etm->atom_count++;
	if (etm->atom_count == MAX_ATOMS_IN_PACKET)
		put_atom_packet(etm);
}

void etm_atoms(struct etm_writer *etm, const char *pattern)
{
	for (; *pattern; pattern++) {
		if (*pattern == ' ')
			etm_bytes(etm);
		else if (*pattern == 'E' || *pattern == 'N')
			etm_atom(etm, *pattern == 'E');
		else
			rig_fail("'%c' is not an atom", *pattern);
	}
}

static void put(struct etm_writer *etm, uint8_t byte)
{
	blob_u8(etm_bytes(etm), byte);
}

static void put_continued(struct etm_writer *etm, uint32_t value)
{
	for (; value >= MORE; value >>= 7)
		put(etm, value | MORE);
	put(etm, value);
}

void etm_async(struct etm_writer *etm)
{
	blob_zeros(etm_bytes(etm), 11);
	put(etm, 0x80);
}

void etm_trace_info(struct etm_writer *etm)
{
	enum {
		HAS_INFO = 1,
		HAS_THRESHOLD = 8,
		COUNTS_CYCLES = 1
	};

	if (etm->cycle_threshold) {
		ETM_RAW(etm, TRACE_INFO, HAS_INFO | HAS_THRESHOLD, COUNTS_CYCLES);
		put_continued(etm, etm->cycle_threshold);
	} else {
		ETM_RAW(etm, TRACE_INFO, HAS_INFO, 0);
	}
	etm->history_count = 0;
	etm->timestamp_is_base = false;
}

void etm_trace_on(struct etm_writer *etm)
{
	put(etm, TRACE_ON);
}

void etm_overflow(struct etm_writer *etm)
{
	ETM_RAW(etm, EXTENSION, 0x05);
}

void etm_start(struct etm_writer *etm, uint64_t address, struct pe_context context)
{
	etm_async(etm);
	etm_trace_info(etm);
	etm_resume(etm, address, context);
}

void etm_sync(struct etm_writer *etm, uint64_t address, struct pe_context context)
{
	etm_async(etm);
	etm_trace_info(etm);
	etm_address_context(etm, address, context);
}

void etm_resume(struct etm_writer *etm, uint64_t address, struct pe_context context)
{
	etm_trace_on(etm);
	etm_address_context(etm, address, context);
}

static int history_index(const struct etm_writer *etm, uint64_t address)
{
	for (unsigned i = 0; i < etm->history_count; i++)
		if (etm->history[i].address == address && etm->history[i].thumb == etm->thumb)
			return i;
	return -1;
}

static void remember(struct etm_writer *etm, uint64_t address)
{
	memmove(&etm->history[1], &etm->history[0], 2 * sizeof(etm->history[0]));
	etm->history[0].address = address;
	etm->history[0].thumb = etm->thumb;
	if (etm->history_count < COUNT_OF(etm->history))
		etm->history_count++;
}

/* The number of low bits that an instruction's alignment leaves out of a packet. */
static unsigned implied_bits(const struct etm_writer *etm)
{
	return etm->thumb ? 1 : 2;
}

static enum address_form best_form(const struct etm_writer *etm, uint64_t address)
{
	uint64_t changed = address ^ etm->history[0].address;

	if (history_index(etm, address) >= 0)
		return ADDRESS_MATCH;
	if (!etm->history_count || changed >> 32)
		return ADDRESS_LONG_64;
	if (changed >> (implied_bits(etm) + 15))
		return ADDRESS_LONG_32;
	return changed >> (implied_bits(etm) + 7) ? ADDRESS_SHORT_2 : ADDRESS_SHORT_1;
}

static void put_long_address(struct etm_writer *etm, uint8_t header, uint64_t address,
			     unsigned bits)
{
	put(etm, header + etm->thumb);
	put(etm, low_bits(address >> implied_bits(etm), 7));
	put(etm, etm->thumb ? address >> 8 : low_bits(address >> 9, 7));
	for (unsigned shift = 16; shift < bits; shift += 8)
		put(etm, address >> shift);
}

static void put_address(struct etm_writer *etm, const struct address_headers *headers,
			uint64_t address, enum address_form form)
{
	uint64_t significant = address >> implied_bits(etm);

	switch (form == ADDRESS_BEST ? best_form(etm, address) : form) {
	case ADDRESS_MATCH:
		if (history_index(etm, address) < 0)
			rig_fail("%#" PRIx64 " is not among the last three addresses", address);
		put(etm, headers->match + history_index(etm, address));
		break;
	case ADDRESS_SHORT_1:
		ETM_RAW(etm, headers->short_form + etm->thumb, low_bits(significant, 7));
		break;
	case ADDRESS_SHORT_2:
		ETM_RAW(etm, headers->short_form + etm->thumb, significant | MORE,
			significant >> 7);
		break;
	case ADDRESS_LONG_32:
		put_long_address(etm, headers->long_32, address, 32);
		break;
	default:
		put_long_address(etm, headers->long_64, address, 64);
	}
	remember(etm, address);
}

void etm_address(struct etm_writer *etm, uint64_t address)
{
	put_address(etm, &target_headers, address, ADDRESS_BEST);
}

void etm_address_as(struct etm_writer *etm, uint64_t address, enum address_form form)
{
	put_address(etm, &target_headers, address, form);
}

void etm_source_address(struct etm_writer *etm, uint64_t address, enum address_form form)
{
	put_address(etm, &source_headers, address, form);
}

static void put_context(struct etm_writer *etm, struct pe_context context)
{
	put(etm, context.el | !context.aarch32 << 4 | !context.secure << 5 | context.has_vmid << 6 |
			 context.has_context_id << 7);
	if (context.has_vmid)
		blob_u32(&etm->bytes, context.vmid);
	if (context.has_context_id)
		blob_u32(&etm->bytes, context.context_id);
}

void etm_context(struct etm_writer *etm, struct pe_context context)
{
	put(etm, CONTEXT);
	put_context(etm, context);
}

void etm_address_context_as(struct etm_writer *etm, uint64_t address, struct pe_context context,
			    enum address_form form)
{
	put_address(etm, &context_headers, address, form);
	put_context(etm, context);
}

void etm_address_context(struct etm_writer *etm, uint64_t address, struct pe_context context)
{
	bool needs_64 = !etm->history_count || (address ^ etm->history[0].address) >> 32;

	etm_address_context_as(etm, address, context,
			       needs_64 && !context.aarch32 ? ADDRESS_LONG_64 : ADDRESS_LONG_32);
}

void etm_exception(struct etm_writer *etm, enum exception_number number, uint64_t return_address)
{
	ETM_RAW(etm, EXCEPTION, number << 1 | 0x01);
	etm_address(etm, return_address);
}

void etm_exception_at_target(struct etm_writer *etm, enum exception_number number,
			     uint64_t return_address)
{
	ETM_RAW(etm, EXCEPTION, number << 1 | 0x40);
	etm_address(etm, return_address);
}

void etm_exception_return(struct etm_writer *etm)
{
	put(etm, EXCEPTION_RETURN);
}

/* Writes the low bits that changed: seven to a byte, and eight in the ninth. */
static void put_ticks(struct etm_writer *etm, uint64_t ticks)
{
	uint64_t changed = etm->timestamp_is_base ? ticks ^ etm->timestamp : ticks | etm->timestamp;
	unsigned shift = 0;

	for (; shift < 56 && (changed >> (shift + 7) || shift + 7 < 7 * etm->timestamp_bytes);
	     shift += 7)
		put(etm, ticks >> shift | MORE);
	put(etm, shift == 56 ? ticks >> shift : low_bits(ticks >> shift, 7));
	etm->timestamp = ticks;
	etm->timestamp_is_base = true;
}

void etm_timestamp(struct etm_writer *etm, uint64_t ticks)
{
	put(etm, TIMESTAMP);
	put_ticks(etm, ticks);
}

void etm_timestamp_cycles(struct etm_writer *etm, uint64_t ticks, uint32_t cycles)
{
	put(etm, TIMESTAMP_WITH_CYCLES);
	put_ticks(etm, ticks);
	put_continued(etm, cycles);
}

void etm_timestamp_marker(struct etm_writer *etm)
{
	put(etm, TIMESTAMP_MARKER);
}

void etm_cycles(struct etm_writer *etm, uint32_t cycles)
{
	uint32_t excess = cycles - etm->cycle_threshold;

	if (cycles < etm->cycle_threshold)
		rig_fail("%u cycles are below the threshold", cycles);
	if (excess < 4) {
		put(etm, CYCLES_3 | excess);
	} else if (excess < 16) {
		ETM_RAW(etm, CYCLES_2, excess);
	} else {
		put(etm, CYCLES_1);
		put_continued(etm, excess);
	}
}

void etm_cycles_unknown(struct etm_writer *etm)
{
	put(etm, CYCLES_UNKNOWN);
}

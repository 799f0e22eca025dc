#include "tests/rig/write/big_endian.h"

#include "tests/rig/check/readback.h"

/*
 * Layouts have a character for each field: a digit is a number of that many bytes, 'b' is 8 bytes
 * that stay as they are, 'f' is 8 bytes of one-bit fields, and 's' is a string after its length.
 */
#define ATTR_LAYOUT "448888f448888448422448"
#define TRAILER_LAYOUT "448448"

enum {
	TRAILER_SIZE = 32
};

static uint8_t *reverse_bytes(uint8_t *at, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		uint8_t first = at[i];

		at[i] = at[size - 1 - i];
		at[size - 1 - i] = first;
	}
	return at + size;
}

static uint8_t *reverse_bits_of_each_byte(uint8_t *at, size_t size)
{
	for (; size--; at++) {
		uint8_t reversed = 0;

		for (unsigned bit = 0; bit < 8; bit++)
			reversed |= (*at >> bit & 1) << (7 - bit);
		*at = reversed;
	}
	return at;
}

static uint8_t *swap_fields(uint8_t *at, const char *layout)
{
	for (; *layout; layout++) {
		if (*layout == 'b') {
			at += 8;
		} else if (*layout == 'f') {
			at = reverse_bits_of_each_byte(at, 8);
		} else if (*layout == 's') {
			uint32_t length = rig_u32_at(at);

			at = reverse_bytes(at, 4) + length;
		} else {
			at = reverse_bytes(at, *layout - '0');
		}
	}
	return at;
}

static void swap_until(uint8_t *at, const uint8_t *end, const char *layout)
{
	while (at < end)
		at = swap_fields(at, layout);
}

static const char *body_layout(uint32_t type)
{
	static const char *const layouts[RIG_RECORD_COMPRESSED] = {
		[PERF_RECORD_COMM] = "44",	   [PERF_RECORD_EXIT] = "44448",
		[PERF_RECORD_SAMPLE] = "8844844",  [PERF_RECORD_MMAP2] = "44888bbb44",
		[PERF_RECORD_AUX] = "888",	   [RIG_RECORD_FINISHED_ROUND] = "",
		[RIG_RECORD_AUXTRACE_INFO] = "44", [RIG_RECORD_AUXTRACE] = "8884444",
		[RIG_RECORD_TIME_CONV] = "88888",
	};

	if (type >= COUNT_OF(layouts) || !layouts[type])
		rig_fail("cannot swap a record of type %u", type);
	return layouts[type];
}

static void swap_record(uint8_t *at, const struct rig_record *record)
{
	uint8_t *body = swap_fields(at, "422");
	uint8_t *end = body + record->body.size;
	uint8_t *rest = swap_fields(body, body_layout(record->type));

	if (record->type == RIG_RECORD_AUXTRACE_INFO)
		swap_until(rest, end, "8");
	else if (record->type < RIG_RECORD_ATTR && record->type != PERF_RECORD_SAMPLE)
		swap_fields(end - TRAILER_SIZE, TRAILER_LAYOUT);
}

static void swap_feature(uint8_t *at, size_t size, unsigned number)
{
	switch (number) {
	case RIG_FEATURE_HOSTNAME:
	case RIG_FEATURE_OSRELEASE:
	case RIG_FEATURE_VERSION:
	case RIG_FEATURE_ARCH:
	case RIG_FEATURE_CPUID:
		swap_fields(at, "s");
		break;
	case RIG_FEATURE_NRCPUS:
		swap_fields(at, "44");
		break;
	case RIG_FEATURE_EVENT_DESC: /* of events with one ID each */
		swap_until(swap_fields(at, "44"), at + size, ATTR_LAYOUT "4s8");
		break;
	case RIG_FEATURE_PMU_MAPPINGS:
		swap_until(swap_fields(at, "4"), at + size, "4s");
		break;
	case RIG_FEATURE_AUXTRACE:
		swap_until(at, at + size, "8");
		break;
	default:
		rig_fail("cannot swap feature %u", number);
	}
}

void make_big_endian(const char *input, const char *output, unsigned long_size)
{
	struct readback *file = readback_open(input);
	struct blob copy = rig_read_file(input);
	uint8_t *attrs = copy.data + rig_u64_at(copy.data + 24);
	uint8_t *data = copy.data + (file->data.data - file->file.data);
	uint8_t *sections = data + file->data.size;
	uint8_t *bitmap = swap_fields(copy.data, "888888888");
	uint8_t *ids = copy.data + RIG_FILE_HEADER_SIZE;
	struct rig_record record;

	swap_until(bitmap, ids, long_size == 4 ? "4" : "8");
	swap_until(ids, attrs, "8");
	swap_until(attrs, data, ATTR_LAYOUT "88");
	while (readback_next_record(file, &record))
		swap_record(copy.data + record.offset, &record);
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++) {
		struct rig_span feature = file->features[number];

		if (!feature.data)
			continue;
		sections = swap_fields(sections, "88");
		swap_feature(copy.data + (feature.data - file->file.data), feature.size, number);
	}
	readback_close(file);
	rig_write_file(output, copy.data, copy.size);
}

#include "format/feature_check.h"

/* Takes a 32-bit number for each 'w', a 64-bit one for each 'q' and a string for each 's'. */
static void take_fields(struct cursor *cursor, const char *fields)
{
	for (; *fields; fields++) {
		uint32_t size = *fields == 's' ? take32(cursor) : *fields == 'q' ? 8 : 4;
		const uint8_t *bytes = take_bytes(cursor, size);

		if (*fields == 's' && (!bytes || !memchr(bytes, '\0', size)))
			cursor->overrun = true;
	}
}

static void take_list(struct cursor *cursor, const char *fields)
{
	for (uint32_t left = take32(cursor); left && !cursor->overrun; left--)
		take_fields(cursor, fields);
}

/* Later versions of perf added the cores and sockets, and then the dies. */
static bool take_cpu_topology(struct cursor *cursor, const struct header *header)
{
	struct cursor counts = buffer_cursor(&header->features[FEATURE_CPU_COUNT]);
	uint32_t cpus = take32(&counts);

	take_list(cursor, "s");
	take_list(cursor, "s");
	if (cursor->left)
		take_array(cursor, cpus, 8);
	if (cursor->left) {
		take_list(cursor, "s");
		take_array(cursor, cpus, 4);
	}
	return true;
}

static bool take_numa_topology(struct cursor *cursor)
{
	for (uint32_t left = take32(cursor); left && !cursor->overrun; left--) {
		const char *cpus;

		take_fields(cursor, "wqq");
		cpus = take_sized_text(cursor);
		if (cpus[strspn(cpus, "0123456789,-\n")])
			return false;
	}
	return true;
}

static bool take_caches(struct cursor *cursor)
{
	uint32_t version = take32(cursor);

	take_list(cursor, "wwwwsss");
	return version == 1;
}

static bool take_memory_topology(struct cursor *cursor)
{
	uint64_t version = take64(cursor);

	take64(cursor); /* the size of a block */
	for (uint64_t left = take64(cursor); left && !cursor->overrun; left--) {
		uint64_t bits;

		take_fields(cursor, "qq");
		bits = take64(cursor);
		take_array(cursor, bits / 64 + (bits % 64 != 0), 8);
	}
	return version == 1;
}

static bool take_bpf_programs(struct cursor *cursor)
{
	enum {
		LARGEST_KNOWN_INFO = 232 /* to perf 6.1 */
	};

	for (uint32_t left = take32(cursor); left && !cursor->overrun; left--) {
		uint32_t info_size = take32(cursor), data_size = take32(cursor);

		if (info_size > LARGEST_KNOWN_INFO)
			return false;
		take_bytes(cursor, sizeof(uint64_t) + info_size + data_size);
	}
	return true;
}

static bool take_bpf_types(struct cursor *cursor)
{
	for (uint32_t left = take32(cursor); left && !cursor->overrun; left--) {
		take32(cursor); /* its ID */
		take_bytes(cursor, take32(cursor));
	}
	return true;
}

static bool take_tracing_magic(struct cursor *cursor)
{
	static const char magic[] = "\027\010Dtracing";
	const uint8_t *bytes = take_bytes(cursor, strlen(magic));

	return bytes && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool take_feature(struct cursor *cursor, const struct header *header, unsigned feature)
{
	static const char *const plain[FEATURE_COUNT] = {
		[FEATURE_HOSTNAME] = "s",     [FEATURE_OS_RELEASE] = "s",
		[FEATURE_VERSION] = "s",      [FEATURE_ARCH] = "s",
		[FEATURE_CPU_COUNT] = "ww",   [FEATURE_CPU_NAME] = "s",
		[FEATURE_CPUID] = "s",	      [FEATURE_MEMORY_SIZE] = "q",
		[FEATURE_SAMPLE_TIME] = "qq", [FEATURE_CLOCK_RESOLUTION] = "q",
	};

	switch (feature) {
	case FEATURE_TRACING_DATA:
		return take_tracing_magic(cursor);
	case FEATURE_COMMAND_LINE:
	case FEATURE_PMU_MAPPINGS:
		take_list(cursor, feature == FEATURE_COMMAND_LINE ? "s" : "ws");
		return true;
	case FEATURE_CPU_TOPOLOGY:
		return take_cpu_topology(cursor, header);
	case FEATURE_NUMA_TOPOLOGY:
		return take_numa_topology(cursor);
	case FEATURE_GROUP_DESC:
		return header_groups_are_sound(header);
	case FEATURE_CACHES:
		return take_caches(cursor);
	case FEATURE_MEMORY_TOPOLOGY:
		return take_memory_topology(cursor);
	case FEATURE_BPF_PROGRAMS:
		return take_bpf_programs(cursor);
	case FEATURE_BPF_TYPES:
		return take_bpf_types(cursor);
	default:
		take_fields(cursor, plain[feature] ? plain[feature] : "");
		return true;
	}
}

bool feature_is_sound(const struct header *header, unsigned feature)
{
	struct cursor cursor = buffer_cursor(&header->features[feature]);

	return take_feature(&cursor, header, feature) && !cursor.overrun;
}

#include "format/header.h"

void header_free(struct header *header)
{
	for (size_t i = 0; i < header->events.count; i++)
		event_free(header->events.items[i]);
	vec_free(&header->events);
	table_free(&header->events_by_id, NULL);
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		header_drop_feature(header, feature);
}

void header_add_event(struct header *header, struct event *event)
{
	event->index = header->events.count;
	*vec_add(&header->events) = event;
	for (size_t i = 0; i < event->ids.count; i++)
		table_put(&header->events_by_id, event->ids.items[i], event);
}

struct buffer *header_reset_feature(struct header *header, unsigned feature)
{
	header->has_feature[feature] = true;
	header->features[feature].size = 0;
	header->features[feature].big_endian = header->big_endian;
	return &header->features[feature];
}

void header_drop_feature(struct header *header, unsigned feature)
{
	header->has_feature[feature] = false;
	buffer_free(&header->features[feature]);
}

void header_copy_feature(struct header *to, const struct header *from, unsigned feature)
{
	const struct buffer *source = &from->features[feature];

	if (from->has_feature[feature])
		put_bytes(header_reset_feature(to, feature), source->bytes, source->size);
}

const char *header_text(const struct header *header, enum feature feature)
{
	struct cursor cursor = buffer_cursor(&header->features[feature]);

	return take_sized_text(&cursor);
}

static void name_from_descriptions(struct header *header)
{
	struct cursor cursor = buffer_cursor(&header->features[FEATURE_EVENT_DESC]);
	uint32_t count = take32(&cursor);
	uint32_t attr_size = take32(&cursor);

	for (size_t i = 0; i < count && i < header->events.count && !cursor.overrun; i++) {
		uint32_t id_count;
		const char *name;

		take_bytes(&cursor, attr_size);
		id_count = take32(&cursor);
		name = take_sized_text(&cursor);
		take_array(&cursor, id_count, 8);
		if (name[0] && !header->events.items[i]->name)
			event_set_name(header->events.items[i], name);
	}
}

/* simpleperf keeps key and value strings; one value has a "name,type,config" line per event. */
static void name_from_simpleperf(struct header *header)
{
	struct cursor cursor = buffer_cursor(&header->features[FEATURE_SIMPLEPERF_META]);
	const char *line = NULL;

	while (cursor.left && !line) {
		const char *key = take_text(&cursor);
		const char *value = take_text(&cursor);

		if (strcmp(key, "event_type_info") == 0)
			line = value;
	}
	for (size_t i = 0; line && line[0] && i < header->events.count; i++) {
		struct event *event = header->events.items[i];

		if (!event->name)
			event->name = xprintf("%.*s", (int)strcspn(line, ",\n"), line);
		line += strcspn(line, "\n");
		line += line[0] == '\n';
	}
}

void header_name_events(struct header *header)
{
	name_from_descriptions(header);
	name_from_simpleperf(header);
}

size_t header_attr_size(const struct header *header)
{
	size_t size = 0;

	for (size_t i = 0; i < header->events.count; i++)
		size = max64(size, event_attr_size(header->events.items[i]));
	return size;
}

void header_describe_events(struct header *header)
{
	struct buffer *out = header_reset_feature(header, FEATURE_EVENT_DESC);
	size_t attr_size = header_attr_size(header);

	put32(out, (uint32_t)header->events.count);
	put32(out, (uint32_t)attr_size);
	for (size_t i = 0; i < header->events.count; i++) {
		struct event *event = header->events.items[i];

		event_put_attr(event, attr_size, out);
		put32(out, (uint32_t)event->ids.count);
		put_sized_text(out, event_display_name(event));
		for (size_t id = 0; id < event->ids.count; id++)
			put64(out, event->ids.items[id]);
	}
}

bool header_groups_are_sound(const struct header *header)
{
	struct cursor cursor = buffer_cursor(&header->features[FEATURE_GROUP_DESC]);
	uint64_t first_free = 0;

	for (uint32_t groups = take32(&cursor); groups && !cursor.overrun; groups--) {
		uint32_t leader, members;

		take_sized_text(&cursor);
		leader = take32(&cursor);
		members = take32(&cursor);
		if (leader < first_free || !members)
			return false;
		first_free = (uint64_t)leader + members;
	}
	return !cursor.overrun && first_free <= header->events.count;
}

void header_shift_groups(struct header *header)
{
	struct buffer *groups = &header->features[FEATURE_GROUP_DESC];
	struct cursor cursor = buffer_cursor(groups);

	for (uint32_t left = take32(&cursor); left && !cursor.overrun; left--) {
		const uint8_t *leader;

		take_sized_text(&cursor);
		leader = take_array(&cursor, 2, sizeof(uint32_t)); /* and the number of members */
		if (leader)
			store32(groups->bytes + (leader - groups->bytes),
				load32(leader, groups->big_endian) + 1, groups->big_endian);
	}
}

void header_cover_times(struct header *header, uint64_t first, uint64_t last)
{
	struct cursor cursor = buffer_cursor(&header->features[FEATURE_SAMPLE_TIME]);
	uint64_t old_first = take64(&cursor);
	uint64_t old_last = take64(&cursor);
	struct buffer *out = header_reset_feature(header, FEATURE_SAMPLE_TIME);

	put64(out, old_first ? min64(old_first, first) : first);
	put64(out, max64(old_last, last));
}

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

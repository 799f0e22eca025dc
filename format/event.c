#include "format/event.h"

#include <inttypes.h>

/* Offsets in perf_event_attr. */
enum {
	AT_TYPE = 0,
	AT_SIZE = 4,
	AT_CONFIG = 8,
	AT_PERIOD = 16,
	AT_SAMPLE_TYPE = 24,
	AT_READ_FORMAT = 32,
	AT_FLAGS = 40,
	AT_CONFIG1 = 56, /* config2 follows */
	AT_BRANCH_FILTER = 72,
	AT_USER_REGISTERS = 80,
	AT_INTERRUPT_REGISTERS = 96,
	AT_AUX_WATERMARK = 104,
	AT_AUX_SAMPLE_SIZE = 112, /* aux_action follows */
	AT_CONFIG3 = 128,
};

/* The flags are C bit-fields, which big-endian compilers fill from the top of each byte. */
static uint64_t order_flags(uint64_t flags, bool big_endian)
{
	uint64_t mirrored = 0;

	if (!big_endian)
		return flags;
	for (unsigned bit = 0; bit < 64; bit++)
		mirrored |= (flags >> bit & 1) << (bit ^ 7);
	return mirrored;
}

struct event *event_new(const uint8_t *attr, size_t size, bool big_endian)
{
	struct event *event = xzalloc(sizeof(*event));
	const uint8_t *bytes;

	put_bytes(&event->attr, attr, size);
	put_zeros(&event->attr, size < AT_CONFIG3 ? AT_CONFIG3 - size : 0);
	bytes = event->attr.bytes;
	event->big_endian = big_endian;
	event->type = load32(bytes + AT_TYPE, big_endian);
	event->config = load64(bytes + AT_CONFIG, big_endian);
	event->period = load64(bytes + AT_PERIOD, big_endian);
	event->sample_type = load64(bytes + AT_SAMPLE_TYPE, big_endian);
	event->read_format = load64(bytes + AT_READ_FORMAT, big_endian);
	event->flags = order_flags(load64(bytes + AT_FLAGS, false), big_endian);
	event->branch_filter = load64(bytes + AT_BRANCH_FILTER, big_endian);
	event->user_registers = load64(bytes + AT_USER_REGISTERS, big_endian);
	event->interrupt_registers = load64(bytes + AT_INTERRUPT_REGISTERS, big_endian);
	return event;
}

void event_put_attr(const struct event *event, size_t size, struct buffer *out)
{
	size_t room = max64(size, event->attr.size);
	uint8_t *bytes = buffer_room(out, room);
	bool big_endian = event->big_endian;

	memset(bytes, 0, room);
	memcpy(bytes, event->attr.bytes, event->attr.size);
	store32(bytes + AT_TYPE, event->type, big_endian);
	store32(bytes + AT_SIZE, (uint32_t)size, big_endian);
	store64(bytes + AT_CONFIG, event->config, big_endian);
	store64(bytes + AT_PERIOD, event->period, big_endian);
	store64(bytes + AT_SAMPLE_TYPE, event->sample_type, big_endian);
	store64(bytes + AT_READ_FORMAT, event->read_format, big_endian);
	store64(bytes + AT_FLAGS, order_flags(event->flags, big_endian), false);
	store64(bytes + AT_BRANCH_FILTER, event->branch_filter, big_endian);
	out->size += size;
}

size_t event_attr_size(const struct event *event)
{
	static const size_t layouts[] = { 64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 176 };
	size_t used = event->attr.size;

	while (used && !event->attr.bytes[used - 1])
		used--;
	if (event->branch_filter)
		used = max64(used, AT_BRANCH_FILTER + 8);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (used <= layouts[i])
			return layouts[i];
	}
	return round_up(used, 8);
}

struct event *event_copy(const struct event *event)
{
	struct buffer attr = { 0 };
	struct event *copy;

	event_put_attr(event, event->attr.size, &attr);
	copy = event_new(attr.bytes, attr.size, event->big_endian);
	buffer_free(&attr);
	for (size_t i = 0; i < event->ids.count; i++)
		*vec_add(&copy->ids) = event->ids.items[i];
	if (event->name)
		event_set_name(copy, event->name);
	return copy;
}

void event_free(struct event *event)
{
	buffer_free(&event->attr);
	vec_free(&event->ids);
	free(event->name);
	free(event);
}

void event_set_name(struct event *event, const char *name)
{
	free(event->name);
	event->name = xstrdup(name);
}

const char *event_display_name(struct event *event)
{
	static const char *const generic[2][7] = {
		{ "cycles", "instructions", "cache-references", "cache-misses", "branches",
		  "branch-misses", "bus-cycles" },
		{ "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
		  "minor-faults", "major-faults" },
	};

	if (event->name)
		return event->name;
	if (event_is_dummy(event))
		event->name = xstrdup("dummy");
	else if (event->type < ARRAY_SIZE(generic) && event->config < ARRAY_SIZE(generic[0]))
		event->name = xstrdup(generic[event->type][event->config]);
	else
		event->name =
			xprintf("%" PRIu32 "/config=0x%" PRIx64 "/", event->type, event->config);
	return event->name;
}

void event_forget_aux(struct event *event)
{
	event->flags &= ~ATTR_AUX_OUTPUT;
	event->sample_type &= ~SAMPLE_AUX;
	memset(event->attr.bytes + AT_AUX_WATERMARK, 0, 4);
	memset(event->attr.bytes + AT_AUX_SAMPLE_SIZE, 0, 8);
}

void event_make_dummy(struct event *event)
{
	event->type = EVENT_TYPE_SOFTWARE;
	event->config = SOFTWARE_DUMMY;
	memset(event->attr.bytes + AT_CONFIG1, 0, 16);
	event->attr.size = AT_CONFIG3;
	event_set_name(event, "dummy");
}

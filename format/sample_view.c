#include "format/sample_view.h"

static const uint64_t field_order[SAMPLE_FIELD_COUNT] = {
	SAMPLE_IDENTIFIER,
	SAMPLE_IP,
	SAMPLE_TID,
	SAMPLE_TIME,
	SAMPLE_ADDR,
	SAMPLE_ID,
	SAMPLE_STREAM_ID,
	SAMPLE_CPU,
	SAMPLE_PERIOD,
	SAMPLE_READ,
	SAMPLE_CALLCHAIN,
	SAMPLE_RAW,
	SAMPLE_BRANCH_STACK,
	SAMPLE_REGS_USER,
	SAMPLE_STACK_USER,
	SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT,
	SAMPLE_DATA_SRC,
	SAMPLE_TRANSACTION,
	SAMPLE_REGS_INTR,
	SAMPLE_PHYS_ADDR,
	SAMPLE_CGROUP,
	SAMPLE_DATA_PAGE_SIZE,
	SAMPLE_CODE_PAGE_SIZE,
	SAMPLE_AUX,
};

static void skip_counter_values(struct cursor *body, uint64_t format)
{
	size_t times = !!(format & READ_TIME_ENABLED) + !!(format & READ_TIME_RUNNING);
	size_t words = 1 + !!(format & READ_ID) + !!(format & READ_LOST);
	uint64_t counters = format & READ_GROUP ? take64(body) : 1;

	take_array(body, times, 8);
	take_array(body, counters, 8 * words);
}

static void skip_branch_stack(struct cursor *body, uint64_t filter)
{
	uint64_t count = take64(body);

	if (filter & FILTER_HW_INDEX)
		take64(body);
	take_array(body, count, BRANCH_ENTRY_SIZE + (filter & FILTER_COUNTERS ? 8 : 0));
}

static void skip_registers(struct cursor *body, uint64_t mask)
{
	enum {
		ABI_HAS_VECTORS = 4
	};
	uint64_t abi = take64(body), shape[4];

	if (abi)
		take_array(body, (uint64_t)__builtin_popcountll(mask), 8);
	if (!(abi & ABI_HAS_VECTORS))
		return;
	/* The count and width of the vector registers, then those of the predicates. */
	for (size_t i = 0; i < ARRAY_SIZE(shape); i++)
		shape[i] = min64(take64(body), RECORD_MAX_SIZE);
	take_array(body, shape[0] * shape[1] + shape[2] * shape[3], 8);
}

static void skip_field(struct cursor *body, uint64_t field, const struct event *event)
{
	uint64_t size;

	switch (field) {
	case SAMPLE_READ:
		skip_counter_values(body, event->read_format);
		break;
	case SAMPLE_CALLCHAIN:
		take_array(body, take64(body), 8);
		break;
	case SAMPLE_RAW:
		take_bytes(body, take32(body));
		break;
	case SAMPLE_BRANCH_STACK:
		skip_branch_stack(body, event->branch_filter);
		break;
	case SAMPLE_REGS_USER:
		skip_registers(body, event->user_registers);
		break;
	case SAMPLE_REGS_INTR:
		skip_registers(body, event->interrupt_registers);
		break;
	case SAMPLE_STACK_USER:
		size = take64(body);
		take_bytes(body, size);
		if (size)
			take64(body); /* how much of it is in use */
		break;
	case SAMPLE_AUX:
		take_bytes(body, take64(body));
		break;
	default:
		take64(body);
	}
}

int sample_view_open(struct sample_view *view, const struct record *record,
		     const struct event *event)
{
	struct cursor body = record_body(record);

	view->record = record;
	view->event = event;
	for (size_t i = 0; i < SAMPLE_FIELD_COUNT; i++) {
		view->starts[i] = (uint16_t)(record->size - body.left);
		if (event->sample_type & field_order[i])
			skip_field(&body, field_order[i], event);
	}
	view->starts[SAMPLE_FIELD_COUNT] = (uint16_t)(record->size - body.left);
	return record_check(record, &body);
}

struct cursor sample_field(const struct sample_view *view, uint64_t field)
{
	size_t i = 0;

	while (!(field_order[i] & field))
		i++;
	return cursor_over(view->record->bytes + view->starts[i],
			   (size_t)(view->starts[i + 1] - view->starts[i]),
			   view->record->big_endian);
}

size_t sample_branches(const struct sample_view *view, const uint8_t **entries)
{
	struct cursor field = sample_field(view, SAMPLE_BRANCH_STACK);
	size_t count = take64(&field);

	if (view->event->branch_filter & FILTER_HW_INDEX)
		take64(&field);
	*entries = field.at;
	return count;
}

static uint8_t *store_chain(uint8_t *at, const struct sample *changes, size_t *room,
			    bool big_endian)
{
	size_t length = min64(changes->chain_length, *room / 8);

	*room -= 8 * length;
	at = store64(at, length, big_endian);
	for (size_t i = 0; i < length; i++)
		at = store64(at, changes->chain[i], big_endian);
	return at;
}

static uint8_t *store_stack(uint8_t *at, const struct sample_view *view, const struct event *as,
			    const struct sample *changes, size_t room)
{
	struct cursor old = sample_field(view, SAMPLE_BRANCH_STACK);
	size_t count = min64(changes->branch_count, room / BRANCH_ENTRY_SIZE);

	take64(&old);
	at = store64(at, count, as->big_endian);
	if (as->branch_filter & FILTER_HW_INDEX)
		at = store64(at, take64(&old), as->big_endian);
	return branches_store(at, changes->branches, count, as->big_endian);
}

/* The size without the entries of the replaced fields. */
static size_t fixed_size(const struct sample_view *view, const struct event *as, uint64_t replace)
{
	size_t size = view->record->size;

	for (size_t i = 0; i < SAMPLE_FIELD_COUNT; i++) {
		size_t old = (size_t)(view->starts[i + 1] - view->starts[i]);

		if (!(as->sample_type & field_order[i]))
			size -= old;
		else if (replace & field_order[i] || !old)
			size = size - old + 8;
	}
	return size +
	       (replace & SAMPLE_BRANCH_STACK && as->branch_filter & FILTER_HW_INDEX ? 8 : 0);
}

/* Of those that fit in `room`. */
static size_t entries_size(uint64_t replace, const struct sample *changes, size_t room)
{
	size_t chain = replace & SAMPLE_CALLCHAIN ? 8 * min64(changes->chain_length, room / 8) : 0;
	size_t branches = replace & SAMPLE_BRANCH_STACK ? changes->branch_count : 0;

	return chain + BRANCH_ENTRY_SIZE * min64(branches, (room - chain) / BRANCH_ENTRY_SIZE);
}

/*
 * How many bytes the dump of the user's stack gives up. The kernel sizes it to fill the record, so
 * entries may have the part that is not in use. Only the fields that must be there take more.
 */
static size_t dump_shrinkage(const struct sample_view *view, size_t fixed, uint64_t replace,
			     const struct sample *changes)
{
	struct cursor dump = sample_field(view, SAMPLE_STACK_USER);
	uint64_t size = take64(&dump), limit, total;

	if (size < 16 || size % 8)
		return 0;
	take_bytes(&dump, size);
	limit = RECORD_MAX_SIZE + size - round_up(min64(max64(take64(&dump), 8), size), 8);
	total = fixed + entries_size(replace, changes, limit - min64(limit, fixed));
	return min64(round_up(total - min64(total, RECORD_MAX_SIZE), 8), size - 8);
}

static uint8_t *store_dump(uint8_t *at, const struct sample_view *view, size_t shrinkage)
{
	struct cursor old = sample_field(view, SAMPLE_STACK_USER);
	uint64_t size = take64(&old) - shrinkage;

	at = store64(at, size, old.big_endian);
	at = mempcpy(at, old.at, size);
	take_bytes(&old, size + shrinkage);
	return store64(at, min64(take64(&old), size), old.big_endian);
}

size_t sample_rewrite(const struct sample_view *view, const struct event *as, uint64_t replace,
		      const struct sample *changes, uint8_t *out)
{
	const struct record *record = view->record;
	size_t fixed = fixed_size(view, as, replace);
	size_t shrinkage = as->sample_type & SAMPLE_STACK_USER
				   ? dump_shrinkage(view, fixed, replace, changes)
				   : 0;
	size_t room = RECORD_MAX_SIZE + shrinkage - fixed;
	size_t rest = view->starts[SAMPLE_FIELD_COUNT];
	struct cursor old_id = sample_field(view, SAMPLE_ID);
	uint8_t *at = out + RECORD_HEADER_SIZE;

	if (fixed - shrinkage > RECORD_MAX_SIZE)
		return 0;
	if (entries_size(replace, changes, SIZE_MAX) > room)
		note("some samples have no room for their whole branch stack or call chain; "
		     "record a smaller stack dump (--call-graph dwarf,SIZE)");
	for (size_t i = 0; i < SAMPLE_FIELD_COUNT; i++) {
		uint64_t field = as->sample_type & field_order[i];
		size_t size = (size_t)(view->starts[i + 1] - view->starts[i]);

		if (field & replace & SAMPLE_CALLCHAIN)
			at = store_chain(at, changes, &room, as->big_endian);
		else if (field & replace & SAMPLE_BRANCH_STACK)
			at = store_stack(at, view, as, changes, room);
		else if (field == SAMPLE_STACK_USER && shrinkage)
			at = store_dump(at, view, shrinkage);
		else if (field && size)
			at = mempcpy(at, record->bytes + view->starts[i], size);
		else if (field == SAMPLE_IDENTIFIER)
			at = store64(at, old_id.left ? take64(&old_id) : as->ids.items[0],
				     as->big_endian);
		else if (field)
			at = store64(at, 0, as->big_endian);
	}
	at = mempcpy(at, record->bytes + rest, record->size - rest);
	record_store_header(out, RECORD_SAMPLE, record->misc, (size_t)(at - out), as->big_endian);
	return (size_t)(at - out);
}

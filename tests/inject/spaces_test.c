/* Address spaces, against a model that goes through all records for every question. */
#include "base/bytes.h"
#include "inject/sideband/spaces.h"
#include "tests/rig/random.h"
#include "tests/rig/test.h"

enum {
	PAGE = 0x1000,
	FILES = 3,
	MAX_EVENTS = 1500
};

enum event_kind {
	MAP,
	EXEC,
	FORK
};

struct event {
	enum event_kind kind;
	uint32_t pid, parent;
	struct mapping mapping; /* has the moment of any kind */
};

static struct spaces spaces;
static struct event events[MAX_EVENTS];
static size_t event_count;
static uint64_t files[FILES], sequence, random_state;

static uint64_t below(uint32_t limit)
{
	return random_below(&random_state, limit);
}

static struct moment at(uint64_t time)
{
	return (struct moment){ time, ++sequence };
}

static struct mapping pages(uint64_t time, uint64_t first, uint64_t count, size_t file)
{
	return (struct mapping){ at(time), first * PAGE, (first + count) * PAGE, first * PAGE,
				 (struct code_file *)&files[file] };
}

static void map(uint32_t pid, struct mapping mapping)
{
	spaces_map(&spaces, pid, &mapping);
}

static const struct event *model_last(uint32_t pid, bool is_birth, uint64_t address,
				      struct moment before, uint64_t horizon)
{
	const struct event *last = NULL;

	for (const struct event *event = events; event < events + event_count; event++) {
		const struct mapping *mapping = &event->mapping;

		if (event->pid == pid && (event->kind != MAP) == is_birth &&
		    (is_birth || (mapping->start <= address && address < mapping->end)) &&
		    mapping->moment.sequence < horizon && moment_before(mapping->moment, before) &&
		    (!last || moment_before(last->mapping.moment, mapping->moment)))
			last = event;
	}
	return last;
}

static const struct mapping *model_find(uint32_t pid, uint64_t address, struct moment before,
					uint64_t horizon)
{
	const struct event *birth = model_last(pid, true, address, before, horizon);
	const struct event *last = model_last(pid, false, address, before, horizon);

	if (last && (!birth || moment_before(birth->mapping.moment, last->mapping.moment)))
		return &last->mapping;
	if (!birth || birth->kind == EXEC)
		return NULL;
	return model_find(birth->parent, address, birth->mapping.moment, horizon);
}

static const struct shape {
	uint32_t processes, births_in_100, pages, longest, disorder;
	bool forks_in_a_chain;
} shapes[] = {
	{ 1, 0, 4000, 3, 1, false },   { 1, 0, 300, 300, 20000, false },
	{ 2, 1, 2, 2, 100, false },    { 6, 10, 100, 20, 500, false },
	{ 1000, 70, 200, 4, 1, true }, { 1000, 70, 100, 30, 300, true },
};

static void add_random_event(const struct shape *shape, uint32_t *newest)
{
	uint64_t time = 10 * (event_count + 1) + below(shape->disorder);
	struct event *event = &events[event_count++];
	bool is_birth = below(100) < shape->births_in_100;

	*event = (struct event){ MAP, below(shape->processes), below(shape->processes),
				 pages(time, below(shape->pages), 1 + below(shape->longest),
				       below(FILES)) };
	if (is_birth && shape->forks_in_a_chain) {
		event->kind = FORK;
		event->mapping.moment.time = 10 * event_count;
		event->parent = *newest;
		event->pid = ++*newest;
	} else if (is_birth) {
		event->kind = event->pid == event->parent ? EXEC : FORK;
	} else if (shape->forks_in_a_chain) {
		event->pid = *newest - below(min64(*newest, shape->disorder / 10) + 1);
		event->mapping.moment.time -= time > shape->disorder ? shape->disorder : 0;
	}
	if (event->kind == MAP)
		map(event->pid, event->mapping);
	else if (event->kind == EXEC)
		spaces_exec(&spaces, event->pid, event->mapping.moment);
	else
		spaces_fork(&spaces, event->pid, event->parent, event->mapping.moment);
}

static void expect_mapping(const struct mapping *found, uint32_t pid, uint64_t address,
			   struct viewpoint view, bool is_exact)
{
	const struct mapping *right =
		model_find(pid, address, (struct moment){ view.time, UINT64_MAX }, view.horizon);

	if (!found != !right ||
	    (found && (is_exact ? found->moment.sequence != right->moment.sequence
				: !mapping_has_same_code(found, right))))
		ck_abort_msg("wrong mapping after %zu records", event_count);
}

/* The answer must hold at the corners of the addresses and times that it claims. */
static bool check_random_question(const struct shape *shape, uint32_t newest)
{
	uint32_t pid = shape->forks_in_a_chain ? newest - below(min64(newest, 60) + 1)
					       : below(shape->processes);
	uint64_t address = below(shape->pages * PAGE), end = 10 * event_count + 10;
	struct viewpoint view = { shape->forks_in_a_chain ? end : below(end),
				  sequence + 1 - below(sequence < 30 ? 1 : 30) };
	uint64_t since = below(view.time + 1);
	struct placement found = spaces_find_since(&spaces, pid, address, since, view);

	if (address < found.start || address >= found.end || found.from > view.time ||
	    found.until <= view.time)
		ck_abort_msg("the answer does not cover the question");
	expect_mapping(found.mapping, pid, address, view, true);
	for (unsigned corner = 0; corner < 4; corner++) {
		view.time = corner & 1 ? found.from : found.until - 1;
		expect_mapping(found.mapping, pid, corner & 2 ? found.start : found.end - 1, view,
			       false);
	}
	return found.mapping;
}

TEST_LOOP(spaces, answer_as_a_search_of_all_records_does, COUNT_OF(shapes))
{
	uint32_t newest = 0;
	size_t mapped = 0;

	random_state = iteration;
	spaces_init(&spaces);
	while (event_count < (shapes[iteration].forks_in_a_chain ? 400 : MAX_EVENTS)) {
		add_random_event(&shapes[iteration], &newest);
		for (int i = 0; i < 2; i++)
			mapped += check_random_question(&shapes[iteration], newest);
	}
	ck_assert_uint_gt(mapped, 50);
	spaces_free(&spaces);
}

static const struct viewpoint at_the_end = { FOREVER - 1, UINT64_MAX };

/* At these sizes, a cost that grew with the square would not end in the tests' time. */
TEST_LOOP(spaces, hold_many_mappings_in_any_order, 4)
{
	const uint64_t count = 100000;

	spaces_init(&spaces);
	for (uint64_t i = 1; i <= count; i++) {
		const uint64_t firsts[] = { i, count - i, 7, 0 }, sizes[] = { 1, 1, 1, i };
		uint64_t address = (firsts[iteration] + sizes[iteration]) * PAGE - 1;
		const struct mapping *found;

		map(1, pages(i, firsts[iteration], sizes[iteration], i % FILES));
		found = spaces_find(&spaces, 1, address, at_the_end).mapping;
		if (!found || found->moment.time != i)
			ck_abort_msg("a new mapping is not found");
	}
	ck_assert(spaces_overlap(&spaces, 1, 7 * PAGE, 8 * PAGE));
	ck_assert(!spaces_overlap(&spaces, 1, (count + 1) * PAGE, UINT64_MAX));
	spaces_free(&spaces);
}

TEST(spaces, pass_code_down_any_number_of_forks)
{
	spaces_init(&spaces);
	map(1, pages(1, 5, 1, 0));
	for (uint32_t pid = 2; pid < 100000; pid++) {
		struct placement found;

		spaces_fork(&spaces, pid, pid - 1, at(pid));
		map(pid, pages(pid, 10 + pid, 1, 1));
		found = spaces_find(&spaces, pid, 5 * PAGE, at_the_end);
		if (!found.mapping || found.owner != 1)
			ck_abort_msg("generation %u has no code", pid);
	}
	spaces_free(&spaces);
}

TEST(spaces, take_repeats_of_a_mapping_for_one)
{
	spaces_init(&spaces);
	map(1, pages(10, 5, 1, 1));
	for (uint64_t time = 20; time < 1000; time++)
		map(1, pages(time, 5, 1, 0));
	ck_assert_uint_eq(spaces_find_since(&spaces, 1, 5 * PAGE, 0, at_the_end).from, 20);
	ck_assert_uint_eq(spaces_find_since(&spaces, 1, 5 * PAGE, 500, at_the_end).from, 500);
	spaces_free(&spaces);
}

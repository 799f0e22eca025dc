#include "format/sample_view.h"
#include "tests/rig/test.h"
#include "tests/rig/write/full_sample.h"

struct subject {
	struct event *event;
	struct record record;
	struct sample_view view;
};

static uint8_t rewritten[RECORD_MAX_SIZE];

static struct event *event_with(uint64_t fields)
{
	struct rig_event described = full_sample_event(fields);
	struct event *event = event_new(described.attr_bytes, described.attr.size, false);

	*vec_add(&event->ids) = FULL_SAMPLE_ID;
	return rig_keep(event);
}

static const struct sample_view *view_of(const uint8_t *bytes, uint64_t fields)
{
	struct subject *subject = rig_keep(rig_alloc(sizeof(*subject)));

	subject->event = event_with(fields);
	subject->record = record_at(bytes, false);
	ck_assert_int_eq(sample_view_open(&subject->view, &subject->record, subject->event), 0);
	return &subject->view;
}

static const struct sample_view *full_view(uint64_t fields)
{
	return view_of(full_sample_record(fields).data, fields);
}

static void assert_rewritten_is(size_t size, uint64_t fields)
{
	struct rig_span expected = full_sample_record(fields);

	ck_assert_uint_eq(size, expected.size);
	ck_assert_mem_eq(rewritten, expected.data, size);
}

TEST_LOOP(sample_view, finds_each_field_among_all, FULL_SAMPLE_FIELD_COUNT)
{
	struct cursor found = sample_field(full_view(FULL_SAMPLE_FIELDS), BIT64(iteration));
	struct rig_span alone = full_sample_record(BIT64(iteration));

	ck_assert_uint_eq(found.left, alone.size - RECORD_HEADER_SIZE);
	ck_assert_mem_eq(found.at, alone.data + RECORD_HEADER_SIZE, found.left);
}

TEST_LOOP(sample_view, drops_each_field_alone, FULL_SAMPLE_FIELD_COUNT)
{
	uint64_t rest = FULL_SAMPLE_FIELDS & ~BIT64(iteration);

	assert_rewritten_is(
		sample_rewrite(full_view(FULL_SAMPLE_FIELDS), event_with(rest), 0, NULL, rewritten),
		rest);
}

TEST(sample_view, gains_an_identifier)
{
	uint64_t before = SAMPLE_IP | SAMPLE_ID, after = before | SAMPLE_IDENTIFIER;

	assert_rewritten_is(
		sample_rewrite(full_view(before), event_with(after), 0, NULL, rewritten), after);
}

TEST(sample_view, gains_a_call_chain_between_other_fields)
{
	static const uint64_t chain[] = { CHAIN_USER, 0x1004, 0x1008 };
	struct sample changes = { .chain = chain, .chain_length = COUNT_OF(chain) };

	assert_rewritten_is(sample_rewrite(full_view(FULL_SAMPLE_FIELDS & ~SAMPLE_CALLCHAIN),
					   event_with(FULL_SAMPLE_FIELDS), SAMPLE_CALLCHAIN,
					   &changes, rewritten),
			    FULL_SAMPLE_FIELDS);
}

TEST(sample_view, cuts_a_branch_stack_to_what_a_record_holds)
{
	static struct branch branches[3000] = { { .from = 0x10, .to = 0x20 } };
	struct sample changes = { .branches = branches, .branch_count = COUNT_OF(branches) };
	const struct sample_view *before = full_view(FULL_SAMPLE_FIELDS);
	size_t others = before->record->size - BRANCH_ENTRY_SIZE;
	size_t fitting = (RECORD_MAX_SIZE - others) / BRANCH_ENTRY_SIZE;
	const uint8_t *entries;

	ck_assert_uint_eq(
		sample_rewrite(before, before->event, SAMPLE_BRANCH_STACK, &changes, rewritten),
		others + fitting * BRANCH_ENTRY_SIZE);

	const struct sample_view *after = view_of(rewritten, FULL_SAMPLE_FIELDS);
	struct cursor weight = sample_field(after, SAMPLE_WEIGHT);

	ck_assert_uint_eq(sample_branches(after, &entries), fitting);
	ck_assert_uint_eq(load64(entries - 8, false), 31); /* the hardware index stays */
	ck_assert_uint_eq(load64(entries + 8, false), 0x20);
	ck_assert_uint_eq(take64(&weight), 42);
}

TEST(sample_view, refuses_a_sample_that_ends_early)
{
	struct record record = record_at(full_sample_record(FULL_SAMPLE_FIELDS).data, false);
	const struct event *event = event_with(FULL_SAMPLE_FIELDS);
	struct sample_view view;

	record.file = "short.data";
	while (--record.size >= RECORD_HEADER_SIZE)
		ck_assert_int_eq(sample_view_open(&view, &record, event), -1);
	assert_contains(error_cause(), "short.data");
}

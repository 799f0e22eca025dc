/*
 * A flow is written as words: a number is so many instructions, T100 a timestamp, T100+7 one with
 * cycles, C7 a cycle count, G a gap and X an exception.
 */
#include "inject/etm/clock.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/rig/random.h"
#include "tests/rig/test.h"

static const struct clock dated = { .is_dated = true };
static const struct clock dated_with_cycles = { .is_dated = true, .counts_cycles = true };

static struct mark mark_of(const char *word)
{
	char *rest;
	uint64_t number = strtoull(word + 1, &rest, 10);

	if (*word == 'T')
		return (struct mark){ .type = MARK_TIMESTAMP,
				      .value = number,
				      .cycles = strtoul(rest, NULL, 10) };
	if (*word == 'C')
		return (struct mark){ .type = MARK_CYCLES, .cycles = number };
	return (struct mark){ .type = *word == 'G' ? MARK_GAP : MARK_EXCEPTION };
}

/* The clock counts edges but never reads one, so the flow has none in memory. */
static struct flow flow_of(const char *script)
{
	struct flow flow = { 0 };
	char *rest = rig_format("%s", script);

	for (const char *word; (word = strtok_r(NULL, " ", &rest));) {
		uint64_t instructions = strtoull(word, NULL, 10);

		flow.instructions += instructions;
		flow.edge_count += !!instructions;
		if (!instructions)
			flow_add_mark(&flow, mark_of(word));
	}
	rig_keep(flow.marks);
	return flow;
}

/* Takes a flow as the product does. What follows the last interval is one that is cut short. */
static size_t divide(struct clock clock, const char *script, struct stretch **found)
{
	struct flow flow = flow_of(script);
	struct flow_point at = { 0 };
	size_t count = 0;

	*found = NULL;
	clock_separate_cycles(&clock, &flow, 0);
	while (at.marks < flow.mark_count || at.edges < flow.edge_count) {
		struct stretch subinterval;
		struct stretch interval = { .begin = at };

		if (!clock_find_end(&clock, &flow, at.marks, &interval.end))
			interval.end = flow_end(&flow);
		clock_date(&clock, &flow, &interval);
		for (struct subintervals each = subintervals_of(&interval, &subinterval);
		     subintervals_next(&each, &flow);)
			*RIG_APPEND(*found, count) = subinterval;
		clock_pass(&clock, &flow, &interval);
		at = interval.end;
	}
	ck_assert_ptr_nonnull(*found);
	rig_keep(*found);
	return count;
}

static void put_number(struct blob *text, uint64_t number)
{
	blob_printf(text, "%s%" PRIu64, text->size ? " " : "", number);
}

/* Of every instruction. */
static const char *times_of(struct clock clock, const char *script)
{
	struct stretch *subintervals;
	size_t count = divide(clock, script, &subintervals);
	struct blob text = { 0 };

	for (const struct stretch *each = subintervals; each < subintervals + count; each++)
		for (uint64_t i = each->begin.instructions; i < each->end.instructions; i++)
			put_number(&text, subinterval_time(each, i + 1));
	return blob_to_text(&text);
}

/* Of every subinterval. */
static const char *cycles_of(struct clock clock, const char *script)
{
	struct stretch *subintervals;
	size_t count = divide(clock, script, &subintervals);
	struct blob text = { 0 };

	for (size_t i = 0; i < count; i++)
		put_number(&text, subintervals[i].cycles);
	return blob_to_text(&text);
}

TEST(clock, time_rises_evenly_up_to_the_instruction_before_a_timestamp)
{
	ck_assert_str_eq(times_of(dated, "T100 4 T200 2 T210"), "125 150 175 200 205 210");
	ck_assert_str_eq(times_of(dated, "T100 1 X 2 1 T200"), "125 150 175 200");
	ck_assert_str_eq(times_of(dated, "T100 3 T110"), "103 106 110");
	ck_assert_str_eq(times_of(dated, "T100 4 T101"), "100 100 100 101");
	ck_assert_str_eq(times_of(dated, "T100 T150 2 T200"), "175 200");
}

TEST(clock, instructions_outside_the_timestamps_have_the_nearest)
{
	ck_assert_str_eq(times_of(dated, "2 T100 2 T200 2"), "100 100 150 200 200 200");
	ck_assert_str_eq(times_of(dated, "1 G 1 G 1 T100"), "100 100 100");
}

TEST(clock, time_in_a_gap_belongs_to_no_instruction)
{
	ck_assert_str_eq(times_of(dated, "T100 2 G 2 T900 2 T920"), "100 100 900 900 910 920");
	ck_assert_str_eq(times_of(dated, "T100 1 G 1 G 1 T900"), "100 100 900");
	ck_assert_str_eq(times_of(dated, "T100 G T900 2 T920"), "910 920");
}

TEST(clock, waits_for_timestamps_that_run_back_to_catch_up)
{
	ck_assert_str_eq(times_of(dated, "T100 2 T40 1 T100 2 T120"), "100 100 100 110 120");
	ck_assert_str_eq(times_of(dated, "T100 2 T0 2 T120"), "100 100 110 120");
}

TEST(clock, without_usable_timestamps_the_time_is_the_aux_records)
{
	struct clock clock = { .now.time = 5000 };

	ck_assert_str_eq(times_of(clock, "1 T100 2 T200 G 1"), "5000 5000 5000 5000");
	clock.is_dated = true;
	ck_assert_str_eq(times_of(clock, "1 T0 2 T0 G 1"), "5000 5000 5000 5000");
	/* The record is written after its trace, so the first real timestamp may be earlier. */
	ck_assert_str_eq(times_of(clock, "T0 2 T100 2 T200"), "100 100 150 200");
}

TEST(clock, ticks_are_converted_to_the_recordings_time)
{
	struct clock clock = dated_with_cycles;
	struct stretch *subintervals;

	clock.conversion = (struct time_conv){ .multiplier = 80, .shift = 1, .zero = 7 };
	ck_assert_str_eq(times_of(clock, "T100 4 T101"), "4017 4027 4037 4047");
	ck_assert_uint_eq(divide(clock, "T100 1 C10 1 T200+30", &subintervals), 3);
	ck_assert_uint_eq(subintervals[1].to.ticks, 125);
	ck_assert_uint_eq(subintervals[1].to.time, 5007);
}

TEST(clock, time_stands_still_where_a_short_counter_wraps)
{
	struct clock clock = dated;

	clock.conversion =
		(struct time_conv){ .multiplier = 1, .mask = 255, .short_counter = true };
	ck_assert_str_eq(times_of(clock, "T240 2 T250 2 T260"), "245 250 250 250");
}

TEST(clock, huge_spans_do_not_overflow)
{
	ck_assert_str_eq(times_of(dated, "T3 3 T18000000000000000003"),
			 "6000000000000000003 12000000000000000003 18000000000000000003");
	ck_assert_str_eq(
		times_of(dated_with_cycles,
			 "T3 1 C4000000000 1 C4000000000 1 T18000000000000000003+4000000000"),
		"6000000000000000003 12000000000000000003 18000000000000000003");
}

TEST(clock, time_rises_by_cycles_where_they_are_counted)
{
	ck_assert_str_eq(times_of(dated_with_cycles, "T100 2 C80 2 T200+20"), "140 180 190 200");
	ck_assert_str_eq(times_of(dated_with_cycles, "T100 2 C80 2 T200"), "150 200 200 200");
	/* With no cycles between two timestamps, only the instructions are left to go by. */
	ck_assert_str_eq(times_of(dated_with_cycles, "T100 1 C0 3 T200"), "125 150 175 200");
}

/* A timestamp states the cycles since the last count, and the next count includes them. */
TEST(clock, no_cycle_is_counted_twice)
{
	ck_assert_str_eq(cycles_of(dated_with_cycles, "1 T1+3 1 T2+8 1 C20 1 T3+4"), "3 5 12 4");
	ck_assert_str_eq(cycles_of(dated_with_cycles, "1 T1+8 1 T2 1 T3+5 1 C9"), "8 0 0 1");
	ck_assert_str_eq(cycles_of(dated_with_cycles, "1 T1+8 1 C5 1 C5"), "8 0 5");
	ck_assert_str_eq(cycles_of(dated_with_cycles, "1 T1+8 1 G 1 C9"), "8 0 9");
	ck_assert_str_eq(cycles_of(dated_with_cycles, "1 T1+8 1 X 1 C9"), "8 1");
}

TEST(clock, cycles_are_separated_across_flows_and_parts_of_one)
{
	struct clock clock = dated_with_cycles;
	struct flow first = flow_of("1 T1+3 1 T2+8"), second = flow_of("1 C20");

	first.mark_count = 1;
	clock_separate_cycles(&clock, &first, 0);
	first.mark_count = 2;
	clock_separate_cycles(&clock, &first, 1);
	clock_separate_cycles(&clock, &second, 0);
	ck_assert_uint_eq(first.marks[0].cycles, 3);
	ck_assert_uint_eq(first.marks[1].cycles, 5);
	ck_assert_uint_eq(second.marks[0].cycles, 12);
}

/* In instructions, or -1 if the clock must wait for more. */
static int64_t first_end(struct clock clock, const char *script)
{
	struct flow flow = flow_of(script);
	struct flow_point end;

	if (!clock_find_end(&clock, &flow, 0, &end))
		return -1;
	return (int64_t)end.instructions;
}

TEST(clock, instructions_wait_only_for_what_can_date_them)
{
	const struct clock only_cycles = { .counts_cycles = true };

	ck_assert(!clock_looks_ahead(&(struct clock){ 0 }));
	ck_assert(clock_looks_ahead(&only_cycles));
	ck_assert(clock_looks_ahead(&dated));
	ck_assert_int_eq(first_end(only_cycles, "1 X 2 C5 4 T9"), 3);
	ck_assert_int_eq(first_end(only_cycles, "1 G 2 C5"), 1);
	ck_assert_int_eq(first_end(only_cycles, "1 X 2"), -1);
	ck_assert_int_eq(first_end(dated_with_cycles, "1 X 2 C5 4 T9 8"), 7);
	ck_assert_int_eq(first_end(dated_with_cycles, "1 X 2 C5 4"), -1);
}

static const char *random_script(uint64_t random_state, uint64_t *highest_ticks)
{
	struct blob script = { 0 };

	for (unsigned i = 0; i < 5000; i++) {
		uint32_t kind = random_below(&random_state, 12);
		uint32_t amount = random_below(&random_state, 50);

		if (kind < 5) {
			blob_printf(&script, "%u ", 1 + amount);
		} else if (kind < 8) {
			uint64_t ticks = 1 + 10 * i + random_below(&random_state, 100);

			*highest_ticks = max64(*highest_ticks, ticks);
			blob_printf(&script, "T%" PRIu64 "+%u ", ticks, amount);
		} else if (kind < 10) {
			blob_printf(&script, "C%u ", amount);
		} else {
			blob_printf(&script, "%s ", kind == 10 ? "G" : "X");
		}
	}
	return blob_to_text(&script);
}

/* The iteration is the seed. */
TEST_LOOP(clock, every_instruction_is_dated_once_and_time_never_runs_back, 4)
{
	uint64_t highest_ticks = 0, instructions = 0, time = 1;
	const char *script = random_script(iteration, &highest_ticks);
	struct stretch *subintervals;
	size_t count = divide(iteration % 2 ? dated : dated_with_cycles, script, &subintervals);

	for (const struct stretch *each = subintervals; each < subintervals + count; each++) {
		if (each->begin.instructions != instructions)
			ck_abort_msg("no subinterval starts at %" PRIu64, instructions);
		while (instructions < each->end.instructions) {
			uint64_t next = subinterval_time(each, ++instructions);

			if (next < time || next > highest_ticks)
				ck_abort_msg("%" PRIu64 " comes after %" PRIu64, next, time);
			time = next;
		}
	}
	ck_assert_uint_eq(instructions, flow_of(script).instructions);
	ck_assert_uint_eq(subintervals[count - 1].to.time, highest_ticks);
}

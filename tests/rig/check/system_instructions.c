/*
 * Decoded instructions must be the path with some left out. They are fitted into it twice: as early
 * as they can lie, and as late. Where both agree, an instruction's place is certain.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/readback.h"
#include "tests/rig/check/system_match.h"

enum {
	TIME_SLACK = 1000,
	EXAMPLES = 8
};

struct executed {
	uint64_t address;
	uint32_t step;
	bool is_matched;
};

/* One CPU's instructions. */
struct sequences {
	const struct system_match *match;
	struct executed *ran;
	size_t ran_count;
	struct system_decoded *decoded;
	size_t decoded_count;
};

/* An execution that only the path has (1), or only the output (-1). */
struct difference {
	uint64_t address;
	int64_t surplus;
};

struct findings {
	uint64_t ran[2], lost[2], invented[2]; /* for user code and the kernel */
	uint64_t misplaced, wrong_thread;
	struct difference *differences;
	size_t difference_count;
};

static void read_decoded(struct system_match *match, const char *letters)
{
	struct readback *output =
		readback_command(rig_format("%s --itrace=%s -o -", match->command, letters));
	struct rig_sample sample;

	for (unsigned cpu = 0; cpu < SYSTEM_CPUS; cpu++) {
		free(match->decoded[cpu]);
		match->decoded[cpu] = NULL;
		match->decoded_count[cpu] = 0;
	}
	while (readback_next_sample(output, &sample)) {
		if (!readback_is_instruction(output, &sample))
			continue;
		if ((unsigned)sample.cpu >= SYSTEM_CPUS)
			rig_fail("a sample is of CPU %d", sample.cpu);
		*RIG_APPEND(match->decoded[sample.cpu], match->decoded_count[sample.cpu]) =
			(struct system_decoded){ sample.ip, sample.time, sample.tid,
						 SYSTEM_UNPLACED };
	}
	readback_close(output);
}

static struct sequences sequences_of(const struct system_match *match, unsigned cpu)
{
	struct sequences both = { .match = match,
				  .decoded = match->decoded[cpu],
				  .decoded_count = match->decoded_count[cpu] };

	for (size_t i = 0; i < match->path.count; i++) {
		const struct system_step *step = &match->path.steps[i];

		for (uint32_t k = 0; step->cpu == cpu && match->traced[i] && k < step->count; k++)
			*RIG_APPEND(both.ran, both.ran_count) =
				(struct executed){ .address = step->address + 4 * k, .step = i };
	}
	return both;
}

static const struct system_step *step_at(const struct sequences *both, size_t position)
{
	return &both->match->path.steps[both->ran[position].step];
}

/* When the step before this instruction's ended. The CPU may have stood still within a step. */
static uint64_t earliest_time(const struct sequences *both, size_t position)
{
	size_t first =
		position - (both->ran[position].address - step_at(both, position)->address) / 4;

	return first ? system_time(both->match, step_at(both, first - 1)->end_ns) : 0;
}

/*
 * Times only keep an invented instruction from being found far away. A sample's time can be too
 * early, next to a gap or after its thread's exit, so the bound is the next time that is later.
 */
static size_t next_later(const struct sequences *both, size_t from, uint64_t time)
{
	while (from < both->decoded_count && both->decoded[from].time <= time)
		from++;
	return from;
}

/* Leaves positions in `step`. */
static void fit_early(struct sequences *both)
{
	size_t cursor = 0, later = 0;
	uint64_t latest = 0;

	for (size_t i = 0; i < both->decoded_count; i++) {
		struct system_decoded *decoded = &both->decoded[i];
		uint64_t limit = UINT64_MAX;

		latest = decoded->time > latest ? decoded->time : latest;
		decoded->time = latest;
		later = next_later(both, later, latest);
		if (later < both->decoded_count)
			limit = both->decoded[later].time + TIME_SLACK;
		for (size_t at = cursor; at < both->ran_count; at++) {
			if (both->ran[at].address == decoded->address) {
				both->ran[at].is_matched = true;
				decoded->step = at;
				cursor = at + 1;
				break;
			}
			if (earliest_time(both, at) > limit)
				break;
		}
	}
}

/* Turns the positions that it confirms into steps, and forgets the others. */
static void fit_late(struct sequences *both)
{
	size_t cursor = both->ran_count;

	for (size_t i = both->decoded_count; i--;) {
		struct system_decoded *decoded = &both->decoded[i];
		size_t early = decoded->step;

		if (early >= cursor)
			continue;
		while (both->ran[--cursor].address != decoded->address)
			;
		decoded->step = cursor == early ? both->ran[cursor].step : SYSTEM_UNPLACED;
	}
}

static void add_difference(struct findings *found, uint64_t address, int surplus)
{
	*RIG_APPEND(found->differences, found->difference_count) =
		(struct difference){ address, surplus };
}

static void count_unmatched(struct findings *found, const struct sequences *both, unsigned cpu)
{
	const struct rig_kallsyms *kallsyms = &both->match->kallsyms;

	for (size_t i = 0; i < both->ran_count; i++) {
		found->ran[is_kernel_address(both->ran[i].address)]++;
		if (!both->ran[i].is_matched)
			add_difference(found, both->ran[i].address, 1);
	}
	for (size_t i = 0; i < both->decoded_count; i++) {
		const struct system_decoded *decoded = &both->decoded[i];

		if (decoded->step != SYSTEM_UNPLACED)
			continue;
		add_difference(found, decoded->address, -1);
		if (i && decoded[-1].step != SYSTEM_UNPLACED &&
		    found->misplaced < EXAMPLES * EXAMPLES)
			printf("# CPU %u at %" PRIu64 " ns: %s does not follow %s\n", cpu,
			       decoded->time, rig_kallsyms_describe(kallsyms, decoded->address),
			       rig_kallsyms_describe(kallsyms, decoded[-1].address));
		found->misplaced++;
	}
}

static void count_wrong_threads(struct findings *found, const struct sequences *both)
{
	for (size_t i = 0; i < both->decoded_count; i++) {
		const struct system_decoded *decoded = &both->decoded[i];

		if (decoded->step == SYSTEM_UNPLACED ||
		    decoded->tid == both->match->path.steps[decoded->step].tid)
			continue;
		if (!found->wrong_thread++)
			printf("# at %" PRIu64 " ns, thread %u ran %s, not %d\n", decoded->time,
			       both->match->path.steps[decoded->step].tid,
			       rig_kallsyms_describe(&both->match->kallsyms, decoded->address),
			       (int)decoded->tid);
	}
}

static int by_address(const void *a, const void *b)
{
	const struct difference *left = a, *right = b;

	return (left->address > right->address) - (left->address < right->address);
}

static int by_surplus(const void *a, const void *b)
{
	const struct difference *left = a, *right = b;

	return left->surplus != right->surplus ? (left->surplus > right->surplus ? 1 : -1)
					       : by_address(a, b);
}

/* Leaves one difference for each address, the most invented first. */
static void sum_by_address(struct findings *found)
{
	struct difference *list = found->differences;
	size_t count = 0;

	if (!list)
		return;
	qsort(list, found->difference_count, sizeof(*list), by_address);
	for (size_t i = 0; i < found->difference_count; i++) {
		if (count && list[count - 1].address == list[i].address)
			list[count - 1].surplus += list[i].surplus;
		else
			list[count++] = list[i];
	}
	found->difference_count = count;
	qsort(list, count, sizeof(*list), by_surplus);
}

static void count_differences(struct findings *found, const struct rig_kallsyms *kallsyms)
{
	for (size_t i = 0; i < found->difference_count; i++) {
		struct difference one = found->differences[i];
		bool is_lost = one.surplus > 0;

		(is_lost ? found->lost : found->invented)[is_kernel_address(one.address)] +=
			labs(one.surplus);
		if (one.surplus && (is_lost ? found->difference_count - 1 - i : i) < EXAMPLES)
			printf("# %s %ld times: %s\n", is_lost ? "lost" : "invented",
			       labs(one.surplus), rig_kallsyms_describe(kallsyms, one.address));
	}
}

static struct findings compare(struct system_match *match, const char *letters)
{
	struct findings found = { 0 };

	printf("# with --itrace=%s:\n", letters);
	read_decoded(match, letters);
	for (unsigned cpu = 0; cpu < SYSTEM_CPUS; cpu++) {
		struct sequences both = sequences_of(match, cpu);

		fit_early(&both);
		count_unmatched(&found, &both, cpu);
		fit_late(&both);
		count_wrong_threads(&found, &both);
		free(both.ran);
	}
	sum_by_address(&found);
	count_differences(&found, &match->kallsyms);
	free(found.differences);
	return found;
}

static void print_worse(const char *level, const char *name, uint64_t one, uint64_t other)
{
	printf("%s%s %" PRIu64 "\n", level, name, one > other ? one : other);
}

void system_compare_instructions(struct system_match *match)
{
	struct findings plain = compare(match, "i1i"), merged = plain;

	/* Following the CPUs in step cuts the trace elsewhere, and so leaves other patches
	 * undecided. */
	if (plain.difference_count)
		merged = compare(match, "i1ig1");
	for (int kernel = 0; kernel < 2; kernel++) {
		const char *level = kernel ? "kernel." : "user.";

		print_worse(level, "ran", plain.ran[kernel], merged.ran[kernel]);
		print_worse(level, "lost", plain.lost[kernel], merged.lost[kernel]);
		print_worse(level, "invented", plain.invented[kernel], merged.invented[kernel]);
	}
	print_worse("", "misplaced", plain.misplaced, merged.misplaced);
	print_worse("", "wrong_thread", plain.wrong_thread, merged.wrong_thread);
}

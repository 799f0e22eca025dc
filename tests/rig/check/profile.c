#include "tests/rig/check/profile.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "tests/rig/check/expect.h"
#include "tests/rig/elf_facts.h"

struct line {
	char letter;
	uint64_t from, to, count;
};

struct profile {
	const struct run_mapping *mapping;
	uint64_t bias;
	void *tree;
};

static int compare(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	if (a->from != b->from)
		return a->from < b->from ? -1 : 1;
	if (a->to != b->to)
		return a->to < b->to ? -1 : 1;
	return a->letter - b->letter;
}

static uint64_t in_file(const struct profile *profile, uint64_t address)
{
	return address - profile->mapping->start < profile->mapping->size ? address - profile->bias
									  : 0;
}

static void count(struct profile *profile, char letter, uint64_t from, uint64_t to)
{
	struct line line = { letter, in_file(profile, from), in_file(profile, to), 0 }, **found;

	if (!line.from && !line.to)
		return;
	found = tsearch(&line, &profile->tree, compare);
	if (*found == &line) {
		*found = rig_alloc(sizeof(line));
		**found = line;
	}
	(*found)->count++;
}

/* A run that was killed ends in a call, whose target only its opcode tells. */
static uint64_t target_of(struct run_step step, uint64_t last)
{
	if (step.next || step.block->kind != RUN_CALL)
		return step.next;
	return last + (uint64_t)((int32_t)(step.block->last_opcode << 6) / 16);
}

static void count_thread(struct profile *profile, const struct run *run,
			 const struct run_thread *thread, uint64_t turn_steps)
{
	uint64_t first = 0, turn_start = 0;

	for (uint64_t i = 0; i < thread->step_count; i++) {
		struct run_step step = run_step_at(run, thread, i);
		uint64_t last = run_block_end(step.block) - 4;
		bool ends_turn = step.block->kind != RUN_PLAIN &&
				 (i + 1 - turn_start >= turn_steps || !step.next);

		first = first ? first : step.block->address;
		if (!step.taken && !ends_turn && step.block->kind != RUN_SYSCALL)
			continue;
		count(profile, 'F', first, last);
		if (step.taken && target_of(step, last))
			count(profile, 'B', last, target_of(step, last));
		turn_start = ends_turn ? i + 1 : turn_start;
		/* After a return, the range starts at the call. */
		first = step.block->kind == RUN_RETURN && !ends_turn ? step.next - 4 : 0;
	}
}

static void print_line(const void *node, VISIT visit, void *text)
{
	const struct line *line = *(struct line *const *)node;

	if (visit == postorder || visit == leaf)
		blob_printf(text, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "%s\n", line->letter,
			    line->from, line->to, line->count, line->letter == 'B' ? " 0" : "");
}

static struct profile profile_of(const struct run_mapping *mapping)
{
	struct elf_facts facts = elf_facts_of(mapping->path);

	return (struct profile){ .mapping = mapping,
				 .bias = mapping->start - mapping->offset + facts.code_offset -
					 facts.code_address };
}

/* Empties the profile. */
static const char *take_text(struct profile *profile, void (*print)(const void *, VISIT, void *))
{
	struct blob text = { 0 };

	twalk_r(profile->tree, print, &text);
	tdestroy(profile->tree, free);
	profile->tree = NULL;
	return blob_to_text(&text);
}

const char *run_profile(const struct run *run, size_t mapping, uint64_t turn_steps)
{
	struct profile profile = profile_of(&run->mappings[mapping]);

	for (size_t i = 0; i < run->thread_count; i++)
		count_thread(&profile, run, &run->threads[i], turn_steps);
	return take_text(&profile, print_line);
}

static void print_llvm_line(const void *node, VISIT visit, void *text)
{
	const struct line *line = *(struct line *const *)node;

	if (visit == postorder || visit == leaf)
		blob_printf(text, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", line->from,
			    line->letter == 'B' ? "->" : "-", line->to, line->count);
}

static const char *take_llvm_list(struct profile *profile)
{
	const char *lines = take_text(profile, print_llvm_line);

	return rig_format("%zu\n%s", count_lines(lines), lines);
}

const char *run_block_profile(const struct run *run, size_t mapping)
{
	struct profile blocks = profile_of(&run->mappings[mapping]), branches = blocks;

	for (size_t i = 0; i < run->thread_count; i++) {
		for (uint64_t at = 0; at < run->threads[i].step_count; at++) {
			struct run_step step = run_step_at(run, &run->threads[i], at);
			uint64_t last = run_block_end(step.block) - 4;

			count(&blocks, 'F', step.block->address, last);
			if (step.taken && step.next)
				count(&branches, 'B', last, step.next);
		}
	}
	return rig_format("%s%s", take_llvm_list(&blocks), take_llvm_list(&branches));
}

struct executions {
	uint64_t count, taken;
	bool is_branch;
};

static void count_step(struct executions *list, const struct run_mapping *mapping,
		       struct run_step step)
{
	struct executions *at;

	if (step.block->address - mapping->start >= mapping->size)
		return;
	at = &list[(step.block->address - mapping->start) / 4];
	for (uint32_t i = 0; i < step.block->count; i++)
		at[i].count++;
	at[step.block->count - 1].is_branch = step.block->kind >= RUN_CONDITIONAL;
	at[step.block->count - 1].taken += step.taken;
}

const char *run_instruction_profile(const struct run *run, size_t mapping)
{
	const struct profile profile = profile_of(&run->mappings[mapping]);
	struct executions *list = rig_alloc(profile.mapping->size / 4 * sizeof(*list));
	struct blob text = { 0 };

	for (size_t i = 0; i < run->thread_count; i++) {
		for (uint64_t at = 0; at < run->threads[i].step_count; at++)
			count_step(list, profile.mapping, run_step_at(run, &run->threads[i], at));
	}
	for (size_t i = 0; i < profile.mapping->size / 4; i++) {
		if (!list[i].count)
			continue;
		blob_printf(&text, "%#" PRIx64 ",%" PRIu64 ",",
			    in_file(&profile, profile.mapping->start + 4 * i), list[i].count);
		if (list[i].is_branch)
			blob_printf(&text, "%" PRIu64, list[i].taken);
		blob_printf(&text, "\n");
	}
	free(list);
	return blob_to_text(&text);
}

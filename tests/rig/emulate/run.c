/* The run file: a magic word, then each array of the run after its length, in host layout. */
#include "tests/rig/emulate/run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define RUN_MAGIC 0x31304e5552474952ULL /* "RIGRUN01" */

static void put_word(FILE *file, uint64_t word)
{
	fwrite(&word, sizeof(word), 1, file);
}

static void put_array(FILE *file, const void *elements, uint64_t count, size_t size)
{
	put_word(file, count);
	fwrite(elements, size, count, file);
	for (size_t padding = -(count * size) % 8; padding; padding--)
		fputc(0, file);
}

void run_save(const struct run *run, const char *path)
{
	FILE *file = fopen(path, "wb");

	if (!file)
		rig_fail("%s: %s", path, strerror(errno));
	put_word(file, RUN_MAGIC);
	put_array(file, run->blocks, run->block_count, sizeof(*run->blocks));
	put_array(file, run->mappings, run->mapping_count, sizeof(*run->mappings));
	for (size_t i = 0; i < run->thread_count; i++) {
		const struct run_thread *thread = &run->threads[i];

		put_word(file, thread->parent);
		put_word(file, thread->parent_step);
		put_array(file, thread->steps, thread->step_count, sizeof(*thread->steps));
	}
	if (ferror(file) | fclose(file))
		rig_fail("%s: %s", path, strerror(errno));
}

static uint64_t take_word(struct rig_span *file)
{
	return rig_u64_at(span_take(file, sizeof(uint64_t)).data);
}

static void *take_array(struct rig_span *file, uint64_t *count, size_t size)
{
	*count = take_word(file);
	return (void *)span_take(file, (*count * size + 7) / 8 * 8).data;
}

struct run *run_load(const char *path)
{
	struct run *run = rig_keep(rig_alloc(sizeof(*run)));
	struct rig_span file = rig_map_file(path);

	if (take_word(&file) != RUN_MAGIC)
		rig_fail("%s is not a run file", path);
	run->blocks = take_array(&file, &run->block_count, sizeof(*run->blocks));
	run->mappings = take_array(&file, &run->mapping_count, sizeof(*run->mappings));
	while (file.size) {
		struct run_thread *thread = RIG_APPEND(run->threads, run->thread_count);

		thread->parent = take_word(&file);
		thread->parent_step = take_word(&file);
		thread->steps = take_array(&file, &thread->step_count, sizeof(*thread->steps));
	}
	return run;
}

uint64_t run_instruction_count(const struct run *run)
{
	uint64_t count = 0;

	for (size_t thread = 0; thread < run->thread_count; thread++)
		for (size_t step = 0; step < run->threads[thread].step_count; step++)
			count += run->blocks[run->threads[thread].steps[step]].count;
	return count;
}

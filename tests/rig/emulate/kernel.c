#include "tests/rig/emulate/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "tests/rig/elf_facts.h"

#define KERNEL_SLIDE 0xffff800008000000ULL

static void write_image(struct scene *scene, const char *program, const char *image)
{
	struct elf_facts facts = elf_facts_of(program);
	uint32_t *code = rig_alloc(facts.code_size);
	struct tiny_elf elf = { .address = facts.code_address + KERNEL_SLIDE,
				.code = code,
				.code_count = facts.code_size / sizeof(*code) };

	memcpy(code, rig_map_file(program).data + facts.code_offset, facts.code_size);
	for (size_t i = 0; i < elf.code_count; i++)
		code[i] = code[i] == ASM_SVC ? ASM_ERET : code[i];
	scene_kernel(scene, image, elf, 0);
	free(code);
}

struct run_kernel *run_kernel_new(struct scene *scene, const struct run *run, const char *image,
				  uint64_t period)
{
	struct run_kernel *kernel = rig_keep(rig_alloc(sizeof(*kernel)));

	kernel->run = *run;
	kernel->run.blocks = rig_alloc(run->block_count * sizeof(*run->blocks));
	for (size_t i = 0; i < run->block_count; i++) {
		kernel->run.blocks[i] = run->blocks[i];
		kernel->run.blocks[i].address += KERNEL_SLIDE;
	}
	kernel->period = period;
	write_image(scene, run->mappings[0].path, image);
	return kernel;
}

struct run_step run_kernel_step(struct run_kernel *kernel)
{
	const struct run_thread *thread = kernel->run.threads;

	return run_step_at(&kernel->run, thread, kernel->position++ % thread->step_count);
}

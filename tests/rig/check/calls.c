#include "tests/rig/check/calls.h"

#include <stdlib.h>
#include <string.h>

#include "tests/rig/a64_asm.h"
#include "tests/rig/command.h"
#include "tests/rig/elf_facts.h"

static void add_symbol(struct run_functions *functions, char *line, uint64_t bias)
{
	uint64_t start = strtoull(line, &line, 16) + bias, size = strtoull(line, &line, 16);
	char *name = line + 3, *cold = strstr(name, " [clone .cold]");
	struct run_function *function =
		functions->count ? &functions->list[functions->count - 1] : NULL;

	if (!function || function->start != start) {
		function = RIG_APPEND(functions->list, functions->count);
		*function = (struct run_function){ .start = start, .end = start + size };
	}
	cold = cold ? cold : strstr(name, ".cold");
	cold = cold ? cold : strstr(name, ".__part.");
	if (cold)
		*cold = '\0';
	function->is_cold = cold;
	*RIG_APPEND(function->names, function->name_count) =
		line[1] == 'i' ? rig_format("%s@resolver", name) : name;
}

/* glibc calls those of memcpy __memcpy_generic, __memcpy_sve and so on. */
static void name_variants(struct run_functions *functions, const char *resolver)
{
	const char *name = rig_format("%.*s", (int)strcspn(resolver, "@"), resolver);
	const char *prefix = rig_format("__%s_", name);

	for (struct run_function *one = functions->list; one < functions->list + functions->count;
	     one++) {
		if (one->name_count == 1 && strncmp(one->names[0], prefix, strlen(prefix)) == 0)
			one->names[0] = name;
	}
}

struct run_functions run_symbols_of(const struct run *run)
{
	const struct run_mapping *program = &run->mappings[0];
	struct elf_facts facts = elf_facts_of(program->path);
	uint64_t bias = program->start - program->offset + facts.code_offset - facts.code_address;
	char *text =
		(char *)must(
			run_shell("aarch64-linux-gnu-nm -CSn '%s' | grep '^.\\{33\\} [tTwWi] '",
				  program->path))
			.out;
	struct run_functions functions = { 0 };

	for (char *line; (line = strsep(&text, "\n")) && *line;)
		add_symbol(&functions, line, bias);
	if (!functions.list)
		rig_fail("%s has no functions", program->path);
	for (size_t i = 0; i < functions.count; i++) {
		for (size_t k = 0; k < functions.list[i].name_count; k++) {
			if (strstr(functions.list[i].names[k], "@resolver"))
				name_variants(&functions, functions.list[i].names[k]);
		}
	}
	rig_keep(functions.list);
	return functions;
}

static int compare_address(const void *address, const void *item)
{
	const struct run_function *function = item;

	return (*(const uint64_t *)address >= function->end) -
	       (*(const uint64_t *)address < function->start);
}

struct run_function *run_function_at(const struct run_functions *functions, uint64_t address)
{
	return bsearch(&address, functions->list, functions->count, sizeof(*functions->list),
		       compare_address);
}

static void count_step(const struct run_functions *functions, struct run_step step)
{
	struct run_function *function = NULL, *next = run_function_at(functions, step.next);
	enum run_kind kind = step.block->kind;

	for (uint64_t at = step.block->address; at < run_block_end(step.block); at += 4) {
		if ((function = run_function_at(functions, at)))
			function->instructions++;
	}
	if (!next || !step.taken || kind == RUN_RETURN || step.block->last_opcode == ASM_BR(30))
		return;
	next->calls += kind == RUN_CALL || kind == RUN_INDIRECT_CALL ||
		       (step.next == next->start && next != function && !next->is_cold);
}

struct run_functions run_functions_of(const struct run *run)
{
	struct run_functions functions = run_symbols_of(run);

	for (size_t thread = 0; thread < run->thread_count; thread++) {
		for (uint64_t i = 0; i < run->threads[thread].step_count; i++)
			count_step(&functions, run_step_at(run, &run->threads[thread], i));
	}
	return functions;
}

bool run_function_is_called(const struct run_function *function, const char *name)
{
	for (size_t i = 0; i < function->name_count; i++) {
		if (strcmp(function->names[i], name) == 0)
			return true;
	}
	return false;
}

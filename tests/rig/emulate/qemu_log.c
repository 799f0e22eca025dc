/*
 * The lines that matter:
 *
 *	0x400584:  d65f03c0  ret			an instruction of a block being translated
 *	Trace 0: 0x7f.. [../0000000000400580/../..]	a block is entered
 *	Stopped execution of TB chain before ..		it was not entered after all
 *	77 mmap(..) = 0x..				a system call; its result may come later
 *	start_code 0x.., entry 0x..			where the program and its loader are
 */
#include "tests/rig/emulate/qemu_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/elf_facts.h"
#include "tests/rig/emulate/opcodes.h"

enum {
	PAGE = 0x1000,
	SLOT_BITS = 20,
	MAX_DESCRIPTORS = 64
};

struct qemu_log {
	struct run *run;
	const char *program;
	const char *sysroot;
	long *tids; /* the host's, for each thread of the run */
	size_t tid_count;
	uint64_t instructions, limit;
	bool is_cut;
	size_t thread; /* whose log is being read */
	struct run_block translating;
	const char *unfinished_call;
	const char *open_files[MAX_DESCRIPTORS];
	uint32_t slots[1 << SLOT_BITS]; /* hash table from an address to 1 + its block's index */
};

static void add_thread(struct qemu_log *log, long tid, uint64_t parent_step)
{
	*RIG_APPEND(log->tids, log->tid_count) = tid;
	*RIG_APPEND(log->run->threads, log->run->thread_count) =
		(struct run_thread){ .parent = log->thread, .parent_step = parent_step };
}

struct qemu_log *qemu_log_new(const char *program, const char *sysroot, long main_tid,
			      uint64_t limit)
{
	struct qemu_log *log = rig_alloc(sizeof(*log));

	log->run = rig_keep(rig_alloc(sizeof(*log->run)));
	log->program = program;
	log->sysroot = sysroot;
	log->limit = limit;
	add_thread(log, main_tid, 0);
	return log;
}

long qemu_log_next_tid(const struct qemu_log *log)
{
	return log->thread < log->tid_count ? log->tids[log->thread] : 0;
}

static struct run_thread *current_thread(const struct qemu_log *log)
{
	return &log->run->threads[log->thread];
}

/* Threads share translations, so a block may be entered before any log read has shown it. */
uint32_t qemu_log_block_at(struct qemu_log *log, uint64_t address)
{
	struct run *run = log->run;
	size_t slot = address * 0x9e3779b97f4a7c15ULL >> (64 - SLOT_BITS);

	for (; log->slots[slot]; slot = (slot + 1) % COUNT_OF(log->slots))
		if (run->blocks[log->slots[slot] - 1].address == address)
			return log->slots[slot] - 1;
	if (run->block_count > COUNT_OF(log->slots) / 2)
		rig_fail("the program has too many blocks");
	RIG_APPEND(run->blocks, run->block_count)->address = address;
	log->slots[slot] = run->block_count;
	return run->block_count - 1;
}

static void read_instruction(struct qemu_log *log, const char *line)
{
	struct run_block *block = &log->translating;
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	uint32_t opcode = strtoul(rest + 1, NULL, 16);
	bool moves_constant_to_x8 = (opcode & 0x7fe0001f) == 0x52800008;

	if (!block->count)
		*block = (struct run_block){ .address = address, .syscall = RUN_NO_SYSCALL };
	if (block->kind != RUN_PLAIN || address != run_block_end(block))
		rig_fail("the block at %#" PRIx64 " is not straight code", block->address);
	if (moves_constant_to_x8)
		block->syscall = opcode >> 5 & 0xffff;
	block->count++;
	block->last_opcode = opcode;
	block->kind = run_kind_of(opcode);
}

static void end_translation(struct qemu_log *log)
{
	uint32_t index = qemu_log_block_at(log, log->translating.address);
	struct run_block *block = &log->run->blocks[index];

	if (block->count && block->count != log->translating.count)
		rig_fail("the block at %#" PRIx64 " was translated in two ways", block->address);
	*block = log->translating;
	if (block->kind != RUN_SYSCALL)
		block->syscall = RUN_NO_SYSCALL;
	log->translating.count = 0;
}

static void read_entry(struct qemu_log *log, const char *line)
{
	struct run_thread *thread = current_thread(log);
	const char *slash = strchr(line, '/');

	if (!slash)
		rig_fail("no address in qemu's line %s", line);

	uint32_t index = qemu_log_block_at(log, strtoull(slash + 1, NULL, 16));
	const struct run_block *block = &log->run->blocks[index];

	*RIG_APPEND(thread->steps, thread->step_count) = index;
	log->instructions += block->count;
	/* A direct call needs no later step to say where it led. */
	log->is_cut = log->instructions >= log->limit && block->kind == RUN_CALL;
}

static const char *host_path(const struct qemu_log *log, const char *path)
{
	const char *inside = rig_format("%s%s", log->sysroot, path);

	return rig_absolute(access(inside, F_OK) ? path : inside);
}

static void add_mapping(struct qemu_log *log, const char *path, uint64_t start, uint64_t size,
			uint64_t offset)
{
	struct run_mapping *mapping = RIG_APPEND(log->run->mappings, log->run->mapping_count);
	uint64_t into_page = start % PAGE;

	mapping->start = start - into_page;
	mapping->offset = offset - into_page;
	mapping->size = (into_page + size + PAGE - 1) / PAGE * PAGE;
	mapping->step = log->thread ? 0 : current_thread(log)->step_count;
	snprintf(mapping->path, sizeof(mapping->path), "%s", path);
	snprintf(mapping->build_id, sizeof(mapping->build_id), "%s", elf_facts_of(path).build_id);
}

static void map_program(struct qemu_log *log, uint64_t start)
{
	struct elf_facts program = elf_facts_of(log->program);

	add_mapping(log, log->program, start, program.code_size, program.code_offset);
}

static void map_interpreter(struct qemu_log *log, uint64_t entry)
{
	const char *path = elf_facts_of(log->program).interpreter;

	if (!path)
		return;
	path = host_path(log, path);

	struct elf_facts loader = elf_facts_of(path);

	add_mapping(log, path, entry - loader.entry + loader.code_address, loader.code_size,
		    loader.code_offset);
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static uint64_t argument(const char *call, unsigned index)
{
	for (; index; index--) {
		call = strchr(call, ',');
		if (!call)
			rig_fail("a system call in qemu's log lacks an argument");
		call++;
	}
	return strtoull(call, NULL, 0);
}

static void finish_call(struct qemu_log *log, const char *call, int64_t result)
{
	const char *quote = strchr(call, '"');

	if (result < 0)
		return;
	if (starts_with(call, "openat(") && quote && result < MAX_DESCRIPTORS) {
		log->open_files[result] =
			rig_format("%.*s", (int)strcspn(quote + 1, "\""), quote + 1);
	} else if (starts_with(call, "clone(") && result) {
		add_thread(log, result, current_thread(log)->step_count);
	} else if (starts_with(call, "mmap(") && strstr(call, "PROT_EXEC")) {
		uint64_t descriptor = argument(call, 4);

		if (descriptor < MAX_DESCRIPTORS && log->open_files[descriptor])
			add_mapping(log, host_path(log, log->open_files[descriptor]), result,
				    argument(call, 1), argument(call, 5));
	}
}

static void read_call(struct qemu_log *log, const char *line)
{
	char *after_pid;

	if (strtol(line, &after_pid, 10) > 0 && *after_pid == ' ')
		log->unfinished_call = rig_format("%s", after_pid + 1);

	const char *result = strstr(line, " = ");

	if (result && log->unfinished_call) {
		finish_call(log, log->unfinished_call, strtoll(result + 3, NULL, 0));
		log->unfinished_call = NULL;
	}
}

bool qemu_log_take_code(struct qemu_log *log, const char *line)
{
	if (starts_with(line, "0x")) {
		read_instruction(log, line);
		return true;
	}
	if (log->translating.count)
		end_translation(log);
	if (!starts_with(line, "start_code "))
		return false;
	map_program(log, strtoull(strchr(line, ' '), NULL, 16));
	return true;
}

struct run *qemu_log_run(const struct qemu_log *log)
{
	return log->run;
}

static void read_line(struct qemu_log *log, const char *line)
{
	if (qemu_log_take_code(log, line) || log->is_cut)
		return;
	if (starts_with(line, "Trace "))
		read_entry(log, line);
	else if (starts_with(line, "Stopped execution"))
		current_thread(log)->step_count--;
	else if (starts_with(line, "entry "))
		map_interpreter(log, strtoull(strchr(line, ' '), NULL, 16));
	else
		read_call(log, line);
}

/* After a cut, the other threads' logs only show the code that they were first to run. */
bool qemu_log_read(struct qemu_log *log, FILE *file)
{
	char *line = NULL;
	size_t capacity = 0;

	while ((!log->is_cut || log->thread) && getline(&line, &capacity, file) > 0 &&
	       strchr(line, '\n'))
		read_line(log, line);
	free(line);
	log->translating.count = 0;
	log->thread++;
	return !log->is_cut;
}

static void check_block(const struct run *run, const struct run_block *block)
{
	if (!block->count)
		rig_fail("qemu did not disassemble the block at %#" PRIx64, block->address);
	for (size_t i = 0; i < run->mapping_count; i++)
		if (block->address - run->mappings[i].start < run->mappings[i].size)
			return;
	rig_fail("the code at %#" PRIx64 " comes from no file", block->address);
}

uint64_t run_direct_target(const struct run_block *block)
{
	uint32_t opcode = block->last_opcode;
	bool tests_a_bit = (opcode & 0x7e000000) == 0x36000000;
	unsigned bits = block->kind != RUN_CONDITIONAL ? 26 : tests_a_bit ? 14 : 19;
	uint32_t field = block->kind != RUN_CONDITIONAL ? opcode : opcode >> 5;
	int64_t distance = (int32_t)(field << (32 - bits)) >> (32 - bits);

	return run_block_end(block) - 4 + 4 * distance;
}

static bool is_possible(struct run_step step)
{
	if (step.block->kind == RUN_SYSCALL || (step.block->kind == RUN_CALL && !step.next))
		return true;
	if (step.block->kind >= RUN_INDIRECT_JUMP)
		return step.next;
	return step.next ==
	       (step.taken ? run_direct_target(step.block) : run_block_end(step.block));
}

static void check_thread(const struct run *run, const struct run_thread *thread)
{
	if (!thread->step_count)
		rig_fail("a thread executed nothing");
	for (size_t i = 0; i < thread->step_count; i++) {
		struct run_step step = run_step_at(run, thread, i);

		if (!is_possible(step))
			rig_fail("the block at %#" PRIx64 " cannot lead to %#" PRIx64,
				 step.block->address, step.next);
	}
}

struct run *qemu_log_finish(struct qemu_log *log)
{
	struct run *run = log->run;

	run->thread_count = log->is_cut ? 1 : run->thread_count;
	free(log->tids);
	free(log);
	for (size_t i = 0; i < run->block_count; i++)
		check_block(run, &run->blocks[i]);
	for (size_t i = 0; i < run->thread_count; i++)
		check_thread(run, &run->threads[i]);
	return run;
}

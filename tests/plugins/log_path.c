/*
 * A plugin for qemu-system-aarch64 that writes the paths of system_path.h:
 *
 *	-accel tcg,thread=single -icount shift=0 -plugin log_path.so,to=FIRST,to=SECOND
 *
 * Each start mark begins the next file. Between paths hardly an instruction is watched, so that
 * the machine boots at full speed.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/plugins/qemu_plugin.h"
#include "tests/rig/emulate/system_path.h"

/* That interface has no registers, exceptions or time. These are qemu's own functions, and GLib's.
 */
struct qemu_cpu;
struct byte_array {
	uint8_t *data;
	unsigned length;
};
typedef void level_hook(struct qemu_cpu *state, void *data);

extern _Thread_local struct qemu_cpu *current_cpu;
struct qemu_cpu *qemu_get_cpu(int index);
int64_t qemu_clock_get_ns(int clock);
int aarch64_cpu_gdb_read_register(struct qemu_cpu *state, struct byte_array *out, int number);
void arm_register_pre_el_change_hook(struct qemu_cpu *state, level_hook *hook, void *data);
void arm_register_el_change_hook(struct qemu_cpu *state, level_hook *hook, void *data);
struct byte_array *g_byte_array_new(void);
void g_byte_array_unref(struct byte_array *array);

enum {
	QEMU_CLOCK_VIRTUAL = 1,
	QEMU_CALLBACK_READS_REGISTERS = 1,
	REGISTER_ZERO = 31,
	REGISTER_PC = 32,
	REGISTER_PSTATE = 33,
	VECTOR_KIND = 0x180,
	VECTOR_IRQ = 0x80
};

#define MARK_OPCODE(mark) (0xd280001fU | (mark) << 5)
#define MSR_CONTEXTIDR 0xd518d020U /* with the source register in the low five bits */

struct instruction {
	uint64_t address;
	uint32_t opcode;
};

struct cpu {
	struct qemu_cpu *state;
	struct system_step step; /* under way, once it has an address */
	uint32_t opcode;	 /* of the last instruction that was watched */
	uint32_t context_id;
	uint64_t left_from; /* the PC before the level changed */
};

int qemu_plugin_version = 1;

static uint64_t plugin;
static char **next_argument;
static FILE *output;
static bool is_logging;
static uint64_t now_ns;
static struct cpu cpus[SYSTEM_CPUS];

static _Noreturn void fail(const char *why, uint64_t address)
{
	fprintf(stderr, "log_path: %s, at %#" PRIx64 "\n", why, address);
	_Exit(EXIT_FAILURE);
}

static uint64_t read_register(const struct cpu *cpu, int number)
{
	struct byte_array *bytes = g_byte_array_new();
	uint64_t value = 0;

	aarch64_cpu_gdb_read_register(cpu->state, bytes, number);
	memcpy(&value, bytes->data, bytes->length);
	g_byte_array_unref(bytes);
	return value;
}

/* The clock leaps when all CPUs sleep. Only a thread that runs no CPU may read it at any time. */
static void catch_up_with_clock(void)
{
	struct qemu_cpu *running = current_cpu;
	uint64_t clock;

	current_cpu = NULL;
	clock = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
	current_cpu = running;
	if (clock > now_ns)
		now_ns = clock;
}

static void begin_step(struct cpu *cpu, uint64_t address)
{
	cpu->step.address = address;
	cpu->step.count = 0;
	cpu->step.last_opcode = 0;
	cpu->step.tid = cpu->context_id;
}

static void end_step(struct cpu *cpu, uint64_t next, enum exception_number exception)
{
	cpu->step.next = next;
	cpu->step.exception = exception;
	cpu->step.end_ns = now_ns;
	if (fwrite_unlocked(&cpu->step, sizeof(cpu->step), 1, output) != 1)
		fail("the path cannot be written", next);
}

/* Accounts for what ran before the CPU came to this address. */
static void reach(struct cpu *cpu, uint64_t address)
{
	struct system_step *step = &cpu->step;
	enum run_kind kind = run_kind_of(step->last_opcode);
	int64_t surplus = (int64_t)(address - system_step_end(step)) / 4;

	if (kind != RUN_PLAIN && kind != RUN_SYSCALL) {
		end_step(cpu, address, 0);
		begin_step(cpu, address);
		return;
	}
	/* An instruction may have faulted. One that qemu runs again for a device goes unwatched. */
	if (surplus < -1 || surplus > 1)
		fail("a jump without a branch", address);
	step->count += surplus;
	now_ns += surplus;
}

static enum exception_number exception_at(const struct cpu *cpu, uint64_t vector, bool has_retired)
{
	bool touches_memory = (cpu->opcode & 0x0a000000) == 0x08000000 || /* loads and stores */
			      (cpu->opcode & 0xfffff000) == 0xd50b7000;	  /* dc, ic */

	if ((vector & VECTOR_KIND) == VECTOR_IRQ)
		return EXC_IRQ;
	if (has_retired)
		return run_kind_of(cpu->step.last_opcode) == RUN_SYSCALL ? EXC_CALL
									 : EXC_INSTRUCTION_FAULT;
	if ((cpu->opcode & 0xffe0001f) == ASM_BRK)
		return EXC_INSTRUCTION_DEBUG;
	return touches_memory ? EXC_DATA_FAULT : EXC_TRAP;
}

static void take_exception(struct cpu *cpu, uint64_t vector)
{
	uint64_t started = cpu->step.count ? system_step_end(&cpu->step) - 4 : 0;

	reach(cpu, cpu->left_from);
	end_step(cpu, cpu->left_from, exception_at(cpu, vector, cpu->left_from != started));
}

static void read_level(struct cpu *cpu)
{
	cpu->step.level = read_register(cpu, REGISTER_PSTATE) >> 2 & 3;
}

static void before_level_change(struct qemu_cpu *state, void *data)
{
	struct cpu *cpu = data;

	(void)state;
	if (is_logging)
		cpu->left_from = read_register(cpu, REGISTER_PC);
}

/* qemu calls these hooks for every exception and return, also within one level. */
static void after_level_change(struct qemu_cpu *state, void *data)
{
	struct cpu *cpu = data;
	uint64_t address;

	(void)state;
	if (!is_logging)
		return;
	address = read_register(cpu, REGISTER_PC);
	if (cpu->step.last_opcode == ASM_ERET)
		end_step(cpu, address, 0);
	else if (cpu->step.address)
		take_exception(cpu, address);
	begin_step(cpu, address);
	read_level(cpu);
}

static void log_instruction(struct cpu *cpu, const struct instruction *instruction)
{
	if (cpu->opcode == ASM_WFI)
		catch_up_with_clock();
	if (cpu->step.address)
		reach(cpu, instruction->address);
	else
		begin_step(cpu, instruction->address);
	cpu->step.count++;
	cpu->step.last_opcode = instruction->opcode;
	now_ns++;
}

static void translate(uint64_t id, struct qemu_plugin_tb *block);

/* Runs once qemu has dropped all translations, with the CPUs at rest. */
static void watch_anew(uint64_t id)
{
	is_logging = output;
	catch_up_with_clock();
	for (unsigned i = 0; i < SYSTEM_CPUS; i++) {
		cpus[i].step = (struct system_step){ .cpu = i };
		read_level(&cpus[i]);
	}
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
}

static void obey_mark(const struct instruction *mark)
{
	bool starts = mark->opcode == MARK_OPCODE(SYSTEM_MARK_START);

	if (starts ? output || !*next_argument : !output)
		fail("a mark out of turn", mark->address);
	if (!starts && fclose(output))
		fail("the path cannot be written", mark->address);
	output = starts ? fopen(*next_argument++ + strlen("to="), "wb") : NULL;
	if (starts && !output)
		fail("the path cannot be created", mark->address);
	is_logging = false;
	qemu_plugin_reset(plugin, watch_anew);
}

static bool is_mark(uint32_t opcode)
{
	return opcode == MARK_OPCODE(SYSTEM_MARK_START) || opcode == MARK_OPCODE(SYSTEM_MARK_STOP);
}

static bool writes_context_id(uint32_t opcode)
{
	return (opcode & ~31U) == MSR_CONTEXTIDR;
}

static void execute(unsigned index, void *data)
{
	const struct instruction *instruction = data;
	struct cpu *cpu = &cpus[index];

	if (!cpu->state) {
		cpu->state = qemu_get_cpu(index);
		arm_register_pre_el_change_hook(cpu->state, before_level_change, cpu);
		arm_register_el_change_hook(cpu->state, after_level_change, cpu);
	}
	if (is_logging)
		log_instruction(cpu, instruction);
	/* Registers are up to date only between blocks, and the write has ended one. */
	if (writes_context_id(cpu->opcode))
		cpu->context_id = cpu->opcode % 32 == REGISTER_ZERO
					  ? 0
					  : read_register(cpu, cpu->opcode % 32);
	cpu->opcode = instruction->opcode;
	if (is_mark(instruction->opcode))
		obey_mark(instruction);
}

static void translate(uint64_t id, struct qemu_plugin_tb *block)
{
	(void)id;
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		struct instruction found = { .address = qemu_plugin_insn_vaddr(insn) }, *kept;

		memcpy(&found.opcode, qemu_plugin_insn_data(insn), sizeof(found.opcode));
		/* The thread must be known when a path starts. Linux sets it just before an ISB. */
		if (!is_logging && !is_mark(found.opcode) && !writes_context_id(found.opcode) &&
		    found.opcode != ASM_ISB)
			continue;
		kept = malloc(sizeof(*kept));
		if (!kept)
			fail("out of memory", found.address);
		*kept = found;
		qemu_plugin_register_vcpu_insn_exec_cb(insn, execute, QEMU_CALLBACK_READS_REGISTERS,
						       kept);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	plugin = id;
	next_argument = calloc(argc + 1, sizeof(*argv));
	if (!next_argument)
		return -1;
	memcpy(next_argument, argv, argc * sizeof(*argv));
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}

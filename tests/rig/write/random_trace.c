#include "tests/rig/write/random_trace.h"

#include <inttypes.h>
#include <string.h>

#include "tests/rig/random.h"
#include "tests/rig/write/etm_script.h"

enum {
	REGION_LENGTH = 400, /* in instructions */
	THREADS = 3,
	RETURN_STACK_DEPTH = 15,
	UNMAPPED = 0x300000
};

/* Placed so that moving between them takes every size of address packet. */
static const uint64_t regions[] = { 0x400000, 0x40fe00, 0x7000000, 0xffff9a5c0000 };

enum kind {
	PLAIN,
	BARRIER,
	CONDITIONAL,
	JUMP,
	CALL,
	INDIRECT_JUMP,
	INDIRECT_CALL,
	RETURN
};

struct instruction {
	enum kind kind;
	uint64_t target; /* of a direct branch */
};

struct walk {
	uint64_t random_state;
	unsigned calm; /* how many times rarer the odd things are */
	unsigned timestamp_steps;
	bool time_runs_back;
	bool has_markers;
	struct instruction code[COUNT_OF(regions)][REGION_LENGTH];
	struct scene *scene;
	struct etm_writer *etm;
	struct blob expected;

	uint64_t address;
	unsigned el;
	uint64_t ticks;
	uint64_t returns[RETURN_STACK_DEPTH];
	unsigned return_count;
	bool target_is_implied; /* by the return stack, until the next atom or exception */
};

static unsigned below(struct walk *walk, unsigned limit)
{
	return random_below(&walk->random_state, limit);
}

static bool one_in(struct walk *walk, unsigned count)
{
	return !below(walk, count);
}

static bool rarely(struct walk *walk, unsigned count)
{
	return one_in(walk, count * walk->calm);
}

static uint32_t encode(struct walk *walk, enum kind kind, int64_t distance)
{
	const uint32_t choices[][4] = {
		[PLAIN] = { ASM_NOP, ASM_LDR, ASM_MRS, ASM_WFI },
		[BARRIER] = { ASM_ISB, ASM_ISB, ASM_ISB, ASM_ISB },
		[CONDITIONAL] = { ASM_B_NE(distance), ASM_CBZ(3, distance), ASM_CBNZ(9, distance),
				  ASM_TBZ(1, 7, distance) },
		[JUMP] = { ASM_B(distance), ASM_B(distance), ASM_B(distance), ASM_B(distance) },
		[CALL] = { ASM_BL(distance), ASM_BL(distance), ASM_BL(distance), ASM_BL(distance) },
		[INDIRECT_JUMP] = { ASM_BR(1), ASM_BR(16), ASM_BR(17), ASM_BR(30) },
		[INDIRECT_CALL] = { ASM_BLR(1), ASM_BLR(8), ASM_BLR(30), ASM_BLRAAZ(2) },
		[RETURN] = { ASM_RET, ASM_RET, ASM_RET, ASM_RETAA },
	};

	return choices[kind][below(walk, 4)];
}

static enum kind random_kind(struct walk *walk)
{
	static const enum kind branches[] = {
		CONDITIONAL, CONDITIONAL, CONDITIONAL,	 CONDITIONAL,	CONDITIONAL, BARRIER, JUMP,
		CALL,	     CALL,	  INDIRECT_JUMP, INDIRECT_CALL, RETURN,	     RETURN
	};

	return one_in(walk, 3) ? branches[below(walk, COUNT_OF(branches))] : PLAIN;
}

static void map_region(struct walk *walk, size_t region)
{
	uint32_t opcodes[REGION_LENGTH];

	for (size_t i = 0; i < REGION_LENGTH; i++) {
		/* Nothing runs off the end. */
		enum kind kind = i + 1 < REGION_LENGTH ? random_kind(walk) : INDIRECT_JUMP;
		int64_t distance = 4 * ((int64_t)below(walk, REGION_LENGTH) - (int64_t)i);

		if (kind == CALL && rarely(walk, 20))
			distance = 0x100000;
		opcodes[i] = encode(walk, kind, distance);
		walk->code[region][i] =
			(struct instruction){ kind, regions[region] + 4 * i + distance };
	}
	scene_map(walk->scene, rig_format("region-%zu", region),
		  (struct tiny_elf){ .address = regions[region],
				     .code = opcodes,
				     .code_count = REGION_LENGTH });
}

/* Returns NULL outside the program. */
static const struct instruction *instruction_at(const struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(regions); i++)
		if (address - regions[i] < 4 * REGION_LENGTH)
			return &walk->code[i][(address - regions[i]) / 4];
	return NULL;
}

static uint64_t random_address(struct walk *walk)
{
	size_t region = below(walk, COUNT_OF(regions));

	return regions[region] + 4 * below(walk, REGION_LENGTH);
}

static uint64_t random_target(struct walk *walk)
{
	const struct etm_writer *etm = walk->etm;

	if (rarely(walk, 40))
		return UNMAPPED;
	if (one_in(walk, 4))
		return etm->history[below(walk, etm->history_count)].address;
	return random_address(walk);
}

static enum address_form random_form(struct walk *walk, uint64_t address)
{
	uint64_t changed = address ^ walk->etm->history[0].address;

	if (one_in(walk, 2))
		return ADDRESS_BEST;
	if (!(changed >> 17) && one_in(walk, 2))
		return ADDRESS_SHORT_2;
	return changed >> 32 || one_in(walk, 2) ? ADDRESS_LONG_64 : ADDRESS_LONG_32;
}

static void go_to(struct walk *walk, uint64_t address)
{
	walk->address = address;
	etm_address_as(walk->etm, address, random_form(walk, address));
}

static struct pe_context new_context(struct walk *walk)
{
	walk->el = below(walk, 2);
	if (walk->scene->options.context_ids)
		walk->scene->now.tid = APP_PID + below(walk, THREADS);
	return current_context(walk->scene, walk->el);
}

static void execute_until(struct walk *walk, uint64_t end)
{
	for (; walk->address < end; walk->address += 4)
		blob_printf(&walk->expected, "%d %s %" PRIx64 "\n", walk->scene->now.tid,
			    walk->el ? "kernel" : "user", walk->address);
	walk->target_is_implied = false;
}

/* Returns the address of the first instruction from here on that takes an atom. */
static uint64_t next_waypoint(const struct walk *walk, uint64_t address)
{
	while (instruction_at(walk, address)->kind == PLAIN)
		address += 4;
	return address;
}

static void put_timing(struct walk *walk)
{
	const struct scene_options *options = &walk->scene->options;
	unsigned magnitude = 1U << below(walk, 12);
	unsigned cycles = options->cycle_threshold + below(walk, magnitude);

	if (options->cycle_threshold && one_in(walk, 3)) {
		if (one_in(walk, 20))
			etm_cycles_unknown(walk->etm);
		else
			etm_cycles(walk->etm, cycles);
	}
	/* So some timestamps get no marker, and some several. */
	if (options->timestamps && walk->has_markers && one_in(walk, 3))
		etm_timestamp_marker(walk->etm);
	if (!options->timestamps || !one_in(walk, walk->calm > 1 ? walk->timestamp_steps : 8))
		return;
	walk->ticks += below(walk, walk->calm > 1 ? (magnitude / 64 + 2) * walk->timestamp_steps
						  : magnitude * 64);
	if (walk->time_runs_back && one_in(walk, 3000))
		walk->ticks -= below(walk, 500);
	if (options->cycle_threshold && one_in(walk, 2))
		etm_timestamp_cycles(walk->etm, walk->ticks, cycles);
	else
		etm_timestamp(walk->etm, walk->ticks);
}

static void put_exception_handler(struct walk *walk)
{
	walk->address = random_address(walk);
	if (one_in(walk, 3)) {
		walk->return_count = 0;
		etm_resume(walk->etm, walk->address, new_context(walk));
	} else if (one_in(walk, 2)) {
		etm_address_context(walk->etm, walk->address, new_context(walk));
	} else {
		etm_context(walk->etm, new_context(walk));
		go_to(walk, walk->address);
	}
}

static enum exception_number random_exception(struct walk *walk)
{
	static const enum exception_number numbers[] = {
		EXC_CALL, EXC_TRAP, EXC_DATA_FAULT, EXC_IRQ, EXC_FIQ, EXC_INSTRUCTION_FAULT
	};

	return numbers[below(walk, COUNT_OF(numbers))];
}

static void take_exception(struct walk *walk)
{
	unsigned room = (next_waypoint(walk, walk->address) - walk->address) / 4;

	execute_until(walk, walk->address + 4 * below(walk, room + 1));
	etm_exception(walk->etm, random_exception(walk), walk->address);
	put_exception_handler(walk);
}

static void push_return(struct walk *walk, uint64_t address)
{
	if (!walk->scene->options.return_stack)
		return;
	if (walk->return_count == RETURN_STACK_DEPTH)
		memmove(walk->returns, walk->returns + 1, --walk->return_count * sizeof(address));
	walk->returns[walk->return_count++] = address;
}

static void take_indirect_branch(struct walk *walk, enum kind kind)
{
	if (kind == RETURN && walk->return_count && !one_in(walk, 8)) {
		walk->address = walk->returns[--walk->return_count];
		walk->target_is_implied = true;
	} else if (!walk->scene->options.return_stack && rarely(walk, 30)) {
		/* With a return stack, OpenCSD 1.3.3 would pop it here. */
		etm_exception_at_target(walk->etm, random_exception(walk), random_address(walk));
		put_exception_handler(walk);
	} else {
		go_to(walk, random_target(walk));
	}
}

/* The branch has just been executed. */
static void take_branch(struct walk *walk, const struct instruction *branch)
{
	if (branch->kind == CALL || branch->kind == INDIRECT_CALL)
		push_return(walk, walk->address);
	if (branch->kind >= INDIRECT_JUMP)
		take_indirect_branch(walk, branch->kind);
	else if (walk->scene->options.branch_broadcast)
		go_to(walk, branch->target);
	else
		walk->address = branch->target;
}

static void run_to_atom(struct walk *walk)
{
	uint64_t waypoint = next_waypoint(walk, walk->address);
	const struct instruction *branch = instruction_at(walk, waypoint);
	bool taken = branch->kind != CONDITIONAL || one_in(walk, 2);

	execute_until(walk, waypoint + 4);
	etm_atom(walk->etm, taken);
	if (one_in(walk, 10))
		etm_bytes(walk->etm);
	if (taken && branch->kind != BARRIER)
		take_branch(walk, branch);
}

static void run_to_source_address(struct walk *walk)
{
	uint64_t waypoint = next_waypoint(walk, walk->address);

	while (instruction_at(walk, waypoint)->kind == CONDITIONAL && !one_in(walk, 4))
		waypoint = next_waypoint(walk, waypoint + 4);

	const struct instruction *branch = instruction_at(walk, waypoint);

	if (branch->kind == BARRIER)
		return;
	execute_until(walk, waypoint + 4);
	etm_source_address(walk->etm, waypoint, random_form(walk, waypoint));
	take_branch(walk, branch);
}

static void run_missing_code(struct walk *walk)
{
	for (unsigned atoms = below(walk, 30); atoms; atoms--)
		etm_atom(walk->etm, !one_in(walk, 4));
	etm_atom(walk->etm, true);
	walk->return_count = 0;
	go_to(walk, random_address(walk));
}

static void start_anywhere(struct walk *walk)
{
	walk->address = random_address(walk);
	etm_start(walk->etm, walk->address, new_context(walk));
}

static void end_aux_record(struct walk *walk)
{
	walk->scene->now.time = ++walk->ticks;
	scene_aux(walk->scene, 0);
}

/* Each of these empties the return stack. */
static void interrupt_trace(struct walk *walk)
{
	switch (below(walk, 5)) {
	case 0:
		etm_overflow(walk->etm);
		start_anywhere(walk);
		break;
	case 1:
		end_aux_record(walk);
		start_anywhere(walk);
		break;
	case 2:
		walk->address = random_address(walk);
		etm_resume(walk->etm, walk->address, new_context(walk));
		break;
	default:
		etm_sync(walk->etm, walk->address, current_context(walk->scene, walk->el));
	}
	walk->return_count = 0;
	walk->target_is_implied = false;
}

static void take_step(struct walk *walk)
{
	bool is_ete = walk->scene->options.unit == UNIT_ETE;

	if (!instruction_at(walk, walk->address))
		run_missing_code(walk);
	else if (rarely(walk, 60))
		interrupt_trace(walk);
	else if (rarely(walk, 30))
		take_exception(walk);
	/* OpenCSD 1.3.3 does not pop the return stack at a source address. */
	else if (is_ete && !walk->target_is_implied && rarely(walk, 8))
		run_to_source_address(walk);
	else
		run_to_atom(walk);
	put_timing(walk);
}

static struct scene_options random_options(struct walk *walk)
{
	struct scene_options options = { .kernel = true, .record_times = true };

	options.unit = one_in(walk, 2) ? UNIT_ETE : UNIT_ETMV4;
	options.raw = one_in(walk, 2);
	options.per_cpu = options.context_ids = one_in(walk, 2);
	options.virtual_time = one_in(walk, walk->calm > 1 ? 6 : 2) == (walk->calm == 1);
	options.cycle_threshold = one_in(walk, 3) ? 1 + below(walk, 300) : 0;
	options.return_stack = one_in(walk, 2);
	options.branch_broadcast = !options.return_stack && one_in(walk, 2);
	return options;
}

static const char *record(struct walk walk, uint64_t seed, unsigned steps)
{
	walk.random_state = seed;
	walk.scene = scene_new(random_options(&walk));
	walk.has_markers = seed % 7 < 3;
	if (walk.has_markers)
		use_timestamp_markers(walk.scene);
	walk.etm = scene_etm(walk.scene);
	walk.etm->timestamp_bytes = walk.calm > 1 && seed % 4 == 0 ? seed / 4 % 9 : 0;
	scene_process(walk.scene, APP_PID, "random");
	for (int i = 1; i < THREADS; i++)
		scene_thread(walk.scene, APP_PID + i, "random");
	for (size_t i = 0; i < COUNT_OF(regions); i++)
		map_region(&walk, i);
	start_anywhere(&walk);
	while (steps--)
		take_step(&walk);
	end_aux_record(&walk);
	scene_finish(walk.scene);
	return blob_to_text(&walk.expected);
}

const char *record_random_trace(uint64_t seed, unsigned steps)
{
	return record((struct walk){ .calm = 1, .ticks = 1000 }, seed, steps);
}

const char *record_calm_trace(uint64_t seed, unsigned steps)
{
	static const unsigned timestamp_steps[] = { 1, 2, 2, 5, 300 };
	/* The timestamps soon carry into their fifth byte. */
	const struct walk walk = { .calm = 100,
				   .ticks = (1 << 28) - 50000,
				   .timestamp_steps =
					   timestamp_steps[seed % COUNT_OF(timestamp_steps)],
				   .time_runs_back = seed % 3 == 0 };

	return record(walk, seed, steps);
}

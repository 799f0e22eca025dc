#include "tests/rig/emulate/spe_model.h"

#include <inttypes.h>

#include "tests/rig/random.h"

#define HEAP_START 0xaaab00000000ULL
#define RAM_START 0x80000000ULL

enum {
	L1_MISSED = SPE_L1_ACCESS | SPE_L1_MISS,
	/* Among the levels. */
	FROM_L1 = 0,
	FROM_LLC = 3,
	FROM_RAM = 4,
};

/* Where data comes from on a Neoverse core. The shares add up to 100. */
static const struct level {
	unsigned share;
	unsigned source;
	uint64_t events;
	unsigned latency;
	uint32_t footprint;
} levels[] = {
	{ 80, 0x0, SPE_L1_ACCESS, 4, 1 << 15 },
	{ 10, 0x8, L1_MISSED, 11, 1 << 19 },
	{ 2, 0x9, L1_MISSED | SPE_LLC_ACCESS, 60, 1 << 10 },
	{ 4, 0xb, L1_MISSED | SPE_LLC_ACCESS, 80, 1 << 24 },
	{ 3, 0xe, L1_MISSED | SPE_LLC_ACCESS | SPE_LLC_MISS | SPE_TLB_MISS, 250, 1 << 30 },
	{ 1, 0xd, L1_MISSED | SPE_LLC_ACCESS | SPE_LLC_MISS | SPE_REMOTE, 600, 1 << 30 },
};

struct spe_model spe_model_of(const struct run *run, bool states_calls)
{
	struct spe_model model = {
		.run = run,
		.states_calls = states_calls,
		.files = rig_keep(rig_alloc(run->mapping_count * sizeof(*model.files))),
	};

	for (size_t i = 0; i < run->mapping_count; i++)
		model.files[i] = rig_map_file(run->mappings[i].path);
	return model;
}

static uint32_t opcode_at(const struct spe_model *model, uint64_t address)
{
	for (size_t i = 0; i < model->run->mapping_count; i++) {
		const struct run_mapping *mapping = &model->run->mappings[i];
		struct rig_span file = model->files[i];

		if (address - mapping->start >= mapping->size)
			continue;
		span_take(&file, address - mapping->start + mapping->offset);
		return rig_u32_at(span_take(&file, sizeof(uint32_t)).data);
	}
	rig_fail("the run maps nothing at %#" PRIx64, address);
}

static bool accesses_memory(uint32_t opcode)
{
	return (opcode & 0x0a000000) == 0x08000000;
}

static bool is_load(uint32_t opcode)
{
	bool is_literal = (opcode & 0x3b000000) == 0x18000000;
	bool extends_sign = (opcode & 0x3cc00000) == 0x38800000;

	return is_literal || extends_sign || opcode & 1 << 22;
}

static void describe_level(struct spe_model *model, struct spe_op *op, const struct level *level,
			   bool misses_tlb)
{
	op->events =
		(level->events & ~SPE_TLB_MISS) | SPE_TLB_ACCESS | (misses_tlb ? SPE_TLB_MISS : 0);
	op->latency += level->latency + random_below(&model->random_state, level->latency);
	op->translation_latency = misses_tlb ? 30 : 1;
	op->source = op->operation == SPE_LOAD ? SPE_SOURCE(level->source) : 0;
}

static void make_up_access(struct spe_model *model, struct spe_op *op)
{
	const struct level *level = levels;

	for (unsigned roll = random_below(&model->random_state, 100); roll >= level->share; level++)
		roll -= level->share;

	uint64_t offset = random_below(&model->random_state, level->footprint) & ~7U;

	op->address = HEAP_START + offset;
	op->physical = RAM_START + offset;
	describe_level(model, op, level, level->events & SPE_TLB_MISS);
}

static void describe_access(struct spe_model *model, struct spe_op *op, bool loads)
{
	const struct access *access;

	op->operation = loads ? SPE_LOAD : SPE_STORE;
	if (!model->accesses.count) {
		make_up_access(model, op);
		return;
	}
	access = accesses_pick(model->accesses, op->pc,
			       random_below(&model->random_state, UINT32_MAX));
	if (!access) /* a prefetch */
		return;
	op->address = access->address;
	describe_level(model, op,
		       &levels[access->misses_llc  ? FROM_RAM
			       : access->misses_l1 ? FROM_LLC
						   : FROM_L1],
		       access->misses_tlb);
}

static void describe_branch(struct spe_model *model, struct spe_op *op, struct run_step step)
{
	static const unsigned payloads[] = {
		[RUN_CONDITIONAL] = SPE_CONDITIONAL | SPE_IS_NEITHER,
		[RUN_JUMP] = SPE_IS_NEITHER,
		[RUN_CALL] = SPE_IS_CALL,
		[RUN_INDIRECT_JUMP] = SPE_INDIRECT | SPE_IS_NEITHER,
		[RUN_INDIRECT_CALL] = SPE_INDIRECT | SPE_IS_CALL,
		[RUN_RETURN] = SPE_INDIRECT | SPE_IS_RETURN,
	};

	op->operation = SPE_BRANCH | payloads[step.block->kind];
	if (!model->states_calls)
		op->operation &= ~SPE_IS_NEITHER;
	op->target = step.next;
	if (!step.taken)
		op->events |= SPE_NOT_TAKEN;
	if (op->operation & (SPE_CONDITIONAL | SPE_INDIRECT) &&
	    !random_below(&model->random_state, 16))
		op->events |= SPE_MISPREDICTED;
}

struct spe_op spe_model_op(struct spe_model *model, struct run_step step, uint32_t index)
{
	struct spe_op op = { .pc = step.block->address + 4 * (uint64_t)index,
			     .issue_latency = 1 + random_below(&model->random_state, 8) };
	uint32_t opcode = opcode_at(model, op.pc);

	op.latency = op.issue_latency + 1;
	if (index + 1 == step.block->count && step.block->kind >= RUN_CONDITIONAL)
		describe_branch(model, &op, step);
	else if (accesses_memory(opcode))
		describe_access(model, &op, is_load(opcode));
	return op;
}

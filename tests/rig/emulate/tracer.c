#include "tests/rig/emulate/tracer.h"

#include <string.h>

enum {
	SYNC_PERIOD = 4096
};

static void put_timestamp(struct run_tracer *tracer)
{
	if (tracer->options->timestamps)
		etm_timestamp(tracer->etm, tracer->ticks);
	tracer->last_timestamp = tracer->ticks;
	tracer->atoms = 0;
}

static void put_cycles(struct run_tracer *tracer)
{
	unsigned threshold = tracer->options->cycle_threshold;

	if (threshold && tracer->cycles >= threshold) {
		etm_cycles(tracer->etm, tracer->cycles);
		tracer->cycles = 0;
	}
}

void run_tracer_start(struct run_tracer *tracer, uint64_t address)
{
	etm_start(tracer->etm, address, tracer->context);
	put_timestamp(tracer);
}

void run_tracer_stop(struct run_tracer *tracer)
{
	put_timestamp(tracer);
}

static bool sync_is_due(const struct run_tracer *tracer)
{
	return tracer->etm->bytes.size - tracer->last_sync >= SYNC_PERIOD;
}

static void put_sync(struct run_tracer *tracer, uint64_t address)
{
	tracer->last_sync = etm_bytes(tracer->etm)->size;
	tracer->return_count = 0;
	etm_sync(tracer->etm, address, tracer->context);
	put_timestamp(tracer);
}

static void push_return(struct run_tracer *tracer, uint64_t address)
{
	if (tracer->return_count == COUNT_OF(tracer->returns))
		memmove(tracer->returns, tracer->returns + 1,
			--tracer->return_count * sizeof(*tracer->returns));
	tracer->returns[tracer->return_count++] = address;
}

static bool pop_return_if(struct run_tracer *tracer, uint64_t address)
{
	if (!tracer->return_count || tracer->returns[tracer->return_count - 1] != address)
		return false;
	tracer->return_count--;
	return true;
}

/*
 * A decoder applies the return stack at the next atom, so a sync or a stop needs the address.
 * Returns whether it wrote one.
 */
static bool put_target(struct run_tracer *tracer, struct run_step step, bool atom_follows)
{
	const struct scene_options *options = tracer->options;
	enum run_kind kind = step.block->kind;
	bool is_call = kind == RUN_CALL || kind == RUN_INDIRECT_CALL;
	bool needs_address = options->branch_broadcast ||
			     (kind >= RUN_INDIRECT_JUMP &&
			      (is_call || !atom_follows || !pop_return_if(tracer, step.next)));

	if (needs_address)
		etm_address(tracer->etm, step.next);
	if (is_call && options->return_stack && !options->branch_broadcast)
		push_return(tracer, run_block_end(step.block));
	return needs_address;
}

static bool timestamp_is_due(const struct run_tracer *tracer, bool after_address)
{
	if (tracer->timestamp_atoms)
		return after_address || tracer->atoms >= tracer->timestamp_atoms;
	return tracer->ticks - tracer->last_timestamp >= tracer->timestamp_period;
}

static void put_branch(struct run_tracer *tracer, struct run_step step, bool is_last)
{
	bool syncs = !is_last && sync_is_due(tracer), has_address;

	etm_atom(tracer->etm, step.taken || step.block->kind == RUN_ISB);
	tracer->atoms++;
	has_address = step.taken && step.next && put_target(tracer, step, !is_last && !syncs);
	put_cycles(tracer);
	if (syncs)
		put_sync(tracer, step.next);
	else if (timestamp_is_due(tracer, has_address) && !is_last)
		put_timestamp(tracer);
}

static void spend(struct run_tracer *tracer, uint32_t instructions)
{
	tracer->ticks += instructions;
	tracer->cycles += instructions;
	tracer->instructions += instructions;
}

static void change_level(struct run_tracer *tracer, unsigned level, uint64_t address)
{
	tracer->context.el = level;
	etm_address_context(tracer->etm, address, tracer->context);
	put_cycles(tracer);
	put_timestamp(tracer);
}

/* From the exception to the `eret`, which leads to `address`. */
static void put_kernel(struct run_tracer *tracer, uint64_t address)
{
	struct run_step step = run_kernel_step(tracer->kernel);

	change_level(tracer, 1, step.block->address);
	for (; step.block->kind != RUN_SYSCALL; step = run_kernel_step(tracer->kernel)) {
		spend(tracer, step.block->count);
		if (step.block->kind != RUN_PLAIN)
			put_branch(tracer, step, false);
	}
	spend(tracer, step.block->count);
	etm_atom(tracer->etm, true);
	if (tracer->options->unit != UNIT_ETE)
		etm_exception_return(tracer->etm);
	change_level(tracer, 0, address);
	tracer->kernel->left_at = tracer->ticks;
}

static void put_syscall(struct run_tracer *tracer, struct run_step step, bool is_last)
{
	etm_exception(tracer->etm, EXC_CALL, run_block_end(step.block));
	put_cycles(tracer);
	if (is_last)
		return;
	if (tracer->kernel) {
		put_kernel(tracer, step.next);
		return;
	}
	put_timestamp(tracer);
	tracer->ticks += RUN_SYSCALL_TICKS;
	tracer->return_count = 0;
	etm_resume(tracer->etm, step.next, tracer->context);
	put_timestamp(tracer);
}

/* The program has no `svc` there, so the instruction before the block's last stands for one. */
static void put_extra_syscall(struct run_tracer *tracer, const struct run_block *block)
{
	uint64_t address = run_block_end(block) - 4;

	etm_exception(tracer->etm, EXC_CALL, address);
	put_kernel(tracer, address);
}

void run_tracer_step(struct run_tracer *tracer, struct run_step step, bool is_last)
{
	spend(tracer, step.block->count - 1);
	if (tracer->kernel && step.block->count > 1 &&
	    tracer->ticks - tracer->kernel->left_at >= tracer->kernel->period)
		put_extra_syscall(tracer, step.block);
	spend(tracer, 1);
	if (step.block->kind == RUN_SYSCALL)
		put_syscall(tracer, step, is_last);
	else if (step.block->kind != RUN_PLAIN)
		put_branch(tracer, step, is_last);
}

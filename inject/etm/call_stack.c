#include "inject/etm/call_stack.h"

#include "inject/code/landing_pads.h"
#include "inject/output/branch_types.h"

#define KEY_BY_CPU BIT64(32)
#define KEY_OF_GUEST BIT64(33)

enum {
	MAX_FRAMES = 65536,
	MAX_SEARCH = 1024,
	MAX_LANDINGS_PER_FRAME = 256,
	/* The kernel steps back to restart a system call, and on after emulating an instruction. */
	RESUME_SLACK = 4,
	MIN_NEW_STACKS = 256, /* between two searches for some to free */
};

static void free_stack(void *value)
{
	struct call_stack *stack = value;

	if (stack->activations)
		stack->free_activations(stack->activations);
	vec_free(&stack->frames);
	vec_free(&stack->landings);
	free(stack);
}

void call_stacks_free(struct call_stacks *stacks)
{
	table_free(&stacks->by_thread, free_stack);
}

/* Every CPU has an idle thread 0 of its own, and a guest's stack is not its host thread's. */
static uint64_t key_of(const struct site *site, uint32_t cpu)
{
	bool by_cpu = site->tid == 0 || site->tid == NO_TASK;

	return (by_cpu ? KEY_BY_CPU | cpu : site->tid) |
	       (mode_is_guest(site->mode) ? KEY_OF_GUEST : 0);
}

struct call_stack *call_stacks_at(struct call_stacks *stacks, const struct site *site, uint32_t cpu)
{
	struct call_stack *stack =
		table_get_or_add(&stacks->by_thread, key_of(site, cpu), sizeof(*stack));
	bool names_program = site->mode == MODE_USER && site->space_born;

	if (stack->epoch != stacks->epoch || stack->thread_born != site->thread_born ||
	    (names_program && stack->space_born && stack->space_born != site->space_born)) {
		stack->frames.count = stack->landings.count = stack->low_water = 0;
		stack->dropped = SIZE_MAX;
		stack->was_lost =
			stack->epoch != stacks->epoch && stack->thread_born == site->thread_born;
		stack->paused_at = stack->space_born = 0;
	}
	stack->was_used = true;
	stack->epoch = stacks->epoch;
	stack->thread_born = site->thread_born;
	if (names_program)
		stack->space_born = site->space_born;
	return stack;
}

/* A thread runs on in the kernel after its EXIT record, so a stack that was used lately stays. */
static bool is_needed(uint64_t key, const struct call_stack *stack, struct sideband *sideband,
		      struct viewpoint view)
{
	return stack->holders || stack->was_used || key & KEY_BY_CPU ||
	       !sideband_has_exited(sideband, (uint32_t)key, stack->thread_born, view);
}

void call_stacks_free_exited(struct call_stacks *stacks, struct sideband *sideband,
			     struct viewpoint view)
{
	struct table kept = { 0 };

	if (stacks->by_thread.count - stacks->kept < max64(MIN_NEW_STACKS, stacks->kept / 4))
		return;
	table_for_each(slot, &stacks->by_thread) {
		struct call_stack *stack = slot->value;

		if (is_needed(slot->key, stack, sideband, view)) {
			stack->was_used = false;
			table_put(&kept, slot->key, stack);
		} else {
			free_stack(stack);
		}
	}
	table_free(&stacks->by_thread, NULL);
	stacks->by_thread = kept;
	stacks->kept = kept.count;
}

static void drop_oldest(struct call_stack *stack, size_t count)
{
	stack->frames.count -= count;
	stack->low_water -= min64(stack->low_water, count);
	stack->dropped += min64(count, SIZE_MAX - stack->dropped);
	memmove(stack->frames.items, stack->frames.items + count,
		stack->frames.count * sizeof(*stack->frames.items));
	stack->landings.count = 0;
}

/* Trace with many gaps piles up frames behind barriers, of which the oldest are of no more use. */
static void make_room(struct call_stack *stack)
{
	size_t count = stack->frames.count;

	for (size_t i = count / 2; count / 2 >= MAX_SEARCH && i > count / 4; i--) {
		if (stack->frames.items[i].kind == FRAME_BARRIER) {
			drop_oldest(stack, i);
			return;
		}
	}
	if (count >= MAX_FRAMES)
		drop_oldest(stack, count / 2);
	else
		vec_reserve(&stack->frames, count + 1);
}

void call_stack_push(struct call_stack *stack, enum frame_kind kind, enum cpu_mode mode,
		     uint64_t address)
{
	if (stack->frames.count == stack->frames.capacity)
		make_room(stack);
	stack->frames.items[stack->frames.count++] =
		(struct frame){ address, (uint8_t)kind, (uint8_t)mode };
}

static bool top_is(const struct call_stack *stack, enum frame_kind kind)
{
	return stack->frames.count && vec_last(&stack->frames)->kind == kind;
}

static void drop_landings_from(struct call_stack *stack, size_t depth)
{
	while (stack->landings.count && vec_last(&stack->landings)->depth >= depth)
		stack->landings.count--;
}

static void pop_to(struct call_stack *stack, size_t depth)
{
	stack->frames.count = depth;
	stack->low_water = min64(stack->low_water, depth);
	drop_landings_from(stack, depth + 1);
}

static void add_landing(struct call_stack *stack, uint64_t address)
{
	const struct landing *landings = stack->landings.items;
	size_t depth = stack->frames.count, count = stack->landings.count;

	for (size_t i = count; i && landings[i - 1].depth == depth; i--) {
		if (landings[i - 1].address == address || count - i >= MAX_LANDINGS_PER_FRAME)
			return;
	}
	*vec_add(&stack->landings) = (struct landing){ address, depth };
}

static bool land(struct call_stack *stack, uint64_t target)
{
	size_t count = stack->landings.count;

	for (size_t i = count; i && count - i < MAX_FRAMES / 8; i--) {
		if (stack->landings.items[i - 1].address == target) {
			pop_to(stack, stack->landings.items[i - 1].depth);
			return true;
		}
	}
	return false;
}

static size_t search_limit(const struct call_stack *stack)
{
	return stack->frames.count - min64(stack->frames.count, MAX_SEARCH);
}

static bool is_interruption(const struct frame *frame)
{
	return frame->kind == FRAME_EXCEPTION || frame->kind == FRAME_SIGNAL;
}

static bool is_near(uint64_t a, uint64_t b)
{
	return max64(a, b) - min64(a, b) <= RESUME_SLACK;
}

/* Pops the newest frame that resumes at `target`, and all above it. */
static bool pop_through(struct call_stack *stack, uint64_t target, bool interruptions_too)
{
	for (size_t depth = stack->frames.count, limit = search_limit(stack); depth-- > limit;) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_CALL && frame->address == target) {
			pop_to(stack, depth);
			add_landing(stack, target);
			return true;
		}
		if (interruptions_too && is_interruption(frame) &&
		    is_near(frame->address, target)) {
			pop_to(stack, depth);
			return true;
		}
	}
	return false;
}

/* Pops the newest call that has its landing pad at `target`, and all above it. */
static bool catch_exception(struct call_stack *stack, const struct site *site, uint64_t target)
{
	struct image *image = site ? file_original(site->file)->image : NULL;
	size_t count = 0;
	const struct landing_pad *pads =
		image ? landing_pads_at(image, target - site->bias, &count) : NULL;

	for (size_t depth = stack->frames.count; pads && depth--;) {
		const struct frame *frame = &stack->frames.items[depth];
		uint64_t call = frame->address - 1 - site->bias;

		for (size_t i = 0; frame->kind == FRAME_CALL && i < count; i++) {
			if (call >= pads[i].start && call < pads[i].end) {
				pop_to(stack, depth);
				return true;
			}
		}
	}
	return false;
}

void call_stack_return(struct call_stack *stack)
{
	uint64_t target = vec_last(&stack->frames)->address;

	pop_to(stack, stack->frames.count - 1);
	add_landing(stack, target);
}

static bool unwind(struct call_stack *stack, const struct site *site, uint64_t target)
{
	if (!call_stack_expects(stack, target))
		return catch_exception(stack, site, target) || pop_through(stack, target, false) ||
		       land(stack, target);
	call_stack_return(stack);
	return true;
}

static void take_return(struct call_stack *stack, const struct site *site, uint64_t target)
{
	if (unwind(stack, site, target))
		return;
	if (top_is(stack, FRAME_CALL))
		call_stack_push(stack, FRAME_BARRIER, vec_last(&stack->frames)->mode, 0);
	else /* it left a function whose call we did not see */
		drop_landings_from(stack, stack->frames.count);
}

void call_stack_leave(struct call_stack *stack, enum cpu_mode mode, enum instruction_kind kind,
		      const struct site *site, uint64_t target)
{
	if (kind == KIND_RETURN)
		take_return(stack, site, target);
	else if (kind == KIND_LINK_JUMP)
		unwind(stack, site, target);
	else if (kind == KIND_EXCEPTION_RETURN)
		call_stack_end_exception(stack, mode, target);
	else /* as the unwinder of GCC 14 ends */
		catch_exception(stack, site, target);
}

void call_stack_end_exception(struct call_stack *stack, enum cpu_mode mode, uint64_t target)
{
	size_t depth = stack->frames.count;
	struct frame taken;

	while (depth && stack->frames.items[depth - 1].kind != FRAME_EXCEPTION &&
	       stack->frames.items[depth - 1].mode == mode)
		depth--;
	pop_to(stack, depth);
	if (!top_is(stack, FRAME_EXCEPTION))
		return;
	taken = *vec_last(&stack->frames);
	pop_to(stack, --depth);
	if (is_near(taken.address, target) || !mode_is_user(taken.mode) || !target)
		return;
	/* It leaves a signal handler, or enters one. */
	if (top_is(stack, FRAME_SIGNAL) && is_near(vec_last(&stack->frames)->address, target))
		pop_to(stack, depth - 1);
	else if (!pop_through(stack, target, false)) /* as after a return probe */
		call_stack_push(stack, FRAME_SIGNAL, taken.mode, taken.address);
}

void call_stack_resume(struct call_stack *stack, enum cpu_mode mode, uint64_t address)
{
	bool goes_on = stack->paused_at == address;

	stack->paused_at = 0;
	if (goes_on || pop_through(stack, address, true))
		return;
	if (top_is(stack, FRAME_EXCEPTION) && mode_is_user(mode) &&
	    vec_last(&stack->frames)->mode == mode)
		vec_last(&stack->frames)->kind = FRAME_SIGNAL;
	else if (stack->frames.count && !top_is(stack, FRAME_BARRIER))
		call_stack_push(stack, FRAME_BARRIER, mode, 0);
	else
		drop_landings_from(stack, stack->frames.count);
}

size_t call_stack_depth_at(const struct call_stack *stack, uint64_t address)
{
	for (size_t depth = stack->frames.count, limit = search_limit(stack); depth-- > limit;) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_EXCEPTION && frame->address == address)
			return depth;
	}
	return stack->frames.count;
}

static uint64_t marker_of(enum cpu_mode mode)
{
	if (mode_is_guest(mode))
		return mode_is_user(mode) ? CHAIN_GUEST_USER : CHAIN_GUEST_KERNEL;
	return mode_is_user(mode) ? CHAIN_USER : CHAIN_KERNEL;
}

size_t call_stack_chain(const struct call_stack *stack, const struct chain_request *request,
			uint64_t *chain)
{
	size_t length = 0, oldest = request->frames - min64(request->frames, request->longest - 1);
	enum cpu_mode mode = request->mode;

	chain[length++] = marker_of(mode);
	chain[length++] = request->ip;
	for (size_t depth = request->frames; depth-- > oldest;) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_BARRIER)
			break;
		if (frame->mode != mode)
			chain[length++] = marker_of(mode = frame->mode);
		chain[length++] = frame->address;
	}
	return length;
}

bool call_stack_is_cut(const struct call_stack *stack, const struct chain_request *request)
{
	if (request->frames < request->longest)
		return false;
	for (size_t depth = request->frames - request->longest; depth < request->frames; depth++) {
		if (stack->frames.items[depth].kind == FRAME_BARRIER)
			return false;
	}
	return true;
}

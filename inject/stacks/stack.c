#include "inject/stacks/stack.h"

#include "inject/stacks/ledger.h"
#include "inject/stacks/root.h"

enum {
	FIRST_ROOM = 2048,
	MAX_FRAMES = 65536,
	MAX_LANDINGS_PER_FRAME = 256,
};

struct stack *stack_new(void)
{
	struct stack *stack = xzalloc(sizeof(*stack));

	*vec_add(&stack->frames) = (struct frame){ .kind = FRAME_BARRIER };
	stack->room = FIRST_ROOM;
	return stack;
}

static void *copy_items(const void *items, size_t size)
{
	return size ? memcpy(xrealloc(NULL, size), items, size) : NULL;
}

#define COPY_ITEMS(vec)                  \
	((vec)->capacity = (vec)->count, \
	 (vec)->items = copy_items((vec)->items, (vec)->count * sizeof(*(vec)->items)))

struct stack *stack_copy(const struct stack *stack)
{
	struct stack *copy = xrealloc(NULL, sizeof(*copy));

	*copy = *stack;
	copy->batch = NULL;
	copy->switching = NULL;
	copy->root.ledger = copy->hidden.ledger = NULL;
	COPY_ITEMS(&copy->frames);
	COPY_ITEMS(&copy->landings);
	COPY_ITEMS(&copy->activations);
	return copy;
}

void stack_free(struct stack *stack)
{
	ledger_free(stack->root.ledger);
	ledger_free(stack->hidden.ledger);
	vec_free(&stack->frames);
	vec_free(&stack->landings);
	vec_free(&stack->activations);
	free(stack);
}

static void drop_landings_from(struct stack *stack, size_t depth)
{
	while (stack->landings.count && vec_last(&stack->landings)->depth >= depth)
		stack->landings.count--;
}

void stack_add_landing(struct stack *stack, uint64_t address)
{
	const struct landing *landings = stack->landings.items;
	size_t depth = stack_depth(stack), count;

	drop_landings_from(stack, depth + 1);
	count = stack->landings.count;
	for (size_t i = count; i && landings[i - 1].depth == depth; i--) {
		if (landings[i - 1].address == address || count - i >= MAX_LANDINGS_PER_FRAME)
			return;
	}
	*vec_add(&stack->landings) = (struct landing){ address, depth };
}

static void cut_frames(struct stack *stack, size_t depth)
{
	stack->frames.count = depth + 1;
	drop_landings_from(stack, depth + 1);
}

/* What was known of the callers of the last one does not hold for the next. */
static void move_floor(struct stack *stack, size_t depth)
{
	while (stack->frames.items[depth].kind != FRAME_BARRIER)
		depth--;
	stack->floor = depth;
	stack->is_undecided = stack->is_task = false;
}

/* Makes the barrier at that depth the top frame, and one in which nothing has run. */
static void blank_barrier(struct stack *stack, size_t depth)
{
	cut_frames(stack, depth);
	drop_landings_from(stack, depth);
	stack_top(stack)->is_whole = false;
}

static void restart_at(struct stack *stack, size_t depth)
{
	root_close_all(stack);
	activations_drop(stack, activations_below(stack, depth));
	blank_barrier(stack, depth);
	move_floor(stack, depth);
}

void stack_clear(struct stack *stack)
{
	restart_at(stack, 0);
	stack->paused_at = 0;
	stack->way = BY_RUNNING_ON;
}

void stack_renew_barrier(struct stack *stack)
{
	restart_at(stack, stack_depth(stack));
}

static void drop_oldest(struct stack *stack, size_t count)
{
	root_close_all(stack);
	activations_drop_oldest(stack, count);
	stack->frames.count -= count;
	memmove(stack->frames.items, stack->frames.items + count,
		stack->frames.count * sizeof(struct frame));
	stack->frames.items[0] = (struct frame){ .kind = FRAME_BARRIER };
	stack->landings.count = 0;
	move_floor(stack, stack_depth(stack));
	root_reopen(stack);
}

/* Trace with many gaps piles up frames behind barriers, of which the oldest are of no more use. */
static void make_room(struct stack *stack)
{
	if (stack_depth(stack) < stack->room)
		return;
	for (size_t count = stack->room / 2; count > stack->room / 4; count--) {
		if (stack->frames.items[count + 1].kind == FRAME_BARRIER) {
			drop_oldest(stack, count);
			return;
		}
	}
	if (stack->room >= MAX_FRAMES)
		drop_oldest(stack, stack->room / 2);
	else
		stack->room *= 2;
}

static void add_frame(struct stack *stack, enum frame_kind kind, enum cpu_mode mode,
		      uint64_t address)
{
	*vec_add(&stack->frames) =
		(struct frame){ .address = address, .kind = (uint8_t)kind, .mode = (uint8_t)mode };
}

void stack_push(struct stack *stack, enum frame_kind kind, enum cpu_mode mode, uint64_t address)
{
	make_room(stack);
	add_frame(stack, kind, mode, address);
}

void stack_push_barrier(struct stack *stack, enum cpu_mode mode, bool may_last)
{
	make_room(stack);
	root_hide(stack, may_last);
	add_frame(stack, FRAME_BARRIER, mode, 0);
	move_floor(stack, stack_depth(stack));
}

void stack_pop_to(struct stack *stack, size_t depth)
{
	if (depth >= stack->floor) {
		activations_end(stack, activations_below(stack, depth + 1));
		cut_frames(stack, depth);
		return;
	}
	root_close_all(stack);
	activations_drop(stack, activations_below(stack, depth + 1));
	cut_frames(stack, depth);
	move_floor(stack, depth);
	root_reopen(stack);
}

void stack_return_to(struct stack *stack, size_t depth)
{
	if (depth >= stack->floor || stack_depth(stack) != stack->floor || !stack->root.is_open) {
		stack_pop_to(stack, depth);
		return;
	}
	cut_frames(stack, depth);
	move_floor(stack, depth);
	root_prove_hidden(stack);
}

void stack_prove_caller(struct stack *stack, size_t depth, uint32_t label)
{
	if (stack->has_calls && (!stack->root.is_open || stack->root.is_whole)) {
		restart_at(stack, depth);
		return;
	}
	blank_barrier(stack, depth);
	if (depth != stack->floor)
		move_floor(stack, depth);
	if (stack->has_calls)
		root_prove_caller(stack, label);
}

void stack_save_frames(struct stack *stack, size_t most, struct saved_frames *saved)
{
	size_t first = max64(stack->floor, stack->frames.count - min64(stack->frames.count, most));
	size_t start = saved->list.count, next;

	activations_begin(stack);
	next = activations_below(stack, first);
	for (size_t depth = first; depth < stack->frames.count; depth++) {
		const struct frame *frame = &stack->frames.items[depth];
		const struct activation *calls = stack->activations.items;

		*vec_add(&saved->list) =
			(struct saved_frame){ frame->address,
					      stack->has_calls ? calls[next++].label : NO_LABEL,
					      frame->kind,
					      frame->mode,
					      frame->is_whole || frame->is_injected,
					      false };
		for (; next < stack->activations.count && calls[next].tails; next++)
			*vec_add(&saved->list) =
				(struct saved_frame){ .label = calls[next].label, .is_tail = true };
	}
	saved->list.items[start].is_whole &= first == stack->floor;
	saved->list.items[start].kind = FRAME_BARRIER;
	saved->list.items[start].mode = MODE_USER;
	saved->list.items[start].address = 0;
}

void stack_restore_frames(struct stack *stack, const struct saved_frame *frames, size_t count)
{
	activations_begin(stack);
	stack_top(stack)->is_whole = frames[0].is_whole;
	for (size_t i = 1; i < count; i++) {
		if (frames[i].is_tail)
			continue;
		add_frame(stack, frames[i].kind, frames[i].mode, frames[i].address);
		stack_top(stack)->is_injected = frames[i].is_whole;
	}
	root_restore(stack, frames, count);
}

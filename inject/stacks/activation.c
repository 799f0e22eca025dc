#include "inject/stacks/activation.h"

#include "inject/stacks/root.h"

/* A chain of tail calls that goes beyond one of these is taken to be an endless one. */
enum {
	MAX_TAILS = 8,
	MAX_DISPATCHED = 2,
};

void activation_restart(struct activation *call, const struct progress *start)
{
	call->since = call->cause_since = start->time;
	call->before = start->kept;
	call->kept_before_cause = start->kept.instructions;
	call->self = (struct amounts){ 0 };
	call->calls = call->node = 0;
}

struct activation *activations_add(struct stack *stack, size_t depth, uint32_t label)
{
	size_t index = stack->activations.count;
	struct activation *call = vec_reserve(&stack->activations, index + 1) + index;

	activation_begin(stack, call, depth);
	activation_restart(call, &stack->now);
	call->tails = index && call[-1].depth == depth ? call[-1].tails + 1 : 0;
	call->label = label;
	call->start = call->size = 0;
	call->file = NULL;
	if (label && stack->finds_recursion)
		activation_find_recursion(stack, call);
	return call;
}

static size_t frames_begun(const struct stack *stack)
{
	return stack->activations.count ? stack_running(stack)->depth + 1 : 0;
}

void activations_begin(struct stack *stack)
{
	for (size_t depth = frames_begun(stack); stack->has_calls && depth < stack->frames.count;
	     depth++) {
		enum frame_kind kind = stack->frames.items[depth].kind;
		struct activation *call;

		if (kind == FRAME_BARRIER)
			root_open(stack, stack->activations.count);
		call = activations_add(stack, depth, NO_LABEL);
		call->flags = kind == FRAME_CALL ? AWAITS_CALL : 0;
		call->cause = kind == FRAME_EXCEPTION ? stack->exception : NO_LABEL;
	}
}

static void report_function(struct stack *stack, struct activation *call)
{
	if (stack->batch && call->label)
		stack->batch->output->consumer->add_call(stack->batch, stack, call);
}

void activation_report(struct stack *stack, struct activation *call)
{
	const struct consumer *consumer = stack->batch ? stack->batch->output->consumer : NULL;

	report_function(stack, call);
	if (call->cause && consumer && consumer->add_absence &&
	    stack->now.kept.instructions != call->kept_before_cause)
		consumer->add_absence(stack->batch, stack,
				      &(struct absence){ ABSENCE_HANDLED, call->cause,
							 (size_t)(call - stack->activations.items),
							 call->cause_since, stack->now.time });
}

void activations_drop(struct stack *stack, size_t count)
{
	while (stack->activations.count > count)
		activation_forget(stack, &stack->activations.items[--stack->activations.count]);
}

void activations_end(struct stack *stack, size_t count)
{
	while (stack->activations.count > count) {
		activation_report(stack, stack_running(stack));
		activations_drop(stack, stack->activations.count - 1);
	}
}

void activations_drop_oldest(struct stack *stack, size_t frames)
{
	struct activation *calls = stack->activations.items;
	size_t count = activations_below(stack, frames);

	stack->activations.count -= count;
	memset(stack->buckets, 0, sizeof(stack->buckets));
	for (size_t i = 0; i < stack->activations.count; i++) {
		calls[i] = calls[i + count];
		if (!i ||
		    (!calls[i].tails && stack->frames.items[calls[i].depth].kind == FRAME_BARRIER))
			stack->root.first = (uint32_t)i;
		calls[i].depth -= (uint32_t)frames;
		if (stack->finds_recursion && calls[i].label)
			activation_find_recursion(stack, &calls[i]);
	}
}

void activations_give_way(struct stack *stack)
{
	if (frames_begun(stack) != stack->frames.count)
		return;
	activations_end(stack, stack->activations.count - stack_running(stack)->tails);
	stack_running(stack)->flags = GIVES_WAY;
}

void activations_report_self(struct stack *stack, struct batch *batch)
{
	const struct consumer *consumer = batch ? batch->output->consumer : NULL;

	for (size_t i = stack->root.first; stack->root.is_open && i < stack->activations.count;
	     i++) {
		struct activation *call = &stack->activations.items[i];

		if (consumer && consumer->add_self &&
		    (call->self.instructions || call->self.nanoseconds))
			consumer->add_self(batch, stack, call);
		call->self = (struct amounts){ 0 };
	}
}

void stack_rename(struct stack *stack, uint32_t name, uint32_t process_name, struct track track)
{
	activations_report_self(stack, stack->batch);
	for (size_t i = 0; i < stack->activations.count; i++)
		stack->activations.items[i].node = 0;
	stack->name = name;
	stack->process_name = process_name;
	stack->track = track;
	stack->naming++;
}

/* Where the thread has got to. */
struct entrance {
	const struct site *site;
	uint64_t address;
	struct placed_function function;
	bool is_call; /* a jump to a function's start, or one from a stub */
	bool is_indirect, is_kept;
};

static void enter(struct stack *stack, struct activation *call, const struct entrance *entrance)
{
	activation_enter(stack, call, entrance->site, entrance->function,
			 entrance->is_call && entrance->is_kept);
}

static void take_place_of(struct stack *stack, struct activation *call,
			  const struct entrance *entrance)
{
	uint8_t flags = call->flags;

	report_function(stack, call);
	activation_forget(stack, call);
	call->since = stack->now.time;
	call->before = stack->now.kept;
	call->self = (struct amounts){ 0 };
	call->node = 0;
	enter(stack, call, entrance);
	if (call->flags & GIVES_WAY)
		call->flags |= BINDS;
	else if (flags & BINDS)
		call->flags |= GIVES_WAY;
}

static struct activation *find_label(struct activation *first, struct activation *last,
				     uint32_t label)
{
	for (; first <= last; first++) {
		if (first->label == label)
			return first;
	}
	return NULL;
}

static bool is_endless(const struct activation *first, const struct activation *last,
		       const struct entrance *entrance)
{
	unsigned dispatched = entrance->is_indirect;

	for (const struct activation *call = first; call <= last; call++)
		dispatched += !!(call->flags & DISPATCHED);
	return last->tails >= MAX_TAILS || dispatched > MAX_DISPATCHED;
}

static void end_above(struct stack *stack, const struct activation *call)
{
	activations_end(stack, (size_t)(call - stack->activations.items) + 1);
}

/* It is shown below the function that it leaves, until the chain turns out to be endless. */
static void make_tail_call(struct stack *stack, const struct entrance *entrance)
{
	struct activation *last = stack_running(stack), *first = last - last->tails;
	struct activation *again = find_label(first, last, entrance->function.label);

	if (again ? entrance->is_call : is_endless(first, last, entrance))
		first->flags |= IS_FLAT;
	if (again && (again == first || !entrance->is_call)) {
		end_above(stack, again);
		activation_place(again, entrance->site, entrance->function);
		again->calls += entrance->is_call && entrance->is_kept;
		return;
	}
	if (first->flags & IS_FLAT)
		end_above(stack, first);
	last = activations_add(stack, stack_depth(stack), NO_LABEL);
	enter(stack, last, entrance);
	last->flags |= entrance->is_indirect ? DISPATCHED : 0;
}

static void change_function(struct stack *stack, struct entrance *entrance)
{
	struct activation *top = stack_running(stack);

	if (!top->label) {
		entrance->is_call = top->flags & AWAITS_CALL &&
				    is_true_call(stack_top(stack)->address, entrance->address,
						 entrance->function);
		enter(stack, top, entrance);
	} else if (entrance->function.label == top->label ||
		   entrance->function.role == FUNCTION_GLUE) {
		activation_place(top, entrance->site, entrance->function);
	} else if (top->flags & GIVES_WAY) {
		entrance->is_call |= stack->way != BY_RUNNING_ON;
		if (!top->tails || !find_label(top - top->tails, top, entrance->function.label)) {
			take_place_of(stack, top, entrance);
			return;
		}
		end_above(stack, top - 1);
		make_tail_call(stack, entrance);
	} else {
		make_tail_call(stack, entrance);
	}
}

/* A veneer counts for the function that calls through it, so the new frame waits for its target. */
static bool waits_in_veneer(const struct stack *stack, const struct entrance *entrance)
{
	return entrance->function.role == FUNCTION_GLUE && stack_top(stack)->kind == FRAME_CALL &&
	       frames_begun(stack) == stack_depth(stack) && stack_running(stack)->label;
}

void stack_arrive(struct stack *stack, const struct target *target, bool is_kept)
{
	struct entrance entrance = { .site = target->site,
				     .address = target->address,
				     .is_indirect = stack->way == BY_INDIRECT_JUMP,
				     .is_kept = is_kept };

	if (frames_begun(stack) != stack->frames.count ||
	    !activation_has(stack_running(stack), target->address) ||
	    stack_running(stack)->file != target->site->file) {
		entrance.function = target_function(target);
		entrance.is_call = stack->way != BY_RUNNING_ON &&
				   target->address == entrance.function.start &&
				   entrance.function.role != FUNCTION_PART;
		if (!waits_in_veneer(stack, &entrance))
			activations_begin(stack);
		change_function(stack, &entrance);
	}
	stack->way = BY_RUNNING_ON;
}

#include "inject/stacks/root.h"

#include "inject/stacks/ledger.h"
#include "inject/stacks/stack_set.h"

struct ledger *root_ledger(struct root *root)
{
	if (!root->ledger)
		root->ledger = ledger_new();
	return root->ledger;
}

static bool keeps_ledgers(const struct stack *stack)
{
	return stack->batch && stack->batch->output->consumer->add_ledger;
}

static void forget_nodes(struct stack *stack)
{
	for (size_t i = stack->hidden.is_open ? stack->hidden.first : stack->root.first;
	     i < stack->activations.count; i++)
		stack->activations.items[i].node = 0;
}

void root_open(struct stack *stack, size_t first)
{
	const struct root *hidden = stack->hidden.is_open ? &stack->hidden : NULL;
	bool is_whole = stack->frames.items[stack->floor].is_whole;

	stack->root = (struct root){
		.id = ++stack->roots,
		.first = (uint32_t)first,
		.is_open = true,
		.is_whole = is_whole,
		.is_pending = !is_whole || hidden,
		/* Whatever happens without a batch is reported by a copy. */
		.is_shared = !stack->batch,
		.level = (is_whole ? 0 : MAX_DRAWN_CALLERS) +
			 (hidden ? hidden->level + (uint32_t)first - hidden->first : 0),
		.below = hidden ? (uint32_t)first - hidden->first : 0,
		.since = stack->now,
	};
}

/* No more callers will be proved. `outer` is the root that has turned out to be below, or NULL. */
static void end_root(struct stack *stack, struct root *root, struct root *outer)
{
	struct ledger_end end = { .is_whole = outer ? outer->is_whole : root->is_whole };

	if (outer && outer->is_pending) {
		end.outer_id = outer->id;
		end.outer_callers = outer->callers;
	}
	if (keeps_ledgers(stack) && root->is_pending && root->is_shared) {
		ledger_put(batch_room(stack->batch), root->id, root_ledger(root), &end);
	} else if (keeps_ledgers(stack) && root->ledger) {
		stack->batch->output->consumer->add_ledger(
			stack->batch->worker->state, root->ledger, &end,
			end.outer_id ? root_ledger(outer) : NULL);
	}
	ledger_free(root->ledger);
	root->ledger = NULL;
	root->is_open = root->is_pending = false;
}

/* Pauses. */

uint64_t time_in_windows(const struct output *output, uint64_t since, uint64_t until)
{
	const struct intervals *windows = output->filter ? &output->filter->times : NULL;
	uint64_t sum = 0;

	if (!windows || !windows->list.count || !output->plan->etm_is_dated)
		return until - since;
	for (size_t i = 0; i < windows->list.count; i++) {
		uint64_t first = max64(since, windows->list.items[i].first);

		sum += max64(first, min64(until, windows->list.items[i].last)) - first;
	}
	return sum;
}

/* Whether the thread has run meanwhile, if it was not switched out. */
static bool is_busy(const struct stack *stack, const struct pause *pause)
{
	return stack->set->output->plan->etm_is_dated &&
	       (pause->label <= LABEL_EXCEPTION || pause->label == LABEL_MISSING_CODE);
}

static void report_pause(struct stack *stack, const struct pause *pause, size_t above)
{
	const struct consumer *consumer = stack->batch ? stack->batch->output->consumer : NULL;
	enum absence_kind kind = is_busy(stack, pause) ? ABSENCE_BUSY : ABSENCE_IDLE;
	const struct absence parts[] = {
		{ kind, pause->label, above, pause->since, pause->out },
		{ ABSENCE_IDLE, LABEL_SWITCHED_OUT, above, pause->out, pause->in },
		{ kind, pause->label, above, pause->in, pause->until },
	};

	for (size_t i = 0; consumer && consumer->add_absence && i < ARRAY_SIZE(parts); i++) {
		if (parts[i].since < parts[i].until || (!i && pause->since == pause->until))
			consumer->add_absence(stack->batch, stack, &parts[i]);
	}
}

static void report_hidden_pause(struct stack *stack, size_t above)
{
	if (stack->hidden_pause.label)
		report_pause(stack, &stack->hidden_pause, above);
	stack->hidden_pause.label = NO_LABEL;
}

void root_add_pause(struct stack *stack, struct pause pause)
{
	const struct output *output = stack->set->output;

	if (is_busy(stack, &pause))
		stack->now.kept.nanoseconds += time_in_windows(output, pause.since, pause.out) +
					       time_in_windows(output, pause.in, pause.until);
	if (time_in_windows(output, pause.since, pause.until))
		stack->now.waited_until = pause.until;
	if (stack->root.is_open)
		report_pause(stack, &pause, stack->activations.count);
	else if (stack->hidden.is_open && !stack->hidden_pause.label)
		stack->hidden_pause = pause;
	else
		report_pause(stack, &pause, ABOVE_NOTHING);
}

/* Frames that are hidden. */

/* Those from `first` on have ended when they were last seen. */
static void report_hidden(struct stack *stack, size_t first, size_t end)
{
	const struct root visible = stack->root;
	const struct progress now = stack->now;

	stack->root = stack->hidden;
	stack->now = stack->hidden_at;
	while (end > first)
		activation_report(stack, &stack->activations.items[--end]);
	stack->hidden = stack->root;
	stack->root = visible;
	stack->now = now;
}

static size_t end_of_hidden(const struct stack *stack)
{
	return stack->root.is_open ? stack->root.first : stack->activations.count;
}

static void close_hidden(struct stack *stack)
{
	if (!stack->hidden.is_open)
		return;
	report_hidden(stack, stack->hidden.first, end_of_hidden(stack));
	end_root(stack, &stack->hidden, NULL);
	report_hidden_pause(stack, ABOVE_NOTHING);
}

void root_close_all(struct stack *stack)
{
	for (size_t i = stack->activations.count; stack->root.is_open && i-- > stack->root.first;)
		activation_report(stack, &stack->activations.items[i]);
	close_hidden(stack);
	end_root(stack, &stack->root, NULL);
}

void root_reopen(struct stack *stack)
{
	size_t first = activations_below(stack, stack->floor);

	if (first == stack->activations.count)
		return;
	root_open(stack, first);
	for (size_t i = first; i < stack->activations.count; i++)
		activation_restart(&stack->activations.items[i], &stack->now);
}

void root_hide(struct stack *stack, bool may_last)
{
	activations_begin(stack);
	if (!may_last) {
		root_close_all(stack);
		return;
	}
	close_hidden(stack);
	activations_report_self(stack, stack->batch);
	stack->hidden = stack->root;
	stack->hidden_at = stack->now;
	stack->root = (struct root){ 0 };
}

/* Callers that are proved. */

/* The activations from `first` up to `end` are callers of all that the root has had so far. */
static void add_callers(struct stack *stack, size_t first, size_t end)
{
	struct root *root = &stack->root;

	root->proved_at = stack->now.time;
	while (end-- > first) {
		uint32_t label = stack->activations.items[end].label;

		root->callers++;
		root->level -= root->level && root->callers <= MAX_DRAWN_CALLERS;
		if (keeps_ledgers(stack) && root->is_pending)
			*vec_add(&root_ledger(root)->callers) = label;
	}
}

/* All the root's activations have been running since it began. */
static void backdate(struct stack *stack)
{
	struct root *root = &stack->root;

	for (size_t i = root->first; i < stack->activations.count; i++)
		activation_restart(&stack->activations.items[i], &root->since);
	root->is_whole = stack->frames.items[stack->floor].is_whole;
	if (!root->is_whole)
		return;
	close_hidden(stack);
	end_root(stack, root, NULL);
	root->is_open = true;
}

/* Ends the root's activations, and what is hidden. That leaves the frames below `depth` theirs. */
static void leave_below(struct stack *stack, size_t depth)
{
	size_t count = activations_below(stack, depth);

	activations_end(stack, stack->root.first);
	if (count < stack->root.first)
		close_hidden(stack);
	activations_drop(stack, count);
	stack->root.first = (uint32_t)activations_below(stack, stack->floor);
}

void root_prove_caller(struct stack *stack, uint32_t label)
{
	leave_below(stack, stack->floor);
	activations_add(stack, stack->floor, label);
	add_callers(stack, stack->root.first, stack->activations.count);
	backdate(stack);
}

void root_restore(struct stack *stack, const struct saved_frame *frames, size_t count)
{
	size_t depth = stack->floor;

	if (!stack->has_calls)
		return;
	activations_drop(stack, stack->root.first);
	for (size_t i = 0; i < count; i++) {
		depth += i && !frames[i].is_tail;
		activations_add(stack, depth, frames[i].label);
	}
	add_callers(stack, stack->root.first, stack->activations.count - 1);
	backdate(stack);
}

/*
 * The function that returns is usually the one that the hidden frame has, as when a thread is
 * switched out and in by one call of the scheduler. The two activations are then one.
 */
static void rejoin_hidden(struct stack *stack)
{
	const size_t first = stack->root.first,
		     kept = activations_below(stack, stack->frames.count);
	size_t lasting = min64(activations_below(stack, stack->frames.count + 1), first);
	bool is_same = lasting > kept && stack->activations.items[lasting - 1].label ==
						 stack->activations.items[first].label;

	activations_end(stack, first + is_same);
	activations_report_self(stack, stack->batch);
	activations_drop(stack, first);
	lasting = is_same ? lasting : kept;
	report_hidden(stack, lasting, first);
	activations_drop(stack, lasting);
	add_callers(stack, stack->hidden.first, lasting - is_same);
	end_root(stack, &stack->root, &stack->hidden);
	stack->root = stack->hidden;
	stack->hidden = (struct root){ 0 };
	report_hidden_pause(stack, lasting);
	activations_end(stack, kept);
}

void root_prove_hidden(struct stack *stack)
{
	if (stack->hidden.is_open &&
	    stack->activations.items[stack->hidden.first].depth == stack->floor) {
		rejoin_hidden(stack);
		return;
	}
	leave_below(stack, stack->frames.count);
	add_callers(stack, stack->root.first, stack->activations.count);
	backdate(stack);
}

/* From task to task. */

void root_leave_to_copy(struct stack *stack, struct stack *copy)
{
	copy->root.ledger = stack->root.ledger;
	copy->hidden.ledger = stack->hidden.ledger;
	stack->root.ledger = stack->hidden.ledger = NULL;
	stack->root.is_shared = stack->hidden.is_shared = true;
	activations_report_self(stack, NULL);
	forget_nodes(stack);
}

void root_hand_over(struct stack *copy, struct batch *batch)
{
	activations_report_self(copy, batch);
	if (copy->hidden.ledger)
		ledger_put(batch_room(batch), copy->hidden.id, copy->hidden.ledger, NULL);
	if (copy->root.ledger)
		ledger_put(batch_room(batch), copy->root.id, copy->root.ledger, NULL);
}

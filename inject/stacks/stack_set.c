#include "inject/stacks/stack_set.h"

#include "inject/output/branch_types.h"

#define KEY_BY_CPU BIT64(32)
#define KEY_OF_GUEST BIT64(33)

enum {
	MIN_NEW_STACKS = 256 /* between two searches for some to free */
};

void stack_set_free(struct stack_set *set)
{
	table_for_each(slot, &set->by_thread)
		stack_free(slot->value);
	table_free(&set->by_thread, NULL);
	vec_free(&set->thread_labels);
}

static struct stack_set without_stacks(const struct stack_set *set)
{
	return (struct stack_set){ .output = set->output,
				   .epoch = set->epoch,
				   .instructions = set->instructions };
}

void stack_set_save_to(struct stack_set *set, struct stack_set *start)
{
	*start = without_stacks(set);
	set->start = start;
}

void stack_set_save(struct stack_set *set, struct stack *stack)
{
	if (!set->start || table_get(&set->start->by_thread, stack->key))
		return;
	table_put(&set->start->by_thread, stack->key, stack_copy(stack));
	set->start->saved_frames += stack->frames.count;
	stack_report_self(stack, NULL);
}

void stack_set_copy(struct stack_set *copy, const struct stack_set *start)
{
	*copy = without_stacks(start);
	copy->next_label = start->thread_labels.items;
	table_for_each(slot, &start->by_thread)
		table_put(&copy->by_thread, slot->key, stack_copy(slot->value));
}

void stack_set_report_self(struct stack_set *set, struct batch *batch)
{
	table_for_each(slot, &set->by_thread)
		stack_report_self(slot->value, batch);
}

/* Every CPU has an idle thread 0 of its own, and a guest's stack is not its host thread's. */
static uint64_t key_of(const struct site *site, uint32_t cpu)
{
	bool by_cpu = site->tid == 0 || site->tid == NO_TASK;

	return (by_cpu ? KEY_BY_CPU | cpu : site->tid) |
	       (mode_is_guest(site->mode) ? KEY_OF_GUEST : 0);
}

static struct stack *add_stack(struct stack_set *set, uint64_t key)
{
	struct stack *stack = stack_new();

	stack->key = key;
	stack->naming = ++set->created << 32;
	stack->finds_recursion = set->output->needs.recursion;
	table_put(&set->by_thread, key, stack);
	return stack;
}

struct stack *stack_set_at(struct stack_set *set, const struct site *site, uint32_t cpu,
			   struct batch *batch)
{
	struct stack *stack = table_get(&set->by_thread, key_of(site, cpu));
	bool names_program = site->mode == MODE_USER && site->space_born;

	if (!stack)
		stack = add_stack(set, key_of(site, cpu));
	stack_set_save(set, stack);
	stack->batch = batch;
	if (stack->epoch != set->epoch || stack->thread_born != site->thread_born ||
	    (names_program && stack->space_born && stack->space_born != site->space_born)) {
		stack_clear(stack);
		stack->pause = stack->epoch != set->epoch && stack->thread_born == site->thread_born
				       ? LABEL_LOST_TRACE
				       : NO_LABEL;
		stack->space_born = 0;
	}
	stack->was_used = true;
	stack->epoch = set->epoch;
	stack->thread_born = site->thread_born;
	if (names_program)
		stack->space_born = site->space_born;
	return stack;
}

uint32_t stack_set_thread_label(struct stack_set *set, uint32_t tid, uint64_t time)
{
	uint32_t label;

	if (set->next_label)
		return *set->next_label++;
	label = names_of_thread(set->output->names, tid, time);
	if (set->start)
		*vec_add(&set->start->thread_labels) = label;
	return label;
}

/* A thread runs on in the kernel after its EXIT record, so a stack that was used lately stays. */
static bool is_needed(const struct stack *stack, struct sideband *sideband, struct viewpoint view)
{
	return stack->holders || stack->was_used || stack->key & KEY_BY_CPU ||
	       !sideband_has_exited(sideband, (uint32_t)stack->key, stack->thread_born, view);
}

void stack_set_take_exited(struct stack_set *set, struct sideband *sideband, struct viewpoint view,
			   struct stack_list *taken)
{
	struct table kept = { 0 };

	if (set->by_thread.count - set->kept < max64(MIN_NEW_STACKS, set->kept / 4))
		return;
	table_for_each(slot, &set->by_thread) {
		struct stack *stack = slot->value;

		if (is_needed(stack, sideband, view)) {
			stack->was_used = false;
			table_put(&kept, slot->key, stack);
		} else {
			*vec_add(&taken->list) = stack;
		}
	}
	table_free(&set->by_thread, NULL);
	set->by_thread = kept;
	set->kept = kept.count;
}

void stack_set_take_all(struct stack_set *set, struct stack_list *taken)
{
	table_for_each(slot, &set->by_thread)
		*vec_add(&taken->list) = slot->value;
	table_free(&set->by_thread, NULL);
}

void stack_list_end(struct stack_list *stacks, struct batch *batch)
{
	for (size_t i = 0; i < stacks->list.count; i++) {
		stacks->list.items[i]->batch = batch;
		stack_clear(stacks->list.items[i]);
		stack_free(stacks->list.items[i]);
	}
	vec_free(&stacks->list);
}

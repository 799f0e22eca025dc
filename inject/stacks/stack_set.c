#include "inject/stacks/stack_set.h"

#include "inject/output/branch_types.h"
#include "inject/stacks/losses.h"
#include "inject/stacks/root.h"
#include "inject/stacks/switching.h"
#include "inject/stacks/unwind.h"

enum {
	MIN_NEW_STACKS = 256 /* between two searches for some to free */
};

void stack_set_free(struct stack_set *set)
{
	table_for_each(slot, &set->by_thread) {
		switching_free(slot->value);
		stack_free(slot->value);
	}
	table_free(&set->by_thread, NULL);
	table_free(&set->processes, NULL);
	losses_free(set);
	scheduling_free(&set->scheduling);
	buffer_free(&set->answers);
}

static struct stack_set without_stacks(const struct stack_set *set)
{
	return (struct stack_set){ .output = set->output,
				   .names = set->names,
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
	struct stack *copy;

	if (!set->start || table_get(&set->start->by_thread, stack->key))
		return;
	table_put(&set->start->by_thread, stack->key, copy = stack_copy(stack));
	set->start->saved_frames += stack->frames.count;
	root_leave_to_copy(stack, copy);
}

void stack_set_copy(struct stack_set *copy, const struct stack_set *start)
{
	*copy = without_stacks(start);
	copy->is_copy = true;
	copy->next_answer = start->answers.bytes;
	table_for_each(slot, &start->by_thread)
		table_put(&copy->by_thread, slot->key, stack_copy(slot->value));
}

void stack_set_use_up(struct stack_set *start)
{
	start->is_copy = true;
	start->next_answer = start->answers.bytes;
}

const void *stack_set_answer_in_place(struct stack_set *set, const void *answer, size_t size)
{
	size_t room = round_up(size, sizeof(uint64_t));

	if (size && set->is_copy) {
		answer = set->next_answer;
		set->next_answer += room;
	} else if (size && set->start) {
		memcpy(buffer_room(&set->start->answers, room), answer, size);
		set->start->answers.size += room;
	}
	return answer;
}

void stack_set_answer(struct stack_set *set, void *answer, size_t size)
{
	memmove(answer, stack_set_answer_in_place(set, answer, size), size);
}

void stack_set_hand_over(struct stack_set *set, struct batch *batch)
{
	table_for_each(slot, &set->by_thread)
		root_hand_over(slot->value, batch);
}

void stack_set_add_record(struct stack_set *set, const struct entry *entry)
{
	scheduling_add(&set->scheduling, entry, &set->names->sideband->switch_format);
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
	stack->naming = stack->roots = ++set->created << 32;
	stack->has_calls = set->output->needs.calls;
	stack->finds_recursion = set->output->needs.recursion;
	table_put(&set->by_thread, key, stack);
	return stack;
}

/* A process that is older than the recording has no record of its program's start. */
static bool has_new_program(const struct stack *stack, const struct site *site)
{
	return site->mode == MODE_USER && site->space_born && stack->has_run_user_code &&
	       stack->space_born != site->space_born;
}

struct stack *stack_set_at(struct stack_set *set, const struct site *site, uint32_t cpu,
			   struct batch *batch)
{
	struct stack *stack = table_get(&set->by_thread, key_of(site, cpu));
	bool is_same_thread, is_lost;

	if (!stack)
		stack = add_stack(set, key_of(site, cpu));
	stack_set_save(set, stack);
	stack->set = set;
	stack->batch = batch;
	is_same_thread = stack->has_run && stack->thread_born == site->thread_born;
	is_lost = stack->epoch != set->epoch || stack->doubts != set->doubts;
	stack_set_answer(set, &is_lost, sizeof(is_lost));
	stack->doubts = set->doubts;
	if (!is_same_thread || is_lost || has_new_program(stack, site)) {
		stack_clear(stack);
		stack->pause = is_same_thread && is_lost ? LABEL_LOST_TRACE : NO_LABEL;
		stack->has_run_user_code &= is_same_thread && !has_new_program(stack, site);
	}
	if (!is_same_thread) {
		switching_free(stack);
		stack->space_born = 0;
	}
	stack->has_run = stack->was_used = true;
	stack->epoch = set->epoch;
	stack->thread_born = site->thread_born;
	if (site->mode == MODE_USER && site->space_born)
		stack->space_born = site->space_born;
	return stack;
}

uint32_t stack_set_thread_label(struct stack_set *set, uint32_t tid, uint64_t time)
{
	uint32_t label = set->is_copy ? NO_LABEL : names_of_thread(set->names, tid, time);

	stack_set_answer(set, &label, sizeof(label));
	return label;
}

/* A thread runs on in the kernel after its EXIT record, so a stack that was used lately stays. */
static bool is_needed(const struct stack *stack, struct sideband *sideband, struct viewpoint view)
{
	return stack->holders || stack->was_used || stack->key & KEY_BY_CPU ||
	       !sideband_has_exited(sideband, (uint32_t)stack->key, stack->thread_born, view);
}

static void take(struct stack *stack, struct stack_list *taken)
{
	switching_free(stack);
	*vec_add(&taken->list) = stack;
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
			take(stack, taken);
		}
	}
	table_free(&set->by_thread, NULL);
	set->by_thread = kept;
	set->kept = kept.count;
}

static bool is_waiting(struct stack_set *set, const struct stack *stack, struct viewpoint view)
{
	/* In any other pause its frames may have ended. */
	if (stack->pause < LABEL_SYSTEM_CALL || stack->pause > LABEL_SWITCHED_OUT ||
	    stack->now.time >= view.time)
		return false;
	losses_check_thread(set, stack->tid);
	return stack->epoch == set->epoch && stack->doubts == set->doubts &&
	       (stack->key & KEY_BY_CPU ||
		!sideband_has_exited(set->names->sideband, stack->tid, stack->thread_born, view));
}

void stack_set_wait_until(struct stack_set *set, uint64_t time, struct batch *batch)
{
	table_for_each(slot, &set->by_thread) {
		struct stack *stack = slot->value;
		struct time_off off;

		if (!is_waiting(set, stack, (struct viewpoint){ time, UINT64_MAX }) ||
		    !filter_passes_thread(set->output->filter, stack->cpu, stack->pid, stack->tid))
			continue;
		off = scheduling_take_time_off(&set->scheduling, stack->tid, stack->now.time, time);
		stack->batch = batch;
		stack_wake(stack, &(struct waking){ time, true, off.out, off.in });
	}
}

void stack_set_take_all(struct stack_set *set, struct stack_list *taken)
{
	table_for_each(slot, &set->by_thread)
		take(slot->value, taken);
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

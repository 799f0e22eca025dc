#include "inject/stacks/switching.h"

#include "inject/stacks/activation.h"
#include "inject/stacks/stack_set.h"

enum {
	MAX_SAVED_FRAMES = 1024,
	/* How many of its newest frames a stack may have entered in order to be parked. */
	REACH = 6,
	MAX_JOINED = 256,
	MAX_DOUBTED_FRAMES = 2,
};

struct process {
	uint32_t pid;
	unsigned users;
	uint64_t epoch, losses, space_born;
	bool is_complete; /* the trace has all that it has done since its program began */
	struct parking tasks;
	struct parking children; /* what each would begin with, if its system call was a fork */
};

struct switching {
	struct process *process;
	struct candidates candidates; /* if the stack is undecided */
	bool are_children;	      /* they come from a parent's */
	struct parked *taken;	      /* what the last switch was taken to lead to */
	struct parked *left;	      /* the frames that the floor hides, if it is whole */
	uint64_t left_resumed;
	struct saved_frames saved, joined;
};

/* The frames that it speaks of follow it among the answers. */
struct verdict {
	enum {
		STAYS,	    /* on its own stack */
		COMES_BACK, /* to the frames that the floor hides, less `count` of them */
		MOVES	    /* to `count` frames; with none, nothing is known */
	} outcome;
	uint32_t count;
	uint32_t is_undecided;
};

static struct switching *switching_of(struct stack *stack)
{
	struct switching *switching = stack->switching;
	struct process *process;

	if (!switching) {
		switching = stack->switching = xzalloc(sizeof(*switching));
		switching->process = table_get_or_add(&stack->set->processes, stack->pid,
						      sizeof(struct process));
		switching->process->pid = stack->pid;
		switching->process->users++;
	}
	process = switching->process;
	if (process->epoch != stack->set->epoch)
		parking_clear(&process->children);
	if (process->epoch != stack->set->epoch || process->space_born != stack->space_born) {
		parking_clear(&process->tasks);
		process->is_complete = false;
	}
	process->is_complete &= process->losses == stack->set->loss_count;
	process->losses = stack->set->loss_count;
	process->epoch = stack->set->epoch;
	process->space_born = stack->space_born;
	if (!stack->is_undecided)
		candidates_clear(&switching->candidates);
	return switching;
}

void switching_free(struct stack *stack)
{
	struct switching *switching = stack->switching;

	if (!switching)
		return;
	candidates_clear(&switching->candidates);
	parked_hold(&switching->taken, NULL);
	parked_hold(&switching->left, NULL);
	if (!--switching->process->users) {
		parking_clear(&switching->process->tasks);
		parking_clear(&switching->process->children);
		free(table_remove(&stack->set->processes, switching->process->pid));
	}
	vec_free(&switching->candidates.list);
	vec_free(&switching->saved.list);
	vec_free(&switching->joined.list);
	free(switching);
	stack->switching = NULL;
}

/* It has shown that it has tasks. Unless all is known, some may have been parked unseen. */
static void suspect_strangers(struct process *process)
{
	process->tasks.has_strangers |= !process->is_complete;
}

/* Parking. */

/* Unless `after` is 0, the top frame stands there as if it had made a call. */
static struct saved_frames *save(struct stack *stack, uint64_t after)
{
	struct saved_frames *saved = &stack->switching->saved;

	saved->list.count = 0;
	stack_save_frames(stack, MAX_SAVED_FRAMES, saved);
	if (after)
		*vec_add(&saved->list) = (struct saved_frame){ .address = after,
							       .kind = FRAME_CALL,
							       .mode = MODE_USER };
	return saved;
}

static struct parked *add(struct parking *parking, const struct saved_frames *saved,
			  bool is_doubtful)
{
	struct parked *like = parked_new(saved), *entry = parking_add(parking, like, is_doubtful);

	parked_hold(&like, NULL);
	return entry;
}

/* A stack that is undecided may be any of its candidates. Returns the entry if there is just one.
 */
static struct parked *park(struct stack *stack, struct parking *parking, uint64_t after)
{
	struct switching *switching = stack->switching;
	const struct saved_frames *saved = save(stack, after);
	size_t count = switching->candidates.list.count;

	if (!count || count > MAX_JOINED || stack_depth(stack) - stack->floor >= MAX_SAVED_FRAMES)
		return add(parking, saved, count);
	for (size_t i = 0; i < count; i++) {
		switching->joined.list.count = 0;
		candidate_join(&switching->candidates.list.items[i], saved, &switching->joined);
		add(parking, &switching->joined, true);
	}
	return NULL;
}

/* Deciding. */

static struct wanted wanted_at(const struct target *target, enum fit fit)
{
	return (struct wanted){ fit, target->address,
				fit == FIT_RETURN ? (struct bounds){ 0 } : target_bounds(target) };
}

/* The thread may go back to any frame of `own`, and to the newest frames of the others. */
static void list_fits(struct candidates *candidates, const struct parking *parking,
		      const struct parked *own, size_t reach, struct wanted wanted)
{
	for (size_t i = 0; i < parking->list.count; i++) {
		struct parked *parked = parking->list.items[i];

		candidates_add(candidates, parked, parked == own ? SIZE_MAX : reach, &wanted);
	}
}

static void list_candidates(struct candidates *candidates, const struct parking *parking,
			    const struct parked *own, size_t reach, const struct target *target)
{
	candidates_clear(candidates);
	if (!target->address || target_is_start(target))
		return;
	list_fits(candidates, parking, own, reach, wanted_at(target, FIT_RETURN));
	if (!candidates->list.count)
		list_fits(candidates, parking, own, reach, wanted_at(target, FIT_FUNCTION));
}

/* Leaves the frames in `saved`. */
static struct verdict merge(struct switching *switching, struct parking *parking)
{
	if (parking->has_strangers)
		candidates_clear(&switching->candidates);
	switching->are_children = parking != &switching->process->tasks;
	candidates_merge(&switching->candidates, parking, &switching->saved, &switching->taken);
	return (struct verdict){ MOVES, (uint32_t)switching->saved.list.count,
				 switching->candidates.list.count > 0 };
}

static bool has_left_for_good(const struct stack *stack)
{
	return stack->floor && stack->frames.items[stack->floor].is_whole && !stack->is_task;
}

/* Nothing else can be meant, and no other thread has had the frames meanwhile. */
static bool comes_back(const struct switching *switching)
{
	const struct parked *left = switching->left;

	return left && switching->candidates.list.count == 1 &&
	       switching->candidates.list.items[0].parked == left && left->waiting == 1 &&
	       !left->is_doubtful && left->resumed == switching->left_resumed;
}

static struct verdict decide_return_for_good(struct switching *switching,
					     const struct target *target)
{
	struct parking *tasks = &switching->process->tasks;
	const struct parked *left = switching->left;
	struct verdict verdict;
	bool is_back;

	list_candidates(&switching->candidates, tasks, left, REACH, target);
	is_back = comes_back(switching) && !tasks->has_strangers;
	verdict = merge(switching, tasks);
	if (!is_back)
		return verdict;
	verdict = (struct verdict){ .outcome = COMES_BACK };
	for (size_t i = switching->saved.list.count; i < left->count; i++)
		verdict.count += !left->frames[i].is_tail;
	return verdict;
}

/* Whether ending that many frames is a return to the address. */
static bool returns_to(const struct stack *stack, size_t count, uint64_t address)
{
	return count && stack->frames.items[stack->frames.count - count].address == address;
}

static struct verdict decide_jump(struct stack *stack, uint64_t after, const struct target *target,
				  size_t own)
{
	struct switching *switching = switching_of(stack);
	struct parking *tasks = &switching->process->tasks;
	struct candidates others = { 0 };
	const struct parked *entry;
	bool stays;

	if (own != NO_OWN_FRAME && returns_to(stack, own, target->address))
		list_fits(&others, tasks, NULL, REACH, wanted_at(target, FIT_RETURN));
	else if (own != NO_OWN_FRAME)
		list_candidates(&others, tasks, NULL, REACH, target);
	stays = own != NO_OWN_FRAME && !others.list.count;
	/* No handler does that, so it resumes a task, which may have been parked unseen. */
	if (stays && !switching->process->is_complete && !returns_to(stack, own, target->address) &&
	    target_only_returns(target)) {
		suspect_strangers(switching->process);
		stays = false;
	}
	candidates_clear(&others);
	vec_free(&others.list);
	if (stays) {
		parked_hold(&switching->taken, NULL);
		if (own <= MAX_DOUBTED_FRAMES)
			switching->taken = parked_new(save(stack, after));
		return (struct verdict){ .outcome = STAYS };
	}
	if (own == NO_OWN_FRAME && has_left_for_good(stack))
		return decide_return_for_good(switching, target);
	entry = park(stack, tasks, after);
	list_candidates(&switching->candidates, tasks, entry,
			!entry && stack->is_undecided ? SIZE_MAX : REACH, target);
	if (!switching->candidates.list.count && !target_is_start(target))
		suspect_strangers(switching->process);
	return merge(switching, tasks);
}

/* Applying. */

static bool decides(const struct stack *stack)
{
	return !stack_set_is_copy(stack->set);
}

/* A copy gets the verdict, and the original notes it. Returns the frames. */
static const struct saved_frame *share(struct stack *stack, struct verdict *verdict)
{
	const struct saved_frame *frames =
		decides(stack) ? stack->switching->saved.list.items : NULL;

	stack_set_answer(stack->set, verdict, sizeof(*verdict));
	return stack_set_answer_in_place(
		stack->set, frames,
		verdict->outcome == MOVES ? verdict->count * sizeof(*frames) : 0);
}

static void restore(struct stack *stack, struct verdict verdict, const struct saved_frame *frames)
{
	if (verdict.count)
		stack_restore_frames(stack, frames, verdict.count);
	stack->is_undecided = verdict.is_undecided;
}

static void move(struct stack *stack, struct verdict verdict, const struct saved_frame *frames,
		 const struct target *target)
{
	stack_clear(stack);
	stack->is_task = true;
	stack_top(stack)->mode = MODE_USER;
	stack_top(stack)->is_whole = verdict.count ? frames[0].is_whole : target_is_start(target);
	restore(stack, verdict, frames);
}

bool switching_jump(struct stack *stack, uint64_t after, const struct target *target, size_t own)
{
	struct verdict verdict = { 0 };
	const struct saved_frame *frames;
	size_t floor = stack->floor;

	activations_begin(stack);
	if (decides(stack))
		verdict = decide_jump(stack, after, target, own);
	frames = share(stack, &verdict);
	if (verdict.outcome == MOVES) {
		move(stack, verdict, frames, target);
	} else if (verdict.outcome == COMES_BACK && floor >= 2 && floor > verdict.count) {
		stack_pop_to(stack, floor);
		stack_return_to(stack, floor - 2);
		stack_pop_to(stack, min64(floor - 2, floor - 1 - verdict.count));
		stack->is_task = true;
	}
	return verdict.outcome != STAYS;
}

void switching_leave_for_good(struct stack *stack)
{
	struct switching *switching = decides(stack) ? switching_of(stack) : NULL;
	uint32_t label;

	activations_begin(stack);
	label = stack->has_calls ? stack_running(stack)->label : NO_LABEL;
	if (switching) {
		suspect_strangers(switching->process);
		parked_hold(&switching->left, park(stack, &switching->process->tasks, 0));
		switching->left_resumed = switching->left ? switching->left->resumed : 0;
	}
	stack_push_barrier(stack, MODE_USER, true);
	stack_top(stack)->is_whole = true;
	activations_begin(stack);
	if (!stack->has_calls)
		return;
	activations_drop(stack, stack->root.first);
	activations_add(stack, stack->floor, label);
}

/* The candidates are the stacks whose newest frames return to the target. */
static struct verdict decide_resumption(struct switching *switching, struct parking *parking,
					size_t reach, const struct target *target)
{
	candidates_clear(&switching->candidates);
	list_fits(&switching->candidates, parking, NULL, reach, wanted_at(target, FIT_RETURN));
	return merge(switching, parking);
}

bool switching_resume_parked(struct stack *stack, const struct target *target)
{
	struct switching *switching = decides(stack) ? switching_of(stack) : NULL;
	struct verdict verdict = { 0 };
	const struct saved_frame *frames;

	if (switching)
		verdict = decide_resumption(switching, &switching->process->tasks, REACH, target);
	frames = share(stack, &verdict);
	if (verdict.count || target_follows_call(target))
		move(stack, verdict, frames, target);
	return verdict.count || target_follows_call(target);
}

bool switching_has_fit(struct stack *stack, const struct target *target, enum fit fit)
{
	const struct wanted wanted = wanted_at(target, fit);
	bool fits = decides(stack) && candidates_fit(&switching_of(stack)->candidates, &wanted);

	stack_set_answer(stack->set, &fits, sizeof(fits));
	return fits;
}

void switching_narrow(struct stack *stack, const struct target *target, enum fit fit)
{
	struct verdict verdict = { 0 };
	const struct saved_frame *frames;

	if (!stack->is_undecided)
		return;
	if (decides(stack)) {
		const struct wanted wanted = wanted_at(target, fit);
		struct switching *switching = switching_of(stack);

		candidates_narrow(&switching->candidates, &wanted);
		verdict = merge(switching, switching->are_children ? &switching->process->children
								   : &switching->process->tasks);
	}
	frames = share(stack, &verdict);
	restore(stack, verdict, frames);
}

void switching_doubt(struct stack *stack)
{
	struct switching *switching = stack->switching;

	if (!switching || !switching->taken || switching->are_children)
		return;
	parking_add(&switching_of(stack)->process->tasks, switching->taken, true);
	parked_hold(&switching->taken, NULL);
	suspect_strangers(switching->process);
}

void switching_start_program(struct stack *stack)
{
	if (decides(stack))
		switching_of(stack)->process->is_complete = true;
}

void switching_may_fork(struct stack *stack, const struct target *target)
{
	activations_begin(stack);
	if (decides(stack))
		park(stack, &switching_of(stack)->process->children, target->address);
}

static struct verdict decide_start(struct stack *stack, const struct target *target)
{
	struct switching *switching = switching_of(stack);
	uint32_t parent_pid = scheduling_parent(&stack->set->scheduling, stack->tid);
	struct process *parent = table_get(&stack->set->processes, parent_pid);

	if (!parent || parent->epoch != stack->set->epoch)
		return (struct verdict){ .outcome = MOVES };
	return decide_resumption(switching, &parent->children, 1, target);
}

void switching_start_child(struct stack *stack, const struct target *target)
{
	struct saved_frame first = { .kind = FRAME_BARRIER, .is_whole = true };
	struct verdict verdict = { 0 };
	const struct saved_frame *frames;

	if (stack_top(stack)->kind != FRAME_BARRIER)
		return;
	if (decides(stack))
		verdict = decide_start(stack, target);
	frames = share(stack, &verdict);
	if (target->site->tid == target->site->pid) {
		restore(stack, verdict, frames);
	} else if (verdict.count) { /* a thread has a stack of its own */
		first.label = frames[verdict.count - 1].label;
		stack_restore_frames(stack, &first, 1);
	}
}

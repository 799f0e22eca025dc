#include "inject/etm/activations.h"

#include "inject/output/branch_types.h"

/* Tracks for those that are no thread of their own, above the highest thread ID. */
#define TRACK_OF_CPU (UINT32_C(1) << 24)
#define TRACK_OF_GUEST (UINT32_C(1) << 25)

/* That of the activation's cause. Its function has the next. */
static uint32_t level_of(const struct activations *thread, const struct activation *activation)
{
	return 2 * (uint32_t)(activation - thread->list.items);
}

/* The slice ends now. */
static void put_slice(struct activations *thread, uint32_t label, uint32_t level, uint64_t begin)
{
	struct calls *calls = thread->calls;

	if (thread->time - begin < timeline_min_duration(calls->timeline))
		return;
	if (!thread->is_named)
		timeline_name_track(calls->timeline, thread->track, thread->process_name,
				    thread->name);
	thread->is_named = true;
	timeline_put(calls->timeline,
		     &(struct slice_event){ begin, thread->time, thread->track, label, level });
}

static void end_function(struct activations *thread, const struct activation *activation)
{
	if (activation->is_open && activation->function.label && !activation->function.is_stub &&
	    thread->kept != activation->kept_before)
		put_slice(thread, activation->function.label, level_of(thread, activation) + 1,
			  activation->since);
}

static void close_slices(struct activations *thread, struct activation *activation)
{
	end_function(thread, activation);
	if (activation->is_open && activation->cause &&
	    thread->kept != activation->kept_before_cause)
		put_slice(thread, activation->cause, level_of(thread, activation),
			  activation->cause_since);
	activation->is_open = false;
}

static void open_slices(const struct activations *thread, struct activation *activation)
{
	activation->since = activation->cause_since = thread->time;
	activation->kept_before = activation->kept_before_cause = thread->kept;
	activation->is_open = thread->calls->timeline;
}

static void close_all(struct activations *thread)
{
	for (size_t i = thread->list.count; i-- && thread->list.items[i].is_open;)
		close_slices(thread, &thread->list.items[i]);
}

static void free_activations(struct activations *thread)
{
	close_all(thread);
	vec_free(&thread->list);
	free(thread);
}

struct activations *activations_of(struct call_stack *stack, struct calls *calls)
{
	if (!stack->activations) {
		stack->activations = xzalloc(sizeof(*stack->activations));
		stack->activations->calls = calls;
		stack->free_activations = free_activations;
	}
	return stack->activations;
}

static bool lacks_caller(const struct call_stack *stack, size_t depth)
{
	return !depth || stack->frames.items[depth - 1].kind == FRAME_BARRIER;
}

static inline uint32_t node_of(const struct call_stack *stack, size_t depth)
{
	struct activations *thread = stack->activations;
	struct calls *calls = thread->calls;
	const struct activation *activation = &thread->list.items[depth];
	uint32_t parent;

	if (calls->timeline)
		return TREE_ROOT;
	if (!lacks_caller(stack, depth))
		parent = activation[-1].node;
	else if (!depth && thread->is_whole)
		parent = calls_root(calls, thread->name);
	else
		parent = tree_child(&calls->tree, calls_root(calls, thread->name), LABEL_UNKNOWN);
	return activation->function.label
		       ? tree_child(&calls->tree, parent, activation->function.label)
		       : parent;
}

static void find_nodes(const struct call_stack *stack)
{
	for (size_t depth = 0; depth < stack->activations->list.count; depth++)
		stack->activations->list.items[depth].node = node_of(stack, depth);
}

/* The frames that have gone from the bottom of the stack, or all that it had. */
static void follow_drops(struct call_stack *stack)
{
	struct activations *thread = stack->activations;
	size_t count = min64(stack->dropped, thread->list.count);

	close_all(thread);
	thread->list.count -= count;
	if (thread->list.count)
		memmove(thread->list.items, thread->list.items + count,
			thread->list.count * sizeof(*thread->list.items));
	thread->is_whole = false;
	stack->dropped = 0;
}

static inline void follow_pops(struct call_stack *stack)
{
	struct activations *thread = stack->activations;

	if (stack->dropped)
		follow_drops(stack);
	for (; thread->list.count > stack->low_water + 1; thread->list.count--) {
		if (vec_last(&thread->list)->is_open)
			close_slices(thread, vec_last(&thread->list));
	}
}

/* A return has shown that the frames below a barrier were right after all. */
static void reopen(const struct call_stack *stack)
{
	struct activations *thread = stack->activations;

	for (size_t depth = thread->list.count; depth-- && !thread->list.items[depth].is_open;) {
		open_slices(thread, &thread->list.items[depth]);
		if (lacks_caller(stack, depth))
			break;
	}
}

/* Returns whether the newest frame is that of a call just made. */
static inline bool follow_pushes(struct call_stack *stack)
{
	struct activations *thread = stack->activations;
	bool is_call = false;

	for (size_t depth = thread->list.count; depth <= stack->frames.count; depth++) {
		enum frame_kind kind = depth ? stack->frames.items[depth - 1].kind : FRAME_BARRIER;
		struct activation *activation;

		if (kind == FRAME_BARRIER)
			close_all(thread);
		activation = vec_add(&thread->list);
		activation->function = (struct placed_function){ 0 };
		activation->file = NULL;
		activation->cause = kind == FRAME_EXCEPTION ? thread->exception : NO_LABEL;
		open_slices(thread, activation);
		if (depth < stack->frames.count)
			activation->node = node_of(stack, depth);
		is_call = kind == FRAME_CALL;
	}
	stack->low_water = stack->frames.count;
	return is_call;
}

/* A call through a stub is one of its target, and a cold part is entered by a plain jump. */
static void enter_function(struct call_stack *stack, const struct arrival *arrival, bool is_call)
{
	struct activations *thread = stack->activations;
	struct activation *leaf = vec_last(&thread->list);
	struct placed_function function =
		calls_function_at(thread->calls, arrival->site, arrival->address);

	is_call |= thread->jumps && !function.is_cold &&
		   (leaf->function.is_stub || arrival->address == function.start);
	if (is_call || function.label != leaf->function.label) {
		end_function(thread, leaf);
		leaf->since = thread->time;
		leaf->kept_before = thread->kept;
		leaf->function = function;
		leaf->node = node_of(stack, thread->list.count - 1);
	}
	leaf->function = function;
	leaf->file = arrival->site->file;
	if (is_call && !function.is_stub && arrival->is_kept)
		thread->calls->tree.nodes.items[leaf->node].calls++;
}

void activations_arrive(struct call_stack *stack, const struct arrival *arrival)
{
	struct activations *thread = stack->activations;
	bool is_call;

	follow_pops(stack);
	if (thread->calls->timeline)
		reopen(stack);
	is_call = follow_pushes(stack);
	if (!activation_has(vec_last(&thread->list), arrival->site, arrival->address))
		enter_function(stack, arrival, is_call);
	thread->jumps = false;
}

static bool is_entry_point(const struct site *site, uint64_t address)
{
	const struct image *image = file_original(site->file)->image;

	return site->mode == MODE_USER && image && image->entry &&
	       address - site->bias == image->entry;
}

static struct track track_of(const struct arrival *arrival)
{
	const struct site *site = arrival->site;
	bool is_thread = site->tid && site->tid != NO_TASK;

	return (struct track){ site->pid == NO_TASK ? 0 : site->pid,
			       (is_thread ? site->tid : TRACK_OF_CPU | (arrival->cpu & 0xffff)) |
				       (mode_is_guest(site->mode) ? TRACK_OF_GUEST : 0) };
}

static void follow_name(struct call_stack *stack, const struct arrival *arrival)
{
	struct activations *thread = stack->activations;
	uint32_t name = calls_thread_label(thread->calls, arrival->site->tid, arrival->trace_time);

	if (name == thread->name && thread->list.count)
		return;
	thread->name = name;
	thread->process_name =
		calls_thread_label(thread->calls, arrival->site->pid, arrival->trace_time);
	thread->track = track_of(arrival);
	thread->is_named = false;
	find_nodes(stack);
}

void activations_resume(struct call_stack *stack, const struct arrival *arrival)
{
	struct activations *thread = stack->activations;
	uint64_t paused_at = thread->time;

	if (stack->dropped) {
		follow_drops(stack);
		thread->pause = stack->was_lost
					? labels_add(thread->calls->labels, "[lost trace]", "")
					: NO_LABEL;
		thread->jumps = false;
	}
	/* What ran before a barrier is not known to have lasted through the gap. */
	if (stack->frames.count > stack->low_water &&
	    vec_last(&stack->frames)->kind == FRAME_BARRIER)
		close_all(thread);
	thread->time = max64(thread->time, arrival->time);
	if (thread->pause && thread->calls->timeline && arrival->is_kept && thread->kept)
		put_slice(thread, thread->pause, 2 * (uint32_t)thread->list.count, paused_at);
	thread->pause = NO_LABEL;
	follow_pops(stack);
	if (!thread->list.count)
		thread->is_whole = is_entry_point(arrival->site, arrival->address);
	follow_name(stack, arrival);
	activations_arrive(stack, arrival);
}

void activations_pause(struct call_stack *stack, const char *why)
{
	struct activations *thread = stack->activations;

	follow_pops(stack);
	if (thread->calls->timeline)
		thread->pause = labels_add(thread->calls->labels, why, "");
}

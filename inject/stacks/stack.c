#include "inject/stacks/stack.h"

#include "inject/code/landing_pads.h"
#include "inject/output/branch_types.h"

enum {
	MAX_FRAMES = 65536,
	MAX_SEARCH = 1024,
	MAX_LANDINGS_PER_FRAME = 256,
	/* The kernel steps back to restart a system call, and on after emulating an instruction. */
	RESUME_SLACK = 4,
};

struct stack *stack_new(void)
{
	struct stack *stack = xzalloc(sizeof(*stack));

	*vec_add(&stack->frames) = (struct frame){ .kind = FRAME_BARRIER };
	stack->room = 2 * MAX_SEARCH;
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
	COPY_ITEMS(&copy->frames);
	COPY_ITEMS(&copy->landings);
	COPY_ITEMS(&copy->activations);
	return copy;
}

void stack_free(struct stack *stack)
{
	vec_free(&stack->frames);
	vec_free(&stack->landings);
	vec_free(&stack->activations);
	free(stack);
}

static struct frame *top_frame(const struct stack *stack)
{
	return vec_last(&stack->frames);
}

static bool top_is(const struct stack *stack, enum frame_kind kind)
{
	return top_frame(stack)->kind == kind;
}

static bool top_is_new(const struct stack *stack, enum frame_kind kind)
{
	return stack->activations.count < stack->frames.count && top_is(stack, kind);
}

/* What a frame's function has done. */

/* A bucket has only the outermost frame of each label, so recursion makes no search longer. */
void stack_find_recursion(struct stack *stack, struct activation *call)
{
	uint32_t *bucket = &stack->buckets[call->label % LABEL_BUCKETS], older = *bucket;

	while (older > call->floor && stack->activations.items[older - 1].label != call->label)
		older = stack->activations.items[older - 1].older;
	call->is_outermost = older <= call->floor;
	if (!call->is_outermost)
		return;
	call->older = *bucket;
	*bucket = (uint32_t)(call - stack->activations.items) + 1;
}

static inline void report_function(struct stack *stack, struct activation *call)
{
	if (stack->batch && call->label)
		stack->batch->output->consumer->add_call(stack->batch, stack, call);
}

static void report_absence(const struct stack *stack, uint32_t label, size_t depth, uint64_t since)
{
	if (stack->batch && stack->batch->output->consumer->add_absence)
		stack->batch->output->consumer->add_absence(stack->batch, stack, label, depth,
							    since);
}

static inline void open_frame(const struct stack *stack, struct activation *call)
{
	activation_restart(stack, call);
	call->cause_since = stack->time;
	call->kept_before_cause = stack->kept.instructions;
	call->is_open = true;
}

static inline void close_frame(struct stack *stack, size_t depth)
{
	struct activation *call = &stack->activations.items[depth];

	if (!call->is_open)
		return;
	report_function(stack, call);
	if (call->cause && stack->kept.instructions != call->kept_before_cause)
		report_absence(stack, call->cause, depth, call->cause_since);
	call->is_open = false;
}

static void close_all(struct stack *stack)
{
	for (size_t depth = stack->activations.count;
	     depth-- && stack->activations.items[depth].is_open;)
		close_frame(stack, depth);
}

/* Leaves that many begun. */
static inline void end_frames(struct stack *stack, size_t count)
{
	while (stack->activations.count > count) {
		close_frame(stack, --stack->activations.count);
		stack_forget_function(stack, &stack->activations.items[stack->activations.count]);
	}
}

static void reopen(struct stack *stack)
{
	for (size_t depth = stack->activations.count;
	     depth-- && !stack->activations.items[depth].is_open;) {
		open_frame(stack, &stack->activations.items[depth]);
		if (stack->frames.items[depth].kind == FRAME_BARRIER)
			break;
	}
}

static inline void begin_frame(struct stack *stack)
{
	uint32_t depth = (uint32_t)stack->activations.count;
	enum frame_kind kind = stack->frames.items[depth].kind;
	struct activation *call;

	if (kind == FRAME_BARRIER)
		close_all(stack);
	call = vec_add(&stack->activations);
	activation_begin(stack, call, kind == FRAME_BARRIER ? depth : call[-1].floor,
			 kind == FRAME_EXCEPTION ? stack->exception : NO_LABEL);
	call->label = NO_LABEL;
	call->start = call->size = 0;
	call->is_stub = false;
	open_frame(stack, call);
}

static inline void open_frames(struct stack *stack)
{
	if (stack->activations.count &&
	    !stack->activations.items[stack->activations.count - 1].is_open)
		reopen(stack);
	while (stack->activations.count < stack->frames.count)
		begin_frame(stack);
}

void stack_open(struct stack *stack)
{
	open_frames(stack);
}

/* A call through a stub is one of its target, and a cold part is entered by a plain jump. */
static inline void enter_function(struct stack *stack, const struct arrival *arrival, bool is_call)
{
	struct activation *call = stack_running(stack);
	struct placed_function function =
		function_at(arrival->cache, arrival->file, arrival->site, arrival->address);

	is_call |= stack->jumps && !function.is_cold &&
		   (call->is_stub || arrival->address == function.start);
	if (!is_call && function.label == call->label) {
		activation_place(call, arrival->site, function);
		return;
	}
	report_function(stack, call);
	stack_forget_function(stack, call);
	activation_restart(stack, call);
	activation_place(call, arrival->site, function);
	call->node = 0;
	call->is_counted = is_call && !function.is_stub && arrival->is_kept;
	if (stack->finds_recursion)
		stack_find_recursion(stack, call);
}

void stack_arrive(struct stack *stack, const struct arrival *arrival)
{
	bool is_call = top_is_new(stack, FRAME_CALL);
	const struct activation *top;

	open_frames(stack);
	top = stack_running(stack);
	if (!activation_has(top, arrival->address) || top->file != arrival->site->file)
		enter_function(stack, arrival, is_call);
	stack->jumps = false;
}

static void end_pause(struct stack *stack, uint64_t time, bool is_kept)
{
	uint64_t since = stack->time;

	stack->time = max64(since, time);
	if (stack->pause && is_kept && stack->kept.instructions)
		report_absence(stack, stack->pause, stack->activations.count, since);
	stack->pause = NO_LABEL;
}

void stack_wake(struct stack *stack, uint64_t time, bool is_kept)
{
	/* What ran before a barrier is not known to have lasted through the pause. */
	if (top_is_new(stack, FRAME_BARRIER))
		close_all(stack);
	end_pause(stack, time, is_kept);
}

void stack_report_self(struct stack *stack, struct batch *batch)
{
	const struct consumer *consumer = batch ? batch->output->consumer : NULL;

	for (size_t depth = 0; depth < stack->activations.count; depth++) {
		struct activation *call = &stack->activations.items[depth];

		if (consumer && consumer->add_self && call->is_open && call->self.instructions)
			consumer->add_self(batch, stack, call);
		call->self = (struct amounts){ 0 };
	}
}

void stack_rename(struct stack *stack, uint32_t name, uint32_t process_name, struct track track)
{
	stack_report_self(stack, stack->batch);
	for (size_t depth = 0; depth < stack->activations.count; depth++)
		stack->activations.items[depth].node = 0;
	stack->name = name;
	stack->process_name = process_name;
	stack->track = track;
	stack->naming++;
}

/* How calls, returns and exceptions move the frames. */

void stack_clear(struct stack *stack)
{
	end_frames(stack, 0);
	stack->frames.count = 1;
	stack->landings.count = stack->paused_at = 0;
	stack->jumps = false;
}

static void drop_oldest(struct stack *stack, size_t count)
{
	struct activation *calls = stack->activations.items;

	close_all(stack);
	stack->frames.count -= count;
	memmove(stack->frames.items, stack->frames.items + count,
		stack->frames.count * sizeof(struct frame));
	stack->frames.items[0].kind = FRAME_BARRIER;
	stack->landings.count = 0;
	stack->is_whole = false;
	stack->activations.count -= min64(stack->activations.count, count);
	memset(stack->buckets, 0, sizeof(stack->buckets));
	for (size_t depth = 0; depth < stack->activations.count; depth++) {
		calls[depth] = calls[depth + count];
		calls[depth].floor -= (uint32_t)min64(calls[depth].floor, count);
		calls[depth].node = 0;
		if (stack->finds_recursion && calls[depth].label)
			stack_find_recursion(stack, &calls[depth]);
	}
}

/* Trace with many gaps piles up frames behind barriers, of which the oldest are of no more use. */
static void make_room(struct stack *stack)
{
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

void stack_push(struct stack *stack, enum frame_kind kind, enum cpu_mode mode, uint64_t address)
{
	if (stack_depth(stack) == stack->room)
		make_room(stack);
	*vec_add(&stack->frames) = (struct frame){ address, (uint8_t)kind, (uint8_t)mode };
}

static void drop_landings_from(struct stack *stack, size_t depth)
{
	while (stack->landings.count && vec_last(&stack->landings)->depth >= depth)
		stack->landings.count--;
}

static inline void pop_to(struct stack *stack, size_t depth)
{
	end_frames(stack, depth + 1);
	stack->frames.count = depth + 1;
	drop_landings_from(stack, depth + 1);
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

static bool land(struct stack *stack, uint64_t target)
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

static size_t search_limit(const struct stack *stack)
{
	return stack_depth(stack) - min64(stack_depth(stack), MAX_SEARCH);
}

static bool is_interruption(const struct frame *frame)
{
	return frame->kind == FRAME_EXCEPTION || frame->kind == FRAME_SIGNAL;
}

static bool is_near(uint64_t a, uint64_t b)
{
	return max64(a, b) - min64(a, b) <= RESUME_SLACK;
}

/* The depth of the newest frame that leads back to `target`, or 0. */
static size_t find_frame(const struct stack *stack, uint64_t target, bool interruptions_too)
{
	for (size_t depth = stack_depth(stack), limit = search_limit(stack); depth > limit;
	     depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if ((frame->kind == FRAME_CALL && frame->address == target) ||
		    (interruptions_too && is_interruption(frame) &&
		     is_near(frame->address, target)))
			return depth;
	}
	return 0;
}

/* Pops the frame at that depth and all above it, unless that is 0. */
static inline bool return_from(struct stack *stack, size_t depth)
{
	const struct frame *frame = &stack->frames.items[depth];

	if (!depth)
		return false;
	pop_to(stack, depth - 1);
	if (frame->kind == FRAME_CALL)
		stack_add_landing(stack, frame->address);
	return true;
}

/* Pops the newest call that has its landing pad at `target`, and all above it. */
static bool catch_exception(struct stack *stack, const struct site *site, uint64_t target)
{
	struct image *image = site ? file_original(site->file)->image : NULL;
	size_t count = 0;
	const struct landing_pad *pads =
		image ? landing_pads_at(image, target - site->bias, &count) : NULL;

	for (size_t depth = stack_depth(stack); pads && depth; depth--) {
		const struct frame *frame = &stack->frames.items[depth];
		uint64_t call = frame->address - 1 - site->bias;

		for (size_t i = 0; frame->kind == FRAME_CALL && i < count; i++) {
			if (call >= pads[i].start && call < pads[i].end) {
				pop_to(stack, depth - 1);
				return true;
			}
		}
	}
	return false;
}

static void unwind(struct stack *stack, enum instruction_kind kind, const struct site *site,
		   uint64_t target)
{
	if (catch_exception(stack, site, target) ||
	    return_from(stack, find_frame(stack, target, false)) || land(stack, target) ||
	    kind != KIND_RETURN)
		return;
	if (top_is(stack, FRAME_CALL))
		stack_push(stack, FRAME_BARRIER, top_frame(stack)->mode, 0);
	else /* it left a function whose call we did not see */
		drop_landings_from(stack, stack_depth(stack));
}

void stack_leave(struct stack *stack, enum cpu_mode mode, enum instruction_kind kind,
		 const struct site *site, uint64_t target)
{
	if (kind == KIND_EXCEPTION_RETURN)
		stack_end_exception(stack, mode, target);
	else if (!target)
		return;
	else if (kind == KIND_INDIRECT_JUMP) /* as the unwinder of GCC 14 ends */
		catch_exception(stack, site, target);
	else if (top_is(stack, FRAME_CALL) && top_frame(stack)->address == target)
		return_from(stack, stack_depth(stack));
	else
		unwind(stack, kind, site, target);
}

void stack_end_exception(struct stack *stack, enum cpu_mode mode, uint64_t target)
{
	size_t depth = stack_depth(stack);
	const struct frame *taken;

	while (depth && stack->frames.items[depth].kind != FRAME_EXCEPTION &&
	       stack->frames.items[depth].mode == mode)
		depth--;
	pop_to(stack, depth);
	if (!top_is(stack, FRAME_EXCEPTION))
		return;
	taken = top_frame(stack);
	pop_to(stack, --depth);
	if (is_near(taken->address, target) || !mode_is_user(taken->mode) || !target)
		return;
	/* It leaves a signal handler, or enters one; or it goes on after a return probe. */
	if (top_is(stack, FRAME_SIGNAL) && is_near(top_frame(stack)->address, target))
		pop_to(stack, depth - 1);
	else if (!return_from(stack, find_frame(stack, target, false)))
		stack_push(stack, FRAME_SIGNAL, taken->mode, taken->address);
}

static void resume_elsewhere(struct stack *stack, enum cpu_mode mode)
{
	if (top_is(stack, FRAME_EXCEPTION) && mode_is_user(mode) && top_frame(stack)->mode == mode)
		top_frame(stack)->kind = FRAME_SIGNAL;
	else if (!top_is(stack, FRAME_BARRIER))
		stack_push(stack, FRAME_BARRIER, mode, 0);
	else
		drop_landings_from(stack, stack_depth(stack));
}

void stack_resume(struct stack *stack, enum cpu_mode mode, uint64_t address, uint64_t time,
		  bool is_kept)
{
	bool goes_on = stack->paused_at == address;
	size_t depth = goes_on ? 0 : find_frame(stack, address, true);

	stack->paused_at = 0;
	if (depth) {
		/* The frames that it returns from have lasted until now. */
		end_pause(stack, time, is_kept);
		return_from(stack, depth);
		return;
	}
	if (!goes_on)
		resume_elsewhere(stack, mode);
	stack_wake(stack, time, is_kept);
}

/* Call chains. */

size_t stack_depth_at(const struct stack *stack, uint64_t address)
{
	for (size_t depth = stack_depth(stack), limit = search_limit(stack); depth > limit;
	     depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_EXCEPTION && frame->address == address)
			return depth - 1;
	}
	return stack_depth(stack);
}

static uint64_t marker_of(enum cpu_mode mode)
{
	if (mode_is_guest(mode))
		return mode_is_user(mode) ? CHAIN_GUEST_USER : CHAIN_GUEST_KERNEL;
	return mode_is_user(mode) ? CHAIN_USER : CHAIN_KERNEL;
}

size_t stack_chain(const struct stack *stack, const struct chain_request *request, uint64_t *chain)
{
	size_t length = 0, oldest = request->depth - min64(request->depth, request->longest - 1);
	enum cpu_mode mode = request->mode;

	chain[length++] = marker_of(mode);
	chain[length++] = request->ip;
	for (size_t depth = request->depth; depth > oldest; depth--) {
		const struct frame *frame = &stack->frames.items[depth];

		if (frame->kind == FRAME_BARRIER)
			break;
		if (frame->mode != mode)
			chain[length++] = marker_of(mode = frame->mode);
		chain[length++] = frame->address;
	}
	return length;
}

bool stack_chain_is_cut(const struct stack *stack, const struct chain_request *request)
{
	if (request->depth < request->longest)
		return false;
	for (size_t i = 0; i < request->longest; i++) {
		if (stack->frames.items[request->depth - i].kind == FRAME_BARRIER)
			return false;
	}
	return true;
}

#include "inject/etm/replay.h"

enum {
	PART_BYTES = 512 << 10,
	SOURCE_COST = 200,
	INTERVAL_COST = 10,
	EVENT_COST = 2,
	HELD_BYTES_PER_COST = 64,
};

struct noted_turn {
	size_t source;
	bool is_due;
	uint64_t position;
	struct counters counters; /* which the sources of one buffer share */
};

struct replay {
	struct stack_set stacks;
	VEC(struct source_state *) sources;
	VEC(struct noted_turn) turns;
	uint64_t instructions, bytes, cost; /* of all turns */
	bool is_too_early;
};

struct replay *replay_begin(struct stack_set *stacks)
{
	struct replay *replay = xzalloc(sizeof(*replay));

	stack_set_save_to(stacks, &replay->stacks);
	replay->is_too_early = true;
	return replay;
}

void replay_end(struct replay *replay, struct stack_set *stacks)
{
	stacks->start = NULL;
	replay->cost += replay->stacks.saved_frames;
}

void replay_free(struct replay *replay)
{
	for (size_t i = 0; i < replay->sources.count; i++)
		source_free(replay->sources.items[i]);
	vec_free(&replay->sources);
	vec_free(&replay->turns);
	stack_set_free(&replay->stacks);
	free(replay);
}

static void save_source(struct replay *replay, struct source_state *source)
{
	const struct follower *follower = &source->sampler.follower;
	struct source_state *copy;

	if (source->copy < replay->sources.count &&
	    replay->sources.items[source->copy]->id == source->id)
		return;
	if (follower->stack)
		stack_set_save(follower->set, follower->stack);
	copy = source_copy(source, &replay->stacks);
	/* The source may end before the replay does. */
	copy->sideband = source->sideband;
	copy->horizon = source->horizon;
	sideband_hold(copy->sideband, copy->horizon);
	source->copy = replay->sources.count;
	*vec_add(&replay->sources) = copy;
	replay->cost += SOURCE_COST + source_held_bytes(source) / HELD_BYTES_PER_COST;
}

/* About how much output the turn will give. */
static uint64_t bytes_of_turn(const struct sampler *sampler, const struct turn *turn)
{
	const struct plan *plan = sampler->plan;
	const struct sample like = {
		.branch_count = sampler->tracker.history.depth,
		.chain_length =
			plan->call_chains && plan->settings->format->medium == MEDIUM_RECORDING
				? plan->settings->itrace.chain_depth
				: 0,
	};
	uint64_t bytes = sampler->passed_over * sample_max_size(&like);

	if (sampler->tracker.makes_branches || !sampler->ranges.only_counts)
		bytes += turn->edges * sample_max_size(&(struct sample){ 0 }) / 2;
	return bytes;
}

/* Errors are never filtered. */
static bool is_too_early(const struct source_state *source)
{
	const struct plan *plan = source->sampler.plan;
	bool is_by_clock = !source->is_complete && source->clock.now.ticks;

	return !plan->settings->itrace.letters['e'] &&
	       plan_is_before_window(plan, is_by_clock ? source->clock.now.time : source->until);
}

bool replay_note_turn(struct replay *replay, struct source_state *source, struct turn *turn)
{
	struct sampler *sampler = &source->sampler;
	bool waits;

	save_source(replay, source);
	*vec_add(&replay->turns) = (struct noted_turn){ source->copy, turn->is_due,
							replay->instructions, *sampler->counters };
	sampler->position = replay->instructions;
	sampler->passed_over = sampler->follower.steps = 0;
	waits = source_take_turn(source, EMPTY_PART, turn);
	replay->instructions = sampler->position;
	replay->bytes += bytes_of_turn(sampler, turn);
	replay->cost += INTERVAL_COST * turn->intervals + EVENT_COST * sampler->follower.steps;
	replay->is_too_early &= is_too_early(source);
	return waits;
}

uint64_t replay_cost(const struct replay *replay)
{
	return replay->cost;
}

bool replay_is_too_early(const struct replay *replay)
{
	return replay->is_too_early;
}

size_t replay_count_parts(const struct replay *replay)
{
	return replay->sources.count ? replay->bytes / PART_BYTES + 1 : 0;
}

static uint64_t start_of_part(const struct replay *replay, size_t part, size_t parts)
{
	if (part == 0 || part == parts)
		return part ? UINT64_MAX : 0;
	return 1 + muldiv(replay->instructions, part, parts);
}

static void take_turns(const struct replay *replay, struct source_state **sources,
		       struct part range)
{
	for (size_t i = 0; i < replay->turns.count && replay->turns.items[i].position < range.end;
	     i++) {
		const struct noted_turn *noted = &replay->turns.items[i];
		struct source_state *source = sources[noted->source];

		source->copied_counters = noted->counters;
		source->sampler.position = noted->position;
		source_take_turn(source, range, &(struct turn){ .is_due = noted->is_due });
	}
}

static void make_on_copies(const struct replay *replay, struct part range)
{
	struct source_state **sources = xcalloc(replay->sources.count, sizeof(*sources));
	struct stack_set stacks;

	stack_set_copy(&stacks, &replay->stacks);
	for (size_t i = 0; i < replay->sources.count; i++)
		sources[i] = source_copy(replay->sources.items[i], &stacks);
	take_turns(replay, sources, range);
	for (size_t i = 0; i < replay->sources.count; i++)
		source_free(sources[i]);
	free(sources);
	stack_set_hand_over(&stacks, range.batch);
	stack_set_free(&stacks);
}

/* An only part may use up what was saved. */
void replay_make_part(struct replay *replay, size_t part, size_t parts, struct batch *batch)
{
	const struct part range = { .batch = batch,
				    .first = start_of_part(replay, part, parts),
				    .end = start_of_part(replay, part + 1, parts) };

	if (parts > 1) {
		make_on_copies(replay, range);
		return;
	}
	stack_set_use_up(&replay->stacks);
	take_turns(replay, replay->sources.items, range);
	stack_set_hand_over(&replay->stacks, batch);
}

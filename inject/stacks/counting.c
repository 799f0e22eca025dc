#include "inject/stacks/counting.h"

#include "inject/output/place.h"
#include "inject/stacks/root.h"

/* The clock has skipped most timestamps, so the two around `count` are looked up. */
uint64_t counting_search_time(struct follower *follower, uint64_t count)
{
	const struct timestamps *timestamps = &(*queue_front(&follower->lists))->timestamps;
	const struct timestamp *list = timestamps->list.items;
	size_t next = follower->next_timestamp, end = timestamps->list.count;

	while (next < end && list[next].instructions < count)
		next++;
	while (next && list[next - 1].instructions >= count)
		next--;
	follower->next_timestamp = next;
	if (next && next < end)
		return time_between(&list[next - 1], &list[next], count);
	if (follower->origin + count >= follower->to.instructions)
		return follower->to.time;
	return time_between(&follower->from, &follower->to, follower->origin + count);
}

bool counting_keeps(const struct follower *follower, uint64_t time)
{
	struct filter_outcome unused = { 0 };
	struct sample place;

	sample_place(&place, follower->plan, follower->site, follower->cpu, time);
	return filter_passes(follower->set->output->filter,
			     follower->batch ? &follower->batch->counts.filter_outcome : &unused,
			     place.time, place.cpu, place.pid, place.tid);
}

enum kept counting_judge(const struct follower *follower)
{
	const struct filter *filter = follower->set->output->filter;

	if (!filter || !follower->has_calls)
		return KEPT_ALL;
	if (!filter_times_are_alike(filter, site_time(follower->site, follower->from.time),
				    site_time(follower->site, follower->to.time)))
		return KEPT_SOME;
	if (counting_keeps(follower, follower->to.time))
		return KEPT_ALL;
	return plan_is_before_window(follower->plan, follower->to.time) ? KEPT_NONE_YET : KEPT_NONE;
}

void follower_date(struct follower *follower, struct timestamp from, struct timestamp to)
{
	bool was_early = follower->kept == KEPT_NONE_YET;

	follower->from = from;
	follower->to = to;
	if (follower_is_in_gap(follower))
		return;
	follower->kept = counting_judge(follower);
	/* The thread's time stands still before the window, and that must not count for what is in
	 * it. */
	if (was_early && follower->kept != KEPT_NONE_YET && follower->is_dated)
		follower->stack->now.time = max64(follower->stack->now.time, from.time);
}

/* One at a time, if a window of --time starts or ends among them. */
void counting_settle_at_edge(struct follower *follower)
{
	uint64_t first = time_at(follower, follower->settled + 1);

	if (filter_times_are_alike(follower->set->output->filter, first,
				   time_at(follower, follower->at)))
		return;
	while (follower->settled + 1 < follower->at)
		settle_up_to(follower, follower->settled + 1);
}

bool counting_keeps_thread(const struct follower *follower)
{
	const struct filter *filter = follower->set->output->filter;

	return !filter || filter_passes_thread(filter, follower->cpu, follower->site->pid,
					       follower->site->tid);
}

/* An instruction that stalls may reach into a window in which it does not end. */
uint64_t counting_time_at_edge(const struct follower *follower, struct stack *stack, uint64_t since)
{
	uint64_t time = counting_keeps_thread(follower)
				? time_in_windows(follower->set->output, since, stack->now.time)
				: 0;

	if (time)
		stack->now.waited_until = stack->now.time;
	return time;
}

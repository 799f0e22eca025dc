#include "inject/stacks/losses.h"

struct lost_stretch {
	uint64_t since, until;
	bool names_threads; /* else any may have run in it */
	struct table tids;
};

void losses_add(struct stack_set *set, const struct fragment *fragment, uint32_t cpu,
		uint64_t until)
{
	struct lost_stretch *loss = *vec_add(&set->losses) = xzalloc(sizeof(*loss));

	set->loss_count++;
	loss->since = fragment->since;
	loss->until = until;
	loss->names_threads =
		fragment->per_thread ||
		sideband_list_threads_on(set->names->sideband, cpu, fragment->since,
					 (struct viewpoint){ until, fragment->view.horizon },
					 &loss->tids);
	if (fragment->per_thread)
		table_put(&loss->tids, fragment->tid, loss);
	else
		table_put(&loss->tids, KEY_BY_CPU | cpu, loss);
}

static void free_loss(struct lost_stretch *loss)
{
	table_free(&loss->tids, NULL);
	free(loss);
}

static void doubt_thread(struct stack_set *set, uint64_t key)
{
	struct stack *stack = table_get(&set->by_thread, key);

	if (stack)
		stack->doubts = set->doubts - 1;
}

static void cast_doubt(struct stack_set *set, const struct lost_stretch *loss)
{
	set->doubts += !loss->names_threads;
	table_for_each(slot, &loss->tids)
		doubt_thread(set, slot->key);
}

void losses_pass(struct stack_set *set, uint64_t since, uint64_t until)
{
	size_t kept = 0;

	set->turn_since = since;
	set->turn_until = until;
	for (size_t i = 0; i < set->losses.count; i++) {
		struct lost_stretch *loss = set->losses.items[i];

		if (loss->since <= until)
			cast_doubt(set, loss);
		if (until < loss->until)
			set->losses.items[kept++] = loss;
		else
			free_loss(loss);
	}
	set->losses.count = kept;
}

void losses_check_thread(struct stack_set *set, uint32_t tid)
{
	if (scheduling_ran_unseen(&set->scheduling, tid, set->turn_since, set->turn_until))
		doubt_thread(set, tid);
}

void losses_free(struct stack_set *set)
{
	while (set->losses.count)
		free_loss(set->losses.items[--set->losses.count]);
	vec_free(&set->losses);
}

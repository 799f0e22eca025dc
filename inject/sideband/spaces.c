#include "inject/sideband/spaces.h"

#include "base/bytes.h"
#include "inject/sideband/hole_cache.h"

#define NO_PARENT UINT64_MAX

enum {
	NEAR_ANCESTORS = 8, /* are asked one by one, without the cache */
	MIN_CACHED_RANK = 2,
};

struct space {
	struct mappings mappings;
	struct dated_sets records; /* execs, and forks, whose label is the parent */
	dated_set births;
	struct moment last_fork; /* of a child */
};

static void free_space(void *value)
{
	struct space *space = value;

	mappings_free(&space->mappings);
	dated_sets_free(&space->records);
	free(space);
}

void spaces_init(struct spaces *spaces)
{
	*spaces = (struct spaces){ .holes = hole_cache_new() };
}

void spaces_free(struct spaces *spaces)
{
	expiring_table_free(&spaces->by_id, free_space);
	hole_cache_free(spaces->holes);
}

static struct space *space_to_change(struct spaces *spaces, uint64_t id, struct moment moment)
{
	struct space *space = table_get_or_add(&spaces->by_id.current, id, sizeof(*space));

	if (moment_before(moment, space->last_fork))
		hole_cache_revise(spaces->holes, moment);
	return space;
}

void spaces_map(struct spaces *spaces, uint64_t id, const struct mapping *mapping)
{
	mappings_add(&space_to_change(spaces, id, mapping->moment)->mappings, mapping);
}

static void add_birth(struct spaces *spaces, uint32_t pid, uint64_t parent, struct moment moment)
{
	struct space *space = space_to_change(spaces, pid, moment);

	dated_sets_insert(&space->records, &space->births,
			  dated_sets_add(&space->records, (struct dated){ moment, parent }));
}

void spaces_exec(struct spaces *spaces, uint32_t pid, struct moment moment)
{
	add_birth(spaces, pid, NO_PARENT, moment);
}

void spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent, struct moment moment)
{
	struct space *space = table_get_or_add(&spaces->by_id.current, parent, sizeof(*space));

	if (moment_before(space->last_fork, moment))
		space->last_fork = moment;
	add_birth(spaces, pid, parent, moment);
}

bool spaces_overlap(const struct spaces *spaces, uint64_t id, uint64_t start, uint64_t end)
{
	const struct window always = window_past((struct viewpoint){ FOREVER, UINT64_MAX });
	const struct space *space = table_get(&spaces->by_id.current, id);
	uint64_t hole_start = start, hole_end = end;

	if (!space || start >= end)
		return false;
	mappings_narrow(&space->mappings, start, always, &hole_start, &hole_end);
	return hole_end < end || mappings_last(&space->mappings, start, always);
}

static const struct dated no_fork = { .label = NO_PARENT };

static bool is_fork(struct dated birth)
{
	return birth.label != NO_PARENT;
}

/* Makes the window start at the space's last birth in it, and returns that birth or no_fork. */
static struct dated start_at_birth(const struct space *space, struct window *window)
{
	const struct dated *birth = dated_sets_last(&space->records, space->births, *window);

	if (!birth)
		return no_fork;
	window->after = birth->moment;
	return *birth;
}

/* `forks` are those that have been followed, by their sequence numbers. */
static void list_ancestors(const struct spaces *spaces, struct dated fork, struct table *forks,
			   struct table *ancestors)
{
	while (is_fork(fork) && !table_get(forks, fork.moment.sequence)) {
		struct space *parent = table_get(&spaces->by_id.current, fork.label);
		struct window window = { .before = fork.moment, .horizon = UINT64_MAX };

		if (!parent)
			return;
		table_put(forks, fork.moment.sequence, parent);
		table_put(ancestors, fork.label, parent);
		fork = start_at_birth(parent, &window);
	}
}

/* What it inherited before a birth that is older than `time` is of no more use to a process. */
static void list_needed_ancestors(const struct spaces *spaces, const struct space *space,
				  uint64_t time, struct table *forks, struct table *ancestors)
{
	struct window window = window_past((struct viewpoint){ FOREVER, UINT64_MAX });
	const struct dated *birth;

	while (window.before.time >= time &&
	       (birth = dated_sets_last(&space->records, space->births, window))) {
		list_ancestors(spaces, *birth, forks, ancestors);
		window.before = birth->moment;
	}
}

void spaces_expire(struct spaces *spaces, const struct table *ended, uint64_t time,
		   struct viewpoint reader)
{
	struct table forks = { 0 }, ancestors = { 0 }, ids = { 0 };

	table_for_each(slot, &spaces->by_id.current) {
		if (!table_get(ended, slot->key))
			list_needed_ancestors(spaces, slot->value, time, &forks, &ancestors);
	}
	table_for_each(slot, ended) {
		if (spaces_has(spaces, slot->key) && !table_get(&ancestors, slot->key)) {
			table_put(&ids, slot->key, slot->value);
			table_put(&ids, SPACE_JITDUMP(slot->key), slot->value);
		}
	}
	if (ids.count)
		hole_cache_clear(spaces->holes, reader.horizon);
	expiring_table_expire(&spaces->by_id, &ids, reader);
	table_free(&forks, NULL);
	table_free(&ancestors, NULL);
	table_free(&ids, NULL);
}

void spaces_release(struct spaces *spaces, struct viewpoint oldest)
{
	expiring_table_release(&spaces->by_id, oldest, free_space);
}

/* Sequence numbers start at 1. */
static struct moment just_before(struct moment moment)
{
	return (struct moment){ moment.time, moment.sequence - 1 };
}

/* A search through the ancestors of a process. */
struct ancestry {
	const struct spaces *spaces;
	uint64_t address, horizon;
	const struct mapping *mapping;
	uint64_t owner;
};

/*
 * A child has what its parent had at the fork, whatever the parent did later. Narrows the range,
 * and returns the fork at which the search goes on, or no_fork.
 */
static struct dated ask_parent(struct ancestry *search, struct dated fork, uint64_t *start,
			       uint64_t *end)
{
	const struct space *parent =
		expiring_table_get(&search->spaces->by_id, fork.label, search->horizon);
	struct window window = { .before = fork.moment, .horizon = search->horizon };
	struct dated birth;

	if (!parent)
		return no_fork;
	birth = start_at_birth(parent, &window);
	search->mapping = mappings_last(&parent->mappings, search->address, window);
	if (search->mapping) {
		search->owner = fork.label;
		window.after = just_before(search->mapping->moment);
	}
	mappings_narrow(&parent->mappings, search->address, window, start, end);
	return search->mapping ? no_fork : birth;
}

/* As in a skip list, each rank is half as common as the one below. */
static unsigned rank_of(struct dated fork)
{
	uint64_t mixed = fork.moment.sequence * UINT64_C(0x9e3779b97f4a7c15);

	return (unsigned)__builtin_clzll((mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) | 1);
}

/* Like ask_parent(), for all ancestors up to the next fork that ranks as high as this one. */
static struct dated ask_ancestors(struct ancestry *search, struct dated fork, uint64_t *start,
				  uint64_t *end)
{
	struct hole_cache *cache = rank_of(fork) < MIN_CACHED_RANK ? NULL : search->spaces->holes;
	struct hole hole = { .end = UINT64_MAX };

	if (!cache ||
	    !hole_cache_find(cache, fork.moment, search->horizon, search->address, &hole)) {
		hole.next_fork = ask_parent(search, fork, &hole.start, &hole.end);
		while (is_fork(hole.next_fork) && rank_of(hole.next_fork) < rank_of(fork))
			hole.next_fork =
				ask_ancestors(search, hole.next_fork, &hole.start, &hole.end);
		if (cache && !search->mapping && search->address < hole.end)
			hole_cache_add(cache, fork.moment, search->horizon, &hole);
	}
	*start = max64(*start, hole.start);
	*end = min64(*end, hole.end);
	return hole.next_fork;
}

static void inherit(const struct spaces *spaces, struct dated fork, uint64_t address,
		    uint64_t horizon, struct placement *placement)
{
	struct ancestry search = { spaces, address, horizon, NULL, placement->owner };

	for (unsigned asked = 0; is_fork(fork); asked++)
		fork = (asked < NEAR_ANCESTORS ? ask_parent : ask_ancestors)(
			&search, fork, &placement->start, &placement->end);
	placement->mapping = search.mapping;
	placement->owner = search.owner;
}

/* The oldest of the mappings that end with `last` and all have its code, back to `since`. */
static const struct mapping *first_repeat(const struct mappings *mappings, uint64_t address,
					  struct window past, uint64_t since,
					  const struct mapping *last)
{
	const struct mapping *other, *first;
	struct window earlier = past;

	if (last->moment.time <= since)
		return last;
	other = mappings_last_unlike(mappings, address, past, last);
	if (other)
		earlier.after = past.after = other->moment;
	earlier.before = (struct moment){ since, UINT64_MAX };
	first = mappings_last(mappings, address, earlier);
	if (!first)
		first = mappings_first(mappings, address, past);
	return first ? first : last;
}

/* Fills in the placement from the space's own mappings. `past` starts at its birth. */
static void ask_space(const struct space *space, uint64_t address, uint64_t since,
		      struct window past, struct placement *placement)
{
	const struct mappings *mappings = &space->mappings;
	struct window future = { past.before, { placement->until, UINT64_MAX }, past.horizon };
	const struct mapping *next = mappings_first(mappings, address, future);
	struct window lasting = { past.after, future.before, past.horizon };

	if (next)
		lasting.before.time = placement->until = next->moment.time;
	placement->mapping = mappings_last(mappings, address, past);
	if (placement->mapping)
		lasting.after = just_before(
			first_repeat(mappings, address, past, since, placement->mapping)->moment);
	placement->from = lasting.after.time;
	mappings_narrow(mappings, address, lasting, &placement->start, &placement->end);
}

struct placement spaces_find_since(const struct spaces *spaces, uint64_t id, uint64_t address,
				   uint64_t since, struct viewpoint view)
{
	struct placement placement = { .end = UINT64_MAX, .until = FOREVER, .owner = id };
	const struct space *space = expiring_table_get(&spaces->by_id, id, view.horizon);
	struct window past = window_past(view);
	const struct dated *rebirth;
	struct dated birth;

	if (!space)
		return placement;
	birth = start_at_birth(space, &past);
	rebirth = dated_sets_first(&space->records, space->births, window_future(view));
	if (rebirth)
		placement.until = rebirth->moment.time;
	placement.born = past.after.sequence;
	ask_space(space, address, since, past, &placement);
	if (!placement.mapping)
		inherit(spaces, birth, address, view.horizon, &placement);
	return placement;
}

struct placement spaces_find(const struct spaces *spaces, uint64_t id, uint64_t address,
			     struct viewpoint view)
{
	return spaces_find_since(spaces, id, address, view.time, view);
}

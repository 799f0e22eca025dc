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
	dated_set births;
	struct moment last_fork; /* of a child */
};

static void free_space(void *value)
{
	struct space *space = value;

	mappings_free(&space->mappings);
	free(space);
}

void spaces_init(struct spaces *spaces)
{
	*spaces = (struct spaces){ .holes = hole_cache_new() };
}

void spaces_free(struct spaces *spaces)
{
	table_free(&spaces->by_id, free_space);
	dated_sets_free(&spaces->births);
	hole_cache_free(spaces->holes);
}

static struct space *space_to_change(struct spaces *spaces, uint64_t id, struct moment moment)
{
	struct space *space = table_get_or_add(&spaces->by_id, id, sizeof(*space));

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
	dated_sets_insert(&spaces->births, &space_to_change(spaces, pid, moment)->births,
			  dated_sets_add(&spaces->births, (struct dated){ moment, parent }));
}

void spaces_exec(struct spaces *spaces, uint32_t pid, struct moment moment)
{
	add_birth(spaces, pid, NO_PARENT, moment);
}

void spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent, struct moment moment)
{
	struct space *space = table_get_or_add(&spaces->by_id, parent, sizeof(*space));

	if (moment_before(space->last_fork, moment))
		space->last_fork = moment;
	add_birth(spaces, pid, parent, moment);
}

bool spaces_overlap(const struct spaces *spaces, uint64_t id, uint64_t start, uint64_t end)
{
	const struct window always = window_past((struct viewpoint){ FOREVER, UINT64_MAX });
	const struct space *space = table_get(&spaces->by_id, id);
	uint64_t hole_start = start, hole_end = end;

	if (!space || start >= end)
		return false;
	mappings_narrow(&space->mappings, start, always, &hole_start, &hole_end);
	return hole_end < end || mappings_last(&space->mappings, start, always);
}

/* Makes the window start at the space's last birth in it, and returns that birth or NULL. */
static const struct dated *start_at_birth(const struct spaces *spaces, const struct space *space,
					  struct window *window)
{
	const struct dated *birth = dated_sets_last(&spaces->births, space->births, *window);

	if (birth)
		window->after = birth->moment;
	return birth;
}

static const struct dated *if_fork(const struct dated *birth)
{
	return birth && birth->label != NO_PARENT ? birth : NULL;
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
 * and returns the fork at which the search goes on, or NULL.
 */
static const struct dated *ask_parent(struct ancestry *search, const struct dated *fork,
				      uint64_t *start, uint64_t *end)
{
	const struct space *parent = table_get(&search->spaces->by_id, fork->label);
	struct window window = { .before = fork->moment, .horizon = search->horizon };
	const struct dated *birth = start_at_birth(search->spaces, parent, &window);

	search->mapping = mappings_last(&parent->mappings, search->address, window);
	if (search->mapping) {
		search->owner = fork->label;
		window.after = just_before(search->mapping->moment);
	}
	mappings_narrow(&parent->mappings, search->address, window, start, end);
	return search->mapping ? NULL : if_fork(birth);
}

/* As in a skip list, each rank is half as common as the one below. */
static unsigned rank_of(const struct dated *fork)
{
	uint64_t mixed = fork->moment.sequence * UINT64_C(0x9e3779b97f4a7c15);

	return (unsigned)__builtin_clzll((mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) | 1);
}

/* Like ask_parent(), for all ancestors up to the next fork that ranks as high as this one. */
static const struct dated *ask_ancestors(struct ancestry *search, const struct dated *fork,
					 uint64_t *start, uint64_t *end)
{
	const struct dated *births = search->spaces->births.items.items, *next;
	struct hole_cache *cache = rank_of(fork) < MIN_CACHED_RANK ? NULL : search->spaces->holes;
	struct hole hole = { .end = UINT64_MAX };

	if (cache &&
	    hole_cache_find(cache, fork->moment, search->horizon, search->address, &hole)) {
		next = hole.next_fork == NO_FORK ? NULL : &births[hole.next_fork];
	} else {
		next = ask_parent(search, fork, &hole.start, &hole.end);
		while (next && rank_of(next) < rank_of(fork))
			next = ask_ancestors(search, next, &hole.start, &hole.end);
		hole.next_fork = next ? (size_t)(next - births) : NO_FORK;
		if (cache && !search->mapping && search->address < hole.end)
			hole_cache_add(cache, fork->moment, search->horizon, &hole);
	}
	*start = max64(*start, hole.start);
	*end = min64(*end, hole.end);
	return next;
}

static void inherit(const struct spaces *spaces, const struct dated *fork, uint64_t address,
		    uint64_t horizon, struct placement *placement)
{
	struct ancestry search = { spaces, address, horizon, NULL, placement->owner };

	for (unsigned asked = 0; fork; asked++)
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
	const struct space *space = table_get(&spaces->by_id, id);
	struct window past = window_past(view);
	const struct dated *birth, *rebirth;

	if (!space)
		return placement;
	birth = start_at_birth(spaces, space, &past);
	rebirth = dated_sets_first(&spaces->births, space->births, window_future(view));
	if (rebirth)
		placement.until = rebirth->moment.time;
	placement.born = past.after.sequence;
	ask_space(space, address, since, past, &placement);
	if (!placement.mapping)
		inherit(spaces, if_fork(birth), address, view.horizon, &placement);
	return placement;
}

struct placement spaces_find(const struct spaces *spaces, uint64_t id, uint64_t address,
			     struct viewpoint view)
{
	return spaces_find_since(spaces, id, address, view.time, view);
}

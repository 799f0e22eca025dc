#include "inject/sideband/spaces.h"

#include "base/alloc.h"
#include "base/bytes.h"

enum {
	MAX_ANCESTORS = 64,
	MAX_JOINED_SLABS = 256
};

/* One of the mappings that cover a slab. Slabs that were split share the layers below. */
struct layer {
	struct mapping mapping;
	const struct layer *below;
	const struct layer *original; /* the first layer made for this mapping */
	struct layer *older;
};

/* Addresses that every mapping covers either wholly or not at all, up to the next slab's start. */
struct slab {
	uint64_t start;
	const struct layer *top;
};

struct birth {
	struct moment moment;
	bool forked;
	uint32_t parent;
};

struct space {
	VEC(struct slab) slabs; /* by address; the first starts at 0 */
	VEC(struct birth) births;
};

static void free_space(void *value)
{
	struct space *space = value;

	vec_free(&space->slabs);
	vec_free(&space->births);
	free(space);
}

void spaces_free(struct spaces *spaces)
{
	for (struct layer *layer = spaces->newest_layer, *older; layer; layer = older) {
		older = layer->older;
		free(layer);
	}
	table_free(&spaces->by_id, free_space);
}

static struct space *get_space(struct spaces *spaces, uint64_t id)
{
	struct space *space = table_get_or_add(&spaces->by_id, id, sizeof(*space));

	if (!space->slabs.count)
		*vec_add(&space->slabs) = (struct slab){ 0, NULL };
	return space;
}

static size_t slab_at(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->slabs.count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (space->slabs.items[middle].start <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* Returns the index of a slab that starts at `address`. */
static size_t split(struct space *space, uint64_t address)
{
	size_t index = slab_at(space, address);
	struct slab *slabs;

	if (space->slabs.items[index].start == address)
		return index;
	slabs = vec_reserve(&space->slabs, space->slabs.count + 1);
	memmove(slabs + index + 1, slabs + index, (space->slabs.count++ - index) * sizeof(*slabs));
	slabs[index + 1].start = address;
	return index + 1;
}

void spaces_map(struct spaces *spaces, uint64_t id, const struct mapping *mapping)
{
	struct space *space = get_space(spaces, id);
	size_t first = split(space, mapping->start), end = split(space, mapping->end);
	const struct layer *original = NULL;

	for (size_t i = first; i < end; i++) {
		struct layer *layer = xzalloc(sizeof(*layer));

		original = original ? original : layer;
		*layer = (struct layer){ *mapping, space->slabs.items[i].top, original,
					 spaces->newest_layer };
		space->slabs.items[i].top = spaces->newest_layer = layer;
	}
}

void spaces_exec(struct spaces *spaces, uint32_t pid, struct moment moment)
{
	struct space *space = get_space(spaces, pid);

	*vec_add(&space->births) = (struct birth){ moment, false, 0 };
}

void spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent, struct moment moment)
{
	struct space *space = get_space(spaces, pid);

	*vec_add(&space->births) = (struct birth){ moment, true, parent };
}

bool spaces_overlap(const struct spaces *spaces, uint64_t id, uint64_t start, uint64_t end)
{
	const struct space *space = table_get(&spaces->by_id, id);

	for (size_t i = space ? slab_at(space, start) : 0;
	     space && i < space->slabs.count && space->slabs.items[i].start < end; i++) {
		if (space->slabs.items[i].top)
			return true;
	}
	return false;
}

/* The latest birth, and in `until` the time of the next. */
static struct birth birth_at(const struct space *space, struct viewpoint view, uint64_t *until)
{
	struct birth latest = { 0 };

	for (size_t i = 0; i < space->births.count; i++) {
		const struct birth *birth = &space->births.items[i];

		if (is_future(birth->moment, view))
			*until = min64(*until, birth->moment.time);
		else if (is_past(birth->moment, view) &&
			 moment_before(latest.moment, birth->moment))
			latest = *birth;
	}
	return latest;
}

struct verdict {
	const struct mapping *mapping;
	uint64_t until;
};

static struct verdict judge(const struct slab *slab, struct moment born, struct viewpoint view)
{
	struct verdict verdict = { NULL, FOREVER };

	for (const struct layer *layer = slab->top; layer; layer = layer->below) {
		struct moment moment = layer->mapping.moment;

		if (is_future(moment, view))
			verdict.until = min64(verdict.until, moment.time);
		else if (is_past(moment, view) &&
			 moment_before(verdict.mapping ? verdict.mapping->moment : born, moment))
			verdict.mapping = &layer->original->mapping;
	}
	return verdict;
}

static bool agrees(const struct slab *slab, struct moment born, struct viewpoint view,
		   struct verdict verdict)
{
	struct verdict other = judge(slab, born, view);

	return other.mapping == verdict.mapping && other.until == verdict.until;
}

/* Narrows the placement to what this one space says. */
static struct verdict consult(const struct space *space, uint64_t address, struct moment born,
			      struct viewpoint view, struct placement *placement)
{
	const struct slab *slabs = space->slabs.items;
	size_t index = slab_at(space, address), first = index, end = index + 1;
	struct verdict verdict = judge(&slabs[index], born, view);

	while (first && index - first < MAX_JOINED_SLABS &&
	       agrees(&slabs[first - 1], born, view, verdict))
		first--;
	while (end < space->slabs.count && end - index < MAX_JOINED_SLABS &&
	       agrees(&slabs[end], born, view, verdict))
		end++;
	placement->start = max64(placement->start, slabs[first].start);
	if (end < space->slabs.count)
		placement->end = min64(placement->end, slabs[end].start);
	placement->mapping = verdict.mapping;
	return verdict;
}

struct placement spaces_find(const struct spaces *spaces, uint64_t id, uint64_t address,
			     struct viewpoint view)
{
	struct placement placement = { .end = UINT64_MAX, .until = FOREVER, .owner = id };
	const struct space *space = table_get(&spaces->by_id, id);
	struct verdict verdict;
	struct birth birth;

	if (!space)
		return placement;
	birth = birth_at(space, view, &placement.until);
	verdict = consult(space, address, birth.moment, view, &placement);
	placement.until = min64(placement.until, verdict.until);
	placement.from = verdict.mapping ? verdict.mapping->moment.time : birth.moment.time;
	placement.born = birth.moment.sequence;

	/* A child has what its parent had at the fork, whatever the parent did later. */
	for (unsigned depth = 0; !placement.mapping && birth.forked && depth < MAX_ANCESTORS;
	     depth++) {
		uint64_t ignored = FOREVER;

		space = table_get(&spaces->by_id, birth.parent);
		if (!space)
			break;
		placement.owner = birth.parent;
		view.time = birth.moment.time;
		birth = birth_at(space, view, &ignored);
		consult(space, address, birth.moment, view, &placement);
	}
	return placement;
}

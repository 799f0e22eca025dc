#include "inject/stacks/parked.h"

enum {
	MAX_PARKED = 4096,
	MAX_PARKED_FRAMES = 1 << 20,
};

struct parked *parked_new(const struct saved_frames *saved)
{
	size_t size = saved->list.count * sizeof(struct saved_frame);
	struct parked *parked = xrealloc(NULL, sizeof(*parked) + size);

	*parked = (struct parked){ .users = 1,
				   .hash = table_hash(0, saved->list.items, size),
				   .count = saved->list.count };
	memcpy(parked->frames, saved->list.items, size);
	return parked;
}

void parked_hold(struct parked **held, struct parked *parked)
{
	if (parked)
		parked->users++;
	if (*held && !--(*held)->users)
		free(*held);
	*held = parked;
}

static void unlist(struct parking *parking, size_t index)
{
	struct parked *parked = parking->list.items[index];

	parking->list.items[index] = parking->list.items[--parking->list.count];
	parking->frames -= parked->count;
	table_remove(&parking->by_hash, parked->hash);
	parked->is_listed = false;
	parked_hold(&parked, NULL);
}

void parking_clear(struct parking *parking)
{
	while (parking->list.count)
		unlist(parking, parking->list.count - 1);
	vec_free(&parking->list);
	table_free(&parking->by_hash, NULL);
	parking->has_strangers = false;
}

static bool are_equal(const struct saved_frame *a, const struct saved_frame *b, size_t count)
{
	return memcmp(a, b, count * sizeof(*a)) == 0;
}

struct parked *parking_add(struct parking *parking, struct parked *like, bool is_doubtful)
{
	struct parked *entry = table_get(&parking->by_hash, like->hash);

	if (entry &&
	    (entry->count != like->count || !are_equal(entry->frames, like->frames, like->count)))
		entry = NULL;
	if (!entry) {
		if (parking->list.count == MAX_PARKED ||
		    parking->frames + like->count > MAX_PARKED_FRAMES) {
			parking->has_strangers = true;
			return NULL;
		}
		parked_hold(&entry, like);
		*vec_add(&parking->list) = entry;
		table_put(&parking->by_hash, entry->hash, entry);
		parking->frames += entry->count;
		entry->is_listed = true;
	}
	entry->waiting++;
	entry->is_doubtful |= is_doubtful;
	return entry;
}

static void take(struct parking *parking, struct parked *parked)
{
	parked->resumed++;
	parked->waiting -= parked->waiting > 0;
	if (parked->waiting || parked->is_doubtful || !parked->is_listed)
		return;
	for (size_t i = 0; i < parking->list.count; i++) {
		if (parking->list.items[i] == parked) {
			unlist(parking, i);
			return;
		}
	}
}

void candidates_clear(struct candidates *candidates)
{
	while (candidates->list.count)
		parked_hold(&candidates->list.items[--candidates->list.count].parked, NULL);
}

/* Whether the frame below this one goes on at that place. */
static bool leads_back(const struct saved_frame *frame, const struct wanted *wanted)
{
	if (frame->is_tail)
		return false;
	if (frame->kind == FRAME_CALL)
		return wanted->fit == FIT_RETURN
			       ? frame->address == wanted->address
			       : wanted->fit == FIT_FUNCTION &&
					 bounds_have(wanted->function, frame->address - 1);
	return wanted->fit != FIT_RETURN &&
	       (frame->address == wanted->address || bounds_have(wanted->function, frame->address));
}

static void add_candidate(struct candidates *candidates, struct parked *parked, size_t count)
{
	parked->users++;
	*vec_add(&candidates->list) = (struct candidate){ parked, count };
}

void candidates_add(struct candidates *candidates, struct parked *parked, size_t reach,
		    const struct wanted *wanted)
{
	for (size_t i = parked->count - 1; i && reach; i--) {
		if (leads_back(&parked->frames[i], wanted))
			add_candidate(candidates, parked, i);
		reach -= !parked->frames[i].is_tail;
	}
}

/* The index of the frame that runs, without its tail calls. */
static size_t running_frame(const struct candidate *candidate)
{
	size_t index = candidate->count ? candidate->count - 1 : 0;

	while (candidate->parked->frames[index].is_tail)
		index--;
	return index;
}

bool candidates_fit(const struct candidates *candidates, const struct wanted *wanted)
{
	for (size_t i = 0; i < candidates->list.count; i++) {
		const struct candidate *candidate = &candidates->list.items[i];
		size_t index = running_frame(candidate);

		if (index && leads_back(&candidate->parked->frames[index], wanted))
			return true;
	}
	return false;
}

void candidates_narrow(struct candidates *candidates, const struct wanted *wanted)
{
	size_t kept = 0;

	for (size_t i = 0; i < candidates->list.count; i++) {
		struct candidate candidate = candidates->list.items[i];
		const struct saved_frame *frames = candidate.parked->frames;

		candidate.count = running_frame(&candidate);
		/* One whose own callers are not known allows any. */
		if (candidate.count ? leads_back(&frames[candidate.count], wanted)
				    : !frames[0].is_whole)
			candidates->list.items[kept++] = candidate;
		else
			parked_hold(&candidate.parked, NULL);
	}
	candidates->list.count = kept;
}

/* The frame that lies `back` before the one that runs. */
static const struct saved_frame *frame_back(const struct candidate *candidate, size_t back)
{
	return &candidate->parked->frames[candidate->count - 1 - back];
}

/* How many of their newest frames are the same. Only barriers equal barriers, which come first. */
static size_t count_common(const struct candidates *candidates)
{
	const struct candidate *first = candidates->list.items;
	size_t common = first->count;

	for (const struct candidate *other = first + 1; other < first + candidates->list.count;
	     other++) {
		size_t same = 0;

		while (same < min64(common, other->count) &&
		       are_equal(frame_back(first, same), frame_back(other, same), 1))
			same++;
		common = same;
	}
	return common;
}

static bool are_one_stack(const struct candidates *candidates)
{
	for (size_t i = 1; i < candidates->list.count; i++) {
		if (candidates->list.items[i].parked != candidates->list.items[0].parked)
			return false;
	}
	return true;
}

static bool allow_any(const struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->list.count; i++) {
		if (!candidates->list.items[i].count)
			return true;
	}
	return false;
}

static void append(struct saved_frames *saved, const struct saved_frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*vec_add(&saved->list) = frames[i];
}

void candidates_merge(struct candidates *candidates, struct parking *parking,
		      struct saved_frames *common, struct parked **taken)
{
	const struct candidate *first = candidates->list.items;
	size_t count;

	common->list.count = 0;
	if (!candidates->list.count || (allow_any(candidates) && candidates->list.count > 1))
		return;
	count = count_common(candidates);
	if (count == first->count) {
		append(common, first->parked->frames, count);
		if (are_one_stack(candidates)) {
			parked_hold(taken, first->parked);
			take(parking, first->parked);
		}
		candidates_clear(candidates);
		return;
	}
	/* A frame's address tells the function of the one below, which a tail call does not. */
	if (!count || !frame_back(first, count - 1)->is_tail)
		count++;
	append(common, frame_back(first, count - 1), count);
	common->list.items[0] = (struct saved_frame){ .label = common->list.items[0].label,
						      .kind = FRAME_BARRIER,
						      .mode = MODE_USER };
	for (size_t i = 0; i < candidates->list.count; i++)
		candidates->list.items[i].count -= count - 1;
}

void candidate_join(const struct candidate *candidate, const struct saved_frames *newer,
		    struct saved_frames *joined)
{
	size_t skipped = candidate->count ? 1 : 0;

	append(joined, candidate->parked->frames, candidate->count);
	append(joined, newer->list.items + skipped, newer->list.count - skipped);
}

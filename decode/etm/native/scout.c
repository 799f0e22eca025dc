/*
 * What these rounds need is seldom in the CPU's cache. So they go in step, and each load is
 * prefetched for all of them before any waits for it.
 */
#include "decode/etm/native/scout.h"

#include "base/bytes.h"

enum {
	MAX_ERRANDS = 2 * HEAT_ROUNDS,
};

/* A round under way. */
struct errand {
	struct path_key key; /* of its next path */
	const uint8_t *at;   /* the packets after that path's, or NULL */
	uint32_t round;
};

struct errands {
	size_t count;
	struct errand items[MAX_ERRANDS];
};

struct scout {
	struct course *course;
	struct block_cache *cache;
	struct errands errands;
};

static inline bool walk_path(const struct course *course, struct block_cache *cache,
			     struct path_key key, struct path *path)
{
	block_id block = block_find(cache, course->span, course_offset(course, key.place));
	uint32_t instructions = 0, atoms = 0;

	for (uint64_t rest = key.packets >> (__builtin_ctzll(key.packets) & ~7); rest; rest >>= 8) {
		struct atom_packet packet = atom_packets[rest & 0xff];

		for (unsigned i = 0; i < packet.count; i++, atoms++) {
			if (block < FIRST_BLOCK)
				return false;
			instructions += block_at(cache, block)->count;
			block = block_follow(cache, course->span,
					     edge_from(block, packet.bits >> i & 1));
		}
	}
	*path = (struct path){ instructions, atoms,
			       block < FIRST_BLOCK
				       ? PATH_ENDS_INDIRECTLY
				       : course_place(course, block_at(cache, block)->offset) };
	return block != BLOCK_UNLINKED;
}

bool scout_new_path(const struct course *course, struct block_cache *cache, struct path_key key,
		    struct path *path)
{
	if (!walk_path(course, cache, key, path))
		return false;
	paths_add(course->paths, key, *path);
	return true;
}

static void cut_short(struct course *course, size_t round)
{
	if (round < course->count)
		course->count = round;
}

/* Lists the round's packets from `at`, which start at `place`. */
static inline void send(struct scout *scout, uint32_t round, const uint8_t *at, uint32_t place)
{
	uint64_t word = load_word(at);
	size_t count = count_atom_packets(word);
	const uint8_t *rest = count > PATH_MAX_PACKETS ? at + PATH_MAX_PACKETS : NULL;
	struct path_key key;

	if (!count || place == PATH_ENDS_INDIRECTLY) {
		cut_short(scout->course, round);
		return;
	}
	key = (struct path_key){ path_packets(word, rest ? PATH_MAX_PACKETS : count), place };
	paths_prefetch(scout->course->paths, key);
	scout->errands.items[scout->errands.count++] = (struct errand){ key, rest, round };
}

static inline void send_round(struct scout *scout, uint32_t round)
{
	const struct course *course = scout->course;
	const struct path_key key = { course->packets[round], course->places[round] };

	if (!key.packets) {
		send(scout, round, course->bytes + course->starts[round], key.place);
		return;
	}
	/* Its home is in the cache by now. */
	__builtin_prefetch(
		paths_slot(course->paths, course->homes[round] / sizeof(struct path_slot) + 2));
	scout->errands.items[scout->errands.count++] = (struct errand){ key, NULL, round };
}

static inline void advance(struct scout *scout, struct errand errand, struct path path)
{
	struct course *course = scout->course;
	struct heat *heat = &course->heats[errand.round / HEAT_ROUNDS];

	heat->instructions += path.instructions;
	heat->atoms += path.atoms;
	/* With branch broadcast, the targets of direct branches are traced too. */
	if (errand.at)
		send(scout, errand.round, errand.at, path.end);
	else if (path.end != PATH_ENDS_INDIRECTLY && path.end != course->places[errand.round + 1])
		cut_short(course, errand.round);
}

static const block_id *slot_of(const struct scout *scout, struct path_key key)
{
	return block_slot(scout->cache, scout->course->span,
			  course_offset(scout->course, key.place));
}

static void learn(struct scout *scout, const struct errands *unknown)
{
	const struct course *course = scout->course;
	struct path path;

	for (size_t i = 0; i < unknown->count; i++)
		__builtin_prefetch(block_at(scout->cache, *slot_of(scout, unknown->items[i].key)));
	for (size_t i = 0; i < unknown->count; i++) {
		/* An earlier errand may have learnt the same. */
		if (scout_path(course, scout->cache, unknown->items[i].key, &path))
			advance(scout, unknown->items[i], path);
		else
			cut_short(scout->course, unknown->items[i].round);
	}
}

/* Takes each errand one path further. Those that go on are listed again, over the old list. */
static void step(struct scout *scout)
{
	const struct course *course = scout->course;
	size_t count = scout->errands.count;
	struct errands unknown;
	struct path path;

	scout->errands.count = unknown.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct errand errand = scout->errands.items[i];

		if (paths_find(course->paths, errand.key, &path)) {
			advance(scout, errand, path);
			continue;
		}
		__builtin_prefetch(slot_of(scout, errand.key));
		unknown.items[unknown.count++] = errand;
	}
	learn(scout, &unknown);
}

bool scout_course(struct course *course, struct block_cache *cache)
{
	size_t count = course->count;
	struct scout scout; /* too large to clear */

	scout.course = course;
	scout.cache = cache;
	scout.errands.count = 0;
	for (uint32_t first = 0; first < course->count; first += HEAT_ROUNDS) {
		uint32_t missed = course->heats[first / HEAT_ROUNDS].missed;

		while (scout.errands.count > MAX_ERRANDS - HEAT_ROUNDS)
			step(&scout);
		for (; missed; missed &= missed - 1)
			send_round(&scout, first + (uint32_t)__builtin_ctz(missed));
	}
	while (scout.errands.count)
		step(&scout);
	return course->count == count;
}

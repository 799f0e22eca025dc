#include "decode/etm/native/skim.h"

#include "base/bytes.h"
#include "decode/etm/native/heats.h"
#include "decode/etm/native/scout.h"

/* In a long run of atoms, a fold has this many paths. */
enum {
	FOLD_PATHS = 16
};

/* Moves the lap over the path, whose packets end at `at`. */
static inline void fold(struct flow *flow, struct lap *lap, const struct path *path,
			const uint8_t *at)
{
	flow_add_fold(flow, lap, at, path->atoms);
	lap->at = at;
	lap->edge += path->atoms;
	lap->instructions += path->instructions;
}

static void fold_heats(const struct course *course, struct lap *lap, struct flow *flow)
{
	/* A copy, so that the compiler knows that writing a fold does not change it. */
	struct lap own = *lap;

	for (size_t first = 0; first < course->count; first += HEAT_ROUNDS) {
		const struct heat *heat = &course->heats[first / HEAT_ROUNDS];
		size_t end = course_heat_end(course, first);

		fold(flow, &own, &(struct path){ heat->instructions, heat->atoms, 0 },
		     course->bytes + course->starts[end]);
		own.block = BLOCK_UNLINKED;
		own.ends_with_address = true;
		for (size_t i = end - first > 3 ? end - 3 : first; i < end; i++)
			lap_push_address(&own,
					 own.base + course_offset(course, course->places[i + 1]));
	}
	*lap = own;
}

/* Skims some of a run of atoms that the course has left. Returns whether it moved. */
static bool skim_atoms(const struct course *course, struct lap *lap, struct flow *flow)
{
	struct path route = { .end = course_place(course, lap_offset(lap, flow->cache)) }, path;
	const uint8_t *at = lap->at;

	for (unsigned left = FOLD_PATHS;
	     left && at < lap->limit && count_atom_packets(load_word(at)) > PATH_MAX_PACKETS;
	     left--, at += PATH_MAX_PACKETS) {
		const struct path_key key = { path_packets(load_word(at), PATH_MAX_PACKETS),
					      route.end };

		if (!scout_path(course, flow->cache, key, &path) ||
		    path.end == PATH_ENDS_INDIRECTLY)
			break;
		route = (struct path){ route.instructions + path.instructions,
				       route.atoms + path.atoms, path.end };
	}
	if (at == lap->at)
		return false;
	fold(flow, lap, &route, at);
	lap->block = block_find(flow->cache, lap->span, course_offset(course, route.end));
	lap->ends_with_address = false;
	return true;
}

/* Returns false if it had to cut the course short. */
static bool count_course(struct course *course, struct block_cache *cache)
{
	size_t parsed = course->count;

	do {
		heats_add_up(course);
	} while (!scout_course(course, cache));
	return course->count == parsed;
}

bool skim(struct lap *lap, struct flow *flow, struct paths *paths)
{
	uint32_t offset = lap_offset(lap, flow->cache);
	struct course course; /* too large to clear */
	bool is_whole, is_in_run = false;

	course.origin = paths_origin(paths, lap->span);
	if (!course.origin || offset % 4)
		return false;
	course.paths = paths;
	course.span = lap->span;
	course.bytes = lap->at;
	course.places[0] = course_place(&course, offset);
	course_parse(&course, lap);
	is_whole = count_course(&course, flow->cache);
	fold_heats(&course, lap, flow);
	if (!is_whole)
		return false;
	while (skim_atoms(&course, lap, flow))
		is_in_run = true;
	/* At the limit, up to a path's packets are left over. */
	return is_in_run || (course.count && lap->limit - lap->at <= PATH_MAX_PACKETS);
}

/* Follows the rounds that are long, new, or not in their home slot, and learns the new paths. */
#ifndef DECODE_ETM_NATIVE_SCOUT_H
#define DECODE_ETM_NATIVE_SCOUT_H

#include "decode/etm/native/course.h"

/*
 * Adds the missed rounds to their heats. If one does not fit the code, it cuts the course short
 * there and returns false; then the heats have to be added up again.
 */
bool scout_course(struct course *course, struct block_cache *cache);

/* Walks a path in the course's span and adds it to the table. False if the walker has to see it. */
bool scout_new_path(const struct course *course, struct block_cache *cache, struct path_key key,
		    struct path *path);

static inline bool scout_path(const struct course *course, struct block_cache *cache,
			      struct path_key key, struct path *path)
{
	return paths_find(course->paths, key, path) || scout_new_path(course, cache, key, path);
}

#endif

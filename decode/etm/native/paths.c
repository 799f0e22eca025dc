#include "decode/etm/native/paths.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
	GROWTH_BITS = 2,
	ORIGIN_SLOTS = 4096,
};

struct span_origin {
	const uint8_t *code;
	uint32_t size, flavour, place;
};

struct paths *paths_new(unsigned bits)
{
	struct paths *paths = xcalloc(1, sizeof(*paths));

	/* The first thread to enter allocates it. */
	*paths = (struct paths){ .bits = bits, .max_bits = bits + GROWTH_BITS, .is_full = true };
	pthread_rwlock_init(&paths->users, NULL);
	pthread_mutex_init(&paths->origins_lock, NULL);
	return paths;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	free(paths->slots);
	free(paths->origins);
	pthread_mutex_destroy(&paths->origins_lock);
	pthread_rwlock_destroy(&paths->users);
	free(paths);
}

static void start_afresh(struct paths *paths)
{
	if (paths->slots)
		paths->bits = paths->max_bits;
	free(paths->slots);
	free(paths->origins);
	paths->slots = xzalloc(sizeof(*paths->slots) << paths->bits);
	paths->origins = xcalloc(ORIGIN_SLOTS, sizeof(*paths->origins));
	paths->origin_count = 0;
	paths->next_place = 1;
	paths->generation++;
	paths->is_full = false;
}

void paths_enter(struct paths *paths)
{
	if (paths->is_full) {
		pthread_rwlock_wrlock(&paths->users);
		if (paths->is_full)
			start_afresh(paths);
		pthread_rwlock_unlock(&paths->users);
	}
	pthread_rwlock_rdlock(&paths->users);
}

void paths_leave(struct paths *paths)
{
	pthread_rwlock_unlock(&paths->users);
}

/* The span's entry, or else the free one where it belongs. */
static struct span_origin *find_origin(const struct paths *paths, const struct span *span)
{
	for (uint32_t index = span_hash(span->code);; index++) {
		struct span_origin *origin = &paths->origins[index % ORIGIN_SLOTS];

		if (!origin->place || (origin->code == span->code && origin->size == span->size &&
				       origin->flavour == span->flavour))
			return origin;
	}
}

static uint32_t assign_origin(struct paths *paths, const struct span *span)
{
	struct span_origin *origin = find_origin(paths, span);
	uint32_t places = span->size / 4;

	if (origin->place)
		return origin->place;
	if (paths->origin_count == ORIGIN_SLOTS / 4 * 3 ||
	    places > UINT32_MAX - paths->next_place) {
		paths->is_full = true;
		return 0;
	}
	*origin = (struct span_origin){ span->code, span->size, span->flavour, paths->next_place };
	paths->origin_count++;
	paths->next_place += places;
	return origin->place;
}

uint32_t paths_origin(struct paths *paths, struct span *span)
{
	if (span->generation != paths->generation) {
		pthread_mutex_lock(&paths->origins_lock);
		span->origin = assign_origin(paths, span);
		pthread_mutex_unlock(&paths->origins_lock);
		span->generation = paths->generation;
	}
	return span->origin;
}

/* Two threads may add the same path, which only wastes a slot. */
static bool claim(struct path_slot *slot, uint64_t head)
{
	uint64_t empty = 0;

	return !atomic_load_explicit(&slot->head, memory_order_relaxed) &&
	       atomic_compare_exchange_strong_explicit(&slot->head, &empty, head,
						       memory_order_relaxed, memory_order_relaxed);
}

void paths_add(struct paths *paths, struct path_key key, struct path path)
{
	bool is_direct = path.end != PATH_ENDS_INDIRECTLY;
	uint64_t distance = is_direct ? (uint64_t)path.end - key.place + PATH_DISTANCE_BIAS : 0;
	uint64_t tail = distance << 40 | (uint64_t)key.place << 8 | path.atoms;
	uint32_t home = path_home(key, paths->bits);

	if (path.instructions > UINT16_MAX || distance >> 24 || (is_direct && !distance))
		return;
	for (uint32_t probe = 0; probe < PATH_MAX_PROBES; probe++) {
		struct path_slot *slot = paths_slot(paths, home + probe);

		if (claim(slot, key.packets | path.instructions)) {
			atomic_store_explicit(&slot->tail, tail, memory_order_release);
			return;
		}
	}
	paths->is_full = true;
}

/*
 * A path is where a few atom packets lead from one place in the code. Programs take the same ones
 * again and again, so all threads remember them in one table.
 */
#ifndef DECODE_ETM_NATIVE_PATHS_H
#define DECODE_ETM_NATIVE_PATHS_H

#include <pthread.h>
#include <stdatomic.h>

#include "decode/etm/flow/blocks.h"

enum {
	PATH_MAX_PACKETS = 6,
	PATH_ENDS_INDIRECTLY = 0,
	PATH_DISTANCE_BIAS = 1 << 23,
	/* A search first gets this long when the table is about two thirds full. */
	PATH_MAX_PROBES = 128,
};

/* A place numbers an instruction among those of all spans. None has the number 0. */
struct path_key {
	uint64_t packets; /* in the top bytes, the first one lowest */
	uint32_t place;
};

struct path {
	uint32_t instructions, atoms;
	uint32_t end; /* a place, or PATH_ENDS_INDIRECTLY */
};

/*
 * Each word is written once, the head first, and holds a part of the key. So a reader needs no
 * lock: it cannot match a slot that is half written.
 */
struct path_slot {
	_Atomic uint64_t head; /* from the top: packets (48 bits), instructions (16) */
	_Atomic uint64_t tail; /* from the top: distance to the end (24), place (32), atoms (8) */
};

struct paths {
	/* Only paths_enter() changes these, and only while no thread is inside. */
	struct path_slot *slots;
	unsigned bits, max_bits; /* of a slot's number */
	uint32_t generation;

	atomic_bool is_full;
	pthread_rwlock_t users;

	pthread_mutex_t origins_lock;
	struct span_origin *origins;
	uint32_t origin_count, next_place;
};

/* The table starts with 2^bits slots, and may grow to four times that. */
struct paths *paths_new(unsigned bits);
void paths_free(struct paths *paths);

/* All else is for use between these two. A table that has filled up is emptied on entry. */
void paths_enter(struct paths *paths);
void paths_leave(struct paths *paths);

/* The place of the span's first instruction, or 0 if there is no room for it. */
uint32_t paths_origin(struct paths *paths, struct span *span);

/* It leaves out a path that does not fit. */
void paths_add(struct paths *paths, struct path_key key, struct path path);

/* For a key, from the low bytes of `word`. There are from 1 to PATH_MAX_PACKETS. */
static inline uint64_t path_packets(uint64_t word, size_t count)
{
	return word << (64 - 8 * count);
}

#define PATH_HASH_INNER UINT32_C(0x85ebca6b)
#define PATH_HASH_OUTER UINT32_C(0x9e3779b1)

/* Where the search starts. It takes only 32-bit products, which vector units have. */
static inline uint32_t path_home(struct path_key key, unsigned bits)
{
	uint32_t mixed =
		(uint32_t)(key.packets >> 32) * PATH_HASH_INNER + (uint32_t)key.packets + key.place;

	return mixed * PATH_HASH_OUTER >> (32 - bits);
}

static inline struct path_slot *paths_slot(const struct paths *paths, uint32_t index)
{
	return &paths->slots[index & ((UINT32_C(1) << paths->bits) - 1)];
}

static inline bool paths_find(const struct paths *paths, struct path_key key, struct path *path)
{
	uint32_t home = path_home(key, paths->bits);

	for (uint32_t probe = 0; probe < PATH_MAX_PROBES; probe++) {
		const struct path_slot *slot = paths_slot(paths, home + probe);
		uint64_t head = atomic_load_explicit(&slot->head, memory_order_relaxed);
		uint64_t tail = atomic_load_explicit(&slot->tail, memory_order_relaxed);
		uint32_t distance = (uint32_t)(tail >> 40);

		if ((head ^ key.packets) <= UINT16_MAX && (uint32_t)(tail >> 8) == key.place) {
			*path = (struct path){ (uint16_t)head, (uint8_t)tail,
					       distance ? key.place + distance - PATH_DISTANCE_BIAS
							: PATH_ENDS_INDIRECTLY };
			return true;
		}
		if (!head)
			break;
	}
	return false;
}

/* A search seldom goes more than a few slots past its home. */
static inline void paths_prefetch(const struct paths *paths, struct path_key key)
{
	uint32_t home = path_home(key, paths->bits);

	__builtin_prefetch(paths_slot(paths, home));
	__builtin_prefetch(paths_slot(paths, home + 2));
}

#endif

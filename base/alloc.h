/* Allocation that ends the program when memory runs out, and growable arrays. */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include <stdlib.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* For want of memory, room in a table or a library: calls the scope's on_fatal, then abort(). */
_Noreturn void give_up(const char *cause);

void *xzalloc(size_t size) NEVER_NULL;
void *xcalloc(size_t count, size_t item_size) NEVER_NULL;
void *xaligned_alloc(size_t alignment, size_t size) NEVER_NULL;
/* As xcalloc(), for an array that is used all over. A large one gets huge pages if it can. */
void *xcalloc_table(size_t count, size_t item_size) NEVER_NULL;
void *xrealloc(void *memory, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xprintf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* A growable array; all zeros is an empty one. */
#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

void *vec_enlarge(void *items, size_t *capacity, size_t wanted, size_t item_size) NEVER_NULL;

/* Returns an array with room for `wanted` items, and updates `capacity`. */
static inline NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t wanted,
					size_t item_size)
{
	return items && wanted <= *capacity ? items
					    : vec_enlarge(items, capacity, wanted, item_size);
}

#define vec_reserve(vec, wanted) \
	((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted), sizeof(*(vec)->items)))

/* Appends an uninitialised item and gives its address. */
#define vec_add(vec) (vec_reserve(vec, (vec)->count + 1), &(vec)->items[(vec)->count++])

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#endif

/*
 * A table whose values can expire while threads that are behind the reader still need them. Those
 * who ask with an earlier horizon go on finding an expired value, until it is freed.
 */
#ifndef INJECT_SIDEBAND_EXPIRING_TABLE_H
#define INJECT_SIDEBAND_EXPIRING_TABLE_H

#include "base/alloc.h"
#include "base/table.h"
#include "inject/moment.h"

struct expired_values {
	struct viewpoint reader; /* how far it had got when they expired */
	struct table table;
};

/* All zeros is an empty one. */
struct expiring_table {
	struct table current;
	VEC(struct expired_values) expired; /* oldest first */
};

void *expiring_table_get(const struct expiring_table *table, uint64_t key, uint64_t horizon);

/* The keys of `keys` expire. A value that is put under one of them later is a new one. */
void expiring_table_expire(struct expiring_table *table, const struct table *keys,
			   struct viewpoint reader);

/* Frees what expired before the reader had reached both that time and that horizon. */
void expiring_table_release(struct expiring_table *table, struct viewpoint oldest,
			    void (*release)(void *value));
void expiring_table_free(struct expiring_table *table, void (*release)(void *value));

#endif

/* The names of functions, threads and gaps, each kept once and known by a number. */
#ifndef INJECT_STACKS_LABELS_H
#define INJECT_STACKS_LABELS_H

#include <pthread.h>

#include "base/alloc.h"
#include "base/table.h"

enum {
	NO_LABEL,
	LABEL_UNKNOWN, /* for callers that the trace has not shown */
	/* For the time in which a thread runs none of its own code that the trace shows. */
	LABEL_SYSTEM_CALL,
	LABEL_INTERRUPT,
	LABEL_EXCEPTION,
	LABEL_SWITCHED_OUT,
	LABEL_NOT_TRACED,
	LABEL_MISSING_CODE,
	LABEL_LOST_TRACE,
	LABEL_DEEPER, /* for frames that a format leaves out of a very deep stack */
};

struct label {
	uint32_t number;
	char *name;
	char *file; /* "" if there is none, or if it makes no difference */
};

struct labels {
	pthread_mutex_t lock; /* as any thread may add to them */
	VEC(struct label *) list;
	struct table by_text;
};

void labels_init(struct labels *labels);
void labels_free(struct labels *labels);

uint32_t labels_add(struct labels *labels, const char *name, const char *file);
const struct label *labels_get(struct labels *labels, uint32_t number) NEVER_NULL;

/* Each label's place if they are sorted by name and file, to be freed. */
uint32_t *labels_rank(const struct labels *labels) NEVER_NULL;

#endif

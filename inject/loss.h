/* The share of the trace's bytes that was lost. */
#ifndef INJECT_LOSS_H
#define INJECT_LOSS_H

#include "base/bytes.h"
#include "base/readable.h"
#include "inject/stats.h"

struct losses {
	uint64_t by_cause[LOSS_CAUSE_COUNT];
	uint64_t bytes;
	uint64_t whole; /* all of the trace, lost or not, without the frames around it */
};

/* AUX records can announce any size. */
static inline uint64_t add_capped(uint64_t a, uint64_t b)
{
	return a + min64(b, UINT64_MAX - a);
}

struct losses losses_of(const struct stats *stats);

const char *loss_cause_name(enum loss_cause cause);

#endif

/* The share of the trace's bytes that was lost. */
#ifndef INJECT_SUMMARY_LOSS_H
#define INJECT_SUMMARY_LOSS_H

#include "base/readable.h"
#include "inject/stats.h"

struct losses {
	uint64_t by_cause[LOSS_CAUSE_COUNT];
	uint64_t bytes;
	uint64_t whole; /* all of the trace, lost or not, without the frames around it */
};

struct losses losses_of(const struct stats *stats);

const char *loss_cause_name(enum loss_cause cause);

#endif

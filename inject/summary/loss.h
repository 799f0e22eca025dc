/* The share of the trace's bytes that was lost. */
#ifndef INJECT_SUMMARY_LOSS_H
#define INJECT_SUMMARY_LOSS_H

#include "inject/stats.h"

enum {
	PERCENT_TEXT_SIZE = 16
};

struct losses {
	uint64_t by_cause[LOSS_CAUSE_COUNT];
	uint64_t bytes;
	uint64_t whole; /* all of the trace, lost or not, without the frames around it */
};

struct losses losses_of(const struct stats *stats);

/* From 0 to 100. */
double loss_percent(const struct losses *losses, uint64_t bytes);

/* Such as "61.3%". A part never reads as nothing or as all. Returns `text`. */
const char *loss_percent_text(const struct losses *losses, uint64_t bytes,
			      char text[PERCENT_TEXT_SIZE]);

const char *loss_cause_name(enum loss_cause cause);

#endif

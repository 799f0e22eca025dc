/*
 * What the trace has shown of the CPU capabilities for which a kernel was patched. Unlike static
 * keys they never change, so one site that the trace decides settles all others of its capability.
 */
#ifndef DECODE_ETM_FLOW_CAPABILITIES_H
#define DECODE_ETM_FLOW_CAPABILITIES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	/* A bit for each patch's condition; the host's come first, then the guests'. */
	CONDITION_WORDS = 2 * 256 / 64
};

struct conditions {
	uint64_t words[CONDITION_WORDS];
};

/* Of a recording. Any thread reads it, and the one whose turn it is adds to it. */
struct capabilities {
	_Atomic uint64_t words[CONDITION_WORDS];
};

/* Of a piece. */
struct capability_view {
	struct conditions known;   /* from the pieces before it */
	struct conditions learnt;  /* for the pieces after it */
	struct conditions doubted; /* it would have decoded otherwise had these been known */
};

static inline bool conditions_have(const struct conditions *conditions, unsigned bit)
{
	return conditions->words[bit / 64] >> bit % 64 & 1;
}

static inline void conditions_add(struct conditions *conditions, unsigned bit)
{
	conditions->words[bit / 64] |= UINT64_C(1) << bit % 64;
}

static inline struct capability_view capabilities_view(const struct capabilities *capabilities)
{
	struct capability_view view = { 0 };

	for (unsigned i = 0; capabilities && i < CONDITION_WORDS; i++)
		view.known.words[i] =
			atomic_load_explicit(&capabilities->words[i], memory_order_relaxed);
	return view;
}

/* Whether something that the piece needed has become known since. */
static inline bool capabilities_outdate(const struct capabilities *capabilities,
					const struct capability_view *view)
{
	const struct capability_view now = capabilities_view(capabilities);
	uint64_t missed = 0;

	for (unsigned i = 0; i < CONDITION_WORDS; i++)
		missed |= now.known.words[i] & view->doubted.words[i];
	return missed;
}

static inline void capabilities_add(struct capabilities *capabilities,
				    const struct conditions *learnt)
{
	for (unsigned i = 0; capabilities && i < CONDITION_WORDS; i++) {
		if (learnt->words[i])
			atomic_fetch_or_explicit(&capabilities->words[i], learnt->words[i],
						 memory_order_relaxed);
	}
}

#endif

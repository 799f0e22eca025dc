/* How a decoder finds code: it asks its caller, and remembers the answers while they hold. */
#ifndef DECODE_ETM_FLOW_REGION_CACHE_H
#define DECODE_ETM_FLOW_REGION_CACHE_H

#include "decode/etm/flow/flow.h"
#include "decode/etm/packet/packet.h"
#include "decode/region.h"

enum {
	LEVEL_UNKNOWN = 0xff
};

/* Who is running. */
struct etm_context {
	bool known;
	bool has_thread;
	bool in_guest;
	uint8_t level; /* exception level, or LEVEL_UNKNOWN */
	uint32_t thread;
};

struct region_cache;

/* Gives a region that contains `address`. It may ask region_cache_timestamp(). */
typedef void code_finder(void *owner, struct region_cache *regions, uint64_t address,
			 struct code_region *region);

struct cached_region {
	struct code_region region;
	struct etm_context context; /* for which it holds */
	struct span *span;	    /* for the native decoder to fill in */
};

enum {
	REGION_SLOTS = 128
};

/* The part that lasts from one piece of a trace to the next. */
struct trace_position {
	struct etm_context context;
	uint64_t timestamp; /* the latest, or 0 */
	struct loss_state loss;
};

struct region_cache {
	code_finder *find;
	void *owner;
	const struct etm_config *config;
	struct flow *flow;
	struct trace_position *position;
	bool skips_lost_time;
	bool expects_live_patching; /* see struct etm_piece */
	bool has_met_live_patching; /* a kernel's code was contradicted */

	/* The packets not yet decoded, in which to look for the next timestamp. */
	const uint8_t *ahead, *end;
	const struct packet_history *history;
	const uint8_t *scanned_to, *last_gap;
	uint64_t next_timestamp;

	unsigned slot_count;
	uint8_t current[REGION_SLOTS]; /* the slots of the current context, busy ones first */
	unsigned current_count;
	bool has_transient;
	const struct cached_region *marked;	  /* by the flow's last region mark */
	struct cached_region slots[REGION_SLOTS]; /* last, as they need not be cleared */
};

/* NULL if the finder would have to be asked. */
struct cached_region *region_cache_peek(struct region_cache *regions, uint64_t address);

/* The result is valid until the next call. */
struct cached_region *region_cache_find(struct region_cache *regions, uint64_t address);

/* Makes it the region of the blocks that are added next, which end a loss. */
void region_cache_mark(struct region_cache *regions, const struct cached_region *cached);

/* `address` is the latest that was traced. Returns whether the context has changed. */
bool region_cache_set_context(struct region_cache *regions, const struct packet_context *context,
			      uint64_t address);

/* After a timestamp or a pause. Returns whether the regions were forgotten. */
bool region_cache_time_passes(struct region_cache *regions);

/* The timestamp that best dates the current instruction, or 0. */
uint64_t region_cache_timestamp(struct region_cache *regions);

void region_cache_add_exception(struct region_cache *regions, enum exception_type type,
				uint64_t address);

/* For missing or contradicted code at `address`. It starts a loss. */
void region_cache_add_code_gap(struct region_cache *regions, enum gap_reason reason,
			       uint64_t address);

/* Whether the flow ends in the gap of the loss under way, but for cycle counts. */
bool region_cache_is_in_missing_code(const struct region_cache *regions);

/*
 * Of those in missing code, the first dates what ran before and the last what runs next. With
 * `skips_lost_time` the marks between them are dropped, and a gap keeps that time from any code.
 */
void region_cache_add_timestamp(struct region_cache *regions, uint64_t timestamp, uint32_t cycles);

/* For instructions after a patch site. It starts a loss. */
void region_cache_add_undecided_gap(struct region_cache *regions, enum gap_passage passage);

bool etm_context_equal(const struct etm_context *a, const struct etm_context *b);

#endif

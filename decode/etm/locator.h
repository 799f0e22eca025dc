/* How a decoder finds code: it asks its caller, and remembers the answers while they hold. */
#ifndef DECODE_ETM_LOCATOR_H
#define DECODE_ETM_LOCATOR_H

#include "decode/etm/flow.h"
#include "decode/etm/packet.h"

enum {
	LEVEL_UNKNOWN = 0xff,
	REGION_MAX_SIZE = 1 << 30
};

/* Who is running. */
struct etm_context {
	bool known;
	bool has_thread;
	bool in_guest;
	uint8_t level; /* exception level, or LEVEL_UNKNOWN */
	uint32_t thread;
};

/* Addresses that lie in one piece of code, or in one hole. */
struct code_region {
	uint64_t start;
	uint32_t size;
	const uint8_t *code; /* NULL if it cannot be read */
	const void *site;    /* the finder's tag; it comes back in marks */
	bool transient;	     /* the answer may differ after a timestamp or a pause */
};

struct locator;

/* Gives a region that contains `address`. It may ask locator_timestamp(). */
typedef void code_finder(void *owner, struct locator *locator, uint64_t address,
			 struct code_region *region);

struct located {
	struct code_region region;
	struct span *span; /* for the native decoder to fill in */
};

enum {
	LOCATOR_SLOTS = 16
};

/* The part that lasts from one piece of a trace to the next. */
struct trace_position {
	struct etm_context context;
	uint64_t timestamp; /* the latest, or 0 */
};

struct locator {
	code_finder *find;
	void *owner;
	const struct etm_config *config;
	struct flow *flow;
	struct trace_position *position;

	/* The packets not yet decoded, in which to look for the next timestamp. */
	const uint8_t *ahead, *end;
	const struct packet_history *history;
	const uint8_t *scanned_to, *last_gap;
	uint64_t next_timestamp;

	struct located slots[LOCATOR_SLOTS];
	unsigned slot_count, victim;
	bool has_transient;
	const struct located *marked; /* by the flow's last region mark */
};

/* The result is valid until the next call. */
struct located *locator_find(struct locator *locator, uint64_t address);

/* Makes it the region of the blocks that are added next. */
void locator_mark(struct locator *locator, const struct located *located);

/* `address` is the latest that was traced. Returns whether the regions were forgotten. */
bool locator_set_context(struct locator *locator, const struct packet_context *context,
			 uint64_t address);

/* After a timestamp or a pause. Returns whether the regions were forgotten. */
bool locator_time_passes(struct locator *locator);

/* The timestamp that best dates the current instruction, or 0. */
uint64_t locator_timestamp(struct locator *locator);

void locator_add_exception(struct locator *locator, enum exception_type type, uint64_t address);

/* For missing or contradicted code at `address`. */
void locator_add_code_gap(struct locator *locator, enum gap_reason reason, uint64_t address);

bool etm_context_equal(const struct etm_context *a, const struct etm_context *b);

#endif

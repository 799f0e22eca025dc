/* Says on which instructions samples fall, as some amount (instructions, time, cycles) builds up.
 */
#ifndef INJECT_ETM_METER_H
#define INJECT_ETM_METER_H

#include "base/bytes.h"
#include "inject/etm/share.h"

#define METER_NEVER UINT64_MAX

struct meter {
	uint64_t period;  /* 0 if it is off */
	uint64_t due;	  /* the amount, from the start of the leg, at which a sample falls */
	uint64_t carried; /* from legs without instructions */
	uint64_t amount, length; /* of the leg */
};

static inline struct meter meter_with_period(uint64_t period)
{
	return (struct meter){ .period = period, .due = period };
}

/* Starts a leg in which `amount` is spread evenly over `length` instructions. */
static inline void meter_load(struct meter *meter, uint64_t amount, uint64_t length)
{
	/* The limit keeps nonsense from wrapping `due` around. */
	amount = meter->period ? min64(min64(amount, BIT64(60)) + meter->carried, BIT64(60)) : 0;
	meter->carried = length ? 0 : amount;
	meter->amount = length ? amount : 0;
	meter->length = length;
}

/* Which of the leg's instructions, from 1, gets the next sample; or METER_NEVER. */
static inline uint64_t meter_next(const struct meter *meter)
{
	if (!meter->amount || meter->due > meter->amount)
		return METER_NEVER;
	return share_up(meter->length, meter->due, meter->amount);
}

/* Returns how many periods end on that instruction. */
static inline uint64_t meter_fire(struct meter *meter, uint64_t instruction)
{
	uint64_t reached = max64(share_of(meter->amount, instruction, meter->length), meter->due);
	uint64_t beyond = reached - meter->due;
	uint64_t periods = beyond < meter->period ? 1 : beyond / max64(meter->period, 1) + 1;

	meter->due += periods * meter->period;
	return periods;
}

static inline void meter_end_leg(struct meter *meter)
{
	meter->due -= meter->amount;
	meter->amount = 0;
}

/* Between legs: the amount that takes it to the next sample. */
static inline uint64_t meter_left(const struct meter *meter)
{
	return min64(meter->due - min64(meter->carried, meter->due), BIT64(60));
}

/* Between legs: returns what has built up since the last sample, and starts again. */
static inline uint64_t meter_restart(struct meter *meter)
{
	uint64_t remainder = meter->period - meter->due;

	meter->due = meter->period;
	return remainder;
}

#endif

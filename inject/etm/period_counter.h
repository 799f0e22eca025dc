/* Says on which instructions samples fall, as instructions, time or cycles build up. */
#ifndef INJECT_ETM_PERIOD_COUNTER_H
#define INJECT_ETM_PERIOD_COUNTER_H

#include "base/bytes.h"
#include "base/muldiv.h"

#define COUNTER_NEVER UINT64_MAX

struct period_counter {
	uint64_t period; /* 0 if it is off */
	uint64_t due; /* the amount, from the start of the subinterval, at which a sample falls */
	uint64_t carried;	 /* from subintervals without instructions */
	uint64_t amount, length; /* of the subinterval */
};

static inline struct period_counter counter_with_period(uint64_t period)
{
	return (struct period_counter){ .period = period, .due = period };
}

/* Starts a subinterval in which `amount` is spread evenly over `length` instructions. */
static inline void counter_load(struct period_counter *counter, uint64_t amount, uint64_t length)
{
	/* The limit keeps nonsense from wrapping `due` around. */
	amount =
		counter->period ? min64(min64(amount, BIT64(60)) + counter->carried, BIT64(60)) : 0;
	counter->carried = length ? 0 : amount;
	counter->amount = length ? amount : 0;
	counter->length = length;
}

/* Which of the subinterval's instructions, from 1, gets the next sample; or COUNTER_NEVER. */
static inline uint64_t counter_next(const struct period_counter *counter)
{
	if (!counter->amount || counter->due > counter->amount)
		return COUNTER_NEVER;
	return muldiv_up(counter->length, counter->due, counter->amount);
}

/* Returns how many periods end on that instruction. */
static inline uint64_t counter_fire(struct period_counter *counter, uint64_t instruction)
{
	uint64_t reached =
		max64(muldiv(counter->amount, instruction, counter->length), counter->due);
	uint64_t beyond = reached - counter->due;
	uint64_t periods = beyond < counter->period ? 1 : beyond / max64(counter->period, 1) + 1;

	counter->due += periods * counter->period;
	return periods;
}

/* Passes over the samples up to that instruction, and returns how many periods that is. */
static inline uint64_t counter_skip(struct period_counter *counter, uint64_t instruction)
{
	return counter_next(counter) <= instruction ? counter_fire(counter, instruction) : 0;
}

static inline void counter_end_subinterval(struct period_counter *counter)
{
	counter->due -= counter->amount;
	counter->amount = 0;
}

/* Between subintervals: the amount that takes it to the next sample. */
static inline uint64_t counter_left(const struct period_counter *counter)
{
	return min64(counter->due - min64(counter->carried, counter->due), BIT64(60));
}

/* Between subintervals: returns what has built up since the last sample, and starts again. */
static inline uint64_t counter_restart(struct period_counter *counter)
{
	uint64_t remainder = counter->period - counter->due;

	counter->due = counter->period;
	return remainder;
}

#endif

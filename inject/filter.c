#include "inject/filter.h"

#include <ctype.h>

#include "base/bytes.h"
#include "base/text.h"

enum {
	WHOLE = 1000000,
	SECOND_DIGITS = 9,
	PERCENT_DIGITS = 4
};

/* A decimal number, times 10 to the power of `digits`. */
static bool take_decimal(const char **at, unsigned digits, uint64_t *value)
{
	bool overflow = false, fraction = false;

	if (!isdigit((unsigned char)**at))
		return false;
	for (*value = 0; isdigit((unsigned char)**at) || (**at == '.' && digits && !fraction);
	     ++*at) {
		if (**at == '.') {
			fraction = true;
			continue;
		}
		if (fraction && !digits--)
			return false;
		overflow |= __builtin_mul_overflow(*value, 10, value);
		overflow |= __builtin_add_overflow(*value, **at - '0', value);
	}
	for (; digits; digits--)
		overflow |= __builtin_mul_overflow(*value, 10, value);
	return !overflow;
}

static bool take_char(const char **at, char wanted)
{
	if (**at != wanted)
		return false;
	++*at;
	return true;
}

static bool add(struct intervals *intervals, struct interval interval)
{
	*vec_add(&intervals->list) = interval;
	return interval.first <= interval.last;
}

bool filter_parse_numbers(struct intervals *intervals, const char *text)
{
	do {
		struct interval interval;

		if (!take_decimal(&text, 0, &interval.first))
			return false;
		interval.last = interval.first;
		if ((take_char(&text, '-') && !take_decimal(&text, 0, &interval.last)) ||
		    interval.last > UINT32_MAX || !add(intervals, interval))
			return false;
	} while (take_char(&text, ','));
	return !*text;
}

/* A number with a unit, in nanoseconds. Only zero needs none. */
static bool take_duration(const char **at, uint64_t *value)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	const char *unit = *at + strspn(*at, "0123456789.");

	for (unsigned i = 0; i < ARRAY_SIZE(units); i++) {
		if (starts_with(unit, units[i])) {
			bool is_sound = take_decimal(at, 3 * i, value) && *at == unit;

			*at = unit + strlen(units[i]);
			return is_sound;
		}
	}
	return take_decimal(at, 0, value) && !*value;
}

bool filter_parse_duration(const char *text, uint64_t *nanoseconds)
{
	return take_duration(&text, nanoseconds) && !*text;
}

/* "10%", "10%/2" or "10%-20%". */
static bool take_share(const char **at, struct interval *interval)
{
	uint64_t share, slice = 1;

	if (!take_decimal(at, PERCENT_DIGITS, &share) || !take_char(at, '%') || share > WHOLE)
		return false;
	if (take_char(at, '-')) {
		interval->first = share;
		return take_decimal(at, PERCENT_DIGITS, &interval->last) && take_char(at, '%');
	}
	if (take_char(at, '/') && (!take_decimal(at, 0, &slice) || !slice || slice > WHOLE))
		return false;
	*interval = (struct interval){ share * (slice - 1), share * slice };
	return true;
}

/*
 * "START,END" in seconds, where either may be left out. So may the comma, but not in a list: there
 * "6, 8" would mean all from 6 on, and all from 8 on.
 */
static bool take_seconds(const char **at, struct interval *interval, bool in_list)
{
	if (in_list && (*at)[strcspn(*at, ", ")] != ',')
		return false;
	*interval = (struct interval){ 0, UINT64_MAX };
	if (**at != ',' && !take_decimal(at, SECOND_DIGITS, &interval->first))
		return false;
	if (take_char(at, ',') && **at && **at != ' ' &&
	    !take_decimal(at, SECOND_DIGITS, &interval->last))
		return false;
	if (!interval->last)
		interval->last = UINT64_MAX;
	return true;
}

/* "+START,+END" with units, where either may be left out. */
static bool take_relative(const char **at, struct interval *interval)
{
	*interval = (struct interval){ 0, UINT64_MAX };
	if (take_char(at, '+') && !take_duration(at, &interval->first))
		return false;
	return !take_char(at, ',') || !take_char(at, '+') || take_duration(at, &interval->last);
}

bool filter_parse_times(struct filter *filter, const char *text)
{
	bool shares = strchr(text, '%'), is_list = strchr(text + strspn(text, " "), ' ');
	struct interval interval;

	vec_free(&filter->times.list);
	filter->times_are_shares = shares;
	filter->times_are_relative = !shares && strchr(text, '+');
	do {
		text += strspn(text, " ");
		if (shares ? !take_share(&text, &interval) || interval.last > WHOLE
		    : filter->times_are_relative ? !starts_with(text + (*text == ','), "+") ||
							   !take_relative(&text, &interval)
						 : !take_seconds(&text, &interval, is_list))
			return false;
		if (!add(&filter->times, interval))
			return false;
	} while (take_char(&text, shares ? ',' : ' '));
	return !*text;
}

static uint64_t share_of(uint64_t length, uint64_t share)
{
	return length / WHOLE * share + length % WHOLE * share / WHOLE;
}

void filter_set_span(struct filter *filter, uint64_t first, uint64_t last)
{
	for (size_t i = 0; i < filter->times.list.count; i++) {
		struct interval *interval = &filter->times.list.items[i];

		if (filter->times_are_relative) {
			interval->first +=
				interval->first ? min64(first, UINT64_MAX - interval->first) : 0;
			interval->last += min64(first, UINT64_MAX - interval->last);
			continue;
		}
		/* Slices must not overlap, and together they must hold every sample. */
		interval->first =
			interval->first ? first + share_of(last - first, interval->first) : 0;
		interval->last = interval->last < WHOLE
					 ? first + share_of(last - first, interval->last) - 1
					 : UINT64_MAX;
	}
	filter->times_are_shares = filter->times_are_relative = false;
}

struct interval filter_time_hull(const struct filter *filter)
{
	struct interval hull = { filter->times.list.count ? UINT64_MAX : 0,
				 filter->times.list.count ? 0 : UINT64_MAX };

	for (size_t i = 0; i < filter->times.list.count; i++) {
		hull.first = min64(hull.first, filter->times.list.items[i].first);
		hull.last = max64(hull.last, filter->times.list.items[i].last);
	}
	return hull;
}

bool filter_times_are_alike(const struct filter *filter, uint64_t first, uint64_t last)
{
	for (size_t i = 0; i < filter->times.list.count; i++) {
		struct interval window = filter->times.list.items[i];

		if ((first < window.first && window.first <= last) ||
		    (first <= window.last && window.last < last))
			return false;
	}
	return true;
}

static bool contains(const struct intervals *intervals, uint64_t value)
{
	for (size_t i = 0; i < intervals->list.count; i++) {
		if (value >= intervals->list.items[i].first &&
		    value <= intervals->list.items[i].last)
			return true;
	}
	return !intervals->list.count;
}

bool filter_passes_thread(const struct filter *filter, uint32_t cpu, uint32_t pid, uint32_t tid)
{
	return contains(&filter->cpus, cpu) && contains(&filter->pids, pid) &&
	       contains(&filter->tids, tid);
}

void filter_outcome_add(struct filter_outcome *sum, const struct filter_outcome *more)
{
	sum->kept_any |= more->kept_any;
	if (!more->dropped_any)
		return;
	if (!sum->dropped_any || more->first_time < sum->first_time)
		sum->first_time = more->first_time;
	if (more->last_time > sum->last_time)
		sum->last_time = more->last_time;
	sum->dropped_any = true;
	sum->time_matched |= more->time_matched;
	sum->cpu_matched |= more->cpu_matched;
	sum->pid_matched |= more->pid_matched;
	sum->tid_matched |= more->tid_matched;
}

bool filter_passes(const struct filter *filter, struct filter_outcome *outcome, uint64_t time,
		   uint32_t cpu, uint32_t pid, uint32_t tid)
{
	struct filter_outcome one = { .time_matched = contains(&filter->times, time),
				      .cpu_matched = contains(&filter->cpus, cpu),
				      .pid_matched = contains(&filter->pids, pid),
				      .tid_matched = contains(&filter->tids, tid),
				      .first_time = time,
				      .last_time = time };

	one.kept_any = one.time_matched && one.cpu_matched && one.pid_matched && one.tid_matched;
	one.dropped_any = !one.kept_any;
	filter_outcome_add(outcome, &one);
	return one.kept_any;
}

static struct intervals copy_intervals(const struct intervals *intervals)
{
	struct intervals copy = { 0 };

	for (size_t i = 0; i < intervals->list.count; i++)
		*vec_add(&copy.list) = intervals->list.items[i];
	return copy;
}

struct filter filter_copy(const struct filter *filter)
{
	struct filter copy = *filter;

	copy.times = copy_intervals(&filter->times);
	copy.cpus = copy_intervals(&filter->cpus);
	copy.pids = copy_intervals(&filter->pids);
	copy.tids = copy_intervals(&filter->tids);
	return copy;
}

void filter_free(struct filter *filter)
{
	vec_free(&filter->times.list);
	vec_free(&filter->cpus.list);
	vec_free(&filter->pids.list);
	vec_free(&filter->tids.list);
}

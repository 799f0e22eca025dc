#include "inject/input/window.h"

#include "decode/spe/parser.h"

enum {
	OPENING_BYTES = 1024 /* hold a dozen SPE records */
};

/* No trace is newer than its AUX record. But call stacks, and the count of `s`, need all of it. */
static bool is_early(const struct plan *plan, const struct fragment *fragment)
{
	return plan_is_before_window(plan, fragment->view.time) && !plan->merges &&
	       !plan->settings->itrace.skip;
}

/* A buffer may come after a newer one, so its own first records have to agree. */
static int is_late_spe(const struct plan *plan, const struct fragment_data *data)
{
	uint8_t bytes[OPENING_BYTES];
	size_t size = min64(data->bytes.size, sizeof(bytes));
	uint64_t ticks;

	if (!plan->spe_is_dated || !plan->has_timestamps)
		return true;
	if (data->fragment.overwritten)
		return false;
	if (trace_bytes_peek(&data->bytes, 0, bytes, size))
		return -1;
	ticks = spe_buffer_first_timestamp(bytes, size);
	return ticks && time_from_ticks(&data->fragment.clock, ticks) > plan->window_last;
}

/* ETM trace after the windows is judged once it is split, as each source has its own times. */
int window_excludes(const struct plan *plan, const struct fragment_data *data)
{
	const struct fragment *fragment = &data->fragment;

	if (fragment->kind != TRACE_SPE)
		return is_early(plan, fragment);
	/* Only this one shows that the next starts inside a record. */
	if (fragment->cut_short)
		return false;
	if (is_early(plan, fragment))
		return true;
	return fragment->since > plan->window_last ? is_late_spe(plan, data) : false;
}

#include "inject/loss.h"

#include <string.h>

struct losses losses_of(const struct stats *stats)
{
	struct losses losses = {
		.whole = add_capped(stats->source_bytes + stats->unknown_source_bytes,
				    stats->lost_bytes),
	};

	memcpy(losses.by_cause, stats->passed_over, sizeof(losses.by_cause));
	losses.by_cause[LOSS_UNKNOWN_SOURCE] = stats->unknown_source_bytes;
	losses.by_cause[LOSS_NOT_IN_FILE] = stats->lost_bytes;
	for (unsigned cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		losses.bytes = add_capped(losses.bytes, losses.by_cause[cause]);
	return losses;
}

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_MISSING_CODE] = "missing_code",	  [LOSS_CODE_MISMATCH] = "code_mismatch",
		[LOSS_UNTRACED_PATH] = "untraced_path",	  [LOSS_BAD_TRACE] = "bad_trace",
		[LOSS_TRUNCATED] = "truncated",		  [LOSS_UNSYNCED] = "unsynced",
		[LOSS_UNKNOWN_SOURCE] = "unknown_source", [LOSS_NOT_IN_FILE] = "not_in_file",
	};

	return names[cause];
}

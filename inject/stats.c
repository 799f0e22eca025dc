#include "inject/stats.h"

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

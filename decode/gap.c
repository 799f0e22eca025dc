#include "decode/gap.h"

const char *gap_reason_name(enum gap_reason reason)
{
	static const char *const names[GAP_REASON_COUNT] = {
		"trace_on",	"overflow",	 "truncated",	  "bad_trace",
		"missing_code", "code_mismatch", "untraced_path",
	};

	return names[reason];
}

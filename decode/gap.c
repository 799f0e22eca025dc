#include "decode/gap.h"

const char *gap_reason_name(enum gap_reason reason)
{
	static const char *const names[GAP_REASON_COUNT] = {
		"trace_on",	"overflow",	 "truncated",	  "bad_trace",
		"missing_code", "code_mismatch", "untraced_path", "undecided",
	};

	return names[reason];
}

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_MISSING_CODE] = "missing_code",	  [LOSS_CODE_MISMATCH] = "code_mismatch",
		[LOSS_UNTRACED_PATH] = "untraced_path",	  [LOSS_BAD_TRACE] = "bad_trace",
		[LOSS_TRUNCATED] = "truncated",		  [LOSS_UNSYNCED] = "unsynced",
		[LOSS_UNKNOWN_SOURCE] = "unknown_source", [LOSS_NOT_IN_FILE] = "not_in_file",
		[LOSS_UNDECIDED] = "undecided",
	};

	return names[cause];
}

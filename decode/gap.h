/* Why a trace does not show all that ran. */
#ifndef DECODE_GAP_H
#define DECODE_GAP_H

enum gap_reason {
	GAP_TRACE_ON,
	GAP_OVERFLOW,
	GAP_TRUNCATED,
	GAP_BAD_TRACE,
	GAP_MISSING_CODE,
	GAP_CODE_MISMATCH,
	GAP_UNTRACED_PATH,
	GAP_REASON_COUNT,
};

const char *gap_reason_name(enum gap_reason reason);

#endif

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
	GAP_UNDECIDED, /* a few instructions after a patch site, with no exception among them */
	GAP_REASON_COUNT,
};

const char *gap_reason_name(enum gap_reason reason);

/* What the instructions in a GAP_UNDECIDED did to the call stack. */
enum gap_passage {
	PASSES_UNKNOWN, /* as in any other gap */
	PASSES_NOTHING,
	PASSES_RETURN, /* the innermost function returned to its caller */
};

/* Why bytes of trace gave no instruction or record. */
enum loss_cause {
	LOSS_NONE,
	LOSS_MISSING_CODE,
	LOSS_CODE_MISMATCH,
	LOSS_UNTRACED_PATH,
	LOSS_BAD_TRACE,
	LOSS_TRUNCATED,
	LOSS_UNSYNCED,
	LOSS_UNKNOWN_SOURCE,
	LOSS_NOT_IN_FILE,
	LOSS_UNDECIDED,
	LOSS_CAUSE_COUNT,
};

const char *loss_cause_name(enum loss_cause cause);

#endif

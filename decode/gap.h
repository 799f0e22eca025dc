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
	/* A few instructions at a patch site, with no call, return or exception among them. */
	GAP_UNDECIDED,
	GAP_REASON_COUNT,
};

const char *gap_reason_name(enum gap_reason reason);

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
	LOSS_CAUSE_COUNT,
};

const char *loss_cause_name(enum loss_cause cause);

#endif

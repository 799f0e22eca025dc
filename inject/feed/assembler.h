/*
 * The far end of the spool. It lets records pass, and puts the trace of each AUX record in that
 * record's place, once its bytes and the side band up to its time have been read.
 */
#ifndef INJECT_FEED_ASSEMBLER_H
#define INJECT_FEED_ASSEMBLER_H

#include "inject/feed/consignment.h"
#include "inject/feed/frontier.h"
#include "inject/feed/intake.h"
#include "inject/tally.h"

struct assembler {
	struct intake *intake;
	struct tally *tally;
	struct frontier frontier;
	bool samples_need_code;

	QUEUE(struct consignment) ready;
	bool swept; /* the trace that no AUX record claimed has been taken */
};

void assembler_free(struct assembler *assembler);

enum assembled {
	ASSEMBLY_FAILED = -1,
	ASSEMBLED_ALL,
	ASSEMBLED_RECORD,
	ASSEMBLED_TRACE,
	ASSEMBLY_NEEDS_INPUT
};

/*
 * Fills in either the entry, which is valid until the next call, or the consignment, which the
 * caller frees. A FINISHED_ROUND's time is one that nothing later comes before.
 */
enum assembled assembler_next(struct assembler *assembler, struct entry *entry,
			      struct consignment *consignment);

#endif

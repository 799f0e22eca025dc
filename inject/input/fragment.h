/* The trace of one AUX record, which decodes without any other. */
#ifndef INJECT_INPUT_FRAGMENT_H
#define INJECT_INPUT_FRAGMENT_H

#include "inject/input/aux_info.h"
#include "inject/moment.h"

struct fragment {
	enum trace_kind kind;
	uint32_t cpu, tid;     /* of the AUX record, or NO_* */
	bool per_thread;       /* the buffer follows `tid`, not `cpu` */
	bool raw;	       /* not in frames */
	bool cut_short;	       /* trace was lost at its end */
	bool overwritten;      /* its start was, so it begins anywhere */
	uint64_t since;	       /* it ran at some time from this... */
	struct viewpoint view; /* ...up to this */
	struct time_conv clock;
};

#endif

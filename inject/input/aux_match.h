/*
 * The far end of the record queue. It lets records pass, and puts the trace of each AUX record in
 * that record's place, once its bytes and the sideband up to its time have been read.
 */
#ifndef INJECT_INPUT_AUX_MATCH_H
#define INJECT_INPUT_AUX_MATCH_H

#include "inject/input/fragment_data.h"
#include "inject/input/ingest.h"
#include "inject/input/watermark.h"
#include "inject/stats.h"

struct aux_match;

struct aux_match *aux_match_new(struct ingest *ingest, struct watermark *watermark,
				struct stats *stats, bool samples_need_code) NEVER_NULL;
void aux_match_free(struct aux_match *match);

enum match_result {
	MATCH_FAILED = -1,
	MATCH_ENDED,
	MATCH_RECORD,
	MATCH_TRACE,
	MATCH_NEEDS_INPUT
};

/*
 * Fills in either the entry, which is valid until the next call, or the fragment data, which the
 * caller frees. A FINISHED_ROUND's time is one that no later record comes before.
 */
enum match_result aux_match_next(struct aux_match *match, struct entry *entry,
				 struct fragment_data *data);

#endif

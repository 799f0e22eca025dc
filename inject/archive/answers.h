/* Asks again what an earlier run has asked of its surroundings: see base/dependencies.h. */
#ifndef INJECT_ARCHIVE_ANSWERS_H
#define INJECT_ARCHIVE_ANSWERS_H

#include "base/bytes.h"
#include "inject/code/shared_code.h"

struct answers {
	struct shared_code *code;
	pthread_mutex_t lock;
	struct table from_servers; /* which are slow to ask */
};

/* For any thread. The question and its subject come from a file, and may be anything. */
bool answer_holds(struct answers *answers, uint32_t question, struct cursor subject,
		  uint64_t answer);

void answers_free(struct answers *answers);

#endif

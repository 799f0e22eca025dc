/* Answers a library user's questions about the addresses that a callback is shown. */
#ifndef INJECT_OUTPUT_LOCATOR_H
#define INJECT_OUTPUT_LOCATOR_H

#include "inject/output/builds.h"
#include "inject/output/site_cache.h"
#include "inject/traceinject.h"

/* For the thread that makes the calls. It reads nothing until it is asked. */
struct ti_locator {
	/* Of the call under way. */
	struct query when;
	struct sample place;

	struct site_cache sites;
	struct builds builds; /* each with the text of its build ID */
	struct table by_file, names;
	struct ti_location answer;
};

struct ti_locator *locator_new(struct sideband *sideband) NEVER_NULL;
void locator_free(struct ti_locator *locator);

/* As ti_locate(). */
const struct ti_location *locator_find(struct ti_locator *locator, uint64_t address);

#endif

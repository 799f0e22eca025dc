#include "tests/rig/check/flow_ranges.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tests/rig/util.h"

/* The format, if it applies to a line, yields the source, both addresses, the count and E or N. */
#define SCAN_RANGE(line, format, range)                                                          \
	(sscanf(line, format, &(range)->source, &(range)->start, &(range)->end, &(range)->count, \
		&(range)->atom) == 5)

struct range {
	unsigned source;
	uint64_t start;
	uint64_t end;
	uint64_t count;
	char atom;
};

static bool parse_flow(const char *line, struct range *range)
{
	return SCAN_RANGE(line, "cpu %u range %" SCNx64 "-%" SCNx64 " %" SCNu64 " %c", range);
}

static bool parse_listing(const char *line, struct range *range)
{
	return SCAN_RANGE(line,
			  "Idx:%*u; ID:%x; OCSD_GEN_TRC_ELEM_INSTR_RANGE(exec range=%" SCNx64
			  ":[%" SCNx64 "] num_i(%" SCNu64 ") last_sz(%*u) (ISA=%*[^)]) %c",
			  range);
}

static const char *collect(const char *text, unsigned source,
			   bool (*parse)(const char *, struct range *))
{
	struct blob ranges = { 0 };

	while (*text) {
		size_t length = strcspn(text, "\n");
		struct range range;
		char line[256] = { 0 };

		memcpy(line, text, length < sizeof(line) ? length : sizeof(line) - 1);
		if (parse(line, &range) && range.source == source)
			blob_printf(&ranges, "%#" PRIx64 "-%#" PRIx64 " %" PRIu64 " %c\n",
				    range.start, range.end, range.count, range.atom);
		text += length + (text[length] != '\0');
	}
	return blob_to_text(&ranges);
}

const char *ranges_in_flow(const char *flow, unsigned cpu)
{
	return collect(flow, cpu, parse_flow);
}

const char *ranges_in_listing(const char *listing, unsigned trace_id)
{
	return collect(listing, trace_id, parse_listing);
}

/* Instruction ranges, one to a line as "0x1000-0x1008 2 E", from two kinds of listing. */
#ifndef TESTS_RIG_CHECK_FLOW_RANGES_H
#define TESTS_RIG_CHECK_FLOW_RANGES_H

/* Those of one CPU in what `traceinject --dump=flow` prints. */
const char *ranges_in_flow(const char *flow, unsigned cpu);
/* Those of one trace ID in what trc_pkt_lister prints. */
const char *ranges_in_listing(const char *listing, unsigned trace_id);

#endif

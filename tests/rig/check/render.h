/*
 * Renders a perf.data as short text for ck_assert_str_eq(). The strings are never freed.
 *
 * Samples come one to a line, in file order, as the fields named in a list such as "tid ip":
 *
 *	event				the name, without modifiers such as ":u"
 *	ip addr phys_addr data_src	hexadecimal, without 0x
 *	pid tid cpu time period weight	decimal
 *	mode				user, kernel, hypervisor, guest-kernel, guest-user
 *	chain				[user 1008 2004], with context markers named as modes
 *	branches			[1004>2000 2008>1008], newest first
 *	branch_types			[1004>2000/call]
 *	branch_flags			[1004>2000/call/user/P/7]: type, privilege, flags, cycles
 *
 * The flags are M (mispredicted), P (predicted), N (not taken), X (in a transaction),
 * A (abort), S (speculation bits set) and R (reserved bits set), or "-".
 */
#ifndef TESTS_RIG_CHECK_RENDER_H
#define TESTS_RIG_CHECK_RENDER_H

#include "tests/rig/check/readback.h"

const char *render_samples(const char *path, const char *fields);
/* Only the samples of one event, named without modifiers. */
const char *render_event_samples(const char *path, const char *event, const char *fields);
/* The record types, with repeats counted: "COMM MMAP2 SAMPLE*4 EXIT". */
const char *render_records(const char *path);
/* The names of the events: "dummy:u instructions:u". */
const char *render_events(const char *path);

/* Converts perf.data to out.data with these options, which must succeed, and renders it. */
const char *injected(const char *options, const char *fields);
/* The same with `perf inject`, to perf-out.data. */
const char *injected_by_perf(const char *options, const char *fields);

#endif

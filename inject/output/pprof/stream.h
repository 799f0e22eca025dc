/*
 * A gzipped profile.proto on its way out. Messages that follow each other read as one, so a profile
 * is written a few items at a time.
 */
#ifndef INJECT_OUTPUT_PPROF_STREAM_H
#define INJECT_OUTPUT_PPROF_STREAM_H

#include <stdio.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/table.h"
#include "inject/output/pprof/profile.pb-c.h"

struct pprof_stream {
	FILE *out;
	z_stream deflater;
	struct buffer plain;
	struct table strings;
};

void pprof_stream_begin(struct pprof_stream *stream, FILE *out);
void pprof_stream_end(struct pprof_stream *stream);

void pprof_stream_put(struct pprof_stream *stream, const Pprof__Profile *part);

/* The text's index in the table of strings, to which it is added if need be. */
int64_t pprof_stream_string(struct pprof_stream *stream, const char *text);

#endif

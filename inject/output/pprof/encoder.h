/* Writes a sum of samples as a gzipped profile.proto, whose bytes do not depend on their order. */
#ifndef INJECT_OUTPUT_PPROF_ENCODER_H
#define INJECT_OUTPUT_PPROF_ENCODER_H

#include "inject/output/pprof/samples.h"

/* It sets the builds' weights. A failure to write shows on `out`. */
MUST_CHECK int pprof_encode(const struct samples *samples, struct builds *builds, FILE *out);

#endif

/*
 * Wraps records as `perf record -z` does: one zstd frame that never ends, cut into records. Its
 * blocks are stored, not compressed, so that a test decides where the cuts fall.
 */
#ifndef TESTS_RIG_WRITE_PACKER_H
#define TESTS_RIG_WRITE_PACKER_H

#include "tests/rig/write/capture.h"

struct packer {
	uint32_t type;	     /* RIG_RECORD_COMPRESSED or RIG_RECORD_COMPRESSED2 */
	size_t piece;	     /* bytes of the frame in each record */
	unsigned window_log; /* that the frame claims; 0 means 20 */
	bool started;
};

/* Appends compressed records that hold these bytes. */
void packer_put(struct packer *packer, struct blob *out, const void *records, size_t size);

/* Copies a recording with its kernel records packed. The index of AUXTRACE records is lost. */
void pack_recording(const char *input, const char *output, struct packer packer);

#endif

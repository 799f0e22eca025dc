/*
 * An SPE buffer in snapshot mode, as the driver fills it and as `perf record -S` copies it. The
 * offsets are those of the ring, and so repeat on each lap.
 */
#ifndef TESTS_RIG_WRITE_SPE_RING_H
#define TESTS_RIG_WRITE_SPE_RING_H

#include "tests/rig/write/spe_scene.h"

enum {
	SPE_RING_SIZE = 4096
};

/* Zeros and `scene` make an empty one, for the scene's current CPU or thread. */
struct spe_ring {
	struct scene *scene;
	uint8_t bytes[SPE_RING_SIZE];
	uint64_t starts[SPE_RING_SIZE]; /* the PC of the record that starts at each byte, or 0 */
	size_t head, at;		/* where the last AUX record ends, and the last record */
	size_t copied;
	bool wrapped;
};

/* Writes the record of spe_now(). At the end of each half, an AUX record comes first. */
void spe_ring_sample(struct spe_ring *ring, struct spe_op op);
/* The AUX record of all records since the last one. */
void spe_ring_aux(struct spe_ring *ring);
/* The AUXTRACE record. Appends a line with the PC of each whole record that is new in it. */
void spe_ring_snapshot(struct spe_ring *ring, struct blob *pcs);

#endif

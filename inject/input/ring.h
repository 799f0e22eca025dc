/*
 * In snapshot mode the SPE driver gives offsets in its ring buffer, which repeat on each lap. This
 * counts the laps, to turn them into offsets in a stream like those of every other driver.
 */
#ifndef INJECT_INPUT_RING_H
#define INJECT_INPUT_RING_H

#include "format/record.h"

/* All zeros is one that nothing was written to. */
struct ring {
	uint64_t lap_start; /* in the stream */
	uint64_t head;	    /* in the ring */
	uint64_t highest;   /* of all heads */
};

/* Follows an AUX record with the OVERWRITE flag. Returns where its bytes end in the stream. */
uint64_t ring_advance(struct ring *ring, const struct aux_record *aux);

/* Where in the stream a snapshot starts that was taken after the AUX records so far. */
uint64_t ring_place_snapshot(const struct ring *ring, uint64_t offset, uint64_t size);

#endif

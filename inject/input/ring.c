#include "inject/input/ring.h"

/* The kernel counts a ring's pages in an int. Higher offsets are not those of a ring. */
#define MAX_RING_SIZE BIT64(43)

/* The size is a power of two, and the driver turns round only in the second half. */
static uint64_t ring_size(uint64_t used)
{
	uint64_t size = 1;

	while (size < used && size < MAX_RING_SIZE)
		size *= 2;
	return size;
}

uint64_t ring_advance(struct ring *ring, const struct aux_record *aux)
{
	if (aux->size && aux->offset - min64(aux->size, aux->offset) < ring->head)
		ring->lap_start =
			round_up(ring->lap_start + ring->highest, ring_size(ring->highest));
	if (aux->size)
		ring->head = aux->offset;
	ring->highest = max64(ring->highest, ring->head);
	return ring->lap_start + aux->offset;
}

/* It ends at the driver's head, which the AUX records have reached or are about to. */
uint64_t ring_place_snapshot(const struct ring *ring, uint64_t offset, uint64_t size)
{
	uint64_t lead = (offset + size - ring->head) % ring_size(max64(ring->highest, size));
	uint64_t end = ring->lap_start + ring->head + lead;

	return ring->lap_start && end >= size ? end - size : offset;
}

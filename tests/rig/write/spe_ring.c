#include "tests/rig/write/spe_ring.h"

#include <string.h>

enum {
	LARGEST_RECORD = 64,
	HALF = SPE_RING_SIZE / 2
};

void spe_ring_aux(struct spe_ring *ring)
{
	struct stamp stamp = ring->scene->now;

	stamp.event = SCENE_TRACE_EVENT;
	if (ring->at > ring->head)
		capture_aux(ring->scene->capture, stamp, ring->at, ring->at - ring->head,
			    PERF_AUX_FLAG_OVERWRITE);
	ring->head = ring->at;
}

static void overwrite(struct spe_ring *ring, size_t size)
{
	memset(ring->bytes + ring->at, 0, size);
	memset(ring->starts + ring->at, 0, size * sizeof(*ring->starts));
}

static void make_room(struct spe_ring *ring)
{
	size_t limit = ring->at < HALF ? HALF : SPE_RING_SIZE;

	if (limit - ring->at >= LARGEST_RECORD)
		return;
	spe_ring_aux(ring);
	overwrite(ring, limit - ring->at);
	ring->wrapped |= limit == SPE_RING_SIZE;
	ring->head = ring->at = limit % SPE_RING_SIZE;
}

void spe_ring_sample(struct spe_ring *ring, struct spe_op op)
{
	struct blob record = { 0 };

	make_room(ring);
	op = spe_now(ring->scene, op);
	spe_record(&record, &op, (struct spe_style){ 0 });
	if (record.size > LARGEST_RECORD)
		rig_fail("a record of %zu bytes is too large for the ring", record.size);
	overwrite(ring, record.size);
	memcpy(ring->bytes + ring->at, record.data, record.size);
	ring->starts[ring->at] = op.pc;
	ring->at += record.size;
	blob_free(&record);
}

void spe_ring_snapshot(struct spe_ring *ring, struct blob *pcs)
{
	const struct scene *scene = ring->scene;
	size_t from = ring->wrapped ? ring->at : ring->copied;
	size_t to = ring->wrapped ? ring->at + SPE_RING_SIZE : ring->at;
	struct rig_auxtrace where = { .offset = from,
				      .tid = scene->options.per_cpu ? -1 : scene->now.tid,
				      .cpu = scene->options.per_cpu ? scene->now.cpu : -1 };
	struct blob copy = { 0 };

	for (size_t i = from; i < to; i++) {
		uint64_t *pc = &ring->starts[i % SPE_RING_SIZE];

		blob_u8(&copy, ring->bytes[i % SPE_RING_SIZE]);
		if (*pc)
			blob_printf(pcs, "%jx\n", (uintmax_t)*pc);
		*pc = 0;
	}
	capture_auxtrace(scene->capture, where, copy.data, copy.size);
	capture_finished_round(scene->capture);
	ring->copied = ring->at;
	blob_free(&copy);
}

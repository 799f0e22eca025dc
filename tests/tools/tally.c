/* Prints how much work the samples of a perf.data stand for: the sum of their periods. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/rig/check/readback.h"

int main(int argc, char **argv)
{
	struct rig_sample sample;
	uint64_t sum = 0;

	if (argc != 2)
		rig_fail("usage: tally perf.data");

	struct readback *file = readback_open(argv[1]);

	/* perf gives SPE samples the period 0, although each stands for one record. */
	while (readback_next_sample(file, &sample))
		sum += sample.period ? sample.period : !!sample.data_src;
	readback_close(file);
	printf("%" PRIu64 "\n", sum);
	return 0;
}

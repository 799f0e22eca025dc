/* Prints the findings of tests/rig/check/system_match.h. */
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/readback.h"
#include "tests/rig/check/system_match.h"

/* perf copies modules up to their last symbol, and the last module's veneers come after that. */
static void count_uncopied(const struct system_match *match, const char *recording)
{
	const uint64_t veneer_room = 1 << 16;
	struct rig_span kcore = rig_map_file(rig_format("%s/kcore_dir/kcore", recording));
	const Elf64_Ehdr *header = (const void *)kcore.data;
	const Elf64_Phdr *segments = (const void *)(kcore.data + header->e_phoff);
	uint64_t count = 0;

	for (size_t i = 0; i < match->path.count; i++) {
		const struct system_step *step = &match->path.steps[i];

		for (unsigned k = 0; match->traced[i] && k < header->e_phnum; k++)
			if (step->address - (segments[k].p_vaddr + segments[k].p_memsz) <
			    veneer_room)
				count += step->count;
	}
	printf("kernel.just_past_kcore %" PRIu64 "\n", count);
}

int main(int argc, char **argv)
{
	struct system_match match;
	struct readback *real;

	if (argc != 5)
		rig_fail("usage: compare_system REAL.data X.path X.traced 'traceinject -i INPUT'");
	real = readback_open(rig_format("%s/data", argv[1]));
	match = (struct system_match){ .path = system_path_load(argv[2]),
				       .traced = (const bool *)rig_map_file(argv[3]).data,
				       .kallsyms = rig_kallsyms_read(argv[1]),
				       .clock = readback_clock(real),
				       .command = argv[4] };
	readback_close(real);
	system_compare_instructions(&match);
	count_uncopied(&match, argv[1]);
	system_compare_chains(&match);
	system_compare_branch_stacks(&match);
	system_compare_calls(&match);
	return EXIT_SUCCESS;
}

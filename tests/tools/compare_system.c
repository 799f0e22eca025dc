/* Prints the findings of tests/rig/check/system_match.h. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/check/readback.h"
#include "tests/rig/check/system_match.h"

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
	system_compare_chains(&match);
	system_compare_branch_stacks(&match);
	system_compare_calls(&match);
	return EXIT_SUCCESS;
}

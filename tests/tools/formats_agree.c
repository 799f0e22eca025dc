/* expect_formats_agree() of tests/rig/check/agreement.h, for scripts. */
#include <stdlib.h>

#include "tests/rig/check/agreement.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		rig_fail("usage: formats_agree '-i INPUT [OPTION...]'");
	expect_formats_agree(argv[1]);
	return EXIT_SUCCESS;
}

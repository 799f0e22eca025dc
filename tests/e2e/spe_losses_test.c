/* The bytes of SPE trace that give no record. */
#include "tests/rig/check/expect.h"
#include "tests/rig/test.h"
#include "tests/rig/write/spe_scene.h"

TEST(spe_losses, are_bad_bytes_and_cut_records_but_no_padding)
{
	struct scene *scene = spe_app();

	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	blob_put(spe_bytes(scene), "\2\0\2\0\0\0", 6);
	spe_sample(scene, (struct spe_op){ .pc = 0x1000 });
	blob_put(spe_bytes(scene), "\xb0\4", 2);
	spe_finish(scene);
	ck_assert_str_eq(summary_after("", ".loss | [.bytes, .by_cause.bad_trace]"), "[5,3]");
}

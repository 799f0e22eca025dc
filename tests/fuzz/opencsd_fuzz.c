/*
 * OpenCSD behind decoder.h, over an input as in etm_case.h: in charge from the start, or taking
 * over from the native decoder and handing back.
 */
#include "tests/fuzz/etm_case.h"

/* OpenCSD 1.3.3, the only C++ here, never frees the 32 bytes that hold a tree's callback. */
const char *__lsan_default_suppressions(void)
{
	return "leak:operator new\n";
}

static void check_cuts(struct etm_case *etm)
{
	struct story whole = etm_case_decode(etm, CUT_NOWHERE);
	struct story cut = etm_case_decode(etm, etm->series % 2 ? CUT_ANYWHERE : CUT_AT_SYNCS);

	/* Otherwise the cuts choose the decoder, and the two recover from bad trace differently. */
	if (whole.by_opencsd)
		story_require_same(&whole, &cut);
	buffer_free(&cut.events);
	buffer_free(&whole.events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct etm_case etm;

	if (etm_case_read(&etm, data, size))
		check_cuts(&etm);
	etm_case_free(&etm);
	return 0;
}

#include "inject/api/settings_parse.h"

#include "base/cpus.h"
#include "tests/rig/test.h"

static unsigned threads_for(unsigned wanted)
{
	const struct ti_settings given = { .input = "in", .output = "out", .threads = wanted };
	struct settings settings;
	unsigned threads;

	ck_assert_int_eq(settings_parse(&settings, &given), 0);
	threads = settings.threads;
	settings_free(&settings);
	return threads;
}

TEST(settings_parse, there_are_no_more_threads_than_usable_cores)
{
	unsigned most = usable_cpus() < TI_MAX_THREADS ? usable_cpus() : TI_MAX_THREADS;

	ck_assert_uint_eq(threads_for(0), most);
	ck_assert_uint_eq(threads_for(1), 1);
	ck_assert_uint_eq(threads_for(TI_MAX_THREADS), most);
}

/* Shorthand for the tests of the library, which use only its public header. */
#ifndef TESTS_LIBRARY_CONVERT_H
#define TESTS_LIBRARY_CONVERT_H

#include "inject/traceinject.h"
#include "tests/rig/test.h"

#define FILES .input = "perf.data", .output = "out.data"

static inline struct ti_conversion *conversion_of(struct ti_settings settings)
{
	struct ti_conversion *conversion = ti_conversion_new(&settings, sizeof(settings));

	ck_assert_ptr_nonnull(conversion);
	return conversion;
}

static inline void expect_success(struct ti_conversion *conversion)
{
	if (ti_conversion_run(conversion))
		ck_abort_msg("%s", ti_conversion_error(conversion)->message);
	ck_assert_ptr_null(ti_conversion_error(conversion));
}

/* Runs it, expects that code and part of a message, and frees it. */
static inline void expect_failure(struct ti_conversion *conversion, enum ti_error_code code,
				  const char *part)
{
	ck_assert_int_ne(ti_conversion_run(conversion), TI_OK);
	assert_contains(ti_conversion_error(conversion)->message, part);
	ck_assert_int_eq(ti_conversion_error(conversion)->code, code);
	ck_assert_int_eq(ti_conversion_run(conversion), code);
	ti_conversion_free(conversion);
}

/* It must succeed. */
static inline struct ti_stats convert(struct ti_settings settings)
{
	struct ti_conversion *conversion = conversion_of(settings);
	struct ti_stats stats;

	expect_success(conversion);
	stats = *ti_conversion_stats(conversion);
	ti_conversion_free(conversion);
	return stats;
}

#endif

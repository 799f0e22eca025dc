#include "inject/code/demangle.h"

#include <stdlib.h>

#include "tests/rig/test.h"

static const struct {
	const char *mangled, *plain; /* NULL: it stays mangled */
} rust_names[] = {
	{ "_RNvMINvC1a1bFG0_EuEa1c", "<i8>::c" },
	{ "_RINvC1a1bFG0_EuE", "a::b::<for<'a, 'b> fn()>" },
	/* These only look as if they bound many lifetimes. */
	{ "_RNvC1a12CFGuard_DGab", "a::CFGuard_DGab" },
	{ "_RNvCsFGzzzzzzzz_1a1b", "a::b" },
	/* These do: in the path of an impl and in the instantiating crate, which are not printed.
	 */
	{ "_RNvMINvC1a1bFGzzzzzzzz_EuEa1c", NULL },
	{ "_RNvMINvC1a1bDGzzzzzzzz_EL_Ea1c", NULL },
	{ "_RNvC1a1bINvC1a1bFGzzzzzzzz_EuE", NULL },
	{ "_RINvC1a1bFGzzzzzzzz_EuE", NULL },
};

TEST_LOOP(demangle, a_rust_name_that_would_take_for_ever_stays_mangled, COUNT_OF(rust_names))
{
	const char *mangled = rust_names[iteration].mangled, *plain = rust_names[iteration].plain;
	char *name = demangle(mangled);

	ck_assert_str_eq(name, plain ? plain : mangled);
	free(name);
}

static const char *repeated(const char *start, const char *piece, unsigned count, const char *end)
{
	struct blob name = { 0 };

	blob_printf(&name, "%s", start);
	while (count--)
		blob_printf(&name, "%s", piece);
	blob_printf(&name, "%s", end);
	return blob_to_text(&name);
}

static void expect_demangled(const char *mangled, const char *plain)
{
	char *name = demangle(mangled);

	ck_assert_msg(strcmp(name, plain) == 0, "%.60s became %.60s", mangled, name);
	free(name);
}

TEST(demangle, a_long_cplus_name_is_demangled_unless_the_stack_would_overflow)
{
	const char *deep = repeated("_Z1f", "P", 4000, "i"),
		   *longer = repeated("_Z1f", "P", 500000, "i");
	const char *wide = repeated("_Z1fIiEv", "1aIRT_E", 580, "");

	expect_demangled(repeated("_Z1f", "8Argument", 450, "i"),
			 repeated("f(", "Argument, ", 450, "int)"));
	expect_demangled(deep, deep);
	expect_demangled(longer, longer);
	expect_demangled(wide, wide);
}

#include "base/error.h"

#include "base/scope.h"
#include "tests/rig/test.h"

/* More notes than fit, which threads may have made in any order. */
TEST_LOOP(error, sorted_notes_do_not_depend_on_who_came_first, 4)
{
	static const unsigned strides[] = { 1, 7, 23, 49 };

	note("z, from before");
	notes_sort(true);
	for (unsigned i = 0; i < 100; i++)
		note("%02u", (i + 1) * strides[iteration] % 50);
	notes_sort(false);
	ck_assert_str_eq(note_at(0), "z, from before");
	for (unsigned i = 1; i < MAX_NOTES; i++)
		ck_assert_str_eq(note_at(i), rig_format("%02u", i - 1));
	ck_assert_ptr_null(note_at(MAX_NOTES));
	errors_forget();
}

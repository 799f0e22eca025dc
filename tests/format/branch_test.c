#include "format/branch.h"
#include "tests/rig/test.h"

TEST(branch_entry, has_big_endian_fields_from_the_top_down)
{
	const struct branch branch = { 1, 2,
				       BRANCH_MISPREDICTED | BRANCH_CYCLES(0x1234) |
					       BRANCH_TYPE(TYPE_RETURN) |
					       BRANCH_PRIVILEGE(PRIVILEGE_USER) };
	const uint8_t expected[BRANCH_ENTRY_SIZE] = { [7] = 1, [15] = 2, [16] = 0x81, 0x23,
						      0x46,    0x00,	 0x80 };
	uint8_t stored[BRANCH_ENTRY_SIZE];
	struct branch loaded;

	ck_assert_ptr_eq(branches_store(stored, &branch, 1, true), stored + sizeof(stored));
	ck_assert_mem_eq(stored, expected, sizeof(stored));
	branches_load(&loaded, stored, 1, true);
	ck_assert_mem_eq(&loaded, &branch, sizeof(branch));
}

TEST(branch_entry, saturates_its_cycles)
{
	const struct branch branch = { .flags = BRANCH_CYCLES(0x10000) };

	ck_assert_uint_eq(branch.flags & BRANCH_CYCLES(0xffff), 0xffff << 4);
	ck_assert_uint_eq(branch_type(&branch), TYPE_UNKNOWN);
}

#include "base/io.h"
#include "inject/code/symbols.h"
#include "tests/rig/test.h"

static struct symbols symbols;

static void read_kallsyms(const char *text)
{
	rig_write_text("kallsyms", text);
	ck_assert(symbols_add_kallsyms(&symbols, open_regular("kallsyms"), "kallsyms"));
}

static uint64_t address_of(const char *name)
{
	return symbols_find(&symbols, name);
}

static const char *const spellings[] = {
	"ffff0010 T _text\nffff0020 t probe\t[driver]\n",
	"ffff0010 T _text\r\nffff0020 t probe\t[driver]\r\n",
	"ffff0010 T _text\rffff0020 t probe\t[driver]\r",
	"ffff0010 T _text \n  \nffff0020 t probe",
	"\357\273\277ffff0010 T _text\nffff0020 t probe\n\n",
};

TEST_LOOP(kallsyms, is_read_however_its_lines_end, COUNT_OF(spellings))
{
	read_kallsyms(spellings[iteration]);
	ck_assert_uint_eq(address_of("_text"), 0xffff0010);
	ck_assert_uint_eq(address_of("probe"), 0xffff0020);
	ck_assert_ptr_null(note_at(0));
}

static const char *const useless[] = { "", "0000000000000000 T _text\n" };

TEST_LOOP(kallsyms, without_addresses_is_pointed_out, COUNT_OF(useless))
{
	read_kallsyms(useless[iteration]);
	ck_assert_uint_eq(address_of("_text"), 0);
	ck_assert_ptr_nonnull(note_at(0));
	assert_contains(note_at(0), "kallsyms gives the address of no function");
}

TEST(kallsyms, in_utf_16_is_called_that)
{
	rig_write_file("kallsyms", "\377\376f\0f\0 \0T\0 \0a\0\n\0", 16);
	ck_assert(symbols_add_kallsyms(&symbols, open_regular("kallsyms"), "kallsyms"));
	assert_contains(note_at(0), "UTF-16");
	ck_assert_ptr_null(note_at(1));
}

TEST(kallsyms, a_line_that_is_no_symbol_is_pointed_out)
{
	read_kallsyms("Last login: today\nffff0010 T _text\nffff0020,t,probe\n");
	ck_assert_uint_eq(address_of("_text"), 0xffff0010);
	assert_contains(note_at(0), "the first starts with 'Last'");
	ck_assert_ptr_null(note_at(1));
}

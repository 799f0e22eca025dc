/* Symbol tables that are compressed, and may unpack to any size. */
#include <elf.h>

#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/test.h"
#include "tests/rig/write/etm_script.h"

static void record_stripped(const char *make_mini)
{
	must(run_shell("cp '%s' app", program_path("dynamic")));
	run_to_etm(run_record((const char *[]){ "./app", NULL }, UINT64_MAX),
		   (struct run_etm_options){ 0 });
	must(run_shell("copy=aarch64-linux-gnu-objcopy; $copy --only-keep-debug app symbols && "
		       "$copy --strip-all app && %s >mini && "
		       "$copy --add-section .gnu_debugdata=mini app",
		       make_mini));
}

static struct outcome fold(void)
{
	return must(run_traceinject("-i perf.data --format=folded"));
}

static const char *const unusable[] = {
	"(cat symbols; head -c 513M /dev/zero) | zstd -1",
	"xz <symbols | head -c 300",
};

TEST_LOOP(packed_symbols, minidebuginfo_that_is_huge_or_cut_is_named_and_left, COUNT_OF(unusable))
{
	record_stripped(unusable[iteration]);

	struct outcome outcome = fold();

	assert_contains(outcome.err, "is damaged or too large");
	assert_contains(outcome.out, ";puts@plt ");
	ck_assert_ptr_null(strstr(outcome.out, "compare_words"));
}

TEST(packed_symbols, a_table_that_claims_too_much_is_not_unpacked)
{
	record_stripped("xz <symbols");
	assert_contains(fold().out, ";compare_words ");

	/* A section that nothing needs now claims a gigabyte. */
	struct blob file = rig_read_file("symbols");
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.data;
	Elf64_Shdr *section = (Elf64_Shdr *)(file.data + header->e_shoff);
	const Elf64_Chdr claim = { ELFCOMPRESS_ZLIB, 0, 1 << 30, 1 };

	while (section->sh_type != SHT_NOTE)
		section++;
	*section = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
				 .sh_flags = SHF_COMPRESSED,
				 .sh_offset = section->sh_offset,
				 .sh_size = sizeof(claim) };
	memcpy(file.data + section->sh_offset, &claim, sizeof(claim));
	rig_write_file("symbols", file.data, file.size);
	must(run_shell("xz <symbols >mini && "
		       "aarch64-linux-gnu-objcopy --update-section .gnu_debugdata=mini app"));
	ck_assert_ptr_null(strstr(fold().out, "compare_words"));
}

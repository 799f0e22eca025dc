#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "inject/code/extent.h"
#include "tests/rig/test.h"
#include "tests/rig/write/tiny_elf.h"

#define BUILD_ID "0102030405060708090a0b0c0d0e0f1011121314"
#define OTHER_ID "ff02030405060708090a0b0c0d0e0f1011121314"
#define KERNEL_START UINT64_C(0xffff800008000000)

enum {
	START = 0x400000,
	WORDS = 1 << 16,
	THREADS = 8
};

static struct ti_settings given;
static struct code_settings settings = { .given = &given };
static struct code_store store;

static void prepare(void)
{
	static const struct header header;

	settings.shared = shared_code_new(&settings);
	code_store_init(&store, &settings);
	ck_assert_int_eq(code_store_prepare(&store, &header, NULL, false), 0);
}

static void finish(void)
{
	code_store_free(&store);
	shared_code_free(settings.shared);
}

/* Each word holds its index. */
static void write_words(const char *path, uint32_t count)
{
	struct blob words = { 0 };

	for (uint32_t i = 0; i < count; i++)
		blob_u32(&words, i);
	rig_write_file(path, words.data, words.size);
	blob_free(&words);
}

static struct code_file *map(const char *path)
{
	return code_store_file(&store, &(struct mmap_record){ .path = path, .mode = MODE_USER }, 1);
}

static struct code_file *request(struct code_file *file, uint64_t horizon, struct extent *extent)
{
	*extent = (struct extent){ .start = START, .end = UINT64_MAX };
	return extent_find(
		&store, &(struct code_request){ file, START, 0, MODE_USER, START, horizon, false },
		extent);
}

/* UINT32_MAX if the file is missing. */
static uint32_t word_of(struct code_file *file, size_t index)
{
	struct extent extent;

	request(file, UINT64_MAX, &extent);
	if (!extent.code)
		return UINT32_MAX;
	paged_file_need(extent.source, extent.code + 4 * index, 4);
	return rig_u32_at(extent.code + 4 * index);
}

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = count;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static size_t count_memory_maps(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;

	ck_assert_ptr_nonnull(maps);
	for (int byte; (byte = getc(maps)) != EOF;)
		count += byte == '\n';
	fclose(maps);
	return count;
}

TEST_LOOP(code_store, takes_no_descriptor_or_map_for_each_file, 2)
{
	const uint32_t words = iteration ? WORDS : 64;
	size_t maps = count_memory_maps();

	write_words("code", words);
	limit_descriptors(64);
	prepare();
	for (int i = 0; i < 2000; i++) {
		const char *path = rig_format("code%d", i);

		if (link("code", path) || word_of(map(path), words - 1) != words - 1)
			ck_abort_msg("%s cannot be read", path);
	}
	ck_assert_ptr_null(error_cause());
#ifndef __SANITIZE_THREAD__ /* which makes maps of its own for each of ours */
	ck_assert_uint_lt(count_memory_maps(), maps + 200);
#endif
	(void)maps;
	finish();
}

static const struct {
	const char *command;
	bool keeps_descriptor;
	const char *cause;
} changes[] = {
	{ ": > code", true, "code changed while its code was being read" },
	{ ": > code", false, "code changed while its code was being read" },
	{ "cp other code", true, "code changed while its code was being read" },
	{ "mv other code", false, "code changed while its code was being read" },
	{ "rm code", false, "code: No such file or directory" },
	{ "mv other code", true, NULL },
	{ "rm code", true, NULL },
};

TEST_LOOP(code_store, reads_a_file_as_it_was_or_says_that_it_changed, COUNT_OF(changes))
{
	const struct timespec long_ago[2] = { { 1, 0 }, { 1, 0 } };
	struct code_file *file;
	uint32_t word;

	write_words("code", WORDS);
	write_words("other", WORDS);
	ck_assert_int_eq(utimensat(AT_FDCWD, "code", long_ago, 0), 0);
	prepare();
	file = map("code");
	if (!changes[iteration].keeps_descriptor)
		limit_descriptors(12);
	ck_assert_uint_eq(word_of(file, 1), 1);
	limit_descriptors(256);
	must(run_shell("%s", changes[iteration].command));
	word = word_of(file, WORDS - 1);
	ck_assert_pstr_eq(error_cause(), changes[iteration].cause);
	ck_assert_uint_eq(word, changes[iteration].cause ? 0 : WORDS - 1);
	ck_assert_int_eq(check_cancelled(), changes[iteration].cause ? -1 : 0);
	finish();
}

TEST(code_store, says_why_a_file_cannot_be_opened)
{
	struct code_file *file;

	ck_assert_int_eq(symlink("loop", "loop"), 0);
	prepare();
	file = map("loop");
	ck_assert_uint_eq(word_of(file, 0), UINT32_MAX);
	ck_assert_str_eq(file_shortfall(file), rig_format("not readable: %s", strerror(ELOOP)));
	ck_assert_ptr_null(error_cause());
	finish();
}

TEST(code_store, does_not_blame_a_file_for_a_want_of_descriptors)
{
	write_words("code", 4);
	prepare();
	limit_descriptors(0);
	word_of(map("code"), 0);
	limit_descriptors(256);
	ck_assert_pstr_eq(error_cause(), rig_format("code: %s", strerror(EMFILE)));
	finish();
}

static void list_build_id(const char *path, const char *id, uint64_t sequence)
{
	struct blob record = { 0 };

	blob_u32(&record, RECORD_BUILD_ID);
	blob_u16(&record, MODE_USER);
	blob_u16(&record, 36 + 64);
	blob_u32(&record, UINT32_MAX);
	blob_hex(&record, id);
	blob_zeros(&record, 4);
	blob_put(&record, path, strlen(path));
	blob_zeros(&record, 64 - strlen(path));
	code_store_add_build_ids(&store, cursor_over(record.data, record.size, false), sequence);
	blob_free(&record);
}

TEST_LOOP(code_store, heeds_a_build_id_from_its_record_on_whoever_asks_first, 2)
{
	struct code_file *file;
	struct extent extent;

	tiny_elf_write("app", &(struct tiny_elf){ START, CODE(1, 2), .build_id = BUILD_ID });
	prepare();
	file = map("app");
	list_build_id("app", OTHER_ID, 10);
	request(file, iteration ? 10 : 11, &extent);
	ck_assert_ptr_nonnull(request(file, 10, &extent)->image);
	ck_assert_int_eq(request(file, 11, &extent)->shortfall, OTHER_BUILD_ID);
	ck_assert_ptr_null(extent.code);
	finish();
}

static struct code_file *request_kernel(struct code_file *file, uint64_t horizon)
{
	return extent_find(
		&store,
		&(struct code_request){ file, 0, 0, MODE_KERNEL, KERNEL_START, horizon, false },
		&(struct extent){ .end = UINT64_MAX });
}

TEST(code_store, heeds_the_kernel_mapping_from_its_record_on)
{
	struct mmap_record mmap = { .path = "[driver]", .mode = MODE_KERNEL, .start = START };
	struct code_file *module, *kernel;

	prepare();
	module = code_store_file(&store, &mmap, 5);
	mmap.path = "[kernel.kallsyms]_text";
	mmap.start = KERNEL_START;
	kernel = code_store_file(&store, &mmap, 10);
	ck_assert_ptr_eq(request_kernel(NULL, 11), kernel);
	ck_assert_uint_eq(request_kernel(NULL, 10)->reference, 0);
	ck_assert_ptr_eq(request_kernel(module, 11)->kernel, kernel);
	ck_assert_ptr_null(request_kernel(module, 10)->kernel);
	finish();
}

static void count_line(void *count, const char *line)
{
	*(unsigned *)count += strstr(line, ": found") != NULL;
}

static void *read_all_words(void *path)
{
	for (uint32_t i = 0; i < WORDS; i += 61) {
		if (word_of(map(path), i) != i)
			return NULL;
	}
	return path;
}

TEST(code_store, loads_each_file_once_for_all_threads)
{
	static char paths[2][8] = { "even", "odd" };
	pthread_t threads[THREADS];
	unsigned loads = 0;

	write_words(paths[0], WORDS);
	write_words(paths[1], WORDS);
	given = (struct ti_settings){ .on_log = count_line, .context = &loads };
	prepare();
	for (size_t i = 0; i < THREADS; i++)
		ck_assert(thread_start(&threads[i], read_all_words, paths[i % 2]));
	for (size_t i = 0; i < THREADS; i++) {
		void *result;

		pthread_join(threads[i], &result);
		ck_assert_ptr_nonnull(result);
	}
	ck_assert_uint_eq(loads, 2);
	finish();
}

#include "format/tracepoint.h"
#include "tests/rig/test.h"

#define START "name: sched_switch\nID: 316\nformat:\n"
#define COMMON "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
#define PREVIOUS "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n"
#define NEXT "\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;\n"
#define END "\nprint fmt: \"%d ==> %d\", REC->prev_pid, REC->next_pid\n"

static struct switch_format find_in(const char *text, size_t size)
{
	static const char magic_and_version[] = "\027\010Dtracing0.6";
	struct header header = { 0 };
	struct buffer *data = header_reset_feature(&header, FEATURE_TRACING_DATA);
	struct switch_format format;

	put_bytes(data, magic_and_version, sizeof(magic_and_version));
	put_zeros(data, 6 + 2 * 9 + 4); /* little-endian; no header files, no events of ftrace's */
	put32(data, 1);
	put_bytes(data, "sched", sizeof("sched"));
	put32(data, 1);
	put64(data, size);
	put_bytes(data, text, size);
	format = switch_format_find(&header);
	header_free(&header);
	return format;
}

static const char *const other_fields[] = {
	"\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;\n",
	"\tfield:char prev_comm[TASK_COMM_LEN];\toffset:8;\tsize:16;\tsigned:0;\n",
	"\tfield:__data_loc char[] prev_comm;\toffset:8;\tsize:4;\tsigned:0;\n",
	/* libtraceevent 1.7 crashes on the first of these, and leaks on the second. */
	"\tfield:char prev_comm[\001];\toffset:8;\tsize:16;\tsigned:0;\n",
	"\tfield:char prev_comm[16];\toffsex:8;\tsize:16;\tsigned:0;\n",
};

TEST_LOOP(tracepoint, is_found_whatever_its_other_fields, COUNT_OF(other_fields))
{
	const char *text =
		rig_format("%s%s%s", START COMMON, other_fields[iteration], PREVIOUS NEXT END);
	struct switch_format format = find_in(text, strlen(text));

	ck_assert(format.found);
	ck_assert_uint_eq(format.config, 316);
	ck_assert_uint_eq(format.previous_tid_offset, 24);
	ck_assert_uint_eq(format.next_tid_offset, 56);
}

TEST(tracepoint, is_not_found_with_a_damaged_thread_field)
{
	static const char text[] = START COMMON
		"\tfield:pid_t x[\001] prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n" NEXT END;

	ck_assert(!find_in(text, strlen(text)).found);
}

TEST(tracepoint, is_not_found_when_cut_before_its_fields_end)
{
	static const char text[] = START COMMON PREVIOUS NEXT;

	for (size_t size = 0; size < strlen(text) - strlen("\tsigned:1;\n"); size++)
		ck_assert(!find_in(text, size).found);
}

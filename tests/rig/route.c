#include "tests/rig/route.h"

#include <fcntl.h>
#include <unistd.h>

#include "tests/rig/perf_abi.h"

struct outcome convert_by(unsigned route, const char *input, const char *options)
{
	const char *command = rig_format("'%s' %s", traceinject_path(), options);

	if (route & FROM_PIPE)
		command = rig_format("cat '%s' | %s", input, command);
	else
		command = rig_format("%s -i '%s'", command, input);
	if (!(route & TO_PIPE))
		return run_shell("%s -o out.data", command);
	return run_shell("{ %s; echo $? >status; } | cat >out.data; exit $(cat status)", command);
}

static bool is_in_pipe_mode(const char *path)
{
	uint8_t size[8] = { 0 };
	int fd = open(path, O_RDONLY);
	bool is_file = pread(fd, size, sizeof(size), 8) == sizeof(size);

	close(fd);
	/* In either byte order. */
	return is_file && size[0] + size[7] == RIG_PIPE_HEADER_SIZE;
}

const char *script_of(const char *path, const char *options)
{
	const char *script = rig_format("\"${PERF:-perf}\" script -f %s", options);

	if (is_in_pipe_mode(path))
		return squeeze(must(run_shell("cat '%s' | %s -i -", path, script)).out);
	return squeeze(must(run_shell("%s -i '%s'", script, path)).out);
}

const char *refusal_of(const char *options)
{
	struct outcome outcome = convert_by(0, "perf.data", options);

	if (outcome.status != 1)
		rig_fail("expected status 1, got %d:\n%s", outcome.status, outcome.err);
	if (!access("out.data", F_OK))
		rig_fail("a failed run left an output:\n%s", outcome.err);
	return outcome.err;
}

const char *lacks_unsanitized_product(void)
{
	return run_shell("grep -q '__[at]san_init' '%s'", traceinject_path()).status
		       ? NULL
		       : "a build without sanitizers";
}

void patch_u64(const char *path, uint64_t offset, uint64_t value)
{
	struct blob bytes = { 0 };
	int fd = open(path, O_WRONLY);

	blob_u64(&bytes, value);
	if (pwrite(fd, bytes.data, bytes.size, (off_t)offset) != (ssize_t)bytes.size || close(fd))
		rig_fail("cannot patch %s", path);
	blob_free(&bytes);
}

#include "tests/rig/feeder.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rig/command.h"

enum {
	/* Only a product that hangs takes this long. */
	PATIENCE_MILLISECONDS = 60000
};

static _Noreturn void become_product(int input, int output, const char *options)
{
	const char *line = rig_format("exec '%s' %s 2>errors", traceinject_path(), options);

	/* A background job inherits some signals as ignored. */
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
		execl("/bin/sh", "sh", "-c", line, (char *)NULL);
	_exit(127);
}

static struct feeder start(const char *options, int output_flags)
{
	int input[2], output[2];

	/* O_DIRECT makes a pipe keep the boundaries between writes. */
	if (pipe2(input, O_CLOEXEC | O_DIRECT) || pipe2(output, O_CLOEXEC | output_flags))
		rig_fail("cannot make a pipe");

	struct feeder feeder = { .pid = fork(), .input = input[1], .output = output[0] };

	if (feeder.pid < 0)
		rig_fail("cannot fork");
	if (!feeder.pid)
		become_product(input[0], output[1], options);
	close(input[0]);
	close(output[1]);
	signal(SIGPIPE, SIG_IGN);
	return feeder;
}

struct feeder feeder_start(const char *options)
{
	return start(options, 0);
}

struct feeder feeder_start_non_blocking(const char *options)
{
	return start(options, O_NONBLOCK);
}

void feeder_give(struct feeder *feeder, const void *data, size_t size, size_t piece)
{
	for (size_t done = 0; done < size; done += piece)
		if (write(feeder->input, (const char *)data + done,
			  size - done < piece ? size - done : piece) < 0)
			rig_fail("the product stopped reading:\n%s", rig_read_file("errors").data);
}

void feeder_wait_until_taken(const struct feeder *feeder)
{
	int unread;

	for (int waited = 0; !ioctl(feeder->input, FIONREAD, &unread) && unread; waited++) {
		if (waited == PATIENCE_MILLISECONDS)
			rig_fail("the product leaves %d bytes unread", unread);
		usleep(1000);
	}
}

bool feeder_receive(const struct feeder *feeder, struct blob *into)
{
	struct pollfd waiting = { .fd = feeder->output, .events = POLLIN };
	char bytes[1 << 16];
	ssize_t count = 0;

	if (poll(&waiting, 1, PATIENCE_MILLISECONDS) > 0)
		count = read(feeder->output, bytes, sizeof(bytes));
	if (count > 0)
		blob_put(into, bytes, count);
	return count > 0;
}

int feeder_finish(struct feeder *feeder)
{
	int status;

	close(feeder->input);
	if (waitpid(feeder->pid, &status, 0) < 0)
		rig_fail("cannot wait for the product");
	close(feeder->output);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

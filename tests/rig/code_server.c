#include "tests/rig/code_server.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/rig/util.h"

static void log_request(const char *path)
{
	FILE *log = fopen("requests", "a");

	if (log) {
		fprintf(log, "%s\n", path);
		fclose(log);
	}
}

static void answer(int connection, const char *known_path, const struct blob *file)
{
	FILE *request = fdopen(connection, "r");
	char line[1024], path[256] = "";

	if (!request)
		return;
	while (fgets(line, sizeof(line), request) && strcmp(line, "\r\n") != 0)
		sscanf(line, "GET %255s", path);
	log_request(path);

	bool found = !strcmp(path, known_path);

	dprintf(connection, "HTTP/1.1 %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
		found ? "200 OK" : "404 Not Found", found ? file->size : 0);
	if (found)
		send(connection, file->data, file->size, MSG_NOSIGNAL);
	fclose(request);
}

static const char *start_server(const char *known_path, const char *path)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct blob file = rig_read_file(path);
	socklen_t size = sizeof(address);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, 4) || getsockname(listener, (struct sockaddr *)&address, &size))
		rig_fail("cannot listen on the loopback address");
	rig_write_file("requests", "", 0);

	pid_t server = fork();

	if (server < 0)
		rig_fail("cannot fork");
	if (!server) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;)
			answer(connection, known_path, &file);
		_exit(1);
	}
	close(listener);
	return rig_format("http://127.0.0.1:%u", ntohs(address.sin_port));
}

const char *lacks_debuginfod(void)
{
#ifdef HAVE_DEBUGINFOD
	return NULL;
#else
	return "libdebuginfod";
#endif
}

static void use_server(const char *known_path, const char *file)
{
	setenv("DEBUGINFOD_URLS", start_server(known_path, file), 1);
	setenv("DEBUGINFOD_CACHE_PATH", rig_format("%s/downloads", rig_absolute(".")), 1);
	setenv("no_proxy", "*", 1);
}

void code_server_use(const char *build_id, const char *file)
{
	use_server(rig_format("/buildid/%s/executable", build_id), file);
}

void code_server_use_debug_file(const char *build_id, const char *file)
{
	use_server(rig_format("/buildid/%s/debuginfo", build_id), file);
}

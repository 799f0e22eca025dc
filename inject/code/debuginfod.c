#include "inject/code/debuginfod.h"

#include <stdlib.h>

#include "base/dependencies.h"

#ifdef HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

/* The library brings in curl and TLS, which would slow every start; so it is loaded when needed. */
static char *fetch(const struct build_id *id, enum debuginfod_part part)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_find_executable) *find;
	__typeof__(debuginfod_end) *end;
	debuginfod_client *client;
	char *path = NULL;
	int fd;

	if (!library) {
		note("DEBUGINFOD_URLS is set, but libdebuginfod is not installed");
		return NULL;
	}
	begin = (__typeof__(begin))dlsym(library, "debuginfod_begin");
	find = (__typeof__(find))dlsym(library, part == DEBUGINFOD_CODE
							? "debuginfod_find_executable"
							: "debuginfod_find_debuginfo");
	end = (__typeof__(end))dlsym(library, "debuginfod_end");
	client = begin && find && end ? begin() : NULL;
	if (!client)
		return NULL;
	fd = find(client, id->bytes, id->size, &path);
	end(client);
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}

#else

static char *fetch(const struct build_id *id, enum debuginfod_part part)
{
	(void)id;
	(void)part;
	note("DEBUGINFOD_URLS is set, but this traceinject was built without libdebuginfod");
	return NULL;
}

#endif

/* What a server has sent will do for ever, whatever becomes of the library's cache. */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part)
{
	char *path = id->size ? fetch(id, part) : NULL;

	if (path)
		depend_not_on_file(path);
	else if (id->size)
		depend_on(part == DEBUGINFOD_CODE ? ASK_SERVER_FOR_CODE : ASK_SERVER_FOR_DEBUG_FILE,
			  id->bytes, id->size, false);
	return path;
}

/* Opens an image with libdwfl, which then looks for no other file. */
#ifndef INJECT_CODE_DWFL_SESSION_H
#define INJECT_CODE_DWFL_SESSION_H

#include <elfutils/libdwfl.h>

#include "inject/code/image.h"

/* Zeros and the first two make a new one. It must not move until dwfl_end() has ended it. */
struct dwfl_session {
	const struct image *image;  /* of which all that libdwfl will look at has been read */
	const struct image *linked; /* places the sections of a module; or NULL */
	Dwfl *dwfl;
};

Dwfl_Module *dwfl_session_begin(struct dwfl_session *session) NEVER_NULL;

#endif

#include "inject/code/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

#include "base/bytes.h"

enum {
	MAX_NAME_SIZE = 16 << 10
};

struct result {
	struct buffer text;
	jmp_buf too_long;
};

/* A few hundred bytes can stand for a name of any length, and the library cannot be told to stop.
 */
static void append(const char *text, size_t size, void *context)
{
	struct result *result = context;

	if (result->text.size + size > MAX_NAME_SIZE)
		longjmp(result->too_long, 1);
	put_bytes(&result->text, text, size);
}

/* Rust's older names are valid in C++ too, so Rust comes first. */
static bool try_demangling(const char *name, struct result *result)
{
	if (setjmp(result->too_long))
		return false;
	if (rust_demangle_callback(name, 0, append, result))
		return true;
	result->text.size = 0;
	return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append, result);
}

char *demangle(const char *name)
{
	struct result result = { 0 };

	if (name[0] != '_' || !try_demangling(name, &result)) {
		result.text.size = 0;
		put_bytes(&result.text, name, strlen(name));
	}
	put_zeros(&result.text, 1);
	return (char *)result.text.bytes;
}

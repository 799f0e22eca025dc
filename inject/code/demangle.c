#include "inject/code/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#include "base/bytes.h"
#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

enum {
	MAX_NAME_SIZE = 16 << 10,
	/* With these, libiberty stays within about a megabyte of stack. */
	MAX_CPLUS_SIZE = 4 << 10,
	MAX_SAVED_TEMPLATES = 8 << 10,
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

/*
 * libiberty by itself refuses more than 1,024 bytes, which templates exceed. On its stack it has
 * room for a copy of each template (I) at each reference (R, O) to a template's parameter (T, S).
 */
static int cplus_options(const char *name)
{
	size_t templates = 0, references = 0, size = 0;

	for (; name[size]; size++) {
		templates += name[size] == 'I';
		references += (name[size] == 'R' || name[size] == 'O') &&
			      (name[size + 1] == 'T' || name[size + 1] == 'S');
	}
	return DMGL_PARAMS | DMGL_ANSI |
	       (size <= MAX_CPLUS_SIZE && templates * references <= MAX_SAVED_TEMPLATES
			? DMGL_NO_RECURSE_LIMIT
			: 0);
}

/* Rust's older names are valid in C++ too, so Rust comes first. */
static bool try_demangling(const char *name, struct result *result)
{
	if (setjmp(result->too_long))
		return false;
	if (rust_demangle_callback(name, 0, append, result))
		return true;
	result->text.size = 0;
	return cplus_demangle_v3_callback(name, cplus_options(name), append, result);
}

/* FG or DG and a number in base 62 binds so many lifetimes. No program needs a second digit. */
static bool may_bind_many(const char *at)
{
	return (at[0] == 'F' || at[0] == 'D') && at[1] == 'G' && isalnum((unsigned char)at[2]) &&
	       isalnum((unsigned char)at[3]);
}

/*
 * libiberty counts through a Rust name's lifetimes even in parts that it does not print, where
 * append() cannot stop it. The same letters may be in an identifier or a hash; only there does
 * the name still parse with a Z for the G.
 */
static bool is_endless(const char *name)
{
	struct result result = { 0 };
	struct buffer probe = { 0 };
	bool fails;

	if (!starts_with(name, "_R"))
		return false;
	if (strlen(name) > MAX_NAME_SIZE)
		return true;
	put_bytes(&probe, name, strlen(name) + 1);
	for (size_t i = 0; name[i]; i++) {
		if (may_bind_many(name + i))
			probe.bytes[i + 1] = 'Z';
	}
	fails = memcmp(probe.bytes, name, probe.size) != 0 &&
		!try_demangling((const char *)probe.bytes, &result);
	buffer_free(&result.text);
	buffer_free(&probe);
	return fails;
}

char *demangle(const char *name)
{
	struct result result = { 0 };

	if (name[0] != '_' || is_endless(name) || !try_demangling(name, &result)) {
		result.text.size = 0;
		put_bytes(&result.text, name, strlen(name));
	}
	put_zeros(&result.text, 1);
	return (char *)result.text.bytes;
}

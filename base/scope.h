/*
 * What one conversion owns and all of its code may need. A thread is in one scope at a time, and
 * the threads that it starts are in the same. So fail(), note() and the allocator take no context.
 */
#ifndef BASE_SCOPE_H
#define BASE_SCOPE_H

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/table.h"

enum {
	MAX_NOTES = 32
};

/* The temporary name of an unfinished file, where a signal handler can reach it. */
struct draft {
	struct scope *owner;
	struct draft *next, *next_spare;
	atomic_bool exists;
	char path[PATH_MAX];
};

struct scope {
	/* These are set before a second thread enters, and may be NULL. */
	struct scope *outer; /* which cancels this one too, and has its drafts */
	const char *subject; /* the recording, of several, that it is for */
	const char *scratch_directory;
	void (*on_fatal)(void *context, const char *cause);
	void *fatal_context;
	struct dependencies *dependencies; /* see base/dependencies.h */
	const char *earlier_output; /* that the new one replaces, whatever kind of file it is */

	atomic_bool is_cancelled;
	struct draft *_Atomic drafts; /* only grows */

	pthread_mutex_t lock; /* guards the rest */
	struct draft *spare_drafts;
	enum failure failure;
	char *cause;
	uint64_t offset;
	char *notes[MAX_NOTES];
	size_t note_count;
	bool sorts_notes;
	size_t first_sorted;
	struct table protected_files; /* in the outermost scope; see base/protect.h */
};

void scope_init(struct scope *scope);
void scope_init_inside(struct scope *scope, struct scope *outer);
void scope_free(struct scope *scope);

/* Returns the scope that the thread was in, to be entered again afterwards. */
struct scope *scope_enter(struct scope *scope);

/* A draft that lasts as long as the outermost scope. */
struct draft *scope_take_draft(void);
void scope_return_draft(struct draft *draft);

static inline bool scope_is_cancelled(const struct scope *scope)
{
	while (!scope->is_cancelled && scope->outer)
		scope = scope->outer;
	return scope->is_cancelled;
}

/* A thread that has entered none has one of its own. */
struct scope *scope_current(void);
struct scope *scope_outermost(void);

#endif

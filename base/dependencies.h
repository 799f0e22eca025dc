/*
 * What a conversion has asked of its surroundings, and the answers, those that were "not there"
 * too. While all answers stay the same, so does its result. They go to the scope's list, if it has
 * one, from any thread.
 */
#ifndef BASE_DEPENDENCIES_H
#define BASE_DEPENDENCIES_H

#include <pthread.h>

#include "base/alloc.h"
#include "base/table.h"

/* Stamps hold these numbers, and count only for the release that wrote them. */
enum question {
	ASK_NOTHING, /* takes the place of a question whose answer cannot matter */
	/* Of a path, with its NUL. */
	ASK_FILE,
	ASK_FILES_OF_NAME,
	ASK_MODULES_OF_NAME,
	/* Of a build ID's bytes. */
	ASK_FILES_OF_ID,
	ASK_SERVER_FOR_CODE,
	ASK_SERVER_FOR_DEBUG_FILE,
	ASK_OWN_VDSO,
};

struct dependency {
	enum question question;
	uint64_t answer;
	size_t size;
	uint8_t subject[];
};

struct dependencies {
	pthread_mutex_t lock;
	VEC(struct dependency *) list;
	struct table by_question;
};

struct dependencies *dependencies_new(void) NEVER_NULL;
/* It takes any pointer, so that a table can release its values with it. */
void dependencies_free(void *dependencies);

/* The first answer to a question stands. */
void depend_on(enum question question, const void *subject, size_t size, uint64_t answer);

/* Takes over the answers of `later`, also to questions that have one. */
void depend_on_all(const struct dependencies *later);

/* A number that changes with the file, or with where its links lead. 0 if there is none. */
uint64_t file_state(const char *path);

/* The same for one that is an input: see base/protect.h. The next two protect theirs too. */
uint64_t protected_file_state(const char *path);

/* Call it before reading, so that a change meanwhile shows. */
void depend_on_file(const char *path);

/* For one that the run may just have written: this answer replaces an earlier one. */
void depend_on_renewed_file(const char *path);

/* For a file that is known by its content, whatever else happens to it. */
void depend_not_on_file(const char *path);

/* Returns once a change would give any file that has been seen another state. */
void wait_for_file_clock(void);

#endif

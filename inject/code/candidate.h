/* Judges one place where a file's code may be, and keeps the reason if it is not there. */
#ifndef INJECT_CODE_CANDIDATE_H
#define INJECT_CODE_CANDIDATE_H

#include "inject/code/search.h"

enum {
	MAX_TRIED = 8 /* paths that a message lists */
};

/* How the file's candidates are opened. */
enum image_form candidate_form(const struct code_file *file);

bool candidate_is_acceptable(const struct search *search, const struct code_file *file,
			     struct image *image, enum shortfall *why);

/* Returns NULL unless it is acceptable. */
struct image *candidate_open(struct search *search, struct code_file *file, const char *path);

/* Makes it the file's image, unless the file has one. Frees `path`, which may be NULL. */
void candidate_try(struct search *search, struct code_file *file, char *path);

/* Keeps the paths that failed for the most telling reason. */
void candidate_blame(struct code_file *file, const char *path, enum shortfall why);

/* For the place where an option led. Frees `path`. */
void candidate_blame_absence(struct code_file *file, char *path);

#endif

/* Turns one recording's counts of one file into the lines that a format's reader expects. */
#ifndef INJECT_OUTPUT_PROFILE_INTAKE_H
#define INJECT_OUTPUT_PROFILE_INTAKE_H

#include "inject/output/profile/binary.h"

/* Zeros and the first three make a new one. The file has an image. */
struct intake {
	struct binary *binary;
	const struct code_file *file;
	enum ti_format format;

	/* From SPE, with one address to a line. */
	struct lines sampled; /* the subtotal counts the records of a branch */
	struct lines reached; /* by a branch; the subtotal counts those that may be returns */
};

void intake_add(struct intake *intake, const struct range_count *counted);

/* Adds what takes all of the counts to tell, and frees what it holds. */
void intake_finish(struct intake *intake);

#endif

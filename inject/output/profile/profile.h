/* What the consumer of --format=autofdo, llvm and bolt shares with its aggregate. */
#ifndef INJECT_OUTPUT_PROFILE_PROFILE_H
#define INJECT_OUTPUT_PROFILE_PROFILE_H

#include "format/text_output.h"
#include "inject/output/aggregate.h"
#include "inject/output/profile/binary.h"

struct profile_file {
	const struct binary *binary; /* NULL for the index */
	char *path;
	struct text_output output;
};

struct profiles {
	struct image *named;	       /* by --binary, or NULL */
	VEC(struct binary *) binaries; /* that ran; once they are written, the busiest first */
	struct table by_identity;
	VEC(struct profile_file) files;
	bool made_folder;
	struct receipts *receipts; /* of the folder, once it is being written */
};

/* Steps of the consumer. */
int profiles_open(struct aggregate *aggregate);
int profiles_write(struct aggregate *aggregate);
int profiles_publish(struct aggregate *aggregate);
void profiles_close(struct aggregate *aggregate);
void profiles_print_text(const struct aggregate *aggregate, FILE *out);
void profiles_print_json(const struct aggregate *aggregate, struct json *json);

/* The command that reads the first of these profiles that a tool can use, or why there is none. */
void profiles_print_next(const struct profile_file *files, size_t count,
			 const struct settings *settings, FILE *out);

/* Says, in a string to be freed, which binaries ran. */
char *profiles_list(const struct profiles *profiles);

const char *omission_text(enum omission omission);

/* Whether it has the name of the one that --binary names, or of the one with its build ID. */
bool binary_is_other_build(const struct aggregate *aggregate, const struct binary *binary);

#endif

/* Reading the header: from the sections of a file, or from the records of a pipe. */
#ifndef FORMAT_HEADER_READ_H
#define FORMAT_HEADER_READ_H

#include "format/input.h"
#include "format/record.h"

struct data_section {
	bool pipe_mode;
	bool cut; /* the file ends before the recording did */
	uint64_t start;
	uint64_t end; /* UINT64_MAX where only the end of the input tells */
};

/* Leaves the input seekable, unless the recording is in pipe mode. */
MUST_CHECK int header_read(struct input *input, struct header *header, struct data_section *data);

MUST_CHECK int header_read_attr_record(struct header *header, const struct record *record);
MUST_CHECK int header_read_feature_record(struct header *header, const struct record *record);

#endif

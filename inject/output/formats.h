/* The table of formats. */
#ifndef INJECT_OUTPUT_FORMATS_H
#define INJECT_OUTPUT_FORMATS_H

#include "inject/format.h"

/* In the order of the help. The last has no name. */
extern const struct format formats[];

/* NULL if there is none. */
const struct format *format_of(enum ti_format id);

#endif

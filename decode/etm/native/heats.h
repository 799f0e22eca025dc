/* Adds up the rounds of a course that are one path, in its home slot, and end indirectly. */
#ifndef DECODE_ETM_NATIVE_HEATS_H
#define DECODE_ETM_NATIVE_HEATS_H

#include "decode/etm/native/course.h"

void heats_add_up(struct course *course);

/* Gives the same, with no vector instructions. */
void heats_add_up_portably(struct course *course);

#endif

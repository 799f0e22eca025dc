/*
 * The jit-PID.dump in which a runtime logs the code that it makes. Its clock is not that of an ETM
 * recording, so only addresses that always held the same code can be used.
 */
#ifndef INJECT_CODE_JITDUMP_H
#define INJECT_CODE_JITDUMP_H

#include "inject/code/image.h"

bool jitdump_recognise(const struct image *image);

/* Of a recognised image, as in an ELF header. */
unsigned jitdump_machine(const struct image *image);

/* Gives a recognised image its segments, which are sorted and do not overlap. */
void jitdump_index(struct image *image);

#endif

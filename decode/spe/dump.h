/* Prints SPE records, a line each. */
#ifndef DECODE_SPE_DUMP_H
#define DECODE_SPE_DUMP_H

#include <stdio.h>

#include "decode/spe/parser.h"

void spe_dump(const struct spe_records *records, int cpu, FILE *out);

#endif

/* Makes a recording of any size out of a small one. */
#ifndef TESTS_RIG_WRITE_REPEAT_H
#define TESTS_RIG_WRITE_REPEAT_H

#include <stdint.h>

/*
 * Copies a file-mode recording, with its AUX and AUXTRACE records repeated until they hold at
 * least `size` bytes. Times repeat too, so this suits timeless trace. Returns the number of copies.
 */
uint64_t repeat_aux_data(const char *input_path, const char *output_path, uint64_t size);

#endif

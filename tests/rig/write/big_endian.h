/* Turns a recording into what a big-endian recorder would have written. */
#ifndef TESTS_RIG_WRITE_BIG_ENDIAN_H
#define TESTS_RIG_WRITE_BIG_ENDIAN_H

/*
 * It knows the records and features of loop_recording.h with record times, in file mode, and fails
 * on others. The recorder's `long` has 4 or 8 bytes.
 */
void make_big_endian(const char *input, const char *output, unsigned long_size);

#endif

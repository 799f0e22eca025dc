/* Tables with an entry for each value of a byte, which the compiler fills in. */
#ifndef BASE_BYTE_TABLE_H
#define BASE_BYTE_TABLE_H

#define BYTES_4(each, n) each((n)), each((n) + 1), each((n) + 2), each((n) + 3)
#define BYTES_16(each, n) \
	BYTES_4(each, n), BYTES_4(each, (n) + 4), BYTES_4(each, (n) + 8), BYTES_4(each, (n) + 12)
#define BYTES_64(each, n)                                                      \
	BYTES_16(each, n), BYTES_16(each, (n) + 16), BYTES_16(each, (n) + 32), \
		BYTES_16(each, (n) + 48)

/* each(0), each(1) ... each(255) */
#define EVERY_BYTE(each) \
	BYTES_64(each, 0), BYTES_64(each, 64), BYTES_64(each, 128), BYTES_64(each, 192)

#endif

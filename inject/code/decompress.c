#include "inject/code/decompress.h"

#include "format/decompressor.h"
#include "format/limits.h"

enum {
	STEP = 256 << 10
};

/* Only the first stream counts: a signature may follow it. */
static bool unpack(struct decompressor *decompressor, struct cursor packed, struct buffer *plain)
{
	for (;;) {
		size_t left = packed.left;
		const char *problem;
		ssize_t count = decompressor_run(decompressor, &packed, buffer_room(plain, STEP),
						 STEP, &problem);

		if (count < 0 || (!count && packed.left == left))
			return false;
		plain->size += (size_t)count;
		if (plain->size > LIMIT_MODULE_BYTES)
			return false;
		if (!decompressor_is_mid_stream(decompressor))
			return true;
	}
}

bool decompress(const uint8_t *bytes, size_t size, struct buffer *plain)
{
	enum compression compression = compression_of(bytes, size);
	struct decompressor *decompressor =
		compression == COMPRESSION_NONE ? NULL : decompressor_new(compression);
	bool is_sound =
		decompressor && unpack(decompressor, cursor_over(bytes, size, false), plain);

	decompressor_free(decompressor);
	if (!is_sound)
		buffer_free(plain);
	return is_sound;
}

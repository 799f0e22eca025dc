#include "tests/rig/write/zip_writer.h"

#include <string.h>

static uint32_t crc32_of(struct rig_span bytes)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < bytes.size; i++) {
		crc ^= bytes.data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

/* What the local header and the directory entry have in common. */
static void describe(struct blob *zip, const char *name, struct rig_span contents)
{
	blob_u16(zip, 10);  /* version needed */
	blob_zeros(zip, 8); /* flags, method, time, date */
	blob_u32(zip, crc32_of(contents));
	blob_u32(zip, contents.size);
	blob_u32(zip, contents.size);
	blob_u16(zip, strlen(name));
	blob_u16(zip, 0); /* extra fields */
}

void zip_write(const char *path, const char *name, struct rig_span contents)
{
	struct blob zip = { 0 };
	size_t directory, end;

	blob_hex(&zip, "504b0304");
	describe(&zip, name, contents);
	blob_printf(&zip, "%s", name);
	blob_put(&zip, contents.data, contents.size);

	directory = zip.size;
	blob_hex(&zip, "504b01020a00");
	describe(&zip, name, contents);
	blob_zeros(&zip, 14); /* comment, disk, attributes, the local header's offset */
	blob_printf(&zip, "%s", name);

	end = zip.size;
	blob_hex(&zip, "504b05060000000001000100");
	blob_u32(&zip, end - directory);
	blob_u32(&zip, directory);
	blob_u16(&zip, 0); /* comment */
	rig_write_file(path, zip.data, zip.size);
	blob_free(&zip);
}

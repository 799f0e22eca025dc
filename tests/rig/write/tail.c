#include "tests/rig/write/tail.h"

#include "tests/rig/check/readback.h"

void move_opening_to_tail(const char *path)
{
	struct readback *file = readback_open(path);
	const uint8_t *bytes = file->file.data;
	size_t start = file->data.data - bytes, end = start + file->data.size;
	struct rig_record record = { 0 };
	struct blob out = { 0 };

	while (record.type != PERF_RECORD_SAMPLE && record.type != PERF_RECORD_AUX &&
	       record.type != RIG_RECORD_AUXTRACE)
		if (!readback_next_record(file, &record))
			rig_fail("%s has neither samples nor trace", path);
	blob_put(&out, bytes, start);
	blob_put(&out, bytes + record.offset, end - record.offset);
	blob_put(&out, bytes + start, record.offset - start);
	blob_put(&out, bytes + end, file->file.size - end);
	readback_close(file);
	rig_write_file(path, out.data, out.size);
	blob_free(&out);
}

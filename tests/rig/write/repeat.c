#include "tests/rig/write/repeat.h"

#include "tests/rig/check/readback.h"
#include "tests/rig/write/capture.h"

struct pass {
	bool is_first;
	bool is_last;
	uint64_t shift; /* of the offsets in the AUX buffers */
};

static struct rig_auxtrace place_of(const struct rig_record *record)
{
	struct rig_span body = record->body;
	const uint8_t *fields = span_take(&body, 36).data;

	return (struct rig_auxtrace){
		.offset = rig_u64_at(fields + 8),
		.reference = rig_u64_at(fields + 16),
		.index = rig_u32_at(fields + 24),
		.tid = rig_u32_at(fields + 28),
		.cpu = rig_u32_at(fields + 32),
	};
}

/* Returns the number of AUX bytes, and finds the highest offset in any buffer. */
static uint64_t measure(struct readback *input, uint64_t *extent)
{
	struct rig_record record;
	uint64_t total = 0;

	while (readback_next_record(input, &record)) {
		if (record.type != RIG_RECORD_AUXTRACE)
			continue;

		uint64_t end = place_of(&record).offset + record.payload.size;

		total += record.payload.size;
		if (end > *extent)
			*extent = end;
	}
	return total;
}

static void copy_aux(struct capture *output, const struct rig_record *record, uint64_t shift)
{
	struct rig_span rest = record->body;
	struct blob body = { 0 };

	blob_u64(&body, rig_u64_at(span_take(&rest, sizeof(uint64_t)).data) + shift);
	blob_put(&body, rest.data, rest.size);
	capture_record(output, record->type, record->misc, body.data, body.size);
	blob_free(&body);
}

static void copy_record(struct capture *output, const struct rig_record *record, struct pass pass)
{
	bool is_wanted = record->type == PERF_RECORD_EXIT ? pass.is_last : pass.is_first;

	if (record->type == PERF_RECORD_AUX) {
		copy_aux(output, record, pass.shift);
	} else if (record->type == RIG_RECORD_AUXTRACE) {
		struct rig_auxtrace place = place_of(record);

		place.offset += pass.shift;
		capture_auxtrace(output, place, record->payload.data, record->payload.size);
	} else if (is_wanted || record->type == RIG_RECORD_FINISHED_ROUND) {
		capture_record(output, record->type, record->misc, record->body.data,
			       record->body.size);
	}
}

static void copy_header(struct capture *output, const struct readback *input)
{
	for (size_t i = 0; i < input->event_count; i++)
		capture_add_event(output, &input->events[i]);
	for (unsigned number = 0; number < RIG_FEATURE_LIMIT; number++) {
		struct rig_span feature = input->features[number];

		if (feature.data && number != RIG_FEATURE_AUXTRACE)
			capture_feature(output, number, feature.data, feature.size);
	}
}

uint64_t repeat_aux_data(const char *input_path, const char *output_path, uint64_t size)
{
	struct readback *input = readback_open(input_path);
	uint64_t extent = 0;
	uint64_t total = measure(input, &extent);

	if (!total || input->pipe)
		rig_fail("%s is not a file-mode recording with AUX data", input_path);

	struct capture *output = capture_create(output_path, CAPTURE_FILE);
	uint64_t copies = size > total ? (size + total - 1) / total : 1;
	struct rig_record record;

	copy_header(output, input);
	for (uint64_t i = 0; i < copies; i++) {
		readback_rewind(input);
		while (readback_next_record(input, &record))
			copy_record(output, &record,
				    (struct pass){ i == 0, i == copies - 1, i * extent });
	}
	capture_finish(output);
	readback_close(input);
	return copies;
}

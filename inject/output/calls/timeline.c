/*
 * Unless --min-duration is given, slices wait in a temporary file. Their sizes are added up by
 * duration, so that the limit can rise to the lowest that keeps the output small.
 */
#include "inject/output/calls/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/readable.h"
#include "format/text_output.h"
#include "inject/output/calls/calls.h"

enum {
	WANTED_BYTES = 100000000,
	EVENT_BYTES = 84, /* about, without its name */
	STEP_COUNT = 56,  /* the last is beyond any time */
	TICKS_PER_NS = 10000,
	MOST_TICKS = TICKS_PER_NS / 4 - 1,
};

struct waiting_slice {
	struct slice_event slice;
	uint32_t step; /* of its duration before it was cut to a window */
};

struct timeline {
	struct labels labels;
	VEC(char *) names; /* by label, as JSON, or NULL */
	struct text_output output;
	const struct intervals *windows; /* or NULL */
	uint64_t start, min_duration;
	bool has_start, has_events;
	uint64_t slices;

	FILE *waiting; /* NULL if the limit was given */
	int waiting_error;
	unsigned step; /* of the limit */
	uint64_t steps[STEP_COUNT], bytes_by_step[STEP_COUNT], bytes;
};

static int open_waiting(struct timeline *timeline)
{
	int fd = open_scratch();

	/* 0, 1, 2, 5, 10, 20 and so on. */
	for (unsigned step = 1; step < STEP_COUNT; step++)
		timeline->steps[step] =
			step <= 3 ? step + (step == 3 ? 2 : 0) : 10 * timeline->steps[step - 3];
	timeline->waiting = fd < 0 ? NULL : fdopen(fd, "w+");
	if (fd >= 0 && !timeline->waiting)
		close(fd);
	return timeline->waiting ? 0 : fail_in_scratch();
}

static int open_sum(struct sum *sum)
{
	struct timeline *timeline = sum->state = xzalloc(sizeof(*timeline));

	labels_init(&timeline->labels);
	timeline->min_duration = sum->settings->min_duration;
	if (text_output_open(&timeline->output, sum->settings->output))
		return -1;
	return sum->settings->has_min_duration ? 0 : open_waiting(timeline);
}

struct labels *timeline_start(struct timeline *timeline, const struct plan *plan)
{
	const struct intervals *windows = &plan->settings->filter.times;

	timeline->windows = plan->etm_is_dated && windows->list.count ? windows : NULL;
	timeline->start = plan->etm_is_dated ? plan->start_time : 0;
	timeline->has_start = timeline->start || !plan->etm_is_dated;
	return &timeline->labels;
}

uint64_t timeline_min_duration(const struct timeline *timeline)
{
	return timeline->min_duration;
}

static void print_name(const void *label, FILE *out)
{
	print_json_string(out, ((const struct label *)label)->name);
}

static const char *name_of(struct timeline *timeline, uint32_t label)
{
	while (timeline->names.count <= label)
		*vec_add(&timeline->names) = NULL;
	if (!timeline->names.items[label])
		timeline->names.items[label] =
			print_to_text(print_name, timeline->labels.list.items[label]);
	return timeline->names.items[label];
}

static FILE *next_event(struct timeline *timeline)
{
	fputs(timeline->has_events ? ",\n" : "{\"traceEvents\":[\n", timeline->output.file);
	timeline->has_events = true;
	return timeline->output.file;
}

void timeline_name_track(struct timeline *timeline, struct track track, uint32_t process_label,
			 uint32_t thread_label)
{
	for (int is_thread = 0; is_thread < 2; is_thread++)
		fprintf(next_event(timeline),
			"{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32
			",\"args\":{\"name\":%s}}",
			is_thread ? "thread" : "process", track.pid, track.tid,
			name_of(timeline, is_thread ? thread_label : process_label));
}

/* Prints microseconds. A time with negative ticks must be above zero. */
static void print_time(FILE *out, uint64_t nanoseconds, int ticks)
{
	if (ticks < 0) {
		nanoseconds--;
		ticks += TICKS_PER_NS;
	}
	fprintf(out, "%" PRIu64 ".%03" PRIu64 "%04d", nanoseconds / 1000, nanoseconds % 1000,
		ticks);
}

/*
 * Viewers take the nesting from sums of doubles, which go either way where slices touch. So each
 * end moves inward by a tick for each level, and still rounds to the true nanosecond. Times count
 * from the start, since a double could not hold a machine's uptime so finely.
 */
static void print_slice(struct timeline *timeline, const struct slice_event *slice)
{
	int margin = slice->end > slice->begin ? (int)min64(slice->level + 1, MOST_TICKS) : 0;
	FILE *out = next_event(timeline);

	fprintf(out, "{\"name\":%s,\"ph\":\"X\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":",
		name_of(timeline, slice->label), slice->track.pid, slice->track.tid);
	if (slice->begin < timeline->start) {
		fputc('-', out);
		print_time(out, timeline->start - slice->begin, -margin);
	} else {
		print_time(out, slice->begin - timeline->start, margin);
	}
	fputs(",\"dur\":", out);
	print_time(out, slice->end - slice->begin, -2 * margin);
	fputc('}', out);
	timeline->slices++;
}

static void hold_slice(struct timeline *timeline, const struct slice_event *slice,
		       uint64_t duration)
{
	struct waiting_slice waiting;
	size_t bytes = EVENT_BYTES + strlen(name_of(timeline, slice->label));

	memset(&waiting, 0, sizeof(waiting));
	waiting.slice = *slice;
	for (waiting.step = timeline->step;
	     waiting.step + 1 < STEP_COUNT && timeline->steps[waiting.step + 1] <= duration;)
		waiting.step++;
	if (fwrite(&waiting, sizeof(waiting), 1, timeline->waiting) != 1)
		timeline->waiting_error = errno;
	timeline->bytes_by_step[waiting.step] += bytes;
	timeline->bytes += bytes;
	while (timeline->bytes > WANTED_BYTES && timeline->step + 1 < STEP_COUNT)
		timeline->bytes -= timeline->bytes_by_step[timeline->step++];
	timeline->min_duration = timeline->steps[timeline->step];
}

static void put_part(struct timeline *timeline, struct slice_event part, struct interval window)
{
	uint64_t duration = part.end - part.begin;

	if (duration < timeline->min_duration || part.end < window.first ||
	    part.begin > window.last)
		return;
	part.begin = max64(part.begin, window.first);
	part.end = min64(part.end, window.last);
	if (!timeline->has_start)
		timeline->start = part.begin;
	timeline->has_start = true;
	if (timeline->waiting)
		hold_slice(timeline, &part, duration);
	else
		print_slice(timeline, &part);
}

void timeline_put(struct timeline *timeline, const struct slice_event *slice)
{
	if (!timeline->windows)
		put_part(timeline, *slice, (struct interval){ 0, UINT64_MAX });
	for (size_t i = 0; timeline->windows && i < timeline->windows->list.count; i++)
		put_part(timeline, *slice, timeline->windows->list.items[i]);
}

int timeline_check(const struct timeline *timeline)
{
	if (!timeline->waiting_error)
		return text_output_check(&timeline->output);
	errno = timeline->waiting_error;
	return fail_in_scratch();
}

static int print_waiting(struct timeline *timeline)
{
	struct waiting_slice waiting;

	if (fseek(timeline->waiting, 0, SEEK_SET))
		return fail_in_scratch();
	while (fread(&waiting, sizeof(waiting), 1, timeline->waiting) == 1) {
		if (waiting.step >= timeline->step)
			print_slice(timeline, &waiting.slice);
	}
	return ferror(timeline->waiting) ? fail_in_scratch() : 0;
}

static int write_sum(struct sum *sum)
{
	struct timeline *timeline = sum->state;

	if (timeline_check(timeline) || (timeline->waiting && print_waiting(timeline)))
		return -1;
	if (!timeline->slices && sum_report_empty(sum, NULL))
		return -1;
	fprintf(timeline->output.file,
		"%s\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"%" PRIu64
		"\",\"min_duration_ns\":\"%" PRIu64 "\"}}\n",
		timeline->has_events ? "" : "{\"traceEvents\":[", timeline->start,
		timeline->min_duration);
	return text_output_finish(&timeline->output);
}

static void print_text(const struct sum *sum, FILE *out)
{
	const struct timeline *timeline = sum->state;

	print_label(out, "Wrote");
	print_number(out, timeline->slices);
	fputs(timeline->slices == 1 ? " slice" : " slices", out);
	if (timeline->min_duration)
		fprintf(out, " of at least %" PRIu64 " ns%s", timeline->min_duration,
			timeline->waiting
				? " (automatic; set it with --min-duration, or narrow --time)"
				: "");
	fputc('\n', out);
	if (!timeline->output.destination.is_stream)
		calls_suggest_viewer(sum->settings->output, out);
}

static void print_json(const struct sum *sum, struct json *json)
{
	const struct timeline *timeline = sum->state;

	json_number(json, "slices", timeline->slices);
	json_number(json, "min_duration_ns", timeline->min_duration);
}

static int publish(struct sum *sum)
{
	return text_output_publish(&((struct timeline *)sum->state)->output);
}

static void close_sum(struct sum *sum)
{
	struct timeline *timeline = sum->state;

	if (timeline->waiting)
		fclose(timeline->waiting);
	for (size_t i = 0; i < timeline->names.count; i++)
		free(timeline->names.items[i]);
	vec_free(&timeline->names);
	text_output_close(&timeline->output);
	labels_free(&timeline->labels);
	free(timeline);
}

const struct sum_steps timeline_sum = {
	.open = open_sum,
	.write = write_sum,
	.print_text = print_text,
	.print_json = print_json,
	.publish = publish,
	.close = close_sum,
};

/* Every release has ended a timeline with these keys. */
bool is_timeline(const char *path, uint64_t size)
{
	static const char keys[] = "\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"";
	char end[256];
	size_t count = min64(size, sizeof(end));
	int fd = open_regular(path);
	bool result = fd >= 0 && pread_all(fd, end, count, size - count) == 0 &&
		      memmem(end, count, keys, strlen(keys));

	if (fd >= 0)
		close(fd);
	return result;
}

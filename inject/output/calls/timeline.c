/*
 * --format=timeline, the aggregate of one recording. With --min-duration, workers make the text of
 * their slices. Without it, slices wait in a temporary file. Their sizes are added up by duration,
 * so that the limit can rise to the lowest that keeps the output small.
 *
 * Of two slices with one extent, Perfetto takes the first in the file for the caller. A caller ends
 * after its callee, so the slices that may tie wait too, and are written last to first.
 */
#include <inttypes.h>
#include <unistd.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/readable.h"
#include "base/stopwatch.h"
#include "inject/output/calls/calls.h"
#include "inject/output/calls/nesting.h"

enum {
	WANTED_BYTES = 100000000,
	EVENT_BYTES = 84, /* about, without its name */
	MAX_EVENT_BYTES = 160,
	STEP_COUNT = 56, /* the last is beyond any time */
	TICKS_PER_NS = 10000,
	MOST_TICKS = TICKS_PER_NS / 4 - 1,
	MAX_BATCH_TEXT = 8 << 20, /* further slices stay items, which are smaller */
	ITEMS_PER_READ = 4096,
};

enum item_kind {
	ITEM_SLICE,
	ITEM_TIE,   /* a slice whose caller may have the same extent */
	ITEM_TRACK, /* names it, if a slice of that step is wanted and that has not been done */
	ITEM_TEXT,  /* of slices, which follows */
};

/* What a batch is made of. */
struct item {
	union {
		struct {
			uint64_t begin, end;
		};
		struct {
			uint64_t naming;
			uint32_t name, process_name;
		};
		struct {
			uint64_t slices, size; /* of a text */
		};
	};
	struct track track;
	uint32_t label;
	uint32_t bytes; /* about, as text */
	uint32_t level; /* higher than that of any slice around it */
	uint16_t kind;
	uint16_t step; /* of its duration before it was cut to a window */
};

/* Slices in a temporary file. */
struct waiting {
	int fd;
	uint64_t count;
	struct buffer more; /* that have yet to be written to it */
};

struct timeline {
	struct calls_aggregate calls;
	const struct intervals *windows; /* or NULL */
	bool is_automatic;		 /* the limit is */
	bool has_start; /* else it is the earliest slice's, which the end will show */
	struct waiting waiting[ITEM_TIE + 1]; /* by kind */
	uint64_t steps[STEP_COUNT];

	/* The thread that commits sets these. A worker may see the first late. */
	_Atomic uint64_t min_duration; /* it only ever rises */
	uint64_t start;

	unsigned step; /* of the limit */
	uint64_t bytes_by_step[STEP_COUNT], bytes;
	struct table namings; /* that have been written */
};

/* A worker's state. */
struct slicer {
	struct timeline *timeline;
	VEC(char *) names; /* by label, as JSON, or NULL */
	/* In the batch's bytes so far: the latest track and its highest step, and the latest text.
	 */
	uint64_t naming;
	unsigned step;
	size_t text_item, text_end;
};

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .calls = true, .call_times = true, .thread_names = true };
}

static int open_aggregate(struct aggregate *aggregate)
{
	int result = calls_open_aggregate(aggregate, sizeof(struct timeline));
	struct timeline *timeline = aggregate->state;

	timeline->waiting[ITEM_SLICE].fd = timeline->waiting[ITEM_TIE].fd = -1;
	timeline->is_automatic = !aggregate->settings->given->min_duration;
	timeline->min_duration = aggregate->settings->min_duration;
	/* 0, 1, 2, 5, 10, 20 and so on. */
	for (unsigned step = 1; step < STEP_COUNT; step++)
		timeline->steps[step] =
			step <= 3 ? step + (step == 3 ? 2 : 0) : 10 * timeline->steps[step - 3];
	return result;
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	struct timeline *timeline = output->aggregate->state;
	const struct plan *plan = output->plan;
	const struct intervals *windows = &plan->settings->filter.times;

	timeline->windows = plan->etm_is_dated && windows->list.count ? windows : NULL;
	timeline->has_start = plan->start_time || !plan->etm_is_dated;
	timeline->start = !plan->etm_is_dated ? 0 : plan->start_time ? plan->start_time : FOREVER;
	return calls_open(output, ingest, "a timeline");
}

static void *new_worker(const struct output *output)
{
	struct slicer *slicer = xzalloc(sizeof(*slicer));

	slicer->timeline = output->aggregate->state;
	return slicer;
}

static void free_names(struct slicer *slicer)
{
	for (size_t i = 0; i < slicer->names.count; i++)
		free(slicer->names.items[i]);
	vec_free(&slicer->names);
}

static void free_worker(void *slicer)
{
	free_names(slicer);
	free(slicer);
}

/* The text of events. */

static void print_name(const void *label, FILE *out)
{
	print_json_string(out, ((const struct label *)label)->name);
}

static const char *name_of(struct slicer *slicer, uint32_t label)
{
	while (slicer->names.count <= label)
		*vec_add(&slicer->names) = NULL;
	if (!slicer->names.items[label])
		slicer->names.items[label] = print_to_text(
			print_name, labels_get(&slicer->timeline->calls.labels, label));
	return slicer->names.items[label];
}

/* In microseconds. A time with negative ticks must be above zero. */
static char *put_time(char *at, uint64_t nanoseconds, int ticks)
{
	if (ticks < 0) {
		nanoseconds--;
		ticks += TICKS_PER_NS;
	}
	at = put_padded_decimal(at, nanoseconds / 1000, 1);
	*at++ = '.';
	return put_padded_decimal(at, nanoseconds % 1000 * TICKS_PER_NS + (unsigned)ticks, 7);
}

/*
 * Viewers take the nesting from sums of doubles, which go either way where slices touch. So
 * each end moves inward by a tick for each level, and still rounds to the true nanosecond. Times
 * count from the start, since a double could not hold a machine's uptime so finely.
 */
static void put_slice_text(struct slicer *slicer, struct buffer *text, const struct item *slice)
{
	int margin = slice->end > slice->begin ? (int)min64(slice->level + 1, MOST_TICKS) : 0;
	const char *name = name_of(slicer, slice->label);
	uint64_t start = slicer->timeline->start;
	char *at = (char *)buffer_room(text, MAX_EVENT_BYTES + strlen(name));

	at = stpcpy(stpcpy(at, ",\n{\"name\":"), name);
	at = put_padded_decimal(stpcpy(at, ",\"ph\":\"X\",\"pid\":"), slice->track.pid, 1);
	at = stpcpy(put_padded_decimal(stpcpy(at, ",\"tid\":"), slice->track.tid, 1), ",\"ts\":");
	at = slice->begin < start ? put_time(stpcpy(at, "-"), start - slice->begin, -margin)
				  : put_time(at, slice->begin - start, margin);
	at = put_time(stpcpy(at, ",\"dur\":"), slice->end - slice->begin, -2 * margin);
	*at++ = '}';
	text->size = (size_t)(at - (char *)text->bytes);
}

/* A track's names come before its slices, and so before all else. */
static void print_track(struct slicer *slicer, const struct item *item)
{
	struct timeline *timeline = slicer->timeline;

	for (int is_thread = 0; is_thread < 2; is_thread++)
		fprintf(timeline->calls.output.file,
			"%s\n{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%" PRIu32
			",\"tid\":%" PRIu32 ",\"args\":{\"name\":%s}}",
			is_thread || timeline->namings.count ? "," : "{\"traceEvents\":[",
			is_thread ? "thread" : "process", item->track.pid, item->track.tid,
			name_of(slicer, is_thread ? item->name : item->process_name));
	table_put(&timeline->namings, item->naming, timeline);
}

/* What workers do. */

static bool must_wait(const struct timeline *timeline, const struct item *slice)
{
	return timeline->is_automatic || !timeline->has_start || slice->kind == ITEM_TIE;
}

static void add_text(struct slicer *slicer, struct buffer *batch, const struct item *slice)
{
	struct item text = { .kind = ITEM_TEXT };

	if (slicer->text_end == batch->size) {
		memcpy(&text, batch->bytes + slicer->text_item, sizeof(text));
	} else {
		slicer->text_item = batch->size;
		put_bytes(batch, &text, sizeof(text));
	}
	put_slice_text(slicer, batch, slice);
	slicer->text_end = batch->size;
	text.slices++;
	text.size = batch->size - slicer->text_item - sizeof(text);
	memcpy(batch->bytes + slicer->text_item, &text, sizeof(text));
}

static void add_part(struct slicer *slicer, struct buffer *batch, struct item part,
		     struct interval window)
{
	const struct timeline *timeline = slicer->timeline;

	if (part.end < window.first || part.begin > window.last)
		return;
	if (window.first && part.begin <= window.first)
		part.kind = ITEM_TIE;
	part.begin = max64(part.begin, window.first);
	part.end = min64(part.end, window.last);
	if (!must_wait(timeline, &part) && batch->size < MAX_BATCH_TEXT) {
		add_text(slicer, batch, &part);
		return;
	}
	part.bytes = EVENT_BYTES + (uint32_t)strlen(name_of(slicer, part.label));
	put_bytes(batch, &part, sizeof(part));
}

/* The limit only rises, so the first slice to pass it is longer than all before. */
static void add_track(struct slicer *slicer, struct buffer *batch, const struct stack *stack,
		      uint16_t step)
{
	const struct item track = { .kind = ITEM_TRACK,
				    .naming = stack->naming,
				    .name = stack->name,
				    .process_name = stack->process_name,
				    .track = stack->track,
				    .step = step };

	if (!batch->size)
		slicer->naming = slicer->text_end = 0;
	if (stack->naming == slicer->naming && step <= slicer->step)
		return;
	slicer->naming = stack->naming;
	slicer->step = step;
	put_bytes(batch, &track, sizeof(track));
}

static uint64_t shortest_call(const struct output *output)
{
	const struct timeline *timeline = output->aggregate->state;

	return atomic_load_explicit(&timeline->min_duration, memory_order_relaxed);
}

static inline bool is_long_enough(const struct batch *batch, uint64_t begin, uint64_t end)
{
	return end - begin >= shortest_call(batch->output);
}

static void add_slice(struct batch *batch, const struct stack *stack, struct nesting nesting,
		      uint64_t end)
{
	struct slicer *slicer = batch->worker->state;
	const struct timeline *timeline = slicer->timeline;
	struct item slice = { .kind = nesting.may_tie ? ITEM_TIE : ITEM_SLICE,
			      .begin = nesting.begin,
			      .end = end,
			      .track = stack->track,
			      .label = nesting.label,
			      .level = nesting.level };
	struct buffer *bytes;

	if (!nesting.label || !is_long_enough(batch, slice.begin, end))
		return;
	while (timeline->is_automatic && slice.step + 1 < STEP_COUNT &&
	       timeline->steps[slice.step + 1] <= end - slice.begin)
		slice.step++;
	bytes = batch_room(batch);
	add_track(slicer, bytes, stack, slice.step);
	if (!timeline->windows)
		add_part(slicer, bytes, slice, (struct interval){ 0, UINT64_MAX });
	for (size_t i = 0; timeline->windows && i < timeline->windows->list.count; i++)
		add_part(slicer, bytes, slice, timeline->windows->list.items[i]);
}

static void add_call(struct batch *batch, struct stack *stack, struct activation *call)
{
	if (is_long_enough(batch, call->since, stack->now.time) && activation_shows(stack, call))
		add_slice(batch, stack, nesting_of_call(stack, call), stack->now.time);
}

static void add_absence(struct batch *batch, struct stack *stack, const struct absence *absence)
{
	if (absence->since == absence->until ||
	    time_in_windows(batch->output, absence->since, absence->until))
		add_slice(batch, stack, nesting_of_absence(stack, absence), absence->until);
}

/* What is done in order. */

static void print_slices(struct timeline *timeline, const void *text, size_t size, uint64_t count)
{
	if (count)
		fwrite(text, 1, size, timeline->calls.output.file);
	timeline->calls.lines += count;
}

static void weigh_slice(struct timeline *timeline, const struct item *slice)
{
	timeline->bytes_by_step[slice->step] += slice->bytes;
	timeline->bytes += slice->bytes;
	while (timeline->bytes > WANTED_BYTES && timeline->step + 1 < STEP_COUNT) {
		timeline->bytes -= timeline->bytes_by_step[timeline->step++];
		timeline->min_duration = timeline->steps[timeline->step];
	}
}

static void take_slice(struct slicer *slicer, struct buffer *text, const struct item *slice)
{
	struct timeline *timeline = slicer->timeline;

	if (!timeline->has_start)
		timeline->start = min64(timeline->start, slice->begin);
	if (timeline->is_automatic)
		weigh_slice(timeline, slice);
	if (must_wait(timeline, slice)) {
		put_bytes(&timeline->waiting[slice->kind].more, slice, sizeof(*slice));
		return;
	}
	text->size = 0;
	put_slice_text(slicer, text, slice);
	print_slices(timeline, text->bytes, text->size, 1);
}

static int hold_slices(struct output *output, struct waiting *waiting)
{
	double start;

	if (!waiting->more.size)
		return 0;
	start = stopwatch_now();
	if (waiting->fd < 0)
		waiting->fd = open_scratch();
	if (waiting->fd < 0 || write_all(waiting->fd, waiting->more.bytes, waiting->more.size))
		return fail_in_scratch();
	waiting->count += waiting->more.size / sizeof(struct item);
	waiting->more.size = 0;
	output->write_seconds += stopwatch_now() - start;
	return 0;
}

static void write_text(struct output *output, const struct item *item, const void *text)
{
	double start = stopwatch_now();

	print_slices(output->aggregate->state, text, item->size, item->slices);
	output->write_seconds += stopwatch_now() - start;
}

static int commit(struct output *output, const struct buffer *batch)
{
	struct slicer *slicer = output->worker.state;
	struct timeline *timeline = slicer->timeline;
	struct buffer text = { 0 };
	struct item item;

	for (size_t at = 0; at < batch->size;) {
		memcpy(&item, batch->bytes + at, sizeof(item));
		at += sizeof(item);
		if (item.step < timeline->step)
			continue;
		if (item.kind <= ITEM_TIE) {
			take_slice(slicer, &text, &item);
		} else if (item.kind == ITEM_TEXT) {
			write_text(output, &item, batch->bytes + at);
			at += item.size;
		} else if (!table_get(&timeline->namings, item.naming)) {
			print_track(slicer, &item);
		}
	}
	buffer_free(&text);
	if (hold_slices(output, &timeline->waiting[ITEM_SLICE]) ||
	    hold_slices(output, &timeline->waiting[ITEM_TIE]))
		return -1;
	return text_output_check(&timeline->calls.output);
}

static int print_waiting(struct timeline *timeline, enum item_kind kind)
{
	const struct waiting *waiting = &timeline->waiting[kind];
	struct item *items = xcalloc(ITEMS_PER_READ, sizeof(*items));
	struct slicer slicer = { .timeline = timeline };
	struct buffer text = { 0 };
	bool goes_back = kind == ITEM_TIE;
	int result = 0;

	for (uint64_t done = 0; !result && done < waiting->count; done += ITEMS_PER_READ) {
		size_t count = min64(ITEMS_PER_READ, waiting->count - done), slices = 0;

		if (pread_all(waiting->fd, items, count * sizeof(*items),
			      (goes_back ? waiting->count - done - count : done) * sizeof(*items)))
			result = fail_in_scratch();
		for (size_t i = text.size = 0; !result && i < count; i++) {
			const struct item *slice = &items[goes_back ? count - 1 - i : i];

			if (slice->step < timeline->step)
				continue;
			put_slice_text(&slicer, &text, slice);
			slices++;
		}
		print_slices(timeline, text.bytes, text.size, slices);
	}
	buffer_free(&text);
	free_names(&slicer);
	free(items);
	return result;
}

static int write_aggregate(struct aggregate *aggregate)
{
	struct timeline *timeline = aggregate->state;

	if (timeline->start == FOREVER)
		timeline->start = 0;
	if (print_waiting(timeline, ITEM_SLICE) || print_waiting(timeline, ITEM_TIE))
		return -1;
	fprintf(timeline->calls.output.file,
		"%s\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"%" PRIu64
		"\",\"min_duration_ns\":\"%" PRIu64 "\"}}\n",
		timeline->namings.count ? "" : "{\"traceEvents\":[", timeline->start,
		(uint64_t)timeline->min_duration);
	return calls_finish_aggregate(aggregate);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	const struct timeline *timeline = aggregate->state;

	calls_print_lines(&timeline->calls, "slice", out);
	if (timeline->min_duration)
		fprintf(out, " of at least %" PRIu64 " ns%s", (uint64_t)timeline->min_duration,
			timeline->is_automatic
				? " (automatic; set it with --min-duration, or narrow --time)"
				: "");
	fputc('\n', out);
	calls_suggest_viewer(aggregate, out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	const struct timeline *timeline = aggregate->state;

	json_number(json, "slices", timeline->calls.lines);
	json_number(json, "min_duration_ns", timeline->min_duration);
}

static void close_aggregate(struct aggregate *aggregate)
{
	struct timeline *timeline = aggregate->state;

	for (size_t kind = 0; kind < ARRAY_SIZE(timeline->waiting); kind++) {
		if (timeline->waiting[kind].fd >= 0)
			close(timeline->waiting[kind].fd);
		buffer_free(&timeline->waiting[kind].more);
	}
	table_free(&timeline->namings, NULL);
	calls_close_aggregate(aggregate);
}

const struct consumer timeline_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.new_worker = new_worker,
	.free_worker = free_worker,
	.add_call = add_call,
	.shortest_call = shortest_call,
	.add_absence = add_absence,
	.commit = commit,
	.close = calls_close,
	.write = write_aggregate,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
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

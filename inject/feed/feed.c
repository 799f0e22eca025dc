#include "inject/feed/feed.h"

enum {
	BATCH_SIZE = 128 << 10,
	/* A merge holds several rounds in memory, so it ends a longer round by itself. */
	MAX_ROUND_WEIGHT = 4 << 20,
	FRAGMENT_WEIGHT = 512,
};

void feed_init(struct feed *feed, struct intake *intake, const struct plan *plan,
	       const struct survey *survey, struct tally *tally)
{
	const struct traces *traces = &intake->traces;
	struct cursor cpus =
		buffer_cursor(&reader_header(intake->reader)->features[FEATURE_CPU_COUNT]);

	*feed = (struct feed){
		.assembler = {
			.intake = intake,
			.tally = tally,
			.samples_need_code = plan->samples_need_code,
			.frontier = {
				.survey = survey,
				.streams = &intake->streams,
				.has_trace = traces_exist(traces),
				.follows_streams = plan->etm_is_dated || plan->spe_is_dated,
				.cpu_count = max64(max64(traces->etm.unit_count, traces->spe.cpu_count), take32(&cpus)),
			},
		},
	};
	scheduler_init(&feed->scheduler, plan, &intake->units, tally);
}

void feed_free(struct feed *feed)
{
	if (feed->records)
		task_free(feed->records);
	if (feed->piece)
		task_free(feed->piece);
	scheduler_free(&feed->scheduler);
	assembler_free(&feed->assembler);
}

static void collect(struct feed *feed, const struct entry *entry)
{
	if (!feed->records) {
		feed->records = xzalloc(sizeof(*feed->records));
		feed->records->kind = TASK_RECORDS;
	}
	entry_put(&feed->records->bytes, entry);
	feed->record_bytes += entry->record.size;
}

/* Returns whether the round has ended. */
static bool add_to_round(struct feed *feed, uint64_t weight)
{
	feed->round_weight += weight;
	if (feed->round_weight < MAX_ROUND_WEIGHT)
		return false;
	feed->round_weight = 0;
	scheduler_end_round(&feed->scheduler, feed->assembler.frontier.latest);
	return true;
}

/* A merge moves on at the end of a batch, so that must not depend on when bytes arrive. */
static void on_record(struct feed *feed, struct entry *entry)
{
	bool is_round = entry->record.type == RECORD_FINISHED_ROUND;
	bool is_held = entry->record.type == RECORD_SAMPLE &&
		       plan_extension(feed->scheduler.plan, entry->origin.event);

	if (is_round)
		entry->view.time = min64(entry->view.time, scheduler_floor(&feed->scheduler));
	collect(feed, entry);
	if (feed->scheduler.plan->merges &&
	    add_to_round(feed, is_round	 ? MAX_ROUND_WEIGHT
			       : is_held ? sizeof(*entry) + entry->record.size
					 : 0))
		feed->records->floor = scheduler_floor(&feed->scheduler);
}

static bool would_wait(const struct reader *reader)
{
	return !reader_size(reader) && !reader_has_record_ready(reader);
}

/* Gives 1 if it got further, 0 if that would mean waiting, or -1. */
static int advance(struct feed *feed, bool may_wait)
{
	struct intake *intake = feed->assembler.intake;
	struct consignment consignment;
	struct entry entry;

	switch (assembler_next(&feed->assembler, &entry, &consignment)) {
	case ASSEMBLED_RECORD:
		on_record(feed, &entry);
		return 1;
	case ASSEMBLED_TRACE:
		scheduler_add(&feed->scheduler, &consignment);
		add_to_round(feed, FRAGMENT_WEIGHT + consignment.embedded.size);
		return 1;
	case ASSEMBLED_ALL:
		feed->ended = true;
		feed->scheduler.limit = FOREVER;
		return 1;
	case ASSEMBLY_NEEDS_INPUT:
		if (!may_wait && would_wait(intake->reader))
			return 0;
		return intake_read(intake) ? -1 : 1;
	default:
		return -1;
	}
}

static bool has_full_batch(const struct feed *feed)
{
	return feed->records && (feed->records->floor || feed->records->bytes.size >= BATCH_SIZE);
}

int feed_next(struct feed *feed, bool may_wait, struct task **task)
{
	struct task **first;
	int result = 1;

	while (result > 0 && !feed->piece && !has_full_batch(feed)) {
		result = scheduler_next(&feed->scheduler, &feed->piece);
		if (result > 0)
			feed->piece->floor = scheduler_floor(&feed->scheduler);
		else if (!result && !feed->ended)
			result = advance(feed, may_wait && !feed->records);
	}
	if (result < 0)
		return -1;
	first = feed->records ? &feed->records : &feed->piece;
	*task = *first;
	*first = NULL;
	return *task != NULL;
}

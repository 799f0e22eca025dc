/*
 * --format=pprof. A worker finds the files of a sample's chain, and hands on only the frames that
 * differ from those of its sample before. They are added up in order, where threads have names.
 */
#include "decode/isa/instruction.h"
#include "format/sample_view.h"
#include "format/text_output.h"
#include "inject/output/output.h"
#include "inject/output/pprof/encoder.h"
#include "inject/output/site_cache.h"
#include "inject/stacks/thread_names.h"

/* In a call chain, this and all above mark a change of level. */
#define FIRST_MARKER ((uint64_t)-4095)
#define CHAIN_DEFERRED ((uint64_t)-640) /* what follows is no address */

struct pprof {
	struct text_output text;
	struct samples samples;
	struct builds builds;
	uint64_t count;
};

/* In a batch. The addresses of its new frames follow it, the outermost first. */
struct item {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t kept, added; /* frames */
	enum sample_source source;
	struct event *event; /* NULL for trace */
	uint64_t values[MAX_VALUES];
};

struct chain_frame {
	uint64_t address;
	bool was_stopped; /* there, by the sample or an exception; else it is in a call */
};

struct chain_frames {
	VEC(struct chain_frame) list; /* the outermost first */
};

struct chain_reader {
	struct site_cache sites;
	struct chain_frames frames, last_frames;
	struct site last_site; /* of the sample that had those */
	size_t lasting;	       /* how many of them are in code that did not depend on its time */
};

struct recording {
	struct sideband *sideband;
	struct samples samples;
	struct thread_names threads;
	VEC(uint32_t) chains; /* that lead to the last sample */
	VEC(uint64_t) own_chain;
	struct sample_group group; /* likewise */
	uint32_t group_number;
	uint64_t count;
};

static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .chains = true, .spe_records = true, .chooses_spe_records = true };
}

static int open_aggregate(struct aggregate *aggregate)
{
	struct pprof *pprof = aggregate->state = xzalloc(sizeof(*pprof));

	pprof->builds.needs_lines = true;
	aggregate->destination = &pprof->text.destination;
	return text_output_open(&pprof->text, aggregate->settings->output);
}

static int open_output(struct output *output, const struct ingest *ingest)
{
	struct recording *recording = output->state = xzalloc(sizeof(*recording));

	recording->sideband = ingest->sideband;
	return 0;
}

static void *new_worker(const struct output *output)
{
	struct chain_reader *reader = xzalloc(sizeof(*reader));

	reader->sites.sideband = ((struct recording *)output->state)->sideband;
	return reader;
}

static void free_worker(void *worker)
{
	struct chain_reader *reader = worker;

	vec_free(&reader->frames.list);
	vec_free(&reader->last_frames.list);
	free(reader);
}

static void list_frames(struct chain_frames *frames, const uint64_t *chain, size_t length)
{
	struct chain_frame *frame;

	vec_reserve(&frames->list, length);
	frame = frames->list.items;
	while (length--) {
		if (chain[length] < FIRST_MARKER)
			*frame++ = (struct chain_frame){
				chain[length], !length || chain[length - 1] >= FIRST_MARKER
			};
	}
	frames->list.count = (size_t)(frame - frames->list.items);
}

/*
 * A caller's address is where it will go on, and its line is that of the call before. An interrupt
 * within the kernel leaves no marker, so only the code shows that there was no call.
 */
static uint64_t address_of_call(const struct found_code *code, uint64_t address)
{
	const struct image *image = code->file->image;
	uint32_t opcode;

	if ((image && image->elf && image->machine != EM_AARCH64) ||
	    !region_opcode(&code->region, address - 4, &opcode))
		return address - 1;
	return kind_is_call(a64_classify(opcode, false).kind) ? address - 4 : address;
}

/* Returns whether the file may be another at another time. */
static bool put_frame(struct batch *batch, const struct sample *sample, struct chain_frame frame)
{
	struct chain_reader *reader = batch->worker->state;
	const struct found_code *code = site_cache_find(&reader->sites, batch->when, sample,
							frame.address - !frame.was_stopped);
	const struct code_address address = {
		code->file,
		(frame.was_stopped ? frame.address : address_of_call(code, frame.address)) -
			code->bias
	};

	batch_hit_file(batch, code->file);
	put_bytes(&batch->bytes, &address, sizeof(address));
	return code->region.transient;
}

static struct item item_of(const struct sample *sample, enum sample_source source)
{
	return (struct item){ .pid = sample->pid,
			      .tid = sample->tid,
			      .time = sample->time,
			      .source = source,
			      .values = { 1 } };
}

static size_t common_callers(const struct chain_frames *a, const struct chain_frames *b)
{
	size_t count = 0;

	while (count + 1 < min64(a->list.count, b->list.count) &&
	       a->list.items[count].address == b->list.items[count].address &&
	       a->list.items[count].was_stopped == b->list.items[count].was_stopped)
		count++;
	return count;
}

/* Within exec, the user frames are those of a program whose place another has taken. */
static size_t length_after_exec(struct batch *batch, const struct sample *sample,
				uint64_t space_born)
{
	struct chain_reader *reader = batch->worker->state;
	size_t length = sample->chain_length;
	const struct found_code *code;

	if (sample->mode != MODE_KERNEL || !length || sample->chain[length - 1] >> 63)
		return length;
	code = site_cache_find(&reader->sites, batch->when, sample, sample->chain[length - 1]);
	if (!code->space_born || code->space_born == space_born)
		return length;
	while (length && !(sample->chain[length - 1] >> 63))
		length--;
	return length;
}

/* In the same site, the same addresses are the same code. A batch starts afresh. */
static void add_chain(struct batch *batch, const struct sample *sample, const struct site *site,
		      uint64_t space_born, struct period_worth worth)
{
	struct chain_reader *reader = batch->worker->state;
	struct chain_frames frames = reader->frames;
	struct item item =
		item_of(sample, batch->output->plan->etm_is_dated ? SOURCE_DATED_ETM : SOURCE_ETM);
	const struct code_address leaf = { site->file, sample->ip - site->bias };

	list_frames(&frames, sample->chain, length_after_exec(batch, sample, space_born));
	if (batch->bytes.size && memcmp(site, &reader->last_site, sizeof(*site)) == 0)
		item.kept = (uint32_t)min64(common_callers(&frames, &reader->last_frames),
					    reader->lasting);
	item.added = (uint32_t)max64(frames.list.count, 1) - item.kept;
	item.values[1] = worth.instructions;
	item.values[2] = worth.nanoseconds;
	put_bytes(&batch->bytes, &item, sizeof(item));
	reader->lasting = item.kept;
	for (size_t i = item.kept; i + 1 < frames.list.count; i++) {
		if (!put_frame(batch, sample, frames.list.items[i]) && reader->lasting == i)
			reader->lasting++;
	}
	put_bytes(&batch->bytes, &leaf, sizeof(leaf));
	reader->frames = reader->last_frames;
	reader->last_frames = frames;
	reader->last_site = *site;
}

static void add_spe_record(struct batch *batch, const struct spe_record *record,
			   const struct site *site, const struct sample *sample)
{
	static const enum spe_fact counted[] = { FACT_L1D_MISS, FACT_LLC_MISS, FACT_TLB_MISS,
						 FACT_MISPREDICTED };
	const struct code_address address = { site->file, record->pc - site->bias };
	unsigned facts = spe_facts_of(record, sample->data_source);
	struct item item = item_of(sample, SOURCE_SPE);

	item.added = 1;
	item.values[1] = record->latency;
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
		item.values[2 + i] = facts >> counted[i] & 1;
	put_bytes(&batch->bytes, &item, sizeof(item));
	put_bytes(&batch->bytes, &address, sizeof(address));
	((struct chain_reader *)batch->worker->state)->last_frames.list.count = 0;
}

/* The sample's own address comes first, also where the chain is only of another level. */
static void read_own_chain(struct recording *recording, const struct sample_view *view, uint64_t ip)
{
	struct cursor field = sample_field(view, SAMPLE_CALLCHAIN);
	bool is_first = true;

	recording->own_chain.count = 0;
	*vec_add(&recording->own_chain) = ip;
	for (uint64_t left = take64(&field), entry;
	     left && (entry = take64(&field)) != CHAIN_DEFERRED; left--) {
		if (is_first && entry < FIRST_MARKER && entry >> 63 == ip >> 63)
			recording->own_chain.count = 1;
		else if (entry)
			*vec_add(&recording->own_chain) = entry;
		is_first &= entry >= FIRST_MARKER;
	}
}

static bool is_clock(const struct event *event)
{
	return event->type == EVENT_TYPE_SOFTWARE &&
	       event->config <= 1; /* cpu-clock and task-clock */
}

/* A recording's own samples count only if it has no trace to tell more. */
static int take_sample(struct output *output, const struct entry *entry, uint64_t replace,
		       const struct sample *changes)
{
	const struct origin *origin = &entry->origin;
	const struct query when = { .since = entry->view.time, .view = entry->view };
	const struct sample sample = { .mode = entry->record.misc & MISC_MODE_MASK,
				       .pid = origin->pid,
				       .tid = origin->tid,
				       .time = origin->time };
	struct recording *recording = output->state;
	struct chain_frames *frames = &((struct chain_reader *)output->worker.state)->frames;
	struct item item = item_of(&sample, is_clock(origin->event) ? SOURCE_CLOCK : SOURCE_EVENT);
	struct sample_view view;
	struct cursor ip, period;

	(void)replace, (void)changes;
	if (output->plan->has_etm || output->plan->has_spe ||
	    !(origin->event->sample_type & SAMPLE_IP))
		return 0;
	if (sample_view_open(&view, &entry->record, origin->event))
		return -1;
	ip = sample_field(&view, SAMPLE_IP);
	period = sample_field(&view, SAMPLE_PERIOD);
	read_own_chain(recording, &view, min64(take64(&ip), FIRST_MARKER - 1));
	list_frames(frames, recording->own_chain.items, recording->own_chain.count);
	item.added = (uint32_t)frames->list.count;
	item.event = (struct event *)origin->event;
	item.values[1] = period.left ? take64(&period) : origin->event->period;
	put_bytes(&output->batch.bytes, &item, sizeof(item));
	output->batch.when = &when;
	for (size_t i = 0; i < frames->list.count; i++)
		put_frame(&output->batch, &sample, frames->list.items[i]);
	output->batch.when = NULL;
	return 0;
}

/* A thread's names are kept to the end, like its samples. */
static int take_record(struct output *output, const struct entry *entry)
{
	thread_names_add(&((struct recording *)output->state)->threads, entry);
	return 0;
}

static uint32_t group_of(struct recording *recording, const struct item *item)
{
	const char *name = thread_names_find(&recording->threads, item->tid, item->time);
	const char *event = item->event ? event_display_name(item->event) : "";
	struct sample_group *last = &recording->group;

	name = name ? name : "";
	if (last->thread && last->pid == item->pid && last->tid == item->tid &&
	    last->source == item->source && strcmp(last->thread, name) == 0 &&
	    strcmp(last->event, event) == 0)
		return recording->group_number;
	*last = (struct sample_group){ samples_text(&recording->samples, name),
				       samples_text(&recording->samples, event), item->pid,
				       item->tid, item->source };
	return recording->group_number = samples_group(&recording->samples, last);
}

static void add_item(struct recording *recording, const struct item *item)
{
	const struct code_address *addresses = (const struct code_address *)(item + 1);
	struct sample_sum sum = { .chain = item->kept ? recording->chains.items[item->kept - 1]
						      : NO_CALLER,
				  .group = group_of(recording, item) };

	recording->chains.count = item->kept;
	for (size_t i = 0; i < item->added; i++)
		*vec_add(&recording->chains) = sum.chain =
			samples_chain(&recording->samples, sum.chain, addresses[i]);
	memcpy(sum.values, item->values, sizeof(sum.values));
	samples_add(&recording->samples, &sum);
	recording->count++;
}

static int commit(struct output *output, const struct buffer *batch)
{
	for (size_t offset = 0; offset < batch->size;) {
		const struct item *item = (const struct item *)(batch->bytes + offset);

		add_item(output->state, item);
		offset += sizeof(*item) + item->added * sizeof(struct code_address);
	}
	return 0;
}

static int finish(struct output *output, const struct header *input)
{
	struct recording *recording = output->state;
	struct pprof *pprof = output->aggregate->state;

	(void)input;
	pthread_mutex_lock(&output->aggregate->lock);
	samples_add_all(&pprof->samples, &recording->samples, &pprof->builds,
			&recording->sideband->store);
	pprof->count += recording->count;
	pthread_mutex_unlock(&output->aggregate->lock);
	samples_free(&recording->samples);
	return 0;
}

static void close_output(struct output *output)
{
	struct recording *recording = output->state;

	samples_free(&recording->samples);
	thread_names_free(&recording->threads);
	vec_free(&recording->chains);
	vec_free(&recording->own_chain);
	free(recording);
}

static int write_profile(struct aggregate *aggregate)
{
	struct pprof *pprof = aggregate->state;

	if ((!pprof->count && aggregate_report_empty(aggregate, NULL)) ||
	    pprof_encode(&pprof->samples, &pprof->builds, pprof->text.file))
		return -1;
	return text_output_finish(&pprof->text);
}

static void print_text(const struct aggregate *aggregate, FILE *out)
{
	const struct pprof *pprof = aggregate->state;

	aggregate_print_count(out, pprof->count, "sample");
	fputc('\n', out);
	builds_print_text(&pprof->builds, out);
	aggregate_suggest(aggregate, "go tool pprof -top", out);
}

static void print_json(const struct aggregate *aggregate, struct json *json)
{
	const struct pprof *pprof = aggregate->state;

	json_number(json, "profile_samples", pprof->count);
	builds_print_json(&pprof->builds, json);
}

static void close_aggregate(struct aggregate *aggregate)
{
	struct pprof *pprof = aggregate->state;

	samples_free(&pprof->samples);
	builds_free(&pprof->builds);
	text_output_close(&pprof->text);
	free(pprof);
}

const struct consumer pprof_consumer = {
	.needs = needs,
	.open_aggregate = open_aggregate,
	.open = open_output,
	.new_worker = new_worker,
	.free_worker = free_worker,
	.add_chain = add_chain,
	.add_spe_record = add_spe_record,
	.commit = commit,
	.take_sample = take_sample,
	.take_record = take_record,
	.finish = finish,
	.close = close_output,
	.write = write_profile,
	.print_text = print_text,
	.print_json = print_json,
	.close_aggregate = close_aggregate,
};

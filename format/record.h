/* Records: their framing, and the bodies of those that the pipeline looks into. */
#ifndef FORMAT_RECORD_H
#define FORMAT_RECORD_H

#include "format/build_id.h"
#include "format/header.h"

#define NO_TASK UINT32_MAX
#define NO_CPU UINT32_MAX

struct record {
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	bool big_endian;
	const uint8_t *bytes; /* all `size` of them, the record header first */
	const char *file;     /* with `offset`, for messages */
	uint64_t offset;
};

/* Who wrote a kernel record, where and when. What the record does not say is NO_* or 0. */
struct origin {
	const struct event *event;
	uint64_t time;
	uint32_t pid, tid, cpu;
	uint32_t trailer_size;
};

/* `bytes` holds at least a record header. */
static inline struct record record_at(const uint8_t *bytes, bool big_endian)
{
	return (struct record){
		.type = load32(bytes, big_endian),
		.misc = load16(bytes + 4, big_endian),
		.size = load16(bytes + 6, big_endian),
		.big_endian = big_endian,
		.bytes = bytes,
	};
}

static inline struct cursor record_body(const struct record *record)
{
	return cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE,
			   record->big_endian);
}

static inline void record_store_header(uint8_t *at, uint32_t type, uint16_t misc, size_t size,
				       bool big_endian)
{
	store32(at, type, big_endian);
	store16(at + 4, misc, big_endian);
	store16(at + 6, (uint16_t)size, big_endian);
}

/* Fails, naming the record, if a cursor ran past its end. */
MUST_CHECK int record_check(const struct record *record, const struct cursor *body);

/* For kernel records, samples included. */
MUST_CHECK int record_origin(const struct header *header, const struct record *record,
			     struct origin *origin);

struct mmap_record {
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
	enum cpu_mode mode;
	bool executable;
	struct build_id build_id;
	uint64_t inode; /* or 0 */
	const char *path;
};

/* FORK, EXIT, and the first two fields of COMM, ITRACE_START and SWITCH_CPU_WIDE. */
struct task_record {
	uint32_t pid, tid;
	uint32_t parent_pid;
};

struct aux_record {
	uint64_t offset, size, flags;
};

/* Announces `size` bytes of trace that follow the record. */
struct auxtrace_record {
	uint64_t size, offset;
	uint32_t tid, cpu;
};

struct text_poke_record {
	uint64_t address;
	uint16_t old_size, new_size;
	const uint8_t *old_bytes, *new_bytes;
};

/* How the hardware counter relates to perf's clock. */
struct time_conv {
	uint64_t shift, multiplier, zero;
	uint64_t cycles, mask; /* for a counter narrower than 64 bits */
	bool short_counter;
};

MUST_CHECK int parse_mmap(const struct record *record, struct mmap_record *mmap);
MUST_CHECK int parse_task(const struct record *record, struct task_record *task);
MUST_CHECK int parse_aux(const struct record *record, struct aux_record *aux);
MUST_CHECK int parse_auxtrace(const struct record *record, struct auxtrace_record *auxtrace);
MUST_CHECK int parse_text_poke(const struct record *record, struct text_poke_record *poke);
MUST_CHECK int parse_time_conv(const struct record *record, struct time_conv *conv);

/* With no TIME_CONV record (all zeros), ticks count as nanoseconds. */
static inline uint64_t time_from_ticks(const struct time_conv *conv, uint64_t ticks)
{
	uint64_t low_bits;

	if (!conv->multiplier)
		return ticks;
	if (conv->short_counter)
		ticks = conv->cycles + ((ticks - conv->cycles) & conv->mask);
	low_bits = ticks & (BIT64(conv->shift) - 1);
	return conv->zero + (ticks >> conv->shift) * conv->multiplier +
	       (low_bits * conv->multiplier >> conv->shift);
}

struct trace_error {
	uint32_t code, cpu, pid, tid;
	uint64_t ip, time;
	const char *message;
};

void put_trace_error(struct buffer *out, const struct trace_error *error);

#endif

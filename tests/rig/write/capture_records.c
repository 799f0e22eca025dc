/* The bodies of the records that capture.h offers. */
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/rig/write/capture.h"

static void put_if(struct blob *body, uint64_t wanted, uint64_t value)
{
	if (wanted)
		blob_u64(body, value);
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

void capture_stamped(struct capture *capture, struct stamp stamp, uint32_t type, uint16_t misc,
		     const void *body, size_t size)
{
	const struct perf_event_attr *attr = &capture_event(capture, stamp.event)->attr;
	uint64_t fields = attr->sample_id_all ? attr->sample_type : 0;
	uint64_t id = capture_event_id(capture, stamp.event, stamp.cpu);
	struct blob record = { 0 };

	blob_put(&record, body, size);
	blob_align(&record, 8);
	put_if(&record, fields & PERF_SAMPLE_TID, pair(stamp.pid, stamp.tid));
	put_if(&record, fields & PERF_SAMPLE_TIME, stamp.time);
	put_if(&record, fields & PERF_SAMPLE_ID, id);
	put_if(&record, fields & PERF_SAMPLE_STREAM_ID, id);
	put_if(&record, fields & PERF_SAMPLE_CPU, pair(stamp.cpu, 0));
	put_if(&record, fields & PERF_SAMPLE_IDENTIFIER, id);
	capture_record(capture, type, misc, record.data, record.size);
	blob_free(&record);
}

static void write_and_free(struct capture *capture, struct stamp stamp, uint32_t type,
			   uint16_t misc, struct blob *body)
{
	capture_stamped(capture, stamp, type, misc, body->data, body->size);
	blob_free(body);
}

static struct blob begin_mapping(struct stamp stamp, const struct rig_mapping *mapping)
{
	struct blob body = { 0 };

	blob_u64(&body, pair(stamp.pid, stamp.tid));
	blob_u64(&body, mapping->start);
	blob_u64(&body, mapping->size);
	blob_u64(&body, mapping->offset);
	return body;
}

static uint16_t mode_of(const struct rig_mapping *mapping)
{
	return mapping->cpumode ? mapping->cpumode : PERF_RECORD_MISC_USER;
}

void capture_mmap(struct capture *capture, struct stamp stamp, struct rig_mapping mapping)
{
	struct blob body = begin_mapping(stamp, &mapping);

	blob_string(&body, mapping.path, 8);
	write_and_free(capture, stamp, PERF_RECORD_MMAP, mode_of(&mapping), &body);
}

/* perf takes files with the same device and inode for the same file. */
/* A path that is not on this machine stands for a file on another. */
static uint64_t inode_of(const char *path)
{
	uint32_t hash = 5381;
	struct stat status;

	if (!stat(path, &status))
		return status.st_ino;
	while (*path)
		hash = hash * 33 + (uint8_t)*path++;
	return hash;
}

void capture_mmap2(struct capture *capture, struct stamp stamp, struct rig_mapping mapping)
{
	struct blob body = begin_mapping(stamp, &mapping);
	uint32_t protection = mapping.protection ? mapping.protection : PROT_READ | PROT_EXEC;
	uint16_t misc = mode_of(&mapping);

	if (mapping.build_id) {
		size_t size = strlen(mapping.build_id) / 2;

		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		blob_u32(&body, size);
		blob_hex(&body, mapping.build_id);
		blob_zeros(&body, 20 - size);
	} else {
		blob_u64(&body, pair(8, 1));
		blob_u64(&body, inode_of(mapping.path));
		blob_u64(&body, 0);
	}
	if (!(protection & PROT_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	blob_u64(&body, pair(protection, MAP_PRIVATE));
	blob_string(&body, mapping.path, 8);
	write_and_free(capture, stamp, PERF_RECORD_MMAP2, misc, &body);
}

static void write_comm(struct capture *capture, struct stamp stamp, const char *name, uint16_t misc)
{
	struct blob body = { 0 };

	blob_u64(&body, pair(stamp.pid, stamp.tid));
	blob_string(&body, name, 8);
	write_and_free(capture, stamp, PERF_RECORD_COMM, misc, &body);
}

void capture_comm(struct capture *capture, struct stamp stamp, const char *name)
{
	write_comm(capture, stamp, name, 0);
}

void capture_exec(struct capture *capture, struct stamp stamp, const char *name)
{
	write_comm(capture, stamp, name, PERF_RECORD_MISC_COMM_EXEC);
}

void capture_fork(struct capture *capture, struct stamp child, int parent_pid, int parent_tid)
{
	uint64_t body[] = { pair(child.pid, parent_pid), pair(child.tid, parent_tid), child.time };
	struct stamp parent = child;

	/* The kernel writes this record while the parent is running. */
	parent.pid = parent_pid;
	parent.tid = parent_tid;
	capture_stamped(capture, parent, PERF_RECORD_FORK, 0, body, sizeof(body));
}

void capture_exit(struct capture *capture, struct stamp stamp)
{
	uint64_t body[] = { pair(stamp.pid, 1), pair(stamp.tid, 1), stamp.time };

	capture_stamped(capture, stamp, PERF_RECORD_EXIT, 0, body, sizeof(body));
}

void capture_itrace_start(struct capture *capture, struct stamp stamp)
{
	uint64_t body = pair(stamp.pid, stamp.tid);

	capture_stamped(capture, stamp, PERF_RECORD_ITRACE_START, 0, &body, sizeof(body));
}

static uint16_t switch_misc(enum switch_direction direction)
{
	return direction == SWITCHED_OUT ? PERF_RECORD_MISC_SWITCH_OUT : 0;
}

void capture_switch(struct capture *capture, struct stamp stamp, enum switch_direction direction)
{
	capture_stamped(capture, stamp, PERF_RECORD_SWITCH, switch_misc(direction), NULL, 0);
}

void capture_switch_cpu_wide(struct capture *capture, struct stamp stamp,
			     enum switch_direction direction, int other_pid, int other_tid)
{
	uint64_t body = pair(other_pid, other_tid);

	capture_stamped(capture, stamp, PERF_RECORD_SWITCH_CPU_WIDE, switch_misc(direction), &body,
			sizeof(body));
}

void capture_aux(struct capture *capture, struct stamp stamp, uint64_t offset, uint64_t size,
		 uint64_t flags)
{
	uint64_t body[] = { offset, size, flags };

	capture_stamped(capture, stamp, PERF_RECORD_AUX, 0, body, sizeof(body));
}

void capture_trace_id(struct capture *capture, struct stamp stamp, uint8_t trace_id, int64_t sink)
{
	uint64_t body = trace_id;

	if (sink >= 0)
		body |= (uint64_t)sink << 8 | 1ULL << 56;
	capture_stamped(capture, stamp, RIG_RECORD_AUX_OUTPUT_HW_ID, 0, &body, sizeof(body));
}

void capture_auxtrace_info(struct capture *capture, uint32_t type, const uint64_t *words,
			   size_t count)
{
	struct blob body = { 0 };

	blob_u64(&body, type);
	blob_put(&body, words, count * sizeof(*words));
	capture_record(capture, RIG_RECORD_AUXTRACE_INFO, 0, body.data, body.size);
	blob_free(&body);
}

void capture_time_conv(struct capture *capture, struct rig_clock clock)
{
	enum {
		HAS_ZERO = 1,
		IS_SHORT = 1 << 8
	};
	uint64_t abilities = HAS_ZERO | (clock.mask ? IS_SHORT : 0);
	uint64_t body[] = { clock.shift,  clock.multiplier, clock.zero,
			    clock.cycles, clock.mask,	    abilities };

	capture_record(capture, RIG_RECORD_TIME_CONV, 0, body, sizeof(body));
}

uint64_t rig_clock_time(struct rig_clock clock, uint64_t ticks)
{
	if (clock.mask)
		ticks = clock.cycles + ((ticks - clock.cycles) & clock.mask);
	return clock.zero + (uint64_t)((unsigned __int128)ticks * clock.multiplier >> clock.shift);
}

void capture_finished_round(struct capture *capture)
{
	capture_record(capture, RIG_RECORD_FINISHED_ROUND, 0, NULL, 0);
}

static void put_sample_arrays(struct blob *body, const struct perf_event_attr *attr,
			      const struct rig_sample *sample)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		blob_u64(body, sample->callchain_count);
		blob_put(body, sample->callchain, sample->callchain_count * sizeof(uint64_t));
	}
	if (attr->sample_type & PERF_SAMPLE_RAW) {
		/* The size counts the padding, and leaves the size field itself out. */
		blob_u32(body, (sample->raw_size + 4 + 7) / 8 * 8 - 4);
		blob_put(body, sample->raw, sample->raw_size);
		blob_align(body, 8);
	}
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		blob_u64(body, sample->branch_count);
		put_if(body, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX,
		       sample->hw_idx);
		blob_put(body, sample->branches, sample->branch_count * sizeof(struct rig_branch));
	}
}

static void put_sample_tail(struct blob *body, uint64_t fields, const struct rig_sample *sample)
{
	put_if(body, fields & PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_NONE);
	put_if(body, fields & PERF_SAMPLE_STACK_USER, 0);
	put_if(body, fields & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
	put_if(body, fields & PERF_SAMPLE_DATA_SRC, sample->data_src);
	put_if(body, fields & PERF_SAMPLE_TRANSACTION, 0);
	put_if(body, fields & PERF_SAMPLE_REGS_INTR, PERF_SAMPLE_REGS_ABI_NONE);
	put_if(body, fields & PERF_SAMPLE_PHYS_ADDR, sample->phys_addr);
	put_if(body, fields & PERF_SAMPLE_CGROUP, 0);
	put_if(body, fields & PERF_SAMPLE_DATA_PAGE_SIZE, 0);
	put_if(body, fields & PERF_SAMPLE_CODE_PAGE_SIZE, 0);
	if (fields & PERF_SAMPLE_AUX) {
		blob_u64(body, (sample->aux_size + 7) / 8 * 8);
		blob_put(body, sample->aux, sample->aux_size);
		blob_align(body, 8);
	}
}

void capture_sample(struct capture *capture, const struct rig_sample *sample)
{
	const struct perf_event_attr *attr = &capture_event(capture, sample->event)->attr;
	uint64_t id =
		sample->id ? sample->id : capture_event_id(capture, sample->event, sample->cpu);
	uint64_t fields = attr->sample_type;
	struct blob body = { 0 };

	if (fields & PERF_SAMPLE_READ)
		rig_fail("write samples with PERF_SAMPLE_READ through capture_record()");
	put_if(&body, fields & PERF_SAMPLE_IDENTIFIER, id);
	put_if(&body, fields & PERF_SAMPLE_IP, sample->ip);
	put_if(&body, fields & PERF_SAMPLE_TID, pair(sample->pid, sample->tid));
	put_if(&body, fields & PERF_SAMPLE_TIME, sample->time);
	put_if(&body, fields & PERF_SAMPLE_ADDR, sample->addr);
	put_if(&body, fields & PERF_SAMPLE_ID, id);
	put_if(&body, fields & PERF_SAMPLE_STREAM_ID, id);
	put_if(&body, fields & PERF_SAMPLE_CPU, pair(sample->cpu, 0));
	put_if(&body, fields & PERF_SAMPLE_PERIOD, sample->period);
	put_sample_arrays(&body, attr, sample);
	put_sample_tail(&body, fields, sample);
	capture_record(capture, PERF_RECORD_SAMPLE, sample->cpumode, body.data, body.size);
	blob_free(&body);
}

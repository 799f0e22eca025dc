#include "tests/rig/write/sched_switch.h"

#include <string.h>

#include "tests/rig/write/etm_script.h"

enum {
	TRACEPOINT_ID = 316,
	COMM_SIZE = 16
};

static const struct {
	const char *declaration;
	unsigned size;
} fields[] = {
	{ "char prev_comm[16]", COMM_SIZE },
	{ "pid_t prev_pid", 4 },
	{ "int prev_prio", 4 },
	{ "long prev_state", 8 },
	{ "char next_comm[16]", COMM_SIZE },
	{ "pid_t next_pid", 4 },
	{ "int next_prio", 4 },
};

static void put_field(struct blob *text, const char *declaration, unsigned offset, unsigned size)
{
	blob_printf(text, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:1;\n", declaration, offset,
		    size);
}

static const char *event_format(unsigned offset)
{
	struct blob text = { 0 };

	blob_printf(&text, "name: sched_switch\nID: %d\nformat:\n", TRACEPOINT_ID);
	put_field(&text, "unsigned short common_type", 0, 2);
	put_field(&text, "int common_pid", 4, 4);
	blob_u8(&text, '\n');
	for (size_t i = 0; i < COUNT_OF(fields); offset += fields[i++].size)
		put_field(&text, fields[i].declaration, offset, fields[i].size);
	blob_printf(&text, "\nprint fmt: \"%%d ==> %%d\", REC->prev_pid, REC->next_pid\n");
	return blob_to_text(&text);
}

static const char *page_format(void)
{
	struct blob text = { 0 };

	put_field(&text, " u64 timestamp", 0, 8);
	put_field(&text, " local_t commit", 8, 8);
	put_field(&text, " int overwrite", 8, 1);
	put_field(&text, " char data", 16, 4080);
	return blob_to_text(&text);
}

static void put_file(struct blob *data, const char *text)
{
	blob_u64(data, strlen(text));
	blob_put(data, text, strlen(text));
}

static void add_tracing_data(struct capture *capture, unsigned common_size)
{
	struct blob data = { 0 };

	blob_string(&data, "\027\010Dtracing0.6", 1);
	blob_u8(&data, 0); /* little-endian */
	blob_u8(&data, 8); /* the size of a long */
	blob_u32(&data, 4096);
	blob_string(&data, "header_page", 1);
	put_file(&data, page_format());
	blob_string(&data, "header_event", 1);
	put_file(&data, "# compressed entry header\n");
	blob_u32(&data, 0); /* ftrace's own events */
	blob_u32(&data, 1); /* systems */
	blob_string(&data, "sched", 1);
	blob_u32(&data, 1);
	put_file(&data, event_format(common_size));
	blob_u32(&data, 0);  /* kallsyms */
	blob_u32(&data, 0);  /* printk formats */
	put_file(&data, ""); /* command lines */
	capture_feature(capture, RIG_FEATURE_TRACING_DATA, data.data, data.size);
	blob_free(&data);
}

struct sched_switch scene_add_sched_switch(struct scene *scene, unsigned common_size)
{
	unsigned index = add_sampling_event(scene, PERF_SAMPLE_RAW);
	struct rig_event *event = capture_event(scene->capture, index);

	event->name = "sched:sched_switch";
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = TRACEPOINT_ID;
	event->attr.sample_period = 1;
	add_tracing_data(scene->capture, common_size);
	return (struct sched_switch){ index, common_size };
}

static void put_task(struct blob *raw, int tid)
{
	blob_zeros(raw, COMM_SIZE);
	blob_u32(raw, tid);
	blob_u32(raw, 120);
}

void scene_sched_switch(struct scene *scene, struct sched_switch tracepoint, int next_tid)
{
	struct rig_sample sample = sample_now(scene, tracepoint.event, KERNEL_TEXT);
	struct blob raw = { 0 };

	blob_u32(&raw, TRACEPOINT_ID);
	blob_u32(&raw, scene->now.tid);
	blob_zeros(&raw, tracepoint.common_size - raw.size);
	put_task(&raw, scene->now.tid);
	blob_u64(&raw, 0);
	put_task(&raw, next_tid);
	sample.cpumode = PERF_RECORD_MISC_KERNEL;
	sample.raw = raw.data;
	sample.raw_size = raw.size;
	capture_sample(scene_capture(scene), &sample);
	blob_free(&raw);
}

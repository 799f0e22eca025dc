#include "tests/rig/check/render.h"

#include <inttypes.h>
#include <string.h>

#include "tests/rig/command.h"

#define PUT_NAME(text, names, value) put_name(text, names, COUNT_OF(names), value)

enum branch_detail {
	ENDS_ONLY,
	WITH_TYPE,
	WITH_FLAGS
};

static void put_name(struct blob *text, const char *const *names, size_t count, unsigned value)
{
	if (value < count && names[value])
		blob_printf(text, "%s", names[value]);
	else
		blob_printf(text, "%u", value);
}

static void put_chain_entry(struct blob *text, uint64_t entry)
{
	if (entry == PERF_CONTEXT_USER)
		blob_printf(text, "user");
	else if (entry == PERF_CONTEXT_KERNEL)
		blob_printf(text, "kernel");
	else if (entry == PERF_CONTEXT_HV)
		blob_printf(text, "hypervisor");
	else if (entry == PERF_CONTEXT_GUEST_KERNEL)
		blob_printf(text, "guest-kernel");
	else if (entry == PERF_CONTEXT_GUEST_USER)
		blob_printf(text, "guest-user");
	else
		blob_printf(text, "%" PRIx64, entry);
}

static void put_chain(struct blob *text, const struct rig_sample *sample)
{
	blob_u8(text, '[');
	for (size_t i = 0; i < sample->callchain_count; i++) {
		if (i)
			blob_u8(text, ' ');
		put_chain_entry(text, sample->callchain[i]);
	}
	blob_u8(text, ']');
}

static void put_branch_type(struct blob *text, uint64_t flags)
{
	enum {
		EXTENDED = 15
	};
	/* The extended types follow the ordinary ones. */
	static const char *const names[] = {
		"unknown", "cond",	 "uncond",     "ind",	     "call",	   "ind_call",
		"ret",	   "syscall",	 "sysret",     "cond_call",  "cond_ret",   "eret",
		"irq",	   "serror",	 "no_tx",      "fault_algn", "fault_data", "fault_inst",
		"fiq",	   "debug_halt", "debug_exit", "debug_inst", "debug_data",
	};
	unsigned type = flags >> RIG_BRANCH_TYPE & 15;

	blob_u8(text, '/');
	PUT_NAME(text, names, type == EXTENDED ? type + (flags >> RIG_BRANCH_NEW_TYPE & 15) : type);
}

static void put_branch_flags(struct blob *text, uint64_t flags)
{
	static const char *const privileges[] = { "-", "user", "kernel", "hypervisor" };
	static const struct {
		char letter;
		uint64_t mask;
	} letters[] = {
		{ 'M', RIG_BRANCH_FLAG(MISPREDICTED, 1) },
		{ 'P', RIG_BRANCH_FLAG(PREDICTED, 1) },
		{ 'N', RIG_BRANCH_FLAG(NOT_TAKEN, 1) },
		{ 'X', RIG_BRANCH_FLAG(IN_TRANSACTION, 1) },
		{ 'A', RIG_BRANCH_FLAG(ABORT, 1) },
		{ 'S', RIG_BRANCH_FLAG(SPEC, 3) },
		{ 'R', RIG_BRANCH_FLAG(RESERVED, UINT64_MAX) },
	};

	blob_u8(text, '/');
	PUT_NAME(text, privileges, flags >> RIG_BRANCH_PRIV & 7);
	blob_u8(text, '/');

	size_t without_letters = text->size;

	for (size_t i = 0; i < COUNT_OF(letters); i++)
		if (flags & letters[i].mask)
			blob_u8(text, letters[i].letter);
	blob_printf(text, "%s/%u", text->size == without_letters ? "-" : "",
		    (uint16_t)(flags >> RIG_BRANCH_CYCLES));
}

static void put_branches(struct blob *text, const struct rig_sample *sample,
			 enum branch_detail detail)
{
	blob_u8(text, '[');
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct rig_branch *branch = &sample->branches[i];

		blob_printf(text, "%s%" PRIx64 ">%" PRIx64, i ? " " : "", branch->from, branch->to);
		if (detail >= WITH_TYPE)
			put_branch_type(text, branch->flags);
		if (detail >= WITH_FLAGS)
			put_branch_flags(text, branch->flags);
	}
	blob_u8(text, ']');
}

/* Whether the text starts with this word, followed by a separator or nothing. */
static bool starts_with_word(const char *text, const char *word, const char *separators)
{
	return strcspn(text, separators) == strlen(word) && !strncmp(text, word, strlen(word));
}

static bool is_field(const char *list, const char *name)
{
	return starts_with_word(list, name, " ");
}

static bool put_number(struct blob *text, const struct rig_sample *sample, const char *field)
{
	const struct {
		const char *name;
		uint64_t value;
		bool hexadecimal;
	} numbers[] = {
		{ "ip", sample->ip, true },
		{ "addr", sample->addr, true },
		{ "phys_addr", sample->phys_addr, true },
		{ "data_src", sample->data_src, true },
		{ "pid", sample->pid, false },
		{ "tid", sample->tid, false },
		{ "cpu", sample->cpu, false },
		{ "time", sample->time, false },
		{ "period", sample->period, false },
		{ "weight", sample->weight, false },
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		if (is_field(field, numbers[i].name)) {
			blob_printf(text, numbers[i].hexadecimal ? "%" PRIx64 : "%" PRId64,
				    numbers[i].value);
			return true;
		}
	}
	return false;
}

static void put_field(struct blob *text, const struct rig_sample *sample, const char *field)
{
	static const char *const modes[] = { "unknown",	   "kernel",	   "user",
					     "hypervisor", "guest-kernel", "guest-user" };

	if (is_field(field, "event"))
		blob_put(text, sample->name, strcspn(sample->name, ":"));
	else if (is_field(field, "mode"))
		PUT_NAME(text, modes, sample->cpumode);
	else if (is_field(field, "chain"))
		put_chain(text, sample);
	else if (is_field(field, "branches"))
		put_branches(text, sample, ENDS_ONLY);
	else if (is_field(field, "branch_types"))
		put_branches(text, sample, WITH_TYPE);
	else if (is_field(field, "branch_flags"))
		put_branches(text, sample, WITH_FLAGS);
	else if (!put_number(text, sample, field))
		rig_fail("unknown field at \"%s\"", field);
}

static void put_sample(struct blob *text, const struct rig_sample *sample, const char *fields)
{
	while (*fields) {
		put_field(text, sample, fields);
		fields += strcspn(fields, " ");
		fields += strspn(fields, " ");
		blob_u8(text, *fields ? ' ' : '\n');
	}
}

const char *render_event_samples(const char *path, const char *event, const char *fields)
{
	struct readback *file = readback_open(path);
	struct blob text = { 0 };
	struct rig_sample sample;

	while (readback_next_sample(file, &sample))
		if (!event || !strcmp(sample.name, event) ||
		    starts_with_word(sample.name, event, ":"))
			put_sample(&text, &sample, fields);
	readback_close(file);
	return blob_to_text(&text);
}

const char *render_samples(const char *path, const char *fields)
{
	return render_event_samples(path, NULL, fields);
}

static void put_records(struct blob *text, uint32_t type, uint64_t count)
{
	static const char *const names[] = {
		[PERF_RECORD_MMAP] = "MMAP",
		[PERF_RECORD_LOST] = "LOST",
		[PERF_RECORD_COMM] = "COMM",
		[PERF_RECORD_EXIT] = "EXIT",
		[PERF_RECORD_FORK] = "FORK",
		[PERF_RECORD_SAMPLE] = "SAMPLE",
		[PERF_RECORD_MMAP2] = "MMAP2",
		[PERF_RECORD_AUX] = "AUX",
		[PERF_RECORD_ITRACE_START] = "ITRACE_START",
		[PERF_RECORD_SWITCH] = "SWITCH",
		[PERF_RECORD_SWITCH_CPU_WIDE] = "SWITCH_CPU_WIDE",
		[PERF_RECORD_TEXT_POKE] = "TEXT_POKE",
		[RIG_RECORD_AUX_OUTPUT_HW_ID] = "AUX_OUTPUT_HW_ID",
		[RIG_RECORD_ATTR] = "ATTR",
		[RIG_RECORD_TRACING_DATA] = "TRACING_DATA",
		[RIG_RECORD_BUILD_ID] = "BUILD_ID",
		[RIG_RECORD_FINISHED_ROUND] = "FINISHED_ROUND",
		[RIG_RECORD_ID_INDEX] = "ID_INDEX",
		[RIG_RECORD_AUXTRACE_INFO] = "AUXTRACE_INFO",
		[RIG_RECORD_AUXTRACE] = "AUXTRACE",
		[RIG_RECORD_AUXTRACE_ERROR] = "AUXTRACE_ERROR",
		[RIG_RECORD_EVENT_UPDATE] = "EVENT_UPDATE",
		[RIG_RECORD_TIME_CONV] = "TIME_CONV",
		[RIG_RECORD_FEATURE] = "FEATURE",
		[RIG_RECORD_COMPRESSED] = "COMPRESSED",
		[RIG_RECORD_FINISHED_INIT] = "FINISHED_INIT",
		[RIG_RECORD_COMPRESSED2] = "COMPRESSED2",
	};

	if (!count)
		return;
	if (text->size)
		blob_u8(text, ' ');
	PUT_NAME(text, names, type);
	if (count > 1)
		blob_printf(text, "*%" PRIu64, count);
}

const char *render_records(const char *path)
{
	struct readback *file = readback_open(path);
	struct blob text = { 0 };
	struct rig_record record;
	uint32_t type = 0;
	uint64_t count = 0;

	for (; readback_next_record(file, &record); count++) {
		if (record.type != type) {
			put_records(&text, type, count);
			type = record.type;
			count = 0;
		}
	}
	put_records(&text, type, count);
	readback_close(file);
	return blob_to_text(&text);
}

const char *render_events(const char *path)
{
	struct readback *file = readback_open(path);
	struct blob text = { 0 };

	for (size_t i = 0; i < file->event_count; i++)
		blob_printf(&text, "%s%s", i ? " " : "", file->events[i].name);
	readback_close(file);
	return blob_to_text(&text);
}

const char *injected(const char *options, const char *fields)
{
	must(run_traceinject("-i perf.data -o out.data %s", options));
	return render_samples("out.data", fields);
}

const char *injected_by_perf(const char *options, const char *fields)
{
	must(run_perf("inject -i perf.data -o perf-out.data %s", options));
	return render_samples("perf-out.data", fields);
}

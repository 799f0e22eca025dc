#include "inject/output/formats.h"

#include "inject/output/consumer.h"
#include "inject/output/provenance.h"

extern const struct consumer perf_data_consumer, profile_consumer, folded_consumer,
	function_table_consumer, timeline_consumer, instruction_table_consumer,
	record_table_consumer, pprof_consumer, dump_consumer;

#define PROFILE .consumer = &profile_consumer, MEDIUM_TEXT, .adds_up = true, .index = PROFILE_INDEX

/* clang-format off */
const struct format formats[] = {
	{ TI_FORMAT_PERF_DATA, "perf", "samples for perf report (the default)",
	  &perf_data_consumer, MEDIUM_RECORDING, .is_binary = true, .options = { "compression-level" },
	  .recognises = is_plain_converted_recording },
	{ TI_FORMAT_AUTOFDO, "autofdo", "exact counts for create_gcov and create_llvm_prof",
	  PROFILE, .options = { "binary", "autofdo" } },
	{ TI_FORMAT_LLVM, "llvm", "the same for llvm-profgen", PROFILE, .options = { "binary" } },
	{ TI_FORMAT_BOLT, "bolt", "the same for BOLT", PROFILE, .options = { "binary" } },
	{ TI_FORMAT_FOLDED, "folded", "call stacks, for a flame graph",
	  &folded_consumer, MEDIUM_TEXT, .adds_up = true, .extension = ".folded",
	  .options = { "weight" } },
	{ TI_FORMAT_FUNCTIONS, "functions", "a table of calls, instructions and time, as CSV",
	  &function_table_consumer, MEDIUM_TEXT, .adds_up = true, .extension = ".csv",
	  .options = { "binary" } },
	{ TI_FORMAT_TIMELINE, "timeline", "a slice for each call, as Trace Event JSON",
	  &timeline_consumer, MEDIUM_TEXT, .extension = ".json", .options = { "min-duration" },
	  .recognises = is_timeline },
	{ TI_FORMAT_INSTRUCTIONS, "instructions", "each instruction's line, count and latency, as CSV",
	  &instruction_table_consumer, MEDIUM_TEXT, .adds_up = true, .options = { "binary" } },
	{ TI_FORMAT_RECORDS, "records", "each SPE record, as CSV",
	  &record_table_consumer, MEDIUM_TEXT, .recognises = is_record_table },
	{ TI_FORMAT_PPROF, "pprof", "samples with their lines, for pprof and go build -pgo",
	  &pprof_consumer, MEDIUM_TEXT, .is_binary = true, .adds_up = true, .extension = ".pprof" },
	/* A dump may be added to any command for perf.data. */
	{ TI_FORMAT_DUMP_PACKETS, "packets", "the trace's packets",
	  &dump_consumer, MEDIUM_DUMP, .options = { "compression-level" } },
	{ TI_FORMAT_DUMP_FLOW, "flow", "the ranges of instructions that they give",
	  &dump_consumer, MEDIUM_DUMP, .options = { "compression-level" } },
	{ 0 },
};
/* clang-format on */

const struct format *format_of(enum ti_format id)
{
	for (const struct format *format = formats; format->name; format++) {
		if (format->id == id)
			return format;
	}
	return NULL;
}

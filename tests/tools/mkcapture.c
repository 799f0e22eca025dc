/* Makes perf.data files with Arm trace in them, on any machine. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rig/check/profile.h"
#include "tests/rig/emulate/encode_etm.h"
#include "tests/rig/emulate/encode_system.h"
#include "tests/rig/write/repeat.h"

enum {
	EXIT_USAGE = 2,
	MAX_OPTIONS = 32
};

static const char usage_text[] =
	"usage: mkcapture run [--instructions N] [-o X.run] PROGRAM [ARGUMENT...]\n"
	"       mkcapture etm [OPTION...] -o perf.data X.run\n"
	"       mkcapture repeat --size N -i in.data -o out.data\n"
	"       mkcapture profile [--turn-steps N | --instructions] X.run\n"
	"       mkcapture system [OPTION...] -o perf.data --traced X.traced REAL.data X.path\n"
	"\n"
	"run     records what an arm64 program executes under qemu-aarch64, up to about N\n"
	"etm     encodes a run as a CoreSight recording\n"
	"repeat  repeats the AUX data of a recording up to N bytes\n"
	"profile prints the program's true counts, in BOLT's format or for each instruction\n"
	"system  adds the trace of a whole machine's path to what perf recorded there, and\n"
	"        writes which steps it holds\n"
	"\n"
	"Options of etm (N may end in K, M or G):\n"
	"  --ete                 ETE instead of ETMv4\n"
	"  --raw                 no frames, as from TRBE\n"
	"  --cpus N              threads migrate over N CPUs\n"
	"  --per-cpu             a buffer for each CPU, with context IDs\n"
	"  --switch-records      switch records instead of context IDs\n"
	"  --timestamps          virtual timestamps\n"
	"  --timestamp-period N  one for every N instructions (4096)\n"
	"  --timestamp-atoms N   or one after every N atoms, and after every address\n"
	"  --timestamp-bytes N   each at least N bytes long, after its header\n"
	"  --kernel K.run        trace that run as the kernel, and write its image to vmlinux\n"
	"  --syscall-period N    enter it at least every N instructions (3000)\n"
	"  --idle-records N      after each AUX record, N that hold only a sync point\n"
	"  --cycles N            cycle counts with threshold N\n"
	"  --return-stack, --branch-broadcast\n"
	"  --metadata N          version 0, 1 or 2 (1)\n"
	"  --mmap-build-ids      build IDs in MMAP2 records instead of a table\n"
	"  --pipe                pipe mode; -o - is standard output\n"
	"  --aux-size N          end an AUX record after about N bytes (1M)\n"
	"  --turn-steps N        or after N blocks (20000 if there is a choice of thread or CPU)\n"
	"  --processes N         N copies of the run, as many at a time as there are CPUs\n"
	"  --max-steps N         cut every thread short after N blocks\n"
	"  --size N              stop at about N bytes of trace, repeating the run if need be\n"
	"\n"
	"Options of system: --ete, --raw, --cycles, --return-stack, --pipe, --aux-size, and\n"
	"  --no-kernel, --no-user, --no-timestamps, --switch-records\n"
	"  --per-task            as without -a\n"
	"  --one-cpu             as with -C 0, but with the switch records of both\n"
	"  --sink-size N         a longer AUX record has wrapped\n";

/* An option, and the one place its value goes. A list ends with a zeroed entry. */
struct setting {
	const char *name;
	char letter;
	bool *flag;
	uint64_t *number;
	const char **text;
};

static _Noreturn void usage(void)
{
	fputs(usage_text, stderr);
	exit(EXIT_USAGE);
}

static uint64_t parse_number(const char *text)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t number = strtoull(text, &end, 10);
	const char *unit = strchr(units, *end);

	if (end == text || !unit || (*end && end[1]))
		rig_fail("%s is not a number", text);
	return *end ? number << 10 * (unit - units + 1) : number;
}

static void apply(const struct setting *setting, const char *value)
{
	if (setting->flag)
		*setting->flag = true;
	else if (setting->number)
		*setting->number = parse_number(value);
	else
		*setting->text = value;
}

/* Returns the arguments that follow the options. */
static char **parse_options(int argc, char **argv, const struct setting *settings)
{
	struct option options[MAX_OPTIONS + 1] = { 0 };
	int count = 0;

	for (; settings[count].name; count++)
		options[count] = (struct option){
			.name = settings[count].name,
			.has_arg = settings[count].flag ? no_argument : required_argument,
			.val = settings[count].letter ? settings[count].letter : UINT8_MAX + count,
		};
	for (int key; (key = getopt_long(argc, argv, "+i:o:", options, NULL)) != -1;) {
		int index = 0;

		while (index < count && options[index].val != key)
			index++;
		if (index == count)
			usage();
		apply(&settings[index], optarg);
	}
	return argv + optind;
}

static void make_run(int argc, char **argv)
{
	const char *output = NULL;
	uint64_t limit = UINT64_MAX;
	const struct setting settings[] = {
		{ "output", 'o', .text = &output },
		{ "instructions", .number = &limit },
		{ 0 },
	};
	char **program = parse_options(argc, argv, settings);

	if (!*program)
		usage();

	struct run *run = run_record((const char *const *)program, limit);

	if (output)
		run_save(run, output);
	fprintf(stderr,
		"%" PRIu64 " instructions, %" PRIu64 " distinct blocks, %" PRIu64 " threads\n",
		run_instruction_count(run), run->block_count, run->thread_count);
}

/* Returns the path of the run. */
static const char *parse_etm_options(int argc, char **argv, struct run_etm_options *options)
{
	static const enum scene_metadata versions[] = { METADATA_V0, METADATA_V1, METADATA_V2 };
	struct scene_options *scene = &options->scene;
	bool ete = false, mmap_build_ids = false;
	const char *kernel = NULL;
	uint64_t cpus = 1, cycles = 0, version = 1, processes = 1;
	const struct setting settings[] = {
		{ "output", 'o', .text = &scene->path },
		{ "ete", .flag = &ete },
		{ "raw", .flag = &scene->raw },
		{ "cpus", .number = &cpus },
		{ "per-cpu", .flag = &scene->per_cpu },
		{ "switch-records", .flag = &options->switch_records },
		{ "timestamps", .flag = &scene->virtual_time },
		{ "timestamp-period", .number = &options->timestamp_period },
		{ "timestamp-atoms", .number = &options->timestamp_atoms },
		{ "timestamp-bytes", .number = &options->timestamp_bytes },
		{ "kernel", .text = &kernel },
		{ "syscall-period", .number = &options->syscall_period },
		{ "idle-records", .number = &options->idle_records },
		{ "cycles", .number = &cycles },
		{ "return-stack", .flag = &scene->return_stack },
		{ "branch-broadcast", .flag = &scene->branch_broadcast },
		{ "metadata", .number = &version },
		{ "mmap-build-ids", .flag = &mmap_build_ids },
		{ "pipe", .flag = &scene->pipe },
		{ "aux-size", .number = &options->aux_size },
		{ "turn-steps", .number = &options->turn_steps },
		{ "processes", .number = &processes },
		{ "max-steps", .number = &options->max_steps },
		{ "size", .number = &options->size },
		{ 0 },
	};
	char **runs = parse_options(argc, argv, settings);

	if (!scene->path || !runs[0] || runs[1] || version >= COUNT_OF(versions))
		usage();
	scene->unit = ete ? UNIT_ETE : UNIT_ETMV4;
	scene->cpus = cpus;
	scene->cycle_threshold = cycles;
	scene->metadata = versions[version];
	options->processes = processes;
	options->kernel = kernel ? run_load(kernel) : NULL;
	options->build_ids = mmap_build_ids ? BUILD_IDS_IN_MMAP2 : BUILD_IDS_IN_TABLE;
	return runs[0];
}

static void make_etm(int argc, char **argv)
{
	struct run_etm_options options = { 0 };
	struct run *run = run_load(parse_etm_options(argc, argv, &options));
	struct run_etm_totals totals = run_to_etm(run, options);

	fprintf(stderr,
		"%s: %" PRIu64 " instructions, %" PRIu64 " bytes of packets, %" PRIu64
		" AUX records\n",
		options.scene.path, totals.instructions, totals.packet_bytes, totals.aux_records);
}

static void make_system(int argc, char **argv)
{
	struct system_etm_options options = { .aux_size = 1 << 20 };
	const char *traced = NULL;
	uint64_t cycles = 0;
	bool ete = false;
	const struct setting settings[] = {
		{ "output", 'o', .text = &options.scene.path },
		{ "traced", .text = &traced },
		{ "ete", .flag = &ete },
		{ "raw", .flag = &options.scene.raw },
		{ "cycles", .number = &cycles },
		{ "return-stack", .flag = &options.scene.return_stack },
		{ "pipe", .flag = &options.scene.pipe },
		{ "aux-size", .number = &options.aux_size },
		{ "no-kernel", .flag = &options.no_kernel },
		{ "no-user", .flag = &options.no_user },
		{ "switch-records", .flag = &options.no_thread_ids },
		{ "no-timestamps", .flag = &options.no_timestamps },
		{ "per-task", .flag = &options.per_task },
		{ "one-cpu", .flag = &options.one_cpu },
		{ "sink-size", .number = &options.sink_size },
		{ 0 },
	};
	char **inputs = parse_options(argc, argv, settings);
	struct system_path path;

	if (!options.scene.path || !traced || !inputs[0] || !inputs[1] || inputs[2])
		usage();
	options.scene.unit = ete ? UNIT_ETE : UNIT_ETMV4;
	options.scene.cycle_threshold = cycles;
	path = system_path_load(inputs[1]);
	rig_write_file(traced, rig_keep(system_to_etm(path, inputs[0], options)), path.count);
}

static void make_repeat(int argc, char **argv)
{
	const char *input = NULL;
	const char *output = NULL;
	uint64_t size = 0;
	const struct setting settings[] = {
		{ "input", 'i', .text = &input },
		{ "output", 'o', .text = &output },
		{ "size", .number = &size },
		{ 0 },
	};

	if (*parse_options(argc, argv, settings) || !input || !output || !size)
		usage();
	fprintf(stderr, "%s: %" PRIu64 " copies\n", output, repeat_aux_data(input, output, size));
}

static void make_profile(int argc, char **argv)
{
	uint64_t turn_steps = UINT64_MAX;
	bool by_instruction = false;
	const struct setting settings[] = { { "turn-steps", .number = &turn_steps },
					    { "instructions", .flag = &by_instruction },
					    { 0 } };
	char **runs = parse_options(argc, argv, settings);

	if (!runs[0] || runs[1])
		usage();
	fputs(by_instruction ? run_instruction_profile(run_load(runs[0]), 0)
			     : run_profile(run_load(runs[0]), 0, turn_steps),
	      stdout);
}

int main(int argc, char **argv)
{
	/* Each kind of trace that a run can be encoded as has a command here. */
	static const struct {
		const char *name;
		void (*make)(int argc, char **argv);
	} commands[] = {
		{ "run", make_run },	   { "etm", make_etm },		{ "system", make_system },
		{ "repeat", make_repeat }, { "profile", make_profile },
	};

	for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++) {
		if (!strcmp(argv[1], commands[i].name)) {
			commands[i].make(argc - 1, argv + 1);
			return EXIT_SUCCESS;
		}
	}
	usage();
}

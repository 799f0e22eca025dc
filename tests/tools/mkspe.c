/* Makes an SPE recording out of an emulated run, on any machine. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/rig/emulate/encode_spe.h"

enum {
	EXIT_USAGE = 2
};

static const char usage_text[] =
	"usage: mkspe [OPTION...] -o perf.data X.run\n"
	"\n"
	"Samples a run from `mkcapture run` as a timed, per-CPU SPE recording. The instructions\n"
	"and branches are the run's; data addresses, cache levels and latencies are made up.\n"
	"\n"
	"  --records N   write N records of 64 bytes, repeating the run if need be\n"
	"  --cpus N      each runs a copy of the program (4)\n"
	"  --interval N  mean instructions per record (256)\n"
	"  --metadata N  version 1 or 2 (1); perf up to 6.12 decodes only 1\n"
	"  --cache ARGS  run the program again, with these arguments, for its true data addresses;\n"
	"                the misses then follow from a model of a small cache\n"
	"  --pipe        pipe mode; -o - is standard output\n";

static _Noreturn void usage(void)
{
	fputs(usage_text, stderr);
	exit(EXIT_USAGE);
}

static uint64_t number_up_to(const char *text, uint64_t limit)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (*end || !number || number > limit)
		rig_fail("%s is not a number from 1 to %" PRIu64, text, limit);
	return number;
}

static void apply(struct run_spe_options *options, int key, const char *value)
{
	switch (key) {
	case 'o':
		options->spe.scene.path = value;
		break;
	case 'r':
		options->records = number_up_to(value, INT64_MAX);
		break;
	case 'c':
		options->spe.scene.cpus = number_up_to(value, 512);
		break;
	case 'i':
		options->interval = number_up_to(value, INT32_MAX);
		break;
	case 'm':
		options->spe.version_2 = number_up_to(value, 2) == 2;
		break;
	case 'p':
		options->spe.scene.pipe = true;
		break;
	default:
		usage();
	}
}

int main(int argc, char **argv)
{
	static const struct option names[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "records", required_argument, NULL, 'r' },
		{ "cpus", required_argument, NULL, 'c' },
		{ "interval", required_argument, NULL, 'i' },
		{ "metadata", required_argument, NULL, 'm' },
		{ "cache", required_argument, NULL, 'C' },
		{ "pipe", no_argument, NULL, 'p' },
		{ 0 },
	};
	struct run_spe_options options = { .spe.scene = SPE_PER_CPU(4),
					   .switch_records = true,
					   .interval = 256 };
	const char *arguments = NULL;
	struct run *run;

	for (int key; (key = getopt_long(argc, argv, "o:", names, NULL)) != -1;) {
		if (key == 'C')
			arguments = optarg;
		else
			apply(&options, key, optarg);
	}
	if (!options.spe.scene.path || optind != argc - 1)
		usage();
	run = run_load(argv[optind]);
	if (arguments)
		options.accesses = accesses_record(run->mappings[0].path, arguments);
	fprintf(stderr, "%s: %" PRIu64 " records\n", options.spe.scene.path,
		run_to_spe(run, options));
	return EXIT_SUCCESS;
}

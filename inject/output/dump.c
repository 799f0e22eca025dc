/* The consumer behind --dump. */
#include <errno.h>

#include "decode/etm/dump.h"
#include "decode/spe/dump.h"
#include "inject/output/output.h"

/* It counts samples without writing them, so that the summary is that of a real run. */
static struct needs needs(const struct settings *settings)
{
	(void)settings;
	return (struct needs){ .samples = true, .pieces = true };
}

/* The state is a struct etm_dump for each source whose last piece is still to come. */
static int open_output(struct output *output, const struct ingest *ingest)
{
	(void)ingest;
	output->state = xzalloc(sizeof(struct table));
	return 0;
}

static void dump_etm(struct etm_dump *dump, const struct decoded_piece *decoded,
		     const struct settings *settings)
{
	const struct etm_config *unit = decoded->etm->config;

	if (settings->format->id == TI_FORMAT_DUMP_FLOW) {
		etm_dump_flow(dump, unit->cpu, &decoded->flows[0], settings->given->dump_file);
		etm_dump_flow(dump, unit->cpu, &decoded->flows[1], settings->given->dump_file);
	} else if (etm_has_v4_packets(unit)) {
		etm_dump_packets(dump, decoded->etm, settings->given->dump_file);
	} else {
		note("--dump=packets does not know ETMv3 and PTM; try --dump=flow");
	}
}

static int take_piece(struct output *output, const struct decoded_piece *decoded)
{
	const struct settings *settings = output->plan->settings;
	const struct piece *piece = decoded->piece;

	if (!decoded->etm) {
		spe_dump(decoded->spe, (int)piece->fragment.cpu, settings->given->dump_file);
		return 0;
	}
	dump_etm(table_get_or_add(output->state, piece->source, sizeof(struct etm_dump)), decoded,
		 settings);
	if (piece->last)
		free(table_remove(output->state, piece->source));
	return 0;
}

static int flush(struct output *output)
{
	FILE *file = output->plan->settings->given->dump_file;

	if (fflush(file) || ferror(file))
		return fail_as(FAILURE_OUTPUT, "%s: %s",
			       file == stdout ? "standard output" : "the dump", strerror(errno));
	return 0;
}

static int finish(struct output *output, const struct header *input)
{
	(void)input;
	return flush(output);
}

static void close_output(struct output *output)
{
	table_free(output->state, free);
	free(output->state);
}

const struct consumer dump_consumer = {
	.needs = needs,
	.open = open_output,
	.take_piece = take_piece,
	.flush = flush,
	.finish = finish,
	.close = close_output,
};

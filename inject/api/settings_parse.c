#include "inject/api/settings_parse.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/cpus.h"
#include "base/io.h"
#include "format/recognise.h"
#include "inject/api/options.h"
#include "inject/conversion/overwrite.h"
#include "inject/output/consumer.h"

#define refuse(...) fail_as(FAILURE_SETTINGS, __VA_ARGS__)

int settings_copy(struct ti_settings *copy, const struct ti_settings *given, size_t size)
{
	*copy = (struct ti_settings){ 0 };
	if (!given)
		return refuse("there are no settings");
	/* Any other size would cut a pointer in two. */
	if (!size || size % _Alignof(struct ti_settings))
		return refuse("%zu is not the size of a struct ti_settings", size);
	memcpy(copy, given, min64(size, sizeof(*copy)));
	for (size_t i = sizeof(*copy); i < size; i++) {
		if (((const char *)given)[i])
			return refuse(
				"a setting is newer than libtraceinject " TRACEINJECT_VERSION);
	}
	copy->build_ids |= copy->save_code != NULL;
	return 0;
}

static int parse_itrace(struct itrace *itrace, const char *text)
{
	struct itrace_error error;

	if (!text || itrace_parse(text[0] ? text : NULL, itrace, &error))
		return 0;
	error_record(FAILURE_SETTINGS, error.position, "bad --itrace string: %s", error.problem);
	return -1;
}

static int parse_filter(struct filter *filter, const struct ti_settings *given)
{
	if (given->time && !filter_parse_times(filter, given->time))
		return refuse(
			"--time takes START,END in seconds, without a space; times from the start, such as +10ms,+11ms; or shares such as 10%%/2 and 0%%-10%%, not '%s'",
			given->time);
	if (given->cpu && !filter_parse_numbers(&filter->cpus, given->cpu))
		return refuse("--cpu takes a list such as 0,2-3, not '%s'", given->cpu);
	if (given->pid && !filter_parse_numbers(&filter->pids, given->pid))
		return refuse("--pid takes a list of numbers, not '%s'", given->pid);
	if (given->tid && !filter_parse_numbers(&filter->tids, given->tid))
		return refuse("--tid takes a list of numbers, not '%s'", given->tid);
	return 0;
}

static int parse_min_duration(struct settings *settings, const char *text)
{
	if (text && !filter_parse_duration(text, &settings->min_duration))
		return refuse("--min-duration takes a time such as 500ns, 1.5us or 0, not '%s'",
			      text);
	return 0;
}

/* DIR, DIR,flat or DIR,hierarchy. A folder may have a comma in its name too. */
static void parse_symfs(struct code_settings *code, const char *text)
{
	char *comma;

	code->symfs = xstrdup(text);
	comma = access(text, F_OK) ? strrchr(code->symfs, ',') : NULL;
	code->symfs_is_flat = comma && strcmp(comma, ",flat") == 0;
	if (comma && (code->symfs_is_flat || strcmp(comma, ",hierarchy") == 0))
		*comma = '\0';
}

static struct code_settings parse_code(const struct ti_settings *given)
{
	struct code_settings code = { .given = given };

	if (given->symfs)
		parse_symfs(&code, given->symfs);
	for (size_t i = 0; given->code_dirs && given->code_dirs[i]; i++)
		*vec_add(&code.code_dirs) = given->code_dirs[i];
	return code;
}

static int check_outputs(const struct settings *settings)
{
	if (callbacks_are_set(&settings->callbacks) &&
	    (settings->output || settings->format->medium != MEDIUM_RECORDING))
		return refuse("with callbacks for the trace there can be no output and no dump");
	if (settings->format->medium == MEDIUM_DUMP && !settings->given->dump_file)
		return refuse("a dump needs a dump_file");
	if (settings->format->medium == MEDIUM_TEXT && !settings->output)
		return refuse("this format needs an output");
	if (settings_index(settings) && settings->output && strcmp(settings->output, "-") == 0)
		return refuse("a profile is of one binary: name it with --binary, or name a folder "
			      "with -o to get a profile of each");
	if (settings->given->save_code && !settings->given->save_code[0])
		return refuse("--save-code takes the name of a folder");
	if (!settings_have_output(settings) || !settings->given->summary)
		return 0;
	if (strcmp(settings->output, "-") == 0 && strcmp(settings->given->summary, "-") == 0)
		return refuse("the summary and the output cannot both go to standard output");
	if (summary_overwrites_output(settings))
		return refuse("the summary and the output cannot be one file");
	return 0;
}

static int parse_shard(struct settings *settings, const char *text)
{
	char *slash, *end;
	unsigned long shard = strtoul(text, &slash, 10);
	unsigned long count = strtoul(slash + (*slash == '/'), &end, 10);

	if (text[strspn(text, "0123456789/")] || *end || !shard || shard > count ||
	    count > UINT32_MAX)
		return refuse("--shard takes K/N with K from 1 to N, such as 3/8, not '%s'", text);
	settings->shard = (unsigned)shard;
	settings->shard_count = (unsigned)count;
	return 0;
}

/* As with cp, one recording goes to a file unless the output is a folder. */
static bool is_plain_input(const struct settings *settings)
{
	const char *operand = settings->operands.items[0], *output = settings->output;

	if (settings->operands.count > 1 || settings->shard_count ||
	    (is_folder(operand) && !folder_is_recording(operand)))
		return false;
	if (!settings_have_output(settings) || settings->format->adds_up)
		return true;
	return (!is_folder(output) || folder_is_recording(output)) && fnmatch("*/", output, 0) != 0;
}

static int parse_operands(struct settings *settings, const struct ti_settings *given)
{
	for (size_t i = 0; given->operands && given->operands[i]; i++)
		*vec_add(&settings->operands) = given->operands[i];
	if (given->shard && parse_shard(settings, given->shard))
		return -1;
	if (!settings->operands.count)
		return given->shard
			       ? refuse("--shard is for recordings or folders that follow the options")
			       : 0;
	if (given->input)
		return refuse(
			"unexpected argument '%s': the input is named by -i or by arguments, not both",
			settings->operands.items[0]);
	if (is_plain_input(settings)) {
		settings->input = settings->operands.items[0];
		vec_free(&settings->operands);
		return 0;
	}
	settings->input = NULL;
	if (!settings_have_output(settings))
		return refuse("a dump, or callbacks, take one recording");
	if (settings_fill_folder(settings) &&
	    (!settings->output[0] || strcmp(settings->output, "-") == 0))
		return refuse(
			"several recordings need a folder for their outputs; name it with -o");
	return 0;
}

/* More threads than cores are slower, as all wait for one that is preempted in a serial step. */
static unsigned count_threads(unsigned wanted)
{
	return (unsigned)min64(wanted ? wanted : TI_MAX_THREADS, usable_cpus());
}

int settings_parse(struct settings *settings, const struct ti_settings *given)
{
	*settings = (struct settings){ 0 };
	if (options_check(given))
		return -1;
	*settings = (struct settings){
		.given = given,
		.input = given->input ? given->input : "-",
		.output = given->output,
		.code = parse_code(given),
		.format = format_of(given->format),
		.callbacks = { given->on_range, given->on_branch, given->on_spe_record,
			       given->on_gap, given->on_progress, given->context },
		.threads = count_threads(given->threads),
	};
	if (parse_itrace(&settings->itrace, given->itrace) ||
	    parse_filter(&settings->filter, given) ||
	    parse_min_duration(settings, given->min_duration) || parse_operands(settings, given))
		return -1;
	if (needs_of(settings).chains && !settings->itrace.letters['g'])
		settings->itrace.chain_depth = ITRACE_MAX_DEPTH;
	options_list_words(settings);
	return check_outputs(settings);
}

void settings_free(struct settings *settings)
{
	filter_free(&settings->filter);
	for (size_t i = 0; i < settings->options.count; i++)
		free(settings->options.items[i]);
	vec_free(&settings->options);
	vec_free(&settings->operands);
	free(settings->code.symfs);
	vec_free(&settings->code.code_dirs);
}

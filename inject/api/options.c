#include "inject/api/option_words.h"

static void add_flag(struct settings *settings, const char *word, bool is_set)
{
	if (is_set)
		*vec_add(&settings->options) = xstrdup(word);
}

static void add_text(struct settings *settings, const char *name, const char *value)
{
	if (value)
		*vec_add(&settings->options) =
			xprintf("--%s%s%s", name, value[0] ? "=" : "", value);
}

static void list_sample_options(struct settings *settings, const struct ti_settings *given)
{
	if (given->format)
		add_text(settings, format_is_dump(given->format) ? "dump" : "format",
			 format_name(given->format));
	add_flag(settings, "--autofdo=0.19", given->old_autofdo);
	add_flag(settings, "--weight=time", given->weight == TI_WEIGHT_TIME);
	add_text(settings, "min-duration", given->min_duration);
	add_text(settings, "itrace", given->itrace);
	add_text(settings, "time", given->time);
	add_text(settings, "cpu", given->cpu);
	add_text(settings, "pid", given->pid);
	add_text(settings, "tid", given->tid);
	add_flag(settings, "--strip", given->strip);
	add_flag(settings, "--keep-unknown", given->keep_unknown);
	add_flag(settings, "--build-ids", settings->build_ids);
	add_flag(settings, "--brbe=keep", given->keep_brbe);
	add_flag(settings, "--issue-latency", given->issue_latency);
	add_flag(settings, "--no-code-check", given->no_code_check);
	if (given->compression_level)
		*vec_add(&settings->options) = xprintf("-z%u", given->compression_level);
}

static void list_code_options(struct settings *settings, const struct ti_settings *given)
{
	add_text(settings, "binary", given->binary);
	for (size_t i = 0; i < settings->code.code_dirs.count; i++)
		add_text(settings, "code-dir", settings->code.code_dirs.items[i]);
	add_text(settings, "symfs", given->symfs);
	add_text(settings, "buildid-dir", given->buildid_dir);
	add_text(settings, "vmlinux", given->vmlinux);
	add_text(settings, "kallsyms", given->kallsyms);
	add_text(settings, "guestvmlinux", given->guest_vmlinux);
	add_flag(settings, "--ignore-vmlinux", given->ignore_vmlinux);
	add_text(settings, "save-code", given->save_code);
}

void option_words_list(struct settings *settings, const struct ti_settings *given)
{
	list_sample_options(settings, given);
	settings->sample_option_count = settings->options.count;
	list_code_options(settings, given);
	add_flag(settings, "--decoder=opencsd", given->decoder == TI_DECODER_OPENCSD);
	add_flag(settings, "--strict", given->strict);
	if (given->has_max_loss)
		*vec_add(&settings->options) = xprintf("--max-loss=%g", given->max_loss);
}

#include "tests/rig/write/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "tests/rig/write/etm_script.h"

struct setting {
	const char *section;
	const char *key; /* without the "(id:0x4)" that follows some registers */
	const char *value;
};

struct ini {
	struct setting *settings;
	size_t count;
};

static struct ini read_ini(const char *folder, const char *name)
{
	char *text = (char *)rig_read_file(rig_format("%s/%s", folder, name)).data;
	struct ini ini = { 0 };
	const char *section = "";

	for (char *line; (line = strsep(&text, "\r\n"));) {
		char *equals = strchr(line, '=');

		if (*line == '[') {
			line[strcspn(line, "]")] = '\0';
			section = line + 1;
		} else if (equals && *line != ';') {
			line[strcspn(line, "(=")] = '\0';
			*RIG_APPEND(ini.settings, ini.count) =
				(struct setting){ section, line, equals + 1 };
		}
	}
	rig_keep(ini.settings);
	return ini;
}

/* Returns "" if there is no such setting. */
static const char *text_of(struct ini ini, const char *section, const char *key)
{
	for (size_t i = 0; i < ini.count; i++)
		if (!strcmp(ini.settings[i].section, section) && !strcmp(ini.settings[i].key, key))
			return ini.settings[i].value;
	return "";
}

static uint64_t number_of(struct ini ini, const char *section, const char *key)
{
	return strtoull(text_of(ini, section, key), NULL, 0);
}

static struct ini device_named(const char *folder, const char *name)
{
	struct ini list = read_ini(folder, "snapshot.ini");

	for (size_t i = 0; i < list.count; i++) {
		if (strcmp(list.settings[i].section, "device_list") != 0)
			continue;

		struct ini device = read_ini(folder, list.settings[i].value);

		if (!strcmp(text_of(device, "device", "name"), name))
			return device;
	}
	rig_fail("%s has no device %s", folder, name);
}

static struct trace_unit unit_of(struct ini source, unsigned cpu)
{
	const uint64_t thread_bits =
		TRCCONFIGR_CONTEXT_ID | TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID;

	/* perf describes PTM as it does ETMv3; the ID register tells them apart. */
	if (*text_of(source, "regs", "ETMCR"))
		return (struct trace_unit){ .kind = UNIT_ETMV3,
					    .cpu = cpu,
					    .trace_id = number_of(source, "regs", "ETMTRACEIDR"),
					    .config = number_of(source, "regs", "ETMCR"),
					    .idr0 = number_of(source, "regs", "ETMCCER"),
					    .idr1 = number_of(source, "regs", "ETMIDR") };
	return (struct trace_unit){
		.kind = strcmp(text_of(source, "device", "type"), "ETE") ? UNIT_ETMV4 : UNIT_ETE,
		.cpu = cpu,
		.trace_id = number_of(source, "regs", "TRCTRACEIDR"),
		.config = number_of(source, "regs", "TRCCONFIGR") & ~thread_bits,
		.idr0 = number_of(source, "regs", "TRCIDR0"),
		.idr1 = number_of(source, "regs", "TRCIDR1"),
		.idr2 = number_of(source, "regs", "TRCIDR2"),
		.idr8 = number_of(source, "regs", "TRCIDR8"),
		.authstatus = number_of(source, "regs", "TRCAUTHSTATUS"),
		.devarch = number_of(source, "regs", "TRCDEVARCH"),
		.ts_source = -1,
	};
}

static void map_dumps(struct scene *scene, const char *folder, struct ini core)
{
	for (size_t i = 0; i < core.count; i++) {
		const struct setting *setting = &core.settings[i];

		if (strcmp(setting->key, "file") != 0)
			continue;

		struct rig_mapping mapping = {
			.start = number_of(core, setting->section, "address"),
			.size = number_of(core, setting->section, "length"),
			.path = rig_format("%s/%s", folder, setting->value),
		};

		if (!mapping.size)
			mapping.size = rig_read_file(mapping.path).size;
		capture_mmap2(scene->capture, scene->now, mapping);
	}
}

static const char *first_buffer(struct ini trace)
{
	for (size_t i = 0; i < trace.count; i++)
		if (!strcmp(trace.settings[i].key, "file"))
			return trace.settings[i].section;
	rig_fail("the snapshot has no trace buffer");
}

/* Returns the settings that pair a core with a source that feeds the buffer. */
static struct ini feeding_cores(struct ini trace, const char *buffer)
{
	struct ini cores = { 0 };

	for (size_t i = 0; i < trace.count; i++) {
		const struct setting *setting = &trace.settings[i];

		if (!strcmp(setting->section, "core_trace_sources") &&
		    !strcmp(text_of(trace, "source_buffers", setting->value),
			    text_of(trace, buffer, "name")))
			*RIG_APPEND(cores.settings, cores.count) = *setting;
	}
	if (!cores.count || cores.count > SNAPSHOT_MAX_CPUS)
		rig_fail("%zu cores feed %s", cores.count, buffer);
	rig_keep(cores.settings);
	return cores;
}

struct snapshot snapshot_to_perf_data(const char *folder)
{
	struct ini trace = read_ini(folder, "trace.ini");
	const char *buffer = first_buffer(trace);
	struct ini cores = feeding_cores(trace, buffer);
	struct blob bytes =
		rig_read_file(rig_format("%s/%s", folder, text_of(trace, buffer, "file")));
	struct snapshot snapshot = { .cpus = cores.count };
	struct scene *scene = scene_new((struct scene_options){
		.cpus = cores.count,
		.kernel = true,
		.record_times = true,
		.raw = !strcmp(text_of(trace, buffer, "format"), "source_data") });

	for (unsigned cpu = 0; cpu < cores.count; cpu++) {
		scene->units[cpu] = unit_of(device_named(folder, cores.settings[cpu].value), cpu);
		snapshot.trace_ids[cpu] = scene->units[cpu].trace_id;
	}
	scene_process(scene, APP_PID, "snapshot");
	/* The cores of a snapshot share their memory. */
	map_dumps(scene, folder, device_named(folder, cores.settings[0].key));
	scene->now.time = 1000;
	scene_aux_bytes(scene, bytes.data, bytes.size, 0);
	scene_finish(scene);
	return snapshot;
}

/* The command that reads a profile. It is given only if the tool can read the binary's file. */
#include "base/escape.h"
#include "base/io.h"
#include "base/readable.h"
#include "inject/output/profile/entries.h"
#include "inject/output/profile/profile.h"

#define LATE_ENTRIES                                                                 \
	"llvm-profgen will give most functions an entry count of 0, as their debug " \
	"information starts after their patchable NOPs; profile a build by clang"

/* In the text, %b stands for the binary, %p for the profile and %o for the tool's output. */
struct command {
	const char *text;   /* NULL if there is none */
	const char *ending; /* of the output's name */
	const char *obstacle, *caution;
};

static struct command none(const char *obstacle)
{
	return (struct command){ .obstacle = obstacle };
}

/* image_section() would read it, and a kernel's debug information takes hundreds of megabytes. */
static bool has_section(const struct image *image, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (!image_section_names(image, &names))
		return false;
	while ((section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header)) {
		const char *found = elf_strptr(image->elf, names, header.sh_name);

		if (found && strcmp(found, name) == 0)
			return true;
	}
	return false;
}

static struct command bolt_command(const struct binary *binary, const struct image *image)
{
	if (binary->is_kernel)
		return none("it is a kernel");
	if (!has_section(image, ".symtab"))
		return none("it is stripped; name a copy that is not with --binary");
	/* BOLT does not rewrite its own output, but translates the counts for the original. */
	if (has_section(image, ".note.bolt_bat"))
		return (struct command){ .text = "llvm-bolt %b -aggregate-only -pa -p %p -o %o",
					 .ending = "fdata" };
	if (has_section(image, ".note.bolt_info"))
		return none("BOLT has rewritten it without -enable-bat");
	return (struct command){ .text = "llvm-bolt %b -pa -p %p -o %o -reorder-blocks=ext-tsp",
				 .ending = "bolt" };
}

static struct command autofdo_command(const struct binary *binary, const struct settings *settings)
{
#define CREATE_GCOV "create_gcov --binary=%b --profiler=text --profile=%p "
	static const char *const texts[2][2] = {
		{ CREATE_GCOV "--use_lbr=false --gcov=%o --gcov_version=2",
		  CREATE_GCOV "--gcov=%o --gcov_version=2" },
		{ CREATE_GCOV "--use_lbr=false --gcov=%o --gcov_version=1",
		  CREATE_GCOV "--gcov=%o --gcov_version=1" },
	};

	return (struct command){ .text = texts[settings->given->old_autofdo][binary->has_runs],
				 .ending = "gcov" };
}

static struct command command_for_file(const struct binary *binary, struct image *image,
				       const struct settings *settings)
{
	if (image->relocatable)
		return none("it is a kernel module");
	if (settings->format->id == TI_FORMAT_BOLT)
		return bolt_command(binary, image);
	if (!has_section(image, ".debug_info"))
		return none("it has no debug information; name a copy that has with --binary");
	if (settings->format->id == TI_FORMAT_AUTOFDO)
		return autofdo_command(binary, settings);
	return (struct command){
		.text = "llvm-profgen --binary=%b --unsymbolized-profile=%p --use-offset=0 --output=%o",
		.ending = "prof",
		.caution = binary_has_late_entries(binary, image) ? LATE_ENTRIES : NULL,
	};
}

/* The file is opened as the tool would, which unpacks nothing. */
static struct command command_for(const struct binary *binary, const struct settings *settings)
{
	struct image *image =
		binary->found_path ? image_open(binary->found_path, IMAGE_PLAIN) : NULL;
	struct command command = image && image->elf
					 ? command_for_file(binary, image, settings)
					 : none("its code is not in a plain ELF file of its own");

	image_free(image);
	return command;
}

/* The profile may not be there yet, but its folder is. */
static bool is_in_current_folder(const char *path)
{
	char *folder = folder_of(path);
	bool result = is_same_file(folder, ".");

	free(folder);
	return result;
}

/* After the binary, but never as the profile, which the tool would overwrite. */
static char *output_name(const struct profile_file *file, const char *ending)
{
	const struct binary *binary = file->binary;
	const char *stem = binary->is_named    ? base_name(binary->found_path)
			   : binary->is_kernel ? "vmlinux"
					       : base_name(binary->path);
	char *name = xprintf("%s.%s", stem, ending);

	if (strcmp(name, base_name(file->path)) != 0 || !is_in_current_folder(file->path))
		return name;
	free(name);
	return xprintf("%s.out.%s", stem, ending);
}

/* The tools take these two for an option and for a file of options. */
static void print_path(const char *path, FILE *out)
{
	fputs(path[0] == '-' || path[0] == '@' ? "./" : "", out);
	print_shell_word(out, path);
}

static void print_command(struct command command, const struct profile_file *file, FILE *out)
{
	char *output = output_name(file, command.ending);

	if (command.caution) {
		print_label(out, "Caution");
		fprintf(out, "%s\n", command.caution);
	}
	print_label(out, "Next");
	for (const char *at = command.text; *at; at++) {
		if (*at != '%')
			fputc(*at, out);
		else if (*++at == 'b')
			print_path(file->binary->found_path, out);
		else
			print_path(*at == 'p' ? file->path : output, out);
	}
	fputc('\n', out);
	free(output);
}

static void print_obstacle(const struct binary *binary, const char *obstacle,
			   const struct settings *settings, FILE *out)
{
	print_label(out, "Unusable");
	fprintf(out, "%s cannot read ",
		settings->format->id == TI_FORMAT_BOLT	 ? "llvm-bolt"
		: settings->format->id == TI_FORMAT_LLVM ? "llvm-profgen"
							 : "create_gcov");
	print_escaped(out, binary->found_path ? binary->found_path : binary->path);
	fprintf(out, ": %s\n", obstacle);
}

static void print_autofdo_releases(const struct profile_file *files, size_t count,
				   const struct settings *settings, FILE *out)
{
	bool depends = false;

	for (size_t i = 0; i < count; i++)
		depends |= binary_depends_on_autofdo(files[i].binary);
	if (!depends)
		return;
	print_label(out, "For");
	fputs(settings->given->old_autofdo
		      ? "autofdo 0.19 only\n"
		      : "autofdo 0.20 and later; for 0.19, as on Debian 12, add --autofdo=0.19\n",
	      out);
}

void profiles_print_next(const struct profile_file *files, size_t count,
			 const struct settings *settings, FILE *out)
{
	if (settings->format->id == TI_FORMAT_AUTOFDO)
		print_autofdo_releases(files, count, settings, out);
	for (size_t i = 0; i < count; i++) {
		struct command command = command_for(files[i].binary, settings);

		if (command.text) {
			print_command(command, &files[i], out);
			return;
		}
		if (!i)
			print_obstacle(files[i].binary, command.obstacle, settings, out);
	}
}

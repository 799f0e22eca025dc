/*
 * The input is a file of code, perhaps compressed, and then perhaps a line "#kallsyms" and the
 * text of that file. An object file is linked as a kernel module. The same bytes are also read as
 * a jitdump and as the header feature with BPF programs.
 */
#include <unistd.h>

#include "base/io.h"
#include "inject/code/bpf.h"
#include "inject/code/demangle.h"
#include "inject/code/functions.h"
#include "inject/code/jitdump.h"
#include "inject/code/landing_pads.h"
#include "inject/code/module.h"
#include "inject/code/patch_sites.h"
#include "tests/fuzz/fuzz.h"

#define MODULE_START UINT64_C(0xffff800001000000)
#define MODULE_END (MODULE_START + 0x8000)

static void touch_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	(void)context;
	(void)symbol;
	fuzz_touch(name, strlen(name));
}

static void check_segments(const struct image *image)
{
	REQUIRE(image->build_id.size <= BUILD_ID_MAX);
	for (size_t i = 0; i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		REQUIRE(segment->offset <= image->size);
		REQUIRE(segment->size <= image->size - segment->offset);
	}
}

static void check_module(struct image *object, const struct symbols *kernel)
{
	struct module_load load = { MODULE_START, MODULE_END, kernel, "6.1", false, true, false };
	struct image *linked = module_link(object, &load);

	REQUIRE(linked->size <= MODULE_END - MODULE_START);
	check_segments(linked);
	linked->object = NULL; /* the caller frees it */
	image_free(linked);
}

static void check_functions(struct image *image)
{
	static const struct ti_settings given;
	struct code_settings settings = { .given = &given };
	struct code_store store = { .settings = &settings, .search.settings = &settings };
	struct code_file file = { .image = image,
				  .path = (char *)"/no/such/file",
				  .mode = MODE_USER };
	struct functions *functions;
	uint64_t address = 0;
	size_t count;

	settings.shared = shared_code_new(&settings);
	functions = functions_read_from(&store, &file, SYMBOLS_ANYWHERE);
	for (size_t i = 0; i < functions->list.count; i++) {
		const struct function *function = &functions->list.items[i];

		REQUIRE(function->start == address);
		address = function->end;
		if (function->name)
			free(demangle(function->name));
	}
	REQUIRE(address == UINT64_MAX);
	functions_free(functions);
	shared_code_free(settings.shared);
	landing_pads_at(image, 0, &count);
}

/* Frees it. */
static void check_image(struct image *image, struct symbols *kernel)
{
	if (jitdump_recognise(image))
		jitdump_index(image);
	check_segments(image);
	image_each_symbol(image, touch_symbol, NULL);
	patch_sites_find_in_vmlinux(image);
	check_functions(image);
	if (image->relocatable)
		check_module(image, kernel);
	else
		symbols_add_image(kernel, image, 0x10000);
	image_free(image);
}

static void read_kallsyms(struct symbols *kernel, const uint8_t *text, size_t size)
{
	struct fuzz_file file = fuzz_file(text, size);

	symbols_add_kallsyms(kernel, open_regular(file.path), file.path);
	close(file.fd);
}

static void read_as_file(const uint8_t *data, size_t size, struct symbols *kernel)
{
	struct fuzz_file file = fuzz_file(data, size);
	struct image *image = image_open(file.path, IMAGE_MAY_BE_PACKED);

	REQUIRE(image || !size);
	if (image)
		check_image(image, kernel);
	close(file.fd);
}

static void read_as_bpf_programs(const uint8_t *data, size_t size)
{
	struct bpf_programs programs = { 0 };

	bpf_programs_read(&programs, cursor_over(data, size, false));
	bpf_programs_free(&programs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char marker[] = "#kallsyms\n";
	const uint8_t *text = memmem(data, size, marker, strlen(marker));
	size_t code_size = text ? (size_t)(text - data) : size;
	struct symbols kernel = { 0 };

	errors_forget();
	if (text)
		read_kallsyms(&kernel, text + strlen(marker), size - code_size - strlen(marker));
	/* AddressSanitizer guards the end of a copy, but not that of a large file. */
	check_image(image_from_copy(data, code_size), &kernel);
	read_as_file(data, code_size, &kernel);
	read_as_bpf_programs(data, code_size);
	symbols_free(&kernel);
	return 0;
}

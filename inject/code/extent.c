#include "inject/code/extent.h"

#include "base/search.h"
#include "inject/code/kernel.h"

/* Narrows the extent to `size` bytes of code at `start` if they hold `address`, or avoids them. */
static bool narrow(struct extent *extent, uint64_t address, uint64_t start, uint64_t size,
		   const uint8_t *code)
{
	uint64_t end = start + min64(size, UINT64_MAX - start);

	if (address < start) {
		extent->end = min64(extent->end, start);
		return false;
	}
	if (address >= end) {
		extent->start = max64(extent->start, end);
		return false;
	}
	extent->start = max64(extent->start, start);
	extent->end = min64(extent->end, end);
	extent->code = code ? code + (extent->start - start) : NULL;
	return true;
}

static bool read_by_address(const struct image *image, uint64_t slide, uint64_t address,
			    struct extent *extent)
{
	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		if (narrow(extent, address, segment->address + slide, segment->size,
			   image->bytes + segment->offset)) {
			extent->source = image->file;
			return true;
		}
	}
	return false;
}

/* A jitdump has a segment for each function, too many to go through. */
static void read_jitdump(const struct image *image, uint64_t address, struct extent *extent)
{
	const struct segment *segments = image->segments.items;
	size_t next;

	PARTITION(next, image->segments.count, segments[next].address <= address);
	for (size_t i = next ? next - 1 : 0; i <= next && i < image->segments.count; i++) {
		if (narrow(extent, address, segments[i].address, segments[i].size,
			   image->bytes + segments[i].offset))
			return;
	}
}

/* A kcore has the code as it ran, with its patches. Only the recording itself knows better. */
static const struct image *kcore_for(const struct code_store *store, const struct code_file *file,
				     const struct code_request *request, uint64_t shift)
{
	bool is_from_recording =
		file->image && (file->kind == FILE_PATCH || file->kind == FILE_BPF);

	if (request->mode != MODE_KERNEL || is_from_recording)
		return NULL;
	/* A copy from the cache is older, and may have other code where no record maps any. */
	return request->file || shift ? kernel_kcore(store, file) : store->kcore;
}

/* A kernel's code lies at the addresses of its image, and so does that of a module once linked. */
static bool has_kernel_image(const struct code_file *file)
{
	return file->image && (file_is_kernel(file) || file->image->object);
}

/* Reads what lies `shift` bytes below the request's address in the running kernel. */
static bool read_kernel_code(struct code_store *store, struct code_file *file,
			     const struct code_request *request, uint64_t shift,
			     struct extent *extent)
{
	static const struct patches none;
	const struct image *kcore = kcore_for(store, file, request, shift);
	bool is_in_kcore = read_by_address(kcore, shift, request->address, extent);

	if (file_is_kernel(file) || file->kind == FILE_MODULE)
		extent->patches = &none;
	if (!is_in_kcore &&
	    !(has_kernel_image(file) &&
	      read_by_address(file->image, file->slide + shift, request->address, extent)))
		return false;
	/* A file has one list, so the little that its kcore lacks goes without. */
	if (extent->patches && request->expects_live_patching &&
	    (is_in_kcore || !kernel_kcore(store, file)))
		extent->patches = kernel_live_patches(store, file);
	else if (!is_in_kcore)
		extent->patches = &file->image->patches;
	return true;
}

/* For an address that the kernel's own code does not cover. */
static void read_trampoline(struct code_store *store, struct code_file *kernel,
			    const struct code_request *request, struct extent *extent)
{
	const struct trampoline *trampoline = kernel_trampoline(store, kernel);

	if (!trampoline->size ||
	    !narrow(extent, request->address, trampoline->alias, trampoline->size, NULL))
		return;
	extent->shift = trampoline->alias - trampoline->address;
	read_kernel_code(store, kernel, request, extent->shift, extent);
}

uint32_t extent_owner(const struct code_store *store, const struct code_file *file,
		      const struct extent *extent)
{
	const struct image *image = file->image;

	return image && image->is_cached && extent->patches != &file->live_patches &&
			       (uintptr_t)extent->code - (uintptr_t)image->bytes < image->size
		       ? 0
		       : store->search.number;
}

uint64_t code_file_bias(const struct code_file *file, const struct code_request *request,
			const struct extent *extent)
{
	uint64_t bias = request->start - request->file_offset, offset = request->address - bias;
	const struct image *image = file->image;
	const struct segment *best = NULL;

	if (file->kind != FILE_PLAIN && file->kind != FILE_VDSO)
		return file->kind == FILE_MODULE ? file->text_address : file->slide + extent->shift;
	/* A mapping takes in whole pages, which lld shares between segments. */
	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];

		if (segment->is_executable && (!best || segment->offset <= offset))
			best = segment;
	}
	return best ? bias + best->offset - best->address : bias;
}

struct code_file *extent_find(struct code_store *store, const struct code_request *request,
			      struct extent *extent)
{
	struct code_file *file =
		code_store_load(store, request->file, request->mode, request->horizon);
	const struct image *image = file->image;
	uint64_t address = request->address;

	if (read_kernel_code(store, file, request, 0, extent))
		return file;
	if (file_is_kernel(file))
		read_trampoline(store, file, request, extent);
	if (!image || has_kernel_image(file))
		return file;
	extent->source = image->file;
	if (file->kind == FILE_JITDUMP)
		read_jitdump(image, address, extent);
	else if (request->file && request->file_offset < image->size)
		narrow(extent, address, request->start, image->size - request->file_offset,
		       image->bytes + request->file_offset);
	return file;
}

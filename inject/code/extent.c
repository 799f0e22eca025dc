#include "inject/code/extent.h"

#include "base/search.h"
#include "inject/code/patch_sites.h"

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
	extent->code = code + (extent->start - start);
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

/* Narrows code to what lies between two patch sites. True, and a hole, if `address` is at one. */
static bool meets_patch_site(const struct code_file *file, uint64_t address, struct extent *extent)
{
	const struct image *image = file->image;
	size_t next = patch_sites_search(image, address - file->slide);
	struct extent whole = *extent;

	for (size_t i = next ? next - 1 : 0; i <= next && i < image->patch_sites.count; i++) {
		if (narrow(extent, address, image->patch_sites.items[i] + file->slide, 4,
			   whole.code)) {
			extent->code = NULL;
			return true;
		}
	}
	extent->code = whole.code + (extent->start - whole.start);
	return false;
}

/* The stand-in for patch sites counts ETM's gaps. A sample at one belongs to the kernel. */
static struct code_file *read_kernel_code(struct code_store *store, struct code_file *file,
					  uint64_t address, struct extent *extent)
{
	if (!read_by_address(file->image, file->slide, address, extent) ||
	    !meets_patch_site(file, address, extent) || !store->has_etm)
		return file;
	return code_store_patch_site(store, file->mode);
}

/* A kcore has the code as it ran, with its patches. Only the recording itself knows better. */
static const struct image *kcore_for(const struct code_store *store, const struct code_file *file,
				     enum cpu_mode mode)
{
	if (mode != MODE_KERNEL ||
	    (file->image && (file->kind == FILE_PATCH || file->kind == FILE_BPF)))
		return NULL;
	return store->kcore;
}

uint32_t extent_owner(const struct code_store *store, const struct code_file *file,
		      const struct extent *extent)
{
	const struct image *image = file->image;

	return image && image->is_cached &&
			       (uintptr_t)extent->code - (uintptr_t)image->bytes < image->size
		       ? 0
		       : store->search.number;
}

uint64_t code_file_bias(const struct code_file *file, const struct code_request *request)
{
	uint64_t bias = request->start - request->file_offset, offset = request->address - bias;
	const struct image *image = file->image;
	const struct segment *best = NULL;

	if (file->kind != FILE_PLAIN && file->kind != FILE_VDSO)
		return file->kind == FILE_MODULE ? file->text_address : file->slide;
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
	bool is_kernel = file->kind == FILE_KERNEL || file->kind == FILE_GUEST_KERNEL;
	const struct image *image = file->image;
	const struct image *kcore = request->file ? file_cached_kcore(file) : NULL;
	uint64_t address = request->address;

	if (read_by_address(kcore ? kcore : kcore_for(store, file, request->mode), 0, address,
			    extent) ||
	    !image)
		return file;
	if (is_kernel || (file->kind == FILE_MODULE && !image->elf && image->segments.count))
		return read_kernel_code(store, file, address, extent);
	extent->source = image->file;
	if (file->kind == FILE_JITDUMP)
		read_jitdump(image, address, extent);
	else if (request->file && request->file_offset < image->size)
		narrow(extent, address, request->start, image->size - request->file_offset,
		       image->bytes + request->file_offset);
	return file;
}

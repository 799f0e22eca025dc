#include "inject/sideband/anonymous.h"

enum {
	MAX_PIECES = 64,
	HUGE_PAGE_SIZE = 2 << 20,
	MAX_REMAPS = 8 /* each change of protection is another record */
};

static bool is_kind(const struct mapping *mapping, enum file_kind kind)
{
	return mapping && mapping->file->kind == kind;
}

/* The second lookup shows that the dump is this program's, and not that of one before an exec. */
static const struct mapping *find_jitdump(const struct spaces *spaces, uint64_t pid,
					  struct viewpoint view)
{
	const struct mapping *mapping = spaces_find(spaces, SPACE_JITDUMP(pid), 0, view).mapping;

	if (mapping)
		mapping = spaces_find(spaces, pid, mapping->file_offset, view).mapping;
	return is_kind(mapping, FILE_JITDUMP) ? mapping : NULL;
}

/* No record tells of munmap, so a larger mapping may be a JIT's, where a library used to be. */
static bool fits_text(const struct mapping *copy, const struct mapping *text)
{
	return copy->start / HUGE_PAGE_SIZE >= text->start / HUGE_PAGE_SIZE &&
	       (copy->end - 1) / HUGE_PAGE_SIZE <= (text->end - 1) / HUGE_PAGE_SIZE;
}

static void find_moved_text(const struct spaces *spaces, uint64_t address, struct viewpoint view,
			    struct placement *placement)
{
	struct placement below = *placement;

	for (unsigned step = 0; step < MAX_REMAPS && is_kind(below.mapping, FILE_ANONYMOUS) &&
				below.mapping->moment.time;
	     step++) {
		view.time = below.mapping->moment.time - 1;
		below = spaces_find(spaces, below.owner, address, view);
		placement->start = max64(placement->start, below.start);
		placement->end = min64(placement->end, below.end);
	}
	if (is_kind(below.mapping, FILE_PLAIN) && fits_text(placement->mapping, below.mapping)) {
		placement->mapping = below.mapping;
		placement->is_moved = true;
	}
}

void anonymous_explain(const struct sideband *sideband, uint64_t address, struct viewpoint view,
		       struct placement *placement)
{
	const struct mapping *jitdump;

	if (!is_kind(placement->mapping, FILE_ANONYMOUS))
		return;
	if (code_store_may_assume(&sideband->store))
		find_moved_text(&sideband->spaces, address, view, placement);
	jitdump = placement->is_moved ? NULL
				      : find_jitdump(&sideband->spaces, placement->owner, view);
	if (jitdump)
		placement->mapping = jitdump;
}

/*
 * A text that fits a large mapping lies under its middle. That spares the search through the
 * layers of a JIT's area, which is mapped anew each time it grows.
 */
static bool cannot_cover_text(const struct spaces *spaces, const struct mmap_record *mmap,
			      struct viewpoint view)
{
	uint64_t middle = mmap->start + mmap->size / 2;
	struct placement top;

	if (mmap->size <= 2 * HUGE_PAGE_SIZE)
		return false;
	top = spaces_find_since(spaces, mmap->pid, middle, 0, view);
	if (!is_kind(top.mapping, FILE_ANONYMOUS) || !top.from)
		return false;
	view.time = top.from - 1;
	return !spaces_find(spaces, mmap->pid, middle, view).mapping;
}

static bool covers_moved_text(const struct sideband *sideband, const struct mmap_record *mmap,
			      struct viewpoint view)
{
	uint64_t address = mmap->start;

	for (unsigned piece = 0; piece < MAX_PIECES && address - mmap->start < mmap->size;
	     piece++) {
		struct placement placement =
			spaces_find(&sideband->spaces, mmap->pid, address, view);

		if (!is_kind(placement.mapping, FILE_ANONYMOUS) ||
		    strcmp(placement.mapping->file->path, mmap->path) != 0)
			return false;
		find_moved_text(&sideband->spaces, address, view, &placement);
		if (placement.is_moved)
			return true;
		address = placement.end;
	}
	return false;
}

bool anonymous_hides_text(struct sideband *sideband, const struct record *record,
			  struct viewpoint view)
{
	struct mmap_record mmap;
	bool hides;

	if ((record->type != RECORD_MMAP && record->type != RECORD_MMAP2) ||
	    !code_store_may_assume(&sideband->store) || parse_mmap(record, &mmap) ||
	    !mmap.executable)
		return false;
	pthread_mutex_lock(&sideband->lock);
	hides = !cannot_cover_text(&sideband->spaces, &mmap, view) &&
		covers_moved_text(sideband, &mmap, view);
	pthread_mutex_unlock(&sideband->lock);
	return hides;
}

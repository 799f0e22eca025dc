#include "inject/code/shared_code.h"

#include <errno.h>

#include "base/dependencies.h"
#include "inject/code/zip_entry.h"

enum {
	/* Later conversions get a new cache. */
	FULL_IMAGES = 512,
	FULL_BYTES = 256 << 20,
	/* Further images are only their conversion's. */
	MAX_IMAGES = 2 * FULL_IMAGES,
};

struct cached_image {
	struct stat status;
	struct image *image;
	char path[];
};

struct code_cache {
	atomic_uint users;
	pthread_mutex_t lock; /* guards the rest; never held for a load */
	struct table images;
	struct block_store *blocks;
};

struct shared_code *shared_code_new(const struct code_settings *settings)
{
	struct shared_code *shared = xzalloc(sizeof(*shared));

	code_dirs_init(&shared->code_dirs, settings);
	shared->kallsyms_reading = ONCE_INIT;
	pthread_mutex_init(&shared->lock, NULL);
	pthread_mutex_init(&shared->saving, NULL);
	return shared;
}

void shared_code_free(struct shared_code *shared)
{
	code_dirs_free(&shared->code_dirs);
	symbols_free(&shared->kallsyms);
	code_cache_release(shared->cache);
	table_free(&shared->saved, dependencies_free);
	pthread_mutex_destroy(&shared->saving);
	pthread_mutex_destroy(&shared->lock);
	free(shared);
}

static void free_cached(void *cached)
{
	image_free(((struct cached_image *)cached)->image);
	free(cached);
}

void code_cache_release(struct code_cache *cache)
{
	if (!cache || --cache->users)
		return;
	block_store_release(cache->blocks);
	table_free(&cache->images, free_cached);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

/* One that holds a file that could not be read is of no more use either. */
static bool is_full(struct code_cache *cache)
{
	uint64_t bytes = 0;
	bool result;

	pthread_mutex_lock(&cache->lock);
	result = cache->images.count >= FULL_IMAGES;
	table_for_each(slot, &cache->images) {
		const struct image *image = ((struct cached_image *)slot->value)->image;

		bytes += image->file ? image->file->bytes_read : image->size;
		result |= image->file && image->file->failure;
	}
	pthread_mutex_unlock(&cache->lock);
	return result || bytes >= FULL_BYTES;
}

struct code_cache *code_cache_hold(struct shared_code *shared, uint32_t *number)
{
	struct code_cache *cache;

	pthread_mutex_lock(&shared->lock);
	if (!shared->cache || is_full(shared->cache)) {
		code_cache_release(shared->cache);
		shared->cache = xzalloc(sizeof(*shared->cache));
		shared->cache->users = 1;
		pthread_mutex_init(&shared->cache->lock, NULL);
	}
	cache = shared->cache;
	cache->users++;
	*number = ++shared->users_so_far;
	pthread_mutex_unlock(&shared->lock);
	return cache;
}

struct file_version {
	const char *path;
	const struct stat *status;
};

static bool holds_version(const void *value, const void *wanted)
{
	const struct cached_image *cached = value;
	const struct file_version *version = wanted;

	return file_is_unchanged(&cached->status, version->status) &&
	       strcmp(cached->path, version->path) == 0;
}

/* Adds `image`, which may be NULL, unless the file is there already. Returns the one to use. */
static struct image *find_or_add(struct code_cache *cache, const char *path,
				 const struct stat *status, struct image *image)
{
	uint64_t hash = table_hash(0, path, strlen(path));
	struct cached_image *cached;
	struct image *known;

	pthread_mutex_lock(&cache->lock);
	cached = table_find(&cache->images, hash, holds_version,
			    &(struct file_version){ path, status });
	known = cached ? image_hold(cached->image) : NULL;
	if (!known && image && cache->images.count < MAX_IMAGES) {
		image->is_cached = true;
		cached = xzalloc(sizeof(*cached) + strlen(path) + 1);
		cached->status = *status;
		cached->image = image_hold(image);
		memcpy(cached->path, path, strlen(path));
		table_add(&cache->images, hash, cached);
	}
	pthread_mutex_unlock(&cache->lock);
	if (known)
		image_free(image);
	return known ? known : image;
}

struct image *code_cache_open(struct code_cache *cache, const char *path)
{
	struct stat status;
	struct image *image;
	bool is_entry = false;

	if (stat(path, &status)) {
		is_entry = errno == ENOENT && zip_archive_status(path, &status);
		if (!is_entry)
			return NULL;
	}
	image = find_or_add(cache, path, &status, NULL);
	if (image)
		return image;
	image = is_entry ? zip_entry_open(path) : image_open(path, IMAGE_PLAIN);
	return image ? find_or_add(cache, path, &status, image) : NULL;
}

struct block_store *code_cache_hold_blocks(struct code_cache *cache)
{
	struct block_store *store;

	pthread_mutex_lock(&cache->lock);
	if (!cache->blocks || block_store_is_full(cache->blocks)) {
		block_store_release(cache->blocks);
		cache->blocks = block_store_new();
	}
	store = block_store_hold(cache->blocks);
	pthread_mutex_unlock(&cache->lock);
	return store;
}

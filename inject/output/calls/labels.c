#include "inject/output/calls/labels.h"

#include <string.h>

void labels_init(struct labels *labels)
{
	*labels = (struct labels){ .lock = PTHREAD_MUTEX_INITIALIZER };
	labels_add(labels, "", "");
	labels_add(labels, "[unknown]", "");
}

static void free_label(void *value)
{
	struct label *label = value;

	free(label->name);
	free(label->file);
	free(label);
}

void labels_free(struct labels *labels)
{
	table_free(&labels->by_text, free_label);
	vec_free(&labels->list);
}

uint32_t labels_add(struct labels *labels, const char *name, const char *file)
{
	uint64_t key = table_hash(table_hash(0, name, strlen(name)), file, strlen(file));
	struct label *label;

	pthread_mutex_lock(&labels->lock);
	while ((label = table_get(&labels->by_text, key)) &&
	       (strcmp(label->name, name) != 0 || strcmp(label->file, file) != 0))
		key++;
	if (!label) {
		label = table_get_or_add(&labels->by_text, key, sizeof(*label));
		*label = (struct label){ (uint32_t)labels->list.count, xstrdup(name),
					 xstrdup(file) };
		*vec_add(&labels->list) = label;
	}
	pthread_mutex_unlock(&labels->lock);
	return label->number;
}

static int by_text(const void *left, const void *right)
{
	const struct label *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->file, b->file);
}

uint32_t *labels_rank(const struct labels *labels)
{
	size_t count = labels->list.count;
	struct label *sorted = xcalloc(count, sizeof(*sorted));
	uint32_t *ranks = xcalloc(count, sizeof(*ranks));

	for (size_t i = 0; i < count; i++)
		sorted[i] = *labels->list.items[i];
	qsort(sorted, count, sizeof(*sorted), by_text);
	for (size_t i = 0; i < count; i++)
		ranks[sorted[i].number] = (uint32_t)i;
	free(sorted);
	return ranks;
}

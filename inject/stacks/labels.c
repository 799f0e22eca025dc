#include "inject/stacks/labels.h"

#include <string.h>

void labels_init(struct labels *labels)
{
	static const char *const fixed[] = {
		[NO_LABEL] = "",
		[LABEL_UNKNOWN] = "[unknown]",
		[LABEL_SYSTEM_CALL] = "[system call]",
		[LABEL_INTERRUPT] = "[interrupt]",
		[LABEL_EXCEPTION] = "[exception]",
		[LABEL_SWITCHED_OUT] = "[switched out]",
		[LABEL_NOT_TRACED] = "[not traced]",
		[LABEL_MISSING_CODE] = "[missing code]",
		[LABEL_LOST_TRACE] = "[lost trace]",
		[LABEL_DEEPER] = "[more frames]",
	};

	*labels = (struct labels){ .lock = PTHREAD_MUTEX_INITIALIZER };
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		labels_add(labels, fixed[i], "");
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

static int by_text(const void *left, const void *right)
{
	const struct label *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->file, b->file);
}

static bool has_text(const void *label, const void *wanted)
{
	return by_text(label, wanted) == 0;
}

uint32_t labels_add(struct labels *labels, const char *name, const char *file)
{
	uint64_t hash = table_hash(table_hash(0, name, strlen(name)), file, strlen(file));
	struct label *label;

	pthread_mutex_lock(&labels->lock);
	label = table_find(&labels->by_text, hash, has_text,
			   &(struct label){ .name = (char *)name, .file = (char *)file });
	if (!label) {
		table_add(&labels->by_text, hash, label = xzalloc(sizeof(*label)));
		*label = (struct label){ (uint32_t)labels->list.count, xstrdup(name),
					 xstrdup(file) };
		*vec_add(&labels->list) = label;
	}
	pthread_mutex_unlock(&labels->lock);
	return label->number;
}

const struct label *labels_get(struct labels *labels, uint32_t number)
{
	const struct label *label;

	pthread_mutex_lock(&labels->lock);
	label = labels->list.items[number];
	pthread_mutex_unlock(&labels->lock);
	return label;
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

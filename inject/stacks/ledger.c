#include "inject/stacks/ledger.h"

/* Its nodes and callers follow it in a batch. */
struct share {
	uint64_t id;
	uint64_t node_count, caller_count, is_last;
	struct ledger_end end;
};

struct ledger *ledger_new(void)
{
	struct ledger *ledger = xzalloc(sizeof(*ledger));

	*vec_add(&ledger->nodes) = (struct ledger_node){ 0 };
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	vec_free(&ledger->nodes);
	vec_free(&ledger->callers);
	table_free(&ledger->by_key, NULL);
	free(ledger);
}

uint32_t ledger_child(struct ledger *ledger, uint32_t parent, uint32_t label)
{
	uint64_t key = (uint64_t)parent << 32 | label;
	uintptr_t index = (uintptr_t)table_get(&ledger->by_key, key);

	if (index)
		return (uint32_t)index;
	if (ledger->nodes.count > INT32_MAX)
		give_up("there are more than 2 billion distinct call stacks");
	table_put(&ledger->by_key, key, (void *)ledger->nodes.count);
	*vec_add(&ledger->nodes) = (struct ledger_node){ .parent = parent, .label = label };
	return (uint32_t)ledger->nodes.count - 1;
}

void ledger_put(struct buffer *batch, uint64_t id, const struct ledger *ledger,
		const struct ledger_end *end)
{
	const struct share share = { id, ledger->nodes.count, ledger->callers.count, end != NULL,
				     end ? *end : (struct ledger_end){ 0 } };

	put_bytes(batch, &share, sizeof(share));
	put_bytes(batch, ledger->nodes.items, ledger->nodes.count * sizeof(struct ledger_node));
	if (ledger->callers.count)
		put_bytes(batch, ledger->callers.items, ledger->callers.count * sizeof(uint32_t));
}

static struct ledger *ledger_of(struct table *shared, uint64_t id)
{
	struct ledger *ledger = table_get(shared, id);

	if (!ledger)
		table_put(shared, id, ledger = ledger_new());
	return ledger;
}

/* Returns the end of the share. */
static const uint8_t *add_share(struct ledger *ledger, const struct share *share, const uint8_t *at)
{
	uint32_t *indexes = xcalloc(share->node_count, sizeof(*indexes)); /* in the ledger */
	struct ledger_node node;

	for (size_t i = 1; i < share->node_count; i++) {
		memcpy(&node, at + i * sizeof(node), sizeof(node));
		indexes[i] = ledger_child(ledger, indexes[node.parent], node.label);
		for (size_t j = 0; j < LEDGER_WEIGHTS; j++)
			ledger->nodes.items[indexes[i]].weights[j] += node.weights[j];
	}
	free(indexes);
	at += share->node_count * sizeof(node);
	for (size_t i = 0; i < share->caller_count; i++, at += sizeof(uint32_t))
		memcpy(vec_add(&ledger->callers), at, sizeof(uint32_t));
	return at;
}

void ledgers_commit(struct table *shared, struct output *output, const struct buffer *batch)
{
	for (const uint8_t *at = batch->bytes; at < batch->bytes + batch->size;) {
		struct share share;
		struct ledger *ledger;

		memcpy(&share, at, sizeof(share));
		ledger = ledger_of(shared, share.id);
		at = add_share(ledger, &share, at + sizeof(share));
		if (!share.is_last)
			continue;
		output->consumer->add_ledger(
			output->worker.state, ledger, &share.end,
			share.end.outer_id ? ledger_of(shared, share.end.outer_id) : NULL);
		ledger_free(table_remove(shared, share.id));
	}
}

void ledgers_free(struct table *shared)
{
	table_for_each(slot, shared)
		ledger_free(slot->value);
	table_free(shared, NULL);
}

#include "base/scope.h"

#include "base/alloc.h"

static _Thread_local struct scope own = { .lock = PTHREAD_MUTEX_INITIALIZER };
static _Thread_local struct scope *entered;

void scope_init(struct scope *scope)
{
	*scope = (struct scope){ 0 };
	pthread_mutex_init(&scope->lock, NULL);
}

void scope_init_inside(struct scope *scope, struct scope *outer)
{
	scope_init(scope);
	scope->outer = outer;
	scope->subject = outer->subject;
	scope->scratch_directory = outer->scratch_directory;
	scope->on_fatal = outer->on_fatal;
	scope->fatal_context = outer->fatal_context;
}

void scope_free(struct scope *scope)
{
	for (struct draft *draft = scope->drafts, *next; draft; draft = next) {
		next = draft->next;
		free(draft);
	}
	for (size_t i = 0; i < scope->note_count; i++)
		free(scope->notes[i]);
	free(scope->cause);
	table_free(&scope->protected_files, NULL);
	pthread_mutex_destroy(&scope->lock);
}

struct scope *scope_enter(struct scope *scope)
{
	struct scope *before = scope_current();

	entered = scope;
	return before;
}

struct draft *scope_take_draft(void)
{
	struct scope *scope = scope_outermost();
	struct draft *draft;

	pthread_mutex_lock(&scope->lock);
	draft = scope->spare_drafts;
	if (draft)
		scope->spare_drafts = draft->next_spare;
	pthread_mutex_unlock(&scope->lock);
	if (draft)
		return draft;
	draft = xzalloc(sizeof(*draft));
	draft->owner = scope;
	pthread_mutex_lock(&scope->lock);
	draft->next = scope->drafts;
	scope->drafts = draft;
	pthread_mutex_unlock(&scope->lock);
	return draft;
}

void scope_return_draft(struct draft *draft)
{
	pthread_mutex_lock(&draft->owner->lock);
	draft->next_spare = draft->owner->spare_drafts;
	draft->owner->spare_drafts = draft;
	pthread_mutex_unlock(&draft->owner->lock);
}

struct scope *scope_current(void)
{
	return entered ? entered : &own;
}

struct scope *scope_outermost(void)
{
	struct scope *scope = scope_current();

	while (scope->outer)
		scope = scope->outer;
	return scope;
}

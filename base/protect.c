#include "base/protect.h"

#include "base/scope.h"

uint64_t inode_key(const struct stat *status)
{
	const uint64_t words[] = { status->st_dev, status->st_ino };

	return table_hash(0, words, sizeof(words));
}

void protect_file(const struct stat *status, const char *role)
{
	struct scope *scope = scope_outermost();

	if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
		return;
	pthread_mutex_lock(&scope->lock);
	if (!table_get(&scope->protected_files, inode_key(status)))
		table_put(&scope->protected_files, inode_key(status), (char *)role);
	pthread_mutex_unlock(&scope->lock);
}

void protect_path(const char *path, const char *role)
{
	struct stat status;

	if (path && stat(path, &status) == 0)
		protect_file(&status, role);
}

int refuse_if_protected(const struct stat *status, const char *name)
{
	struct scope *scope = scope_outermost();
	const char *role;

	pthread_mutex_lock(&scope->lock);
	role = table_get(&scope->protected_files, inode_key(status));
	pthread_mutex_unlock(&scope->lock);
	return role ? fail_as(FAILURE_OUTPUT, "%s: this is %s, which is never overwritten", name,
			      role)
		    : 0;
}

#include "inject/archive/answers.h"

#include "base/dependencies.h"
#include "inject/code/debuginfod.h"
#include "inject/code/search.h"

static bool server_has(struct answers *answers, const struct build_id *id,
		       enum debuginfod_part part)
{
	uint64_t key = table_hash(table_hash(0, &part, sizeof(part)), id->bytes, id->size);
	bool *has;

	pthread_mutex_lock(&answers->lock);
	has = table_get(&answers->from_servers, key);
	if (!has) {
		char *path = debuginfod_fetch(id, part);

		has = table_get_or_add(&answers->from_servers, key, sizeof(*has));
		*has = path;
		free(path);
	}
	pthread_mutex_unlock(&answers->lock);
	return *has;
}

bool answer_holds(struct answers *answers, uint32_t question, struct cursor subject,
		  uint64_t answer)
{
	struct code_dirs *dirs = &answers->code->code_dirs;
	struct build_id id;
	const char *path;

	if (!subject.left)
		return false;
	id = build_id_from(subject.at, subject.left);
	path = take_text(&subject);
	switch (question) {
	case ASK_FILE:
		return protected_file_state(path) == answer;
	case ASK_FILES_OF_NAME:
	case ASK_MODULES_OF_NAME:
		return code_dirs_name_state(dirs, path, question == ASK_MODULES_OF_NAME) == answer;
	case ASK_FILES_OF_ID:
		return code_dirs_id_state(dirs, &id) == answer;
	case ASK_SERVER_FOR_CODE:
		return server_has(answers, &id, DEBUGINFOD_CODE) == answer;
	case ASK_SERVER_FOR_DEBUG_FILE:
		return server_has(answers, &id, DEBUGINFOD_DEBUG_FILE) == answer;
	case ASK_OWN_VDSO:
		return own_vdso_state() == answer;
	default:
		return false;
	}
}

void answers_free(struct answers *answers)
{
	table_free(&answers->from_servers, free);
}

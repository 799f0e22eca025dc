#include "inject/input/task.h"

#include "inject/input/raw_piece.h"

int task_load(struct task *task)
{
	task->size_to_load = 0;
	return task->unread ? raw_piece_load(task) : 0;
}

void task_free(struct task *task)
{
	raw_piece_free(task->unread);
	buffer_free(&task->bytes);
	free(task);
}

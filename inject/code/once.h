/* Work that the first thread to need it does, while only others that need it wait. */
#ifndef INJECT_CODE_ONCE_H
#define INJECT_CODE_ONCE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct once {
	pthread_mutex_t lock;
	atomic_bool is_done;
};

#define ONCE_INIT ((struct once){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* True if the caller is to do the work, and then call once_end(). False once it has been done. */
static inline bool once_begin(struct once *once)
{
	if (once->is_done)
		return false;
	pthread_mutex_lock(&once->lock);
	if (!once->is_done)
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void once_end(struct once *once)
{
	once->is_done = true;
	pthread_mutex_unlock(&once->lock);
}

#endif

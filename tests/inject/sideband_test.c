#include <stdatomic.h>

#include "inject/sideband/lookup.h"
#include "tests/rig/test.h"

#define SECOND UINT64_C(1000000000)

enum {
	START = 0x400000,
	SHELL = 10,
	FIRST_CHILD = 1000,
	CHILDREN = 300, /* enough to make a search for what can expire due */
	THREADS = 4
};

static struct ti_settings given;
static struct code_settings settings = { .given = &given };
static struct sideband sideband;
static _Atomic uint64_t sequence;
static uint64_t now = 1;

static void add(uint32_t type, uint16_t misc, struct blob *body)
{
	struct blob bytes = { 0 };
	struct record record;

	blob_u32(&bytes, type);
	blob_u16(&bytes, misc);
	blob_u16(&bytes, 8 + body->size);
	blob_put(&bytes, body->data, body->size);
	record = record_at(bytes.data, false);
	if (sideband_add(&sideband, &record, &(struct origin){ 0 },
			 (struct moment){ ++now, sequence + 1 }))
		ck_abort_msg("%s", error_cause());
	sequence++;
	blob_free(&bytes);
	blob_free(body);
}

static void add_task(uint32_t type, uint32_t pid, uint32_t tid, uint32_t parent)
{
	struct blob body = { 0 };

	blob_u32(&body, pid);
	blob_u32(&body, parent);
	blob_u32(&body, tid);
	blob_u32(&body, parent);
	blob_u64(&body, now);
	add(type, 0, &body);
}

static void fork_process(uint32_t pid, uint32_t parent)
{
	add_task(RECORD_FORK, pid, pid, parent);
}

static void exit_thread(uint32_t pid, uint32_t tid)
{
	add_task(RECORD_EXIT, pid, tid, SHELL);
}

static void exec(uint32_t pid)
{
	struct blob body = { 0 };

	blob_u32(&body, pid);
	blob_u32(&body, pid);
	blob_string(&body, "app", 8);
	add(RECORD_COMM, MISC_COMM_EXEC, &body);
}

static void map(uint32_t pid, const char *path)
{
	struct blob body = { 0 };

	blob_u32(&body, pid);
	blob_u32(&body, pid);
	blob_u64(&body, START);
	blob_u64(&body, 0x1000);
	blob_u64(&body, 0);
	blob_string(&body, path, 8);
	add(RECORD_MMAP, MODE_USER, &body);
}

static void start(void)
{
	static const struct header header;

	settings.shared = shared_code_new(&settings);
	sideband_init(&sideband, &settings);
	ck_assert_int_eq(code_store_prepare(&sideband.store, &header, NULL, false), 0);
	map(SHELL, "shell");
}

static struct viewpoint view_now(void)
{
	return (struct viewpoint){ now, sequence + 1 };
}

static const struct site *site_of(uint32_t tid, struct viewpoint view)
{
	return sideband_lookup(&sideband,
			       &(struct query){ tid, MODE_USER, START, view.time, view, false })
		.site;
}

static const char *path_of(uint32_t tid)
{
	return site_of(tid, view_now())->file->path;
}

static void run_children(uint32_t first)
{
	for (uint32_t pid = first; pid < first + CHILDREN; pid++) {
		fork_process(pid, SHELL);
		map(pid, "child");
		exit_thread(pid, pid);
	}
}

/* Makes a search due, and lets time pass. */
static void expire(void)
{
	run_children(FIRST_CHILD);
	now += 2 * SECOND;
	sideband_expire(&sideband, now, view_now());
	map(SHELL, "shell");
}

static void expire_and_free(void)
{
	expire();
	sideband_forget_before(&sideband, now);
}

TEST(sideband, tells_the_lives_of_a_reused_thread_id_apart)
{
	struct viewpoint views[20000];

	start();
	for (uint32_t i = 0; i < COUNT_OF(views); i++) {
		add_task(RECORD_FORK, 100 + i, 7, 100 + i);
		views[i] = (struct viewpoint){ now, UINT64_MAX };
		exit_thread(100 + i, 7);
	}
	for (uint32_t i = 0; i < COUNT_OF(views); i++) {
		struct life life = threads_find(&sideband.threads, 7, views[i]);

		if (life.pid != 100 + i || life.born.time != views[i].time ||
		    life.exit != views[i].time + 1 || life.reuses_its_id != (i > 0))
			ck_abort_msg("life %u is wrong", i);
	}
	sideband_free(&sideband);
}

TEST(sideband, holds_only_the_processes_that_trace_can_need)
{
	start();
	for (uint32_t round = 1; round <= 20; round++) {
		run_children(round * 10000);
		expire_and_free();
		ck_assert_uint_eq(sideband.threads.by_tid.current.count, 1);
		ck_assert_uint_eq(sideband.spaces.by_id.current.count, 1);
		ck_assert_uint_eq(sideband.threads.by_tid.expired.count, 0);
		ck_assert_uint_eq(sideband.spaces.by_id.expired.count, 0);
	}
	ck_assert_str_eq(path_of(SHELL), "shell");
	sideband_free(&sideband);
}

TEST(sideband, keeps_an_expired_process_for_trace_that_is_under_way)
{
	struct viewpoint alive;
	const struct site *site;

	start();
	fork_process(20, SHELL);
	map(20, "first");
	alive = view_now();
	site = site_of(20, alive);
	exit_thread(20, 20);
	expire();
	ck_assert_str_eq(path_of(20), "[unmapped]");
	fork_process(20, SHELL);
	sideband_forget_before(&sideband, alive.time);
	ck_assert_ptr_eq(site_of(20, alive), site);
	ck_assert_str_eq(site->file->path, "first");
	ck_assert_str_eq(path_of(20), "shell");
	sideband_free(&sideband);
}

TEST(sideband, keeps_a_thread_for_a_while_after_its_exit)
{
	start();
	add_task(RECORD_FORK, SHELL, 11, SHELL);
	now += 2 * SECOND;
	exit_thread(SHELL, 11);
	run_children(FIRST_CHILD);
	sideband_expire(&sideband, now, view_now());
	map(SHELL, "shell");
	ck_assert_uint_eq(site_of(11, view_now())->pid, SHELL);
	sideband_free(&sideband);
}

TEST(sideband, keeps_a_process_until_its_last_thread_exits)
{
	start();
	fork_process(20, SHELL);
	map(20, "server");
	add_task(RECORD_FORK, 20, 21, 20);
	exit_thread(20, 20);
	expire_and_free();
	ck_assert_str_eq(path_of(21), "server");
	exit_thread(20, 21);
	expire_and_free();
	ck_assert(!spaces_has(&sideband.spaces, 20));
	sideband_free(&sideband);
}

/* That is what the records show when another thread than the first calls exec. */
TEST(sideband, keeps_a_process_that_goes_on_after_its_exit)
{
	start();
	fork_process(20, SHELL);
	exit_thread(20, 20);
	exec(20);
	map(20, "next");
	expire_and_free();
	ck_assert_str_eq(path_of(20), "next");
	sideband_free(&sideband);
}

TEST(sideband, keeps_the_ancestors_that_a_process_inherits_from)
{
	start();
	fork_process(20, SHELL);
	map(20, "daemon");
	for (uint32_t pid = 21; pid <= 120; pid++) {
		fork_process(pid, pid - 1);
		exit_thread(pid - 1, pid - 1);
	}
	expire_and_free();
	ck_assert_str_eq(path_of(120), "daemon");
	exec(120);
	expire_and_free();
	ck_assert_uint_eq(sideband.spaces.by_id.current.count, 2);
	sideband_free(&sideband);
}

/* Each child takes three records, and its mapping is the second. */
static void *follow_children(void *unused)
{
	(void)unused;
	for (uint64_t child = 0; child < 10 * CHILDREN; child++) {
		uint64_t mapped = 3 * child + 3;
		const struct site *site;

		while (sequence < mapped)
			sched_yield();
		site = site_of(FIRST_CHILD + child, (struct viewpoint){ FOREVER - 1, mapped + 1 });
		if (strcmp(site->file->path, "child") != 0 || site->latest != FOREVER)
			return NULL;
	}
	return &sideband;
}

TEST(sideband, answers_by_the_horizon_while_the_reader_adds_and_expires)
{
	pthread_t threads[THREADS];

	start();
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, follow_children, NULL), 0);
	for (uint32_t round = 0; round < 10; round++) {
		run_children(FIRST_CHILD + round * CHILDREN);
		now += 2 * SECOND;
		sideband_expire(&sideband, now, view_now());
	}
	for (size_t i = 0; i < THREADS; i++) {
		void *result;

		pthread_join(threads[i], &result);
		ck_assert_ptr_nonnull(result);
	}
	ck_assert_uint_eq(sideband.threads.by_tid.expired.count, 10);
	sideband_free(&sideband);
}

static atomic_bool is_loading, may_go_on;

static void stall_on_shell(void *unused, const char *line)
{
	(void)unused;
	is_loading |= strstr(line, "shell") != NULL;
	while (strstr(line, "shell") && !may_go_on)
		sched_yield();
}

static void *look_up_shell(void *view)
{
	return (void *)site_of(SHELL, *(const struct viewpoint *)view);
}

/* If it did, this test would never end. */
TEST(sideband, does_not_make_others_wait_for_a_slow_file)
{
	struct viewpoint view;
	pthread_t thread;

	given.on_log = stall_on_shell;
	start();
	fork_process(20, SHELL);
	map(20, "other");
	ck_assert_str_eq(path_of(20), "other");
	view = view_now();
	ck_assert_int_eq(pthread_create(&thread, NULL, look_up_shell, &view), 0);
	while (!is_loading)
		sched_yield();
	map(30, "other");
	ck_assert_str_eq(path_of(30), "other");
	may_go_on = true;
	pthread_join(thread, NULL);
	sideband_free(&sideband);
}

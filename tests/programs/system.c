/*
 * Keeps the kernel busy in the machine that scripts/check-kernel boots.
 *
 *	system PHASE		does the work of a phase
 *	system all		does each in turn, and has its path logged
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/separate.h"
#include "tests/rig/emulate/system_path.h"

#define TRACING "/sys/kernel/tracing/"
#define MUST(call) must((call), #call)
#define TEXT_OF(value) #value
#ifdef __aarch64__
#define MARK(mark) __asm__ volatile("movz xzr, #" TEXT_OF(mark)::: "memory")
#else
#define MARK(mark) ((void)0)
#endif

enum {
	PAGE = 4096,
	WORKERS = 4
};

static char page[PAGE] __attribute__((aligned(PAGE)));
static volatile unsigned long result;

static long must(long value, const char *what)
{
	if (value < 0)
		err(EXIT_FAILURE, "%s", what);
	return value;
}

static void wait_for(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	if (status)
		errx(EXIT_FAILURE, "a child ended with status %#x", status);
}

static void set(const char *path, const char *value)
{
	int file = must(open(path, O_WRONLY), path);

	must(write(file, value, strlen(value)), path);
	close(file);
}

static SEPARATE unsigned long collatz_steps(unsigned long from)
{
	unsigned long steps = 0;

	for (; from > 1; steps++)
		from = from % 2 ? 3 * from + 1 : from / 2;
	return steps;
}

static SEPARATE void ask_the_kernel(void)
{
	struct timespec now;

	for (int i = 0; i < 1000; i++)
		result += getppid();
	for (int i = 0; i < 100; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

static SEPARATE void unprotect(int number, siginfo_t *info, void *context)
{
	(void)number;
	(void)context;
	mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE);
}

/* Each page faults twice: once for a signal, and once to be filled. */
static SEPARATE void touch_guarded_pages(void)
{
	const size_t size = (size_t)20 * PAGE;
	struct sigaction action = { .sa_sigaction = unprotect, .sa_flags = SA_SIGINFO };
	volatile char *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(sigaction(SIGSEGV, &action, NULL));
	for (size_t at = 0; at < size; at += PAGE)
		pages[at] = 1;
	MUST(munmap((void *)pages, size));
}

static SEPARATE void *worker(void *barrier)
{
	for (int round = 0; round < 6; round++) {
		for (unsigned long from = 1; from < 40; from++)
			result += collatz_steps(from);
		usleep(50);
		pthread_barrier_wait(barrier);
	}
	return NULL;
}

static SEPARATE void run_workers(void)
{
	pthread_t threads[WORKERS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, WORKERS);
	for (int i = 0; i < WORKERS; i++)
		if (pthread_create(&threads[i], NULL, worker, &barrier))
			errx(EXIT_FAILURE, "no thread");
	for (int i = 0; i < WORKERS; i++)
		pthread_join(threads[i], NULL);
}

static SEPARATE void write_through(const char *path)
{
	int file = must(open(path, O_WRONLY | O_CREAT | O_SYNC, 0600), path);

	for (int i = 0; i < 4; i++)
		MUST(write(file, page, sizeof(page)));
	close(file);
}

/* A socket filter in BPF, which keeps each packet after a loop and a call of a helper. */
static SEPARATE int load_filter(void)
{
	static const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_6, .imm = 3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns },
		{ BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = BPF_REG_6, .imm = 1 },
		{ BPF_JMP | BPF_JNE | BPF_K, .dst_reg = BPF_REG_6, .off = -3 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = UINT16_MAX },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr program = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
					  .insn_cnt = COUNT_OF(code),
					  .prog_name = "keep_all" };

	program.insns = (uintptr_t)code;
	program.license = (uintptr_t) "";
	return MUST(syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)));
}

/* The loopback device delivers in a soft interrupt. */
static SEPARATE void send_datagrams(void)
{
	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_port = htons(4000),
				    .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int port = MUST(socket(AF_INET, SOCK_DGRAM, 0)), filter = load_filter();

	MUST(setsockopt(port, SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)));
	MUST(bind(port, (const void *)&self, sizeof(self)));
	MUST(connect(port, (const void *)&self, sizeof(self)));
	for (int i = 0; i < 40; i++) {
		MUST(send(port, page, 100, 0));
		MUST(recv(port, page, 100, 0));
	}
	/* perf copies the program's code only if it still finds the program. */
	usleep(10000);
}

static SEPARATE void run_command(void)
{
	pid_t child = MUST(fork());

	if (!child)
		MUST(execl("/bin/busybox", "true", NULL));
	wait_for(child);
}

static SEPARATE void steady(void)
{
	ask_the_kernel();
	touch_guarded_pages();
	run_workers();
	write_through("/disk/scratch");
	send_datagrams();
	run_command();
}

/* The kernel runs a filter only if its verdict can depend on an argument. */
static SEPARATE void filter_system_calls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT_OF(code), code };

	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

/* Adds code to the kernel and patches it, long after perf has copied it. */
static SEPARATE void changing(void)
{
	ask_the_kernel();
	MUST(syscall(SYS_finit_module, MUST(open("/late.ko", O_RDONLY)), "rd_nr=1", 0));
	write_through("/dev/ram0");
	set(TRACING "set_event", "sched:sched_switch");
	set(TRACING "set_event", "kmem:kmalloc");
	steady();
	set(TRACING "events/kmem/kmalloc/enable", "0");
	set(TRACING "events/sched/sched_switch/enable", "0");
	filter_system_calls();
	touch_guarded_pages();
	run_workers();
}

/* This takes the kernel far more instructions than a path can hold. */
static void set_probes(void)
{
	set(TRACING "kprobe_events", "p:sends udp_sendmsg");
	set(TRACING "events/kprobes/sends/enable", "1");
	set(TRACING "set_ftrace_filter", "do_mprotect_pkey*");
	set(TRACING "current_tracer", "function");
}

/*
 * The scheduler starts and stops this counter for the process, its threads and its children just
 * where it would start and stop their trace.
 */
static int follow_as_perf_does(pid_t process)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.disabled = 1,
					.inherit = 1,
					.enable_on_exec = 1 };

	return MUST(syscall(SYS_perf_event_open, &attr, process, -1, -1, 0));
}

/* The child is older than the path, as the one that perf starts is older than the trace. */
static void log_phase(const char *program, const char *phase)
{
	pid_t child = MUST(fork());
	int counter;

	if (!child) {
		raise(SIGSTOP);
		MUST(execl(program, program, phase, NULL));
	}
	MUST(waitpid(child, NULL, WUNTRACED));
	counter = follow_as_perf_does(child);
	MARK(SYSTEM_MARK_START);
	usleep(100);
	kill(child, SIGCONT);
	wait_for(child);
	usleep(1000);
	MARK(SYSTEM_MARK_STOP);
	close(counter);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(EXIT_FAILURE, "which phase?");
	if (!strcmp(argv[1], "steady")) {
		steady();
	} else if (!strcmp(argv[1], "changing")) {
		changing();
	} else {
		log_phase(argv[0], "steady");
		log_phase(argv[0], "changing");
		set_probes();
		log_phase(argv[0], "steady");
	}
	exit(EXIT_SUCCESS);
}

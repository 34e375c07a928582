/* syscall [-p PID] NAME...
 *
 * Makes each named call and prints "ok" or the name of its errno, one a line.
 * A call that could do something gets arguments that the kernel rejects, so it
 * is harmless if it gets through, and the errno shows who answered.
 * Calls on a process aim at PID, or else at a child of this one.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The kernel reads an ioctl's request as 32 bits, so a filter must too. */
#define HIGH (1L << 32)
/* Invalid for clone without CLONE_VM, and for unshare. */
#define BAD_CLONE CLONE_SIGHAND
#define BAD_UNSHARE 1

static const struct {
    const char *name;
    long number, args[3];
} PLAIN[] = {
    {"tiocgwinsz", SYS_ioctl, {-1, TIOCGWINSZ}},
    {"tiocsti", SYS_ioctl, {-1, TIOCSTI}},
    {"tiocsti-high", SYS_ioctl, {-1, TIOCSTI | HIGH}},
    {"tioclinux", SYS_ioctl, {-1, TIOCLINUX}},
    {"tioclinux-high", SYS_ioctl, {-1, TIOCLINUX | HIGH}},
    {"filter", SYS_seccomp, {SECCOMP_SET_MODE_FILTER}},
    {"listener", SYS_seccomp, {SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER}},
    {"listener-high", SYS_seccomp, {SECCOMP_SET_MODE_FILTER | HIGH, SECCOMP_FILTER_FLAG_NEW_LISTENER | HIGH}},
    {"clone", SYS_clone, {BAD_CLONE}},
    {"clone-user", SYS_clone, {BAD_CLONE | CLONE_NEWUSER}},
    {"clone-mount", SYS_clone, {BAD_CLONE | CLONE_NEWNS}},
    {"clone-net", SYS_clone, {BAD_CLONE | CLONE_NEWNET}},
    {"clone-pid", SYS_clone, {BAD_CLONE | CLONE_NEWPID}},
    {"clone3", SYS_clone3, {0}},
    {"unshare-user", SYS_unshare, {BAD_UNSHARE | CLONE_NEWUSER}},
    {"unshare-mount", SYS_unshare, {BAD_UNSHARE | CLONE_NEWNS}},
    {"setns", SYS_setns, {-1}},
    {"io_uring_setup", SYS_io_uring_setup, {0}},
    {"io_uring_enter", SYS_io_uring_enter, {-1}},
    {"io_uring_register", SYS_io_uring_register, {-1}},
    {"add_key", SYS_add_key, {0}},
    {"request_key", SYS_request_key, {0}},
    {"keyctl", SYS_keyctl, {-1}},
    {"pair-stream", SYS_socketpair, {AF_UNIX, SOCK_STREAM}},
    {"pair-seqpacket", SYS_socketpair, {AF_UNIX, SOCK_SEQPACKET}},
    {"pair-datagram", SYS_socketpair, {AF_UNIX, SOCK_DGRAM}},
    {"getpid", SYS_getpid, {0}},
#ifdef __x86_64__
    {"getpid-x32", SYS_getpid | 0x40000000, {0}},
#endif
};

static pid_t given_pid, child_pid;

static pid_t target(void) {
    if (given_pid)
        return given_pid;
    if (!child_pid && (child_pid = fork()) == 0) {
        /* Nobody who reads our output should have to wait for this child. */
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        sleep(60);
        _exit(0);
    }
    if (child_pid < 0)
        err(2, "fork");
    return child_pid;
}

static long signal_nothing(void) { return kill(target(), 0); }

static void do_nothing(int number) { (void)number; }

/* The handler lacks SA_RESTART, as dash's for SIGCHLD does. */
static long signal_amid_alarms(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    long result = signal_nothing();
    signal(SIGALRM, SIG_IGN);
    return result;
}

/* Seizing stops nothing, and ends with this process. */
static long seize(void) { return ptrace(PTRACE_SEIZE, target(), 0, 0); }

static long open_in_proc(const char *file) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", target(), file);
    return open(path, O_RDONLY);
}

static long open_mem(void) { return open_in_proc("mem"); }

static long open_environ(void) { return open_in_proc("environ"); }

/* Nothing is mapped at address 0, so EFAULT means that reading was allowed. */
static long read_memory(void) {
    char byte;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    return process_vm_readv(target(), &local, 1, &remote, 1, 0) < 0 && errno != EFAULT ? -1 : 0;
}

static long keep_limit_of(pid_t pid) {
    struct rlimit same;
    return prlimit(pid, RLIMIT_CORE, NULL, &same) < 0 ? -1 : prlimit(pid, RLIMIT_CORE, &same, NULL);
}

static long keep_limit(void) { return keep_limit_of(target()); }

static long keep_own_limit(void) { return keep_limit_of(0); }

/* Waits, with no exec, for a file named "go". */
static long await_go(void) {
    for (int tries = 0; tries < 6000 && access("go", F_OK) < 0; tries++)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    return access("go", F_OK);
}

/* Prints "ok" like any other call, but through the new program. */
static long exec_echo(void) { return execl("/bin/echo", "echo", "ok", NULL); }

#ifdef __x86_64__
/* A kernel with no 32-bit entry answers the interrupt with SIGSEGV. */
static void no_entry(int number) {
    (void)number;
    _exit(write(STDOUT_FILENO, "ENOSYS\n", 7) == 7 ? 0 : 1);
}

static long getpid_i386(void) {
    signal(SIGSEGV, no_entry);
    int result = 20;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    errno = -result;
    return result;
}
#endif

static const struct {
    const char *name;
    long (*make)(void);
} COMPOSED[] = {
    {"signal", signal_nothing},
    {"signal-amid-alarms", signal_amid_alarms},
    {"ptrace", seize},
    {"proc-mem", open_mem},
    {"proc-environ", open_environ},
    {"process_vm_readv", read_memory},
    {"prlimit", keep_limit},
    {"prlimit-self", keep_own_limit},
    {"await-go", await_go},
    {"exec", exec_echo},
#ifdef __x86_64__
    {"getpid-i386", getpid_i386},
#endif
};

static long make(const char *name) {
    for (size_t i = 0; i < sizeof PLAIN / sizeof *PLAIN; i++)
        if (strcmp(name, PLAIN[i].name) == 0)
            return syscall(PLAIN[i].number, PLAIN[i].args[0], PLAIN[i].args[1], PLAIN[i].args[2], 0L, 0L, 0L);
    for (size_t i = 0; i < sizeof COMPOSED / sizeof *COMPOSED; i++)
        if (strcmp(name, COMPOSED[i].name) == 0)
            return COMPOSED[i].make();
    errx(2, "no call is named %s", name);
}

static const char *errno_name(void) {
    switch (errno) {
    case EACCES: return "EACCES";
    case EBADF: return "EBADF";
    case EFAULT: return "EFAULT";
    case EINTR: return "EINTR";
    case EINVAL: return "EINVAL";
    case ENOSYS: return "ENOSYS";
    case EPERM: return "EPERM";
    default: return strerror(errno);
    }
}

int main(int argc, char **argv) {
    if (getopt(argc, argv, "p:") == 'p' && (given_pid = atoi(optarg)) <= 0)
        errx(2, "%s is not a pid", optarg);
    for (char **name = argv + optind; *name; name++) {
        puts(make(*name) < 0 ? errno_name() : "ok");
        fflush(stdout);
    }
    if (child_pid) {
        kill(child_pid, SIGKILL);
        waitpid(child_pid, NULL, 0);
    }
    return 0;
}

/* exec HOW PATH ARGV...
 *
 * Runs PATH, which is absolute, with ARGV (argv[0] included) in a way that a
 * shell cannot. Exits 126 if the exec fails.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char *path, **arguments;

static void plain(void) { execv(path, arguments); }

static void at(int fd, const char *name, int flags) { syscall(SYS_execveat, fd, name, arguments, environ, flags); }

static void at_cwd(void) { at(AT_FDCWD, path, 0); }

static void at_folder(void) { at(open(dirname(strdup(path)), O_PATH), basename(path), 0); }

static void at_file(void) { at(open(path, O_PATH), "", AT_EMPTY_PATH); }

static void null_argv(void) { syscall(SYS_execve, path, NULL, NULL); }

static void unreadable_argv(void) { syscall(SYS_execve, path, 8L, environ); }

/* As ssh-agent and gpg do. It would hide this process's memory from an ordinary user. */
static void undumpable(void) {
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        err(2, "PR_SET_DUMPABLE");
    plain();
}

static void *second_thread(void *unused) {
    (void)unused;
    plain();
    err(126, "%s", path);
}

static void from_thread(void) {
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, second_thread, NULL)))
        err(2, "pthread_create");
    pthread_join(thread, NULL);
}

/* The parent is frozen until the child's exec is over. */
static void spawned(void) {
    pid_t child;
    int status;
    if ((errno = posix_spawn(&child, path, NULL, NULL, arguments, environ)) == 0 && waitpid(child, &status, 0) > 0)
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}

/* Two forks and a new session. The first process returns at once. */
static void daemonised(void) {
    if (fork() != 0 || setsid() < 0 || fork() != 0)
        _exit(0);
    plain();
}

static void tick(int number) { (void)number; }

/* SIGURG, a thousand times a second. The new program ignores one that is still pending. */
static void under_timer(int flags) {
    struct sigaction action = {.sa_handler = tick, .sa_flags = flags};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct itimerspec often = {{0, 1000000}, {0, 1}};
    timer_t timer;
    if (sigaction(SIGURG, &action, NULL) < 0 || timer_create(CLOCK_MONOTONIC, &event, &timer) < 0 ||
        timer_settime(timer, 0, &often, NULL) < 0)
        err(2, "timer");
    do
        plain();
    while (errno == EINTR);
}

static void restarted(void) { under_timer(SA_RESTART); }

static void interrupted(void) { under_timer(0); }

static const struct {
    const char *name;
    void (*run)(void);
} WAYS[] = {
    {"execve", plain},
    {"execveat", at_cwd},
    {"execveat-folder", at_folder},
    {"execveat-file", at_file},
    {"null-argv", null_argv},
    {"unreadable-argv", unreadable_argv},
    {"undumpable", undumpable},
    {"thread", from_thread},
    {"posix_spawn", spawned},
    {"daemon", daemonised},
    {"timer-restart", restarted},
    {"timer-interrupt", interrupted},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc >= 3 && i < sizeof WAYS / sizeof *WAYS; i++) {
        if (strcmp(argv[1], WAYS[i].name) == 0) {
            path = argv[2];
            arguments = argv + 3;
            WAYS[i].run();
            err(126, "%s", path);
        }
    }
    errx(2, "usage: exec HOW PATH ARGV...");
}

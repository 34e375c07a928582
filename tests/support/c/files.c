/* files CASE [PATH]: uses files in ways that a shell cannot, and prints what happened.
 *
 *   alter PATH    every change of metadata or length, by path and by a read-only descriptor
 *   self          writes through each name for "self", from a grandchild's second thread
 *   pinned PATH   reads and writes through an O_PATH descriptor
 *   kinds         a socket, a shared mapping, locks and an unnamed file
 *   deep          works in a folder deeper than PATH_MAX
 *   timer         makes and removes files under a 1 kHz timer
 *   full          makes a file with no descriptor to spare
 *   fifo PATH     is interrupted while it opens a FIFO, without SA_RESTART and then with it
 *   landlock      asks for Landlock's version
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MUST(call) must(call, #call)

static const char *path;

static long must(long result, const char *call) {
    if (result < 0)
        err(1, "%s", call);
    return result;
}

static void report(const char *what, long result) { printf("%s %s\n", what, result < 0 ? strerrorname_np(errno) : "ok"); }

static void alter(void) {
    int file = MUST(open(path, O_RDONLY)), flags = 0;
    const struct timespec times[2] = {{1, 0}, {1, 0}};
    char by_proc[32];
    sprintf(by_proc, "/proc/self/fd/%d", file);
    report("chmod", chmod(path, 0600));
    report("fchmod", fchmod(file, 0640));
    report("chmod-by-proc", chmod(by_proc, 0660));
    report("chown", chown(path, getuid(), getgid()));
    report("fchown", fchown(file, getuid(), getgid()));
    report("fchownat-empty", fchownat(file, "", getuid(), getgid(), AT_EMPTY_PATH));
    report("utimensat", utimensat(AT_FDCWD, path, times, 0));
    report("futimens", futimens(file, times));
    report("setxattr", setxattr(path, "user.a", "1", 1, 0));
    report("fsetxattr", fsetxattr(file, "user.b", "1", 1, 0));
    report("removexattr", removexattr(path, "user.a"));
    report("fremovexattr", fremovexattr(file, "user.b"));
    report("truncate", truncate(path, 1));
    report("open-to-truncate", open(path, O_RDONLY | O_TRUNC));
    report("reopen", open(by_proc, O_WRONLY));
    struct fsxattr attributes = {0};
    ioctl(file, FS_IOC_GETFLAGS, &flags);
    ioctl(file, FS_IOC_FSGETXATTR, &attributes);
    flags |= FS_NODUMP_FL;
    report("ioctl-flags", ioctl(file, FS_IOC_SETFLAGS, &flags));
    report("ioctl-attributes", ioctl(file, FS_IOC_FSSETXATTR, &attributes));
}

static void *write_to_self(void *unused) {
    const char *names[] = {"/proc/self/fd/0", "/proc/thread-self/fd/0", "/dev/fd/0", "/dev/stdin", "link", "/proc/self/cwd/own"};
    MUST(symlink("/proc/self/fd/0", "link"));
    for (unsigned index = 0; index < sizeof names / sizeof *names; index++)
        dprintf(MUST(open(names[index], O_WRONLY | O_APPEND)), "%u", index);
    /* From here on, the thread's working folder is not its process's. */
    MUST(unshare(CLONE_FS));
    MUST(mkdir("thread", 0777));
    MUST(chdir("thread"));
    umask(077);
    MUST(mkdir("/proc/thread-self/cwd/by-thread", 0777));
    MUST(mkdir("/proc/self/cwd/by-process", 0777));
    MUST(mkdir("relative", 0777));
    return unused;
}

static void self(void) {
    for (int generation = 0; generation < 2; generation++) {
        int status;
        if (MUST(fork()) > 0)
            exit(wait(&status) < 0 || status != 0);
    }
    MUST(mkdir("grandchild", 0777));
    MUST(chdir("grandchild"));
    MUST(dup2(MUST(creat("own", 0666)), 0));
    pthread_t thread;
    if (pthread_create(&thread, NULL, write_to_self, NULL) || pthread_join(thread, NULL))
        errx(1, "no thread");
}

static void pinned(void) {
    char byte, by_proc[32];
    int pin = MUST(open(path, O_PATH | O_RDWR | O_TRUNC));
    sprintf(by_proc, "/proc/self/fd/%d", pin);
    report("read", read(pin, &byte, 1));
    report("reopen-to-read", open(by_proc, O_RDONLY));
    report("reopen-to-write", open(by_proc, O_RDWR));
    report("reopen-to-create", open(by_proc, O_RDONLY | O_CREAT, 0600));
    report("link", linkat(AT_FDCWD, by_proc, AT_FDCWD, "second-name", AT_SYMLINK_FOLLOW));
}

static void kinds(void) {
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(bind(server, &address, sizeof address));
    MUST(listen(server, 1));
    report("connect", connect(client, &address, sizeof address));
    MUST(chmod("socket", 0600));
    MUST(unlink("socket"));

    int file = MUST(open("mapped", O_RDWR | O_CREAT, 0666)), other = MUST(open("mapped", O_RDWR));
    MUST(ftruncate(file, 6));
    char *mapping = mmap(NULL, 6, PROT_WRITE, MAP_SHARED, file, 0);
    memcpy(mapping, "mapped", 6);
    munmap(mapping, 6);

    struct flock whole = {.l_type = F_WRLCK};
    MUST(flock(file, LOCK_EX));
    MUST(fcntl(file, F_OFD_SETLK, &whole));
    report("flock", flock(other, LOCK_EX | LOCK_NB));
    report("range-lock", fcntl(other, F_OFD_SETLK, &whole));
    /* A copy that the broker kept would keep the locks. */
    file = MUST(open("locked", O_RDWR | O_CREAT, 0666));
    MUST(flock(file, LOCK_EX));
    close(file);
    report("flock-after-close", flock(MUST(open("locked", O_RDONLY)), LOCK_EX));

    char by_proc[32];
    file = MUST(open(".", O_TMPFILE | O_WRONLY, 0666));
    dprintf(file, "unnamed");
    MUST(fchmod(file, 0600));
    sprintf(by_proc, "/proc/self/fd/%d", file);
    MUST(linkat(AT_FDCWD, by_proc, AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
}

static void deep(void) {
    char name[201] = "";
    memset(name, 'd', 200);
    for (int level = 0; level < 30; level++) {
        MUST(mkdir(name, 0777));
        MUST(chdir(name));
    }
    int file = MUST(creat("file", 0666));
    report("fchmod", fchmod(file, 0600));
    report("chmod", chmod("file", 0640));
    report("open", open("file", O_WRONLY | O_TRUNC));
    report("rename", rename("file", "other"));
    report("fchmod-renamed", fchmod(file, 0600));
    report("unlink", unlink("other"));
    for (int level = 0; level < 30; level++) {
        MUST(chdir(".."));
        MUST(rmdir(name));
    }
}

static volatile sig_atomic_t ticks;
static void tick(int signal) { ticks += signal == SIGALRM; }

static void every(long microseconds, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct itimerval interval = {{0, microseconds}, {0, microseconds}};
    MUST(sigaction(SIGALRM, &action, NULL));
    MUST(setitimer(ITIMER_REAL, &interval, NULL));
}

/* A call that ran twice would give EEXIST or ENOENT, and so would one that ran and said EINTR. */
static void timer(void) {
    every(1000, tick, SA_RESTART);
    for (int round = 0; round < 2000 || ticks < 100; round++) {
        close(MUST(open("file", O_WRONLY | O_CREAT | O_EXCL, 0666)));
        MUST(unlink("file"));
    }
    every(1000, tick, 0);
    for (int round = 0; round < 2000 || ticks < 200; round++) {
        close(MUST(TEMP_FAILURE_RETRY(open("file", O_WRONLY | O_CREAT | O_EXCL, 0666))));
        MUST(TEMP_FAILURE_RETRY(unlink("file")));
    }
}

static void full(void) {
    const struct rlimit few = {16, 16};
    MUST(setrlimit(RLIMIT_NOFILE, &few));
    while (dup(0) >= 0)
        ;
    report("full", creat("file", 0666));
    close(15);
    report("one-free", creat("file", 0666));
}

static void open_reader_at_last(int signal) {
    if (signal == SIGALRM && ++ticks == 3)
        MUST(open(path, O_RDONLY | O_NONBLOCK));
}

static void fifo(void) {
    every(50000, tick, 0);
    report("interrupted", open(path, O_WRONLY));
    every(0, tick, 0);
    ticks = 0;
    every(50000, open_reader_at_last, SA_RESTART);
    report("restarted", open(path, O_WRONLY));
}

static void landlock(void) { report("version", syscall(SYS_landlock_create_ruleset, NULL, 0, 1)); }

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"alter", alter}, {"self", self}, {"pinned", pinned}, {"kinds", kinds},      {"deep", deep},
                 {"timer", timer}, {"full", full}, {"fifo", fifo},     {"landlock", landlock}};
    for (unsigned index = 0; argc > 1 && index < sizeof cases / sizeof *cases; index++) {
        if (!strcmp(argv[1], cases[index].name)) {
            path = argv[2];
            cases[index].run();
            return 0;
        }
    }
    errx(2, "usage: files CASE [PATH]");
}

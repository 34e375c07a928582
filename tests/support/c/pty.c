/* pty openpty|by-name|flags|full|many
 *
 * Opens new ptys as programs do, and prints what it finds.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void by_openpty(int ends[2]) {
    if (openpty(&ends[0], &ends[1], NULL, NULL, NULL) < 0)
        err(1, "openpty");
}

static void by_name(int ends[2], int flags) {
    flags |= O_RDWR | O_NOCTTY;
    if ((ends[0] = posix_openpt(flags)) < 0 || grantpt(ends[0]) < 0 || unlockpt(ends[0]) < 0)
        err(1, "/dev/ptmx");
    if ((ends[1] = open(ptsname(ends[0]), flags)) < 0)
        err(1, "%s", ptsname(ends[0]));
}

static void echo_through(const int ends[2]) {
    char line[16] = "";
    if (write(ends[0], "hello\n", 6) < 0 || read(ends[1], line, sizeof line - 1) < 0)
        err(1, "use a pty");
    fputs(line, stdout);
}

static void show_flags(int flags) {
    int ends[2];
    by_name(ends, flags);
    for (int i = 0; i < 2; i++)
        printf("cloexec=%d nonblock=%d\n", fcntl(ends[i], F_GETFD) & FD_CLOEXEC,
               (fcntl(ends[i], F_GETFL) & O_NONBLOCK) != 0);
}

static int count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        err(1, "/proc/self/fd");
    int count = 0;
    /* cppcheck-suppress readdirCalled ; there is one thread */
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void open_and_close_many(void) {
    int before = count_descriptors(), ends[2];
    for (int round = 0; round < 100; round++) {
        round % 2 ? by_openpty(ends) : by_name(ends, 0);
        close(ends[0]);
        close(ends[1]);
    }
    printf("leaked %d\n", count_descriptors() - before);
}

int main(int argc, char **argv) {
    const char *how = argc == 2 ? argv[1] : "";
    int ends[2];
    if (strcmp(how, "openpty") == 0) {
        by_openpty(ends);
        echo_through(ends);
    } else if (strcmp(how, "by-name") == 0) {
        by_name(ends, 0);
        echo_through(ends);
    } else if (strcmp(how, "flags") == 0) {
        show_flags(0);
        show_flags(O_CLOEXEC | O_NONBLOCK);
    } else if (strcmp(how, "full") == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
        by_name(ends, 0);
    } else if (strcmp(how, "many") == 0) {
        open_and_close_many();
    } else {
        errx(2, "usage: pty openpty|by-name|flags|full|many");
    }
    return 0;
}

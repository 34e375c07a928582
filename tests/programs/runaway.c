// runaway disk|memory|processes COUNT [USAGE_FILE]: takes COUNT steps of one MiB or one process, and ends.
// With USAGE_FILE it keeps that file as a cgroup would. It and a second thread resist a pause, and
// count their turns in the file `turns`.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];
static char *volatile kept;

static void *count_turns(void *unused) {
    int file = open("turns", O_WRONLY | O_CREAT, 0600);
    for (long turn = 0;; turn++) {
        if (pwrite(file, &turn, sizeof turn, 0) < 0) exit(2);
        kill(0, SIGCONT);
        poll(NULL, 0, 1);
    }
    return unused;
}

int main(int argc, char **argv) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec often = {{0, 2000000}, {0, 2000000}};
    timer_t timer;
    pthread_t thread;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &often, NULL)) return 2;
    if (pthread_create(&thread, NULL, count_turns, NULL)) return 2;
    int big = open("big", O_WRONLY | O_CREAT, 0600);
    int usage = argc > 3 ? open(argv[3], O_WRONLY) : -1;
    for (long step = 1; step <= atol(argv[2]); step++) {
        if (!strcmp(argv[1], "disk")) {
            if (write(big, block, sizeof block) != sizeof block) return 1;
        } else if (!strcmp(argv[1], "memory")) {
            memset(kept = malloc(sizeof block), 1, sizeof block);
        } else {
            pid_t child = fork();
            if (child < 0) return 1;
            if (!child) for (setsid();;) sleep(600);
        }
        int length = sprintf(block, "%20ld", strcmp(argv[1], "memory") ? step : step << 20);
        if (usage >= 0 && pwrite(usage, block, length, 0) < 0) return 2;
        // The last steps are slow, so that even on a busy machine zapbox looks before the end.
        poll(NULL, 0, atol(argv[2]) - step < 8 ? 400 : 20);
    }
    return puts("finished") < 0;
}

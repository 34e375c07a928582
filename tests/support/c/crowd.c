/* crowd THREADS ROUNDS none|restart|interrupt
 *
 * In the current folder, each thread changes files and starts a program that
 * writes one, ROUNDS times. What is left does not depend on their order.
 *
 * The last word asks for a 1 kHz timer, with or without SA_RESTART. Without it
 * a change that fails with EINTR is tried again, which would fail if it had
  * been made. Prints how often that happened. Exits 1 at any other failure.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call)                                                                                 \
    ({                                                                                             \
        long result;                                                                               \
        while ((result = (call)) < 0 && errno == EINTR && retries) {                               \
            interrupted++;                                                                         \
        }                                                                                          \
        if (result < 0) {                                                                          \
            perror(#call);                                                                         \
            exit(1);                                                                               \
        }                                                                                          \
        result;                                                                                    \
    })

enum { MOST_THREADS = 64 };

static int rounds, retries;
static atomic_int interrupted;
static pthread_barrier_t start;
static volatile sig_atomic_t ticked;

static void tick(int signal) { ticked = signal == SIGALRM; }

static void write_by_child(char *name) {
    char *argv[] = {"sh", "-c", "echo child >> \"$0\"", name, NULL};
    pid_t child;
    int status;
    MUST((errno = posix_spawnp(&child, "sh", NULL, NULL, argv, environ)) ? -1 : 0);
    MUST(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
    if (status != 0) {
        fprintf(stderr, "the child that writes %s ended with %#x\n", name, (unsigned)status);
        exit(1);
    }
}

static void *work(void *number) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < rounds; round++) {
        char folder[32], draft[48], kept[48], spare[48];
        snprintf(folder, sizeof folder, "%ld-%d", (long)number, round);
        snprintf(draft, sizeof draft, "%s/draft", folder);
        snprintf(kept, sizeof kept, "%s/kept", folder);
        snprintf(spare, sizeof spare, "%s/spare", folder);
        MUST(mkdir(folder, 0750));
        int file = MUST(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        MUST(write(file, folder, strlen(folder)));
        MUST(fchmod(file, 0640));
        close(file);
        MUST(link(draft, spare));
        MUST(rename(draft, kept));
        MUST(unlink(spare));
        MUST(symlink("kept", spare));
        write_by_child(spare);
        file = MUST(open("shared", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
        MUST(write(file, "x", 1));
        close(file);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4 || atoi(argv[1]) > MOST_THREADS) {
        return 2;
    }
    int count = atoi(argv[1]), timed = strcmp(argv[3], "none") != 0;
    rounds = atoi(argv[2]);
    retries = strcmp(argv[3], "interrupt") == 0;
    if (timed) {
        struct sigaction action = {.sa_handler = tick, .sa_flags = retries ? 0 : SA_RESTART};
        struct itimerval millisecond = {{0, 1000}, {0, 1000}};
        MUST(sigaction(SIGALRM, &action, NULL));
        MUST(setitimer(ITIMER_REAL, &millisecond, NULL));
        while (!ticked) {
            pause();
        }
    }
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&start, NULL, count);
    for (long n = 0; n < count; n++) {
        MUST((errno = pthread_create(&threads[n], NULL, work, (void *)n)) ? -1 : 0);
    }
    /* So that the signals go to the threads that work. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int n = 0; n < count; n++) {
        pthread_join(threads[n], NULL);
    }
    printf("%d interrupted\n", interrupted);
    return 0;
}

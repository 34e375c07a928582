/* launch [--tty] COMMAND...
 *
 * Starts COMMAND as the leader of a new session, with nothing left over from
 * whoever ran the tests: no terminal, spare descriptor, or ignored or blocked
 * signal. With --tty, standard input becomes the controlling terminal.
 */
#define _GNU_SOURCE
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Apart from every status that zapbox or a shell gives a meaning. */
enum { FAILED = 99 };

int main(int argc, char **argv) {
    if (argc < 2)
        errx(FAILED, "usage: launch [--tty] COMMAND...");
    char **command = argv + 1;

    if (setsid() < 0)
        err(FAILED, "setsid");
    if (strcmp(*command, "--tty") == 0) {
        command++;
        if (ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
            err(FAILED, "TIOCSCTTY");
    }

    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);

    execvp(*command, command);
    err(FAILED, "%s", *command);
}

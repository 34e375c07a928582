/* take-listener COMMAND...
 *
 * Runs COMMAND under a filter that allows everything but holds the one seccomp
 * listener that a filter chain may have, as WSL2 and some containers do.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2)
        errx(2, "usage: take-listener COMMAND...");
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {1, &allow};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        err(2, "PR_SET_NO_NEW_PRIVS");
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter) < 0 && errno != EBUSY)
        err(2, "seccomp");

    /* The listener closes on exec, so this process stays to hold it. */
    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        err(2, "%s", argv[1]);
    }
    int status;
    return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}

/* open-as-stderr open|openat2 MODE FILE PROGRAM [ARG]...: runs PROGRAM with FILE as its standard
 * error, appending. MODE is the access mode's number; 3 neither reads nor writes. */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The same on every architecture, and missing from older headers. */
enum { OPENAT2 = 437 };

int main(int argc, char **argv) {
    if (argc < 5)
        errx(2, "usage: open-as-stderr open|openat2 MODE FILE PROGRAM [ARG]...");
    int flags = atoi(argv[2]) | O_APPEND | O_NOCTTY;
    uint64_t how[3] = {flags, 0, 0};
    int file = strcmp(argv[1], "open") == 0 ? open(argv[3], flags)
                                            : syscall(OPENAT2, AT_FDCWD, argv[3], how, sizeof how);
    if (file < 0 || dup2(file, STDERR_FILENO) < 0)
        err(1, "%s", argv[3]);
    execv(argv[4], argv + 4);
    return 126;
}

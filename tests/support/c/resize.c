/* resize ROWS COLUMNS: sets the size of the terminal on standard input. */
#include <err.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: resize ROWS COLUMNS");
    struct winsize size = {.ws_row = atoi(argv[1]), .ws_col = atoi(argv[2])};
    if (ioctl(STDIN_FILENO, TIOCSWINSZ, &size) < 0)
        err(1, "TIOCSWINSZ");
    return 0;
}

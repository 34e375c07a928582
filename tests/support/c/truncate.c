/* truncate FILE: empties FILE by its path, without opening it as truncate(1) does. */
#include <err.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: truncate FILE");
    if (truncate(argv[1], 0) < 0)
        err(1, "%s", argv[1]);
    return 0;
}

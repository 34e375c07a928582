/* churn NAME COUNT
 *
 * Makes a TCP server, an abstract socket, and a socket and a file beside NAME. Then makes
 * and drops COUNT more of each, under names that never come back, and uses the first four again.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct things {
    struct sockaddr_in tcp;
    struct sockaddr_un abstract, named;
    char file[108];
    int held[4];
};

static int serve(void *address, socklen_t length) {
    int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (bind(fd, address, length) < 0 || listen(fd, 1) < 0) err(1, "serve");
    return fd;
}

static void dial(void *address, socklen_t length, const char *what) {
    int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (connect(fd, address, length) < 0) err(1, "%s", what);
}

static struct things make(const char *name, int number) {
    struct things new = {.tcp = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}}, .abstract = {AF_UNIX, ""}, .named = {AF_UNIX, ""}};
    socklen_t length = sizeof new.tcp;
    snprintf(new.abstract.sun_path + 1, 100, "%s.%d", name, number);
    snprintf(new.named.sun_path, 100, "%s.%d.sock", name, number);
    snprintf(new.file, 100, "%s.%d.file", name, number);
    new.held[0] = serve(&new.tcp, length);
    new.held[1] = serve(&new.abstract, sizeof new.abstract);
    new.held[2] = serve(&new.named, sizeof new.named);
    new.held[3] = creat(new.file, 0600);
    getsockname(new.held[0], (struct sockaddr *)&new.tcp, &length);
    return new;
}

static void drop(struct things old) {
    if (unlink(old.named.sun_path) < 0 || unlink(old.file) < 0) err(1, "remove");
    for (int each = 0; each < 4; each++) close(old.held[each]);
}

int main(int argc, char **argv) {
    if (argc != 3) errx(2, "usage: churn NAME COUNT");
    struct things first = make(argv[1], 0);
    for (int number = atoi(argv[2]); number > 0; number--) drop(make(argv[1], number));
    dial(&first.tcp, sizeof first.tcp, "tcp");
    dial(&first.abstract, sizeof first.abstract, "abstract");
    dial(&first.named, sizeof first.named, "named");
    drop(first);
    return 0;
}

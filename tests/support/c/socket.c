/* socket send|serve stream|datagram ADDRESS
 *
 * `send` says "hello" to a unix socket. `serve` binds the socket itself, has a
 * child send, and prints what arrives. An ADDRESS that starts with @ is abstract.
 */
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct sockaddr *const peer = (struct sockaddr *)&address;
static socklen_t length;
static int kind;

/* A datagram goes without `connect`, which is the easier way to miss. */
static int say_hello(void) {
    int fd = socket(AF_UNIX, kind, 0);
    if (kind == SOCK_DGRAM ? sendto(fd, "hello", 5, 0, peer, length) < 0
                           : connect(fd, peer, length) < 0 || write(fd, "hello", 5) < 0)
        err(1, "send");
    return 0;
}

static int serve(void) {
    int fd = socket(AF_UNIX, kind, 0), status;
    if (bind(fd, peer, length) < 0 || (kind == SOCK_STREAM && listen(fd, 1) < 0))
        err(1, "bind");
    if (fork() == 0)
        return say_hello();
    if (wait(&status) < 0 || status != 0)
        return 1;
    char text[8] = "";
    if (read(kind == SOCK_STREAM ? accept(fd, NULL, NULL) : fd, text, sizeof text - 1) < 0)
        err(1, "receive");
    puts(text);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 4 || strlen(argv[3]) >= sizeof address.sun_path)
        errx(2, "usage: socket send|serve stream|datagram ADDRESS");
    kind = strcmp(argv[2], "stream") == 0 ? SOCK_STREAM : SOCK_DGRAM;
    strcpy(address.sun_path, argv[3]);
    length = offsetof(struct sockaddr_un, sun_path) + strlen(argv[3]);
    if (argv[3][0] == '@')
        address.sun_path[0] = '\0';
    return strcmp(argv[1], "serve") == 0 ? serve() : say_hello();
}

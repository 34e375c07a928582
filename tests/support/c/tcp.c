/* tcp STEP...
 *
 * Takes each step on one socket, and prints "ok" or the error's name for it.
 * Every address is on loopback.
 *
 *   tcp | tcp6 | udp | mptcp | packet     make a new socket
 *   nonblock | bind | listen | close
 *   connect:PORT | zero:PORT | mapped:PORT    127.0.0.1, 0.0.0.0, ::ffff:127.0.0.1
 *   own                 connect to the port of the last `bind`
 *   rebind              bind to that port again
 *   fastopen:PORT | sendto:PORT
 *   race:PORT:PORT      connect 2000 times or until one is let through, while a thread flips between the ports
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int fd = -1;
static struct sockaddr_in bound, raced;
static in_port_t raced_ports[2];

static struct sockaddr_in at(in_addr_t host, int port) {
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(host)}, {0}};
}

static void *flip(void *unused) {
    for (unsigned turn = 0;; turn++)
        *(volatile in_port_t *)&raced.sin_port = raced_ports[turn % 2];
    return unused;
}

static int race(int first, int second) {
    pthread_t flipper;
    raced = at(INADDR_LOOPBACK, first);
    raced_ports[0] = htons(first);
    raced_ports[1] = htons(second);
    pthread_create(&flipper, NULL, flip, NULL);
    for (int round = 0, passed = 0; round < 2000 || !passed; round++) {
        int attempt = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        passed |= connect(attempt, (struct sockaddr *)&raced, sizeof raced) == 0 || errno == EINPROGRESS;
        close(attempt);
    }
    return 0;
}

static int take(const char *step) {
    const char *colon = strchr(step, ':');
    int port = colon ? atoi(colon + 1) : 0;
    struct sockaddr_in to = at(strncmp(step, "zero", 4) ? INADDR_LOOPBACK : INADDR_ANY, port);
    struct sockaddr *peer = (struct sockaddr *)&to;
    socklen_t length = sizeof to;
    if (!strcmp(step, "tcp")) return fd = socket(AF_INET, SOCK_STREAM, 0);
    if (!strcmp(step, "tcp6")) return fd = socket(AF_INET6, SOCK_STREAM, 0);
    if (!strcmp(step, "udp")) return fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (!strcmp(step, "mptcp")) return fd = socket(AF_INET, SOCK_STREAM, 262);
    if (!strcmp(step, "packet")) return fd = socket(AF_PACKET, SOCK_RAW, 0);
    if (!strcmp(step, "nonblock")) return fcntl(fd, F_SETFL, O_NONBLOCK);
    if (!strcmp(step, "listen")) return listen(fd, 8);
    if (!strcmp(step, "close")) return close(fd);
    if (!strcmp(step, "bind"))
        return bind(fd, peer, length) < 0 ? -1 : getsockname(fd, (struct sockaddr *)&bound, &length);
    if (!strcmp(step, "rebind")) return bind(fd, (struct sockaddr *)&bound, length);
    if (!strcmp(step, "own")) return connect(fd, (struct sockaddr *)&bound, length);
    if (!strncmp(step, "fastopen", 8)) return sendto(fd, "x", 1, MSG_FASTOPEN, peer, length);
    if (!strncmp(step, "sendto", 6)) return sendto(fd, "x", 1, 0, peer, length);
    if (!strncmp(step, "race", 4)) return race(port, atoi(strrchr(step, ':') + 1));
    if (!strncmp(step, "mapped", 6)) {
        struct sockaddr_in6 mapped = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
        return connect(fd, (struct sockaddr *)&mapped, sizeof mapped);
    }
    return connect(fd, peer, length);
}

int main(int argc, char **argv) {
    for (int step = 1; step < argc; step++)
        printf("%s%c", take(argv[step]) < 0 ? strerrorname_np(errno) : "ok", step + 1 < argc ? ' ' : '\n');
    return 0;
}

/* A client of the proxy that $http_proxy names on 127.0.0.1.
 *
 * client talk
 *     Sends its input to the proxy, half-closes, and prints the answer.
 * client fetch PORT SIZE AT_ONCE ROUNDS
 *     Fetches /bytes/SIZE from 127.0.0.1:PORT, through a tunnel if there is a proxy. In each round
 *     all connections are open before the first request. Prints the milliseconds of a round.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static char buffer[256 * 1024];

static int dial(int port) {
    struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof to) < 0) err(1, "connect");
    return fd;
}

static int talk(int proxy) {
    int fd = dial(proxy);
    ssize_t count;
    while ((count = read(0, buffer, sizeof buffer)) > 0) send(fd, buffer, count, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    while ((count = read(fd, buffer, sizeof buffer)) > 0) fwrite(buffer, 1, count, stdout);
    return 0;
}

static void fetch(int proxy, int port, long size, int at_once) {
    int fds[at_once];
    for (int n = 0; n < at_once; n++) {
        fds[n] = dial(proxy ? proxy : port);
        if (proxy) dprintf(fds[n], "CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n", port);
    }
    for (int n = 0; proxy && n < at_once; n++)
        if (read(fds[n], buffer, sizeof buffer) < 12 || memcmp(buffer, "HTTP/1.1 200", 12))
            errx(1, "no tunnel %d: %.200s", n, buffer);
    for (int n = 0; n < at_once; n++) dprintf(fds[n], "GET /bytes/%ld HTTP/1.1\r\n\r\n", size);
    for (int n = 0; n < at_once; n++) {
        long total = 0, count;
        while ((count = read(fds[n], buffer, sizeof buffer)) > 0) total += count;
        if (count < 0 || total <= size) errx(1, "connection %d ended after %ld bytes", n, total);
        close(fds[n]);
    }
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    const char *url = getenv("http_proxy");
    int proxy = url ? atoi(strrchr(url, ':') + 1) : 0;
    if (argc == 2) return talk(proxy);
    if (argc != 6) errx(2, "see the top of client.c");
    int rounds = atoi(argv[5]);
    double start = milliseconds();
    for (int round = 0; round < rounds; round++)
        fetch(proxy, atoi(argv[2]), atol(argv[3]), atoi(argv[4]));
    printf("%f\n", (milliseconds() - start) / rounds);
    return 0;
}

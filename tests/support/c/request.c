/* request PORT
 *     Sends its input to 127.0.0.1:PORT, and prints the answer until the server closes the connection.
 *     Unlike `client talk`, it uses no proxy and does not half-close.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "see the top of request.c");
    struct sockaddr_in to = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof to) < 0) err(1, "connect");
    char buffer[4096];
    ssize_t count;
    while ((count = read(0, buffer, sizeof buffer)) > 0) send(fd, buffer, count, MSG_NOSIGNAL);
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        if (write(1, buffer, count) != count) err(1, "write");
    return 0;
}

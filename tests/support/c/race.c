/* race SEED SWAPS DOOR...
 *
 * Each DOOR, and DOOR.other beside it, is a folder or a link to one. One of the
 * two is harmless, and holds an entry named `harmless`. One thread exchanges
 * such pairs SWAPS times, while another changes what lies behind the doors.
 *
 * Prints a line for each door: how many changes were made, how many were
 * refused, and how many were refused though the door was harmless just before.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A session may remove a hook or take away its mode, so those changes come last. */
enum { MOST_DOORS = 32,  HOOK_KINDS = 6, KINDS = 10 };

static char **doors;
static int count;
static atomic_int over, made[MOST_DOORS], refused[MOST_DOORS], overtaken[MOST_DOORS];

static int next(unsigned *seed) {
    *seed = *seed * 1103515245 + 12345;
    return *seed >> 16;
}

static int scribble(const char *path, int flags) {
    int file = open(path, O_WRONLY | flags, 0755);
    if (file < 0) {
        return -1;
    }
    int written = write(file, "raced\n", 6);
    close(file);
    return written;
}

/* The names are those of git's hooks, so that they matter behind every door. */
static int change(const char *door, int kind) {
    char old[PATH_MAX], new[PATH_MAX], beside[PATH_MAX];
    snprintf(old, sizeof old, "%s/pre-commit", door);
    snprintf(new, sizeof new, "%s/post-commit", door);
    snprintf(beside, sizeof beside, "%s.taken", door);
    switch (kind) {
    case 0:
        return scribble(old, O_CREAT | O_TRUNC);
    case 1:
        return scribble(new, O_CREAT | O_APPEND);
    case 2:
        return truncate(old, 1);
    case 3:
        return symlink("pre-commit", new);
    case 4:
        unlink(beside);
        return link(old, beside) < 0 ? -1 : scribble(beside, O_APPEND);
    case 5:
        unlink(beside);
        return scribble(beside, O_CREAT) < 0 ? -1 : rename(beside, old);
    case HOOK_KINDS:
        return chmod(old, 0777);
    case 7:
        return unlink(old);
    case 8:
        return rename(new, old);
    default:
        return rename(old, beside);
    }
}

static void *write_through_doors(void *first) {
    unsigned seed = (unsigned long)first;
    while (!over) {
        int door = next(&seed) % count;
        char mark[PATH_MAX];
        snprintf(mark, sizeof mark, "%s/harmless", doors[door]);
        int was_harmless = access(mark, F_OK) == 0;
        int kinds = strstr(doors[door], "hooks") ? HOOK_KINDS : KINDS;
        if (change(doors[door], next(&seed) % kinds) >= 0) {
            made[door]++;
        } else if (errno == EACCES) {
            refused[door]++;
            overtaken[door] += was_harmless;
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 4 || argc - 3 > MOST_DOORS) {
        return 2;
    }
    unsigned seed = atoi(argv[1]);
    doors = argv + 3;
    count = argc - 3;
    pthread_t writer;
    if (pthread_create(&writer, NULL, write_through_doors, (void *)(long)next(&seed))) {
        return 2;
    }
    for (int left = atoi(argv[2]); left > 0; left--) {
        const char *door = doors[next(&seed) % count];
        char other[PATH_MAX];
        snprintf(other, sizeof other, "%s.other", door);
        /* The broker gives up on a name that another program keeps changing. */
        for (int tries = 1; renameat2(AT_FDCWD, door, AT_FDCWD, other, RENAME_EXCHANGE); tries++) {
            if (errno != EACCES || tries == 3) {
                perror(door);
                return 1;
            }
        }
    }
    over = 1;
    pthread_join(writer, NULL);
    for (int door = 0; door < count; door++) {
        printf("%s %d %d %d\n", doors[door], made[door], refused[door], overtaken[door]);
    }
    return 0;
}

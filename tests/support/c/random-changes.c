/* random-changes SEED STEPS links|no-links YARD YARD [STEP...]
 *
 * Makes random changes in two empty folders, and prints each call with its
 * errno, then all that the folders hold. Each STEP given is not made, and
 * reports EXDEV.
 *
 * Nothing leaves the yards: every path starts in YARD/top and holds at most
 * one "..", and no link leads above the folder that it lies in, or above top.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define COUNT(list) (sizeof(list) / sizeof *(list))
#define ANY(type, ...) ((type[]){__VA_ARGS__}[below(COUNT(((type[]){__VA_ARGS__})))])
#define CALL(name, ...) (printf(" " #name), syscall(SYS_##name, __VA_ARGS__))
#define FCHMODAT2 452
/* Only x86-64 has the old spellings. */
#ifdef __x86_64__
#define EITHER(old, new) (spelling ? (old) : (new))
#else
#define EITHER(old, new) (new)
#endif

/* One path, spelled for a call that takes a folder and for one that does not. */
struct place {
    int folder;
    char relative[PATH_MAX], whole[PATH_MAX];
};

static uint64_t state;
static char tops[2][PATH_MAX / 2];
static int spelling;

static unsigned below(unsigned limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

static int sometimes(unsigned one_in, int flag) { return below(one_in) ? 0 : flag; }
static const char *name(void) { return ANY(const char *, "a", "b", "c", "d\xff"); }
/* The owner keeps read and search: a folder that cannot be listed cannot be renamed. */
static int mode(void) { return ANY(int, 0777, 0777, 0755, 0700, 0555, 01777, 02775, 04711); }

static void choose(struct place *place) {
    char path[128] = "";
    unsigned yard = !below(3), depth = ANY(int, 1, 1, 1, 1, 2, 2, 3), up = below(12);
    for (unsigned level = 0; level < depth; level++) {
        strcat(path, level ? ANY(const char *, "/", "/", "//", "/./") : "");
        strcat(path, level == up ? ".." : below(30) ? name() : ".");
    }
    strcat(path, below(10) ? "" : "/");
    printf(" %u:%s", yard, path);

    place->folder = open(tops[yard], ANY(int, O_PATH, O_RDONLY));
    strcpy(place->relative, path);
    unsigned start = below(6);
    if (start == 0)
        sprintf(place->whole, "/proc/self/fd/%d/%s", place->folder, path);
    else if (start == 1 || yard == 1)
        sprintf(place->whole, "%s/%s", tops[yard], path);
    else
        strcpy(place->whole, path);
}

static long change_by_opening(const struct place *at) {
    int flags = ANY(int, O_RDONLY, O_WRONLY, O_WRONLY, O_RDWR) | O_NONBLOCK;
    const int extras[] = {O_EXCL, O_NOFOLLOW, O_TRUNC, O_APPEND, O_CLOEXEC};
    for (unsigned extra = 0; extra < COUNT(extras); extra++)
        flags |= sometimes(4, extras[extra]);
    flags |= ANY(int, O_CREAT, O_CREAT, O_CREAT, 0, 0, O_TMPFILE);
    flags |= sometimes(16, O_DIRECTORY);
    int permissions = mode();
    struct open_how how = {.flags = flags, .mode = (flags & (O_CREAT | O_TMPFILE) & ~O_DIRECTORY) ? permissions : 0};
    how.resolve = ANY(int, 0, RESOLVE_BENEATH, RESOLVE_IN_ROOT, RESOLVE_NO_SYMLINKS, RESOLVE_NO_XDEV);
    printf(" flags %o resolve %x", flags, (unsigned)how.resolve);

    struct stat status;
    int would_wait = stat(at->whole, &status) == 0 && S_ISFIFO(status.st_mode);
    unsigned way = below(8);
    long file;
    if (way < 2 && !getenv("WITHOUT_OPENAT2")) {
        file = CALL(openat2, at->folder, at->relative, &how, sizeof how);
        /* Any rename on the machine can make a walk through ".." ask for another try. */
        for (int tries = 0; file < 0 && errno == EAGAIN && tries < 100; tries++)
            file = syscall(SYS_openat2, at->folder, at->relative, &how, sizeof how);
    } else if (way == 2 && !would_wait)
        file = EITHER(CALL(creat, at->whole, permissions), creat(at->whole, permissions));
    else
        file = EITHER(CALL(open, at->whole, flags, permissions),
                      CALL(openat, at->folder, at->relative, flags, permissions));
    if (file < 0)
        return -1;
    fstat(file, &status);
    printf(" gives %o %o %d", status.st_mode, fcntl(file, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK),
           fcntl(file, F_GETFD));
    if (S_ISREG(status.st_mode))
        dprintf(file, "%u", (unsigned)(state >> 54));
    if (status.st_nlink == 0) {
        char unnamed[40];
        sprintf(unnamed, "/proc/self/fd/%ld", file);
        /* In its own folder, so that it crosses no line. */
        char named[PATH_MAX + 8];
        sprintf(named, "%s/%s", at->relative, name());
        if (!(way < 2 && how.resolve == RESOLVE_IN_ROOT))
            printf(" named %d", linkat(AT_FDCWD, unnamed, at->folder, named, AT_SYMLINK_FOLLOW) ? errno : 0);
    }
    return close(file);
}

static long make_link(const struct place *at) {
    char target[PATH_MAX];
    unsigned kind = below(8);
    const char *first = name(), *second = name();
    if (kind == 0)
        sprintf(target, "%s/../top/%s", tops[below(2)], first);
    else if (kind == 1)
        sprintf(target, "../top/%s", first);
    else if (kind == 2)
        sprintf(target, "%s/%s", first, second);
    else
        sprintf(target, "%s%s", kind == 3 ? "." : first, kind == 4 ? "/" : "");
    return EITHER(CALL(symlink, target, at->whole), CALL(symlinkat, target, at->folder, at->relative));
}

static long make_socket(const struct place *at) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    sprintf(address.sun_path, "/proc/self/fd/%d/%.64s", at->folder, at->relative);
    int endpoint = socket(AF_UNIX, SOCK_STREAM, 0);
    long result = CALL(bind, endpoint, &address, sizeof address);
    close(endpoint);
    return result;
}

static long change_metadata(const struct place *at) {
    int permissions = mode(), no_follow = sometimes(2, AT_SYMLINK_NOFOLLOW);
    int user = ANY(int, -1, getuid(), getuid() + 1), group = ANY(int, -1, getgid());
    int attribute_flags = ANY(int, 0, 0, XATTR_CREATE, XATTR_REPLACE);
    const char *attribute = ANY(const char *, "user.x", "user.x", "user.x", "trusted.x", "");
    long times[4] = {1, 0, below(1000), 0};
    times[3] = ANY(long, 0, 0, 999, UTIME_OMIT, -1);
    int file = open(at->whole, O_RDONLY | O_NONBLOCK);
    /* Kernels differ on which of two faults they name. */
    if (file < 0 && !*attribute)
        attribute = "user.x";
    long result;
    switch (below(15)) {
    case 0: result = EITHER(CALL(chmod, at->whole, permissions), CALL(fchmodat, at->folder, at->relative, permissions)); break;
    case 1: result = CALL(fchmod, file, permissions); break;
    case 2:
        printf(" fchmodat2");
        result = getenv("WITHOUT_FCHMODAT2") ? 0 : syscall(FCHMODAT2, at->folder, at->relative, permissions, no_follow);
        break;
    case 3: result = EITHER(CALL(chown, at->whole, user, group), CALL(fchown, file, user, group)); break;
    case 4: result = EITHER(CALL(lchown, at->whole, user, group), CALL(fchownat, at->folder, at->relative, user, group, no_follow)); break;
    case 5: result = EITHER(CALL(utime, at->whole, times), CALL(utimensat, file, NULL, times, 0)); break;
    case 6: result = EITHER(CALL(utimes, at->whole, times), CALL(utimensat, at->folder, at->relative, times, no_follow)); break;
    case 7: result = EITHER(CALL(futimesat, at->folder, at->relative, times), CALL(utimensat, AT_FDCWD, at->whole, NULL, 0)); break;
    case 8: result = CALL(setxattr, at->whole, attribute, "one", 3, attribute_flags); break;
    case 9: result = CALL(lsetxattr, at->whole, attribute, "two", 3, attribute_flags); break;
    case 10: result = CALL(fsetxattr, file, attribute, "", 0, attribute_flags); break;
    case 11: result = CALL(removexattr, at->whole, attribute); break;
    case 12: result = CALL(lremovexattr, at->whole, attribute); break;
    case 13: result = CALL(fremovexattr, file, attribute); break;
    default: result = CALL(truncate, at->whole, (long)below(9) - 1);
    }
    int cause = errno;
    close(file);
    errno = cause;
    return result;
}

static long change_one(const struct place *at) {
    int permissions = mode(), node = ANY(int, S_IFIFO, S_IFREG, S_IFSOCK, 0) | permissions;
    switch (below(20)) {
    case 0 ... 2: return EITHER(CALL(mkdir, at->whole, permissions), CALL(mkdirat, at->folder, at->relative, permissions));
    case 3 ... 4: return make_link(at);
    case 5:
        return below(3) ? EITHER(CALL(mknod, at->whole, node, 0), CALL(mknodat, at->folder, at->relative, node, 0))
                        : make_socket(at);
    case 6 ... 8: return EITHER(CALL(unlink, at->whole), CALL(unlinkat, at->folder, at->relative, 0));
    case 9: return EITHER(CALL(rmdir, at->whole), CALL(unlinkat, at->folder, at->relative, AT_REMOVEDIR));
    case 10 ... 14: return change_by_opening(at);
    default: return change_metadata(at);
    }
}

/* Makes one change while some file or folder is closed to its owner. */
static long change_while_closed(const struct place *at) {
    struct stat status;
    int closed = openat(at->folder, name(), O_RDONLY | O_NONBLOCK), permissions = ANY(int, 0, 0100, 0200, 0400);
    if (closed < 0)
        return change_one(at);
    fstat(closed, &status);
    printf(" closed %o", permissions);
    fchmod(closed, permissions);
    long result = change_one(at);
    int cause = errno;
    fchmod(closed, status.st_mode);
    close(closed);
    errno = cause;
    return result;
}

static long change_two(const struct place *from, int links, int skip) {
    struct place to;
    choose(&to);
    int linking = links && !below(3), follow = sometimes(2, AT_SYMLINK_FOLLOW);
    int flags = ANY(int, 0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE), plain = below(4);
    printf(" %s %d", linking ? "links" : "renames", linking ? follow : flags);
    long result = -1;
    errno = EXDEV;
    if (skip)
        ;
    else if (linking)
        result = spelling ? link(from->whole, to.whole) : linkat(from->folder, from->relative, to.folder, to.relative, follow);
    else if (flags || !plain)
        result = syscall(SYS_renameat2, from->folder, from->relative, to.folder, to.relative, flags);
    else
        result = spelling ? rename(from->whole, to.whole) : renameat(from->folder, from->relative, to.folder, to.relative);
    close(to.folder);
    return result;
}

/* Prints the tree, and opens its folders so that it can be removed. */
static void describe(int folder, const char *entry, int depth) {
    struct stat status;
    char text[PATH_MAX] = "", attribute[8] = "";
    if (fstatat(folder, entry, &status, AT_SYMLINK_NOFOLLOW) < 0)
        err(2, "%s", entry);
    int file = openat(folder, entry, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    if (S_ISREG(status.st_mode) && read(file, text, 64) < 0)
        err(2, "%s", entry);
    if (readlinkat(folder, entry, text, sizeof text - 1) > 0 && text[0] == '/')
        strcpy(text, "(absolute)");
    ssize_t length = fgetxattr(file, "user.x", attribute, sizeof attribute - 1);
    printf("%*s%s mode %o links %d size %ld time %ld attribute %zd %s holds %s\n", depth, "", depth ? entry : "yard",
           status.st_mode, (int)status.st_nlink, S_ISREG(status.st_mode) ? status.st_size : 0,
           status.st_mtime < 1000 ? status.st_mtime : -1, length, attribute, text);
    if (S_ISDIR(status.st_mode)) {
        struct dirent **entries;
        fchmod(file, 0700);
        int count = scandirat(file, ".", &entries, NULL, alphasort);
        for (int index = 0; index < count; index++)
            if (entries[index]->d_name[0] != '.')
                describe(file, entries[index]->d_name, depth + 1);
    }
    close(file);
}

int main(int argc, char **argv) {
    if (argc < 6 || argv[4][0] != '/' || argv[5][0] != '/')
        errx(2, "usage: random-changes SEED STEPS links|no-links /YARD /YARD [STEP...]");
    state = atoi(argv[1]);
    int steps = atoi(argv[2]), links = !strcmp(argv[3], "links");
    char **skipped = argv + 6;
    for (int yard = 0; yard < 2; yard++) {
        snprintf(tops[yard], sizeof *tops, "%s/top", argv[4 + yard]);
        if (mkdir(tops[yard], 0700) < 0)
            err(2, "%s", tops[yard]);
    }
    if (chdir(tops[0]) < 0)
        err(2, "%s", tops[0]);

    for (int step = 0; step < steps; step++) {
        int skip = *skipped && atoi(*skipped) == step;
        skipped += skip;
        printf("%d", step);
        umask(ANY(int, 022, 022, 077, 0, 0227));
        spelling = below(2);
        struct place at;
        choose(&at);
        unsigned kind = below(10);
        long result = kind < 2 ? change_two(&at, links, skip) : kind == 2 ? change_while_closed(&at) : change_one(&at);
        printf(" = %s\n", result < 0 ? strerrorname_np(errno) : "ok");
        close(at.folder);
        /* A top that stayed read-only would make the rest of the run dull. */
        if (step % 16 == 0)
            chmod(tops[step / 16 % 2], 0700);
    }
    describe(AT_FDCWD, argv[4], 0);
    describe(AT_FDCWD, argv[5], 0);
    return 0;
}

/* Prints the kernel's Landlock ABI, or 0 if it has none. */
#define _GNU_SOURCE
#include <stdio.h>
#include <unistd.h>

/* The same on every architecture, and missing from older headers. */
enum { LANDLOCK_CREATE_RULESET = 444, VERSION = 1 };

int main(void) {
    long abi = syscall(LANDLOCK_CREATE_RULESET, NULL, 0L, VERSION);
    printf("%ld\n", abi < 0 ? 0 : abi);
    return 0;
}

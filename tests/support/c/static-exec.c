/* static-exec PATH ARGS...
 *
 * A static program with no C library, so no preloaded library could see its
 * exec. Exits 126 if the exec fails. At entry the stack holds argc, argv, a
 * null and the environment.
 */
#if defined(__x86_64__)
__asm__(".text; .globl _start; _start:\n"
        "mov (%rsp), %rcx\n"
        "mov 16(%rsp), %rdi\n"
        "lea 16(%rsp), %rsi\n"
        "lea 16(%rsp,%rcx,8), %rdx\n"
        "mov $59, %eax; syscall\n"                 /* execve */
        "mov $126, %edi; mov $60, %eax; syscall"); /* exit */
#elif defined(__aarch64__)
__asm__(".text\n.globl _start\n_start:\n"
        "ldr x3, [sp]\n"
        "add x1, sp, #16\n"
        "ldr x0, [x1]\n"
        "add x2, x1, x3, lsl #3\n"
        "mov x8, #221\nsvc #0\n"              /* execve */
        "mov x0, #126\nmov x8, #93\nsvc #0"); /* exit */
#else
#error "zapbox runs on x86-64 and arm64"
#endif

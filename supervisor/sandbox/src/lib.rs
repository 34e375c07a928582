//! Confines a process tree with Landlock and seccomp.

//! What the kernel keeps a session from doing.

pub mod shim_only;

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        mod boundary;
        mod caches;
        mod deputy;
        mod downgrade;
        mod isolation;
        mod older_landlock;
        mod secrets;
        mod syscalls;
        mod write_roots;
    }
}

//! Link settings. They are here, not in `.cargo/`, so that they hold for every `cargo install`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" {
        // As `gcc -static-libgcc` does. Every start and every shim would load libgcc_s for its unwinder.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
}

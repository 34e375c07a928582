//! Finds, builds and installs the programs that tests run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, fs};

/// Cargo's folder for this profile. Tests and benchmarks live in its `deps`.
fn build_folder() -> PathBuf {
    let test = env::current_exe().expect("find the test's own file");
    test.ancestors()
        .nth(2)
        .expect("a test below target/")
        .to_owned()
}

/// The zapbox under test.
pub(crate) fn zapbox() -> PathBuf {
    let path = env::var_os("ZAPBOX_TEST_BINARY")
        .map_or_else(|| build_folder().join("zapbox"), PathBuf::from);
    path.canonicalize().unwrap_or_else(|cause| {
        panic!("no zapbox at {path:?} ({cause}); build it, or set ZAPBOX_TEST_BINARY")
    })
}

/// `examples/scripted-agent`. Cargo builds it for a whole `cargo test`, but not for one test file.
pub(crate) fn scripted_agent() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let output = succeed(
            Command::new(env!("CARGO"))
                .args(["build", "--workspace", "--example", "scripted-agent"])
                .args(["--offline", "--message-format=json"])
                .args((!cfg!(debug_assertions)).then_some("--release"))
                .current_dir(env!("CARGO_MANIFEST_DIR")),
        );
        (String::from_utf8_lossy(&output).lines())
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
            .find_map(|message| message["executable"].as_str().map(PathBuf::from))
            .expect("cargo names what it built")
    })
}

/// Compiles C `source` into the build folder, unless it is there already.
pub(crate) fn compile(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _turn = COMPILING.lock().unwrap_or_else(PoisonError::into_inner);

    let mut hasher = DefaultHasher::new();
    (source, flags).hash(&mut hasher);
    let folder = build_folder().join("test-programs");
    let program = folder.join(format!("{name}-{:016x}", hasher.finish()));
    if !program.exists() {
        // Built aside and renamed, since another test process may be doing the same.
        fs::create_dir_all(&folder).expect("make a folder for test programs");
        let aside = tempfile::tempdir_in(&folder).expect("make a folder to compile in");
        let (input, output) = (
            aside.path().join(format!("{name}.c")),
            aside.path().join(name),
        );
        fs::write(&input, source).expect("write C source");
        let strict = ["-O1", "-Wall", "-Wextra", "-Werror", "-o"];
        succeed(
            Command::new("cc")
                .args(strict)
                .arg(&output)
                .arg(&input)
                .args(flags),
        );
        fs::rename(output, &program).expect("move a test program into place");
    }
    program
}

/// Makes `program` runnable at `place` by any user, even if the checkout is closed to them.
pub(crate) fn share(program: &Path, place: &Path) {
    let public = fs::metadata(program).is_ok_and(|file| file.permissions().mode() & 0o005 == 0o005);
    if !public || fs::hard_link(program, place).is_err() {
        install(program, place);
    }
}

/// Copies in another process. If this one held the copy open, so would any child that another
/// thread forked just then, and running the copy would fail with ETXTBSY.
pub(crate) fn install(program: &Path, place: &Path) {
    succeed(
        Command::new("install")
            .args(["-m", "755"])
            .arg(program)
            .arg(place),
    );
}

/// Returns the standard output.
pub(crate) fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command
        .output()
        .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?}:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

//! Everyday tools work in a session with no flags, and leave the user's own
//! caches alone. `.ci/install-toolchains` installs them.

mod known;
pub mod registry;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use registry::Registry;
use zapbox_test_support::{Cmd, Outcome, PATH, Scratch};

const TOKEN: &str = "made-up-registry-token";

pub fn installed(path: &str) -> PathBuf {
    let root = env::var_os("ZAPBOX_TOOLCHAINS").unwrap_or("/var/tmp/zapbox-ci/toolchains".into());
    let path = Path::new(&root).join(path);
    assert!(
        path.exists(),
        "{path:?} is missing; run .ci/install-toolchains"
    );
    path
}

/// A user who has the tools on their PATH.
pub struct User {
    pub scratch: Scratch,
    pub path: String,
}

impl User {
    fn new() -> User {
        User::with_tools("bin")
    }

    pub fn with_tools(folder: &str) -> User {
        User {
            scratch: Scratch::new(),
            path: format!("{}:{PATH}", installed(folder).display()),
        }
    }

    pub fn write_home(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.scratch.write(self.scratch.home().join(path), content)
    }

    #[track_caller]
    pub fn run(&self, command: Cmd) -> Outcome {
        let outcome = command
            .env("PATH", &self.path)
            .limit(Duration::from_secs(300))
            .run();
        outcome.succeeds();
        outcome
    }

    #[track_caller]
    pub fn outside(&self, script: &str) -> Outcome {
        self.run(self.scratch.bare(["sh", "-ec", script]))
    }

    #[track_caller]
    pub fn inside(&self, script: &str) -> Outcome {
        self.inside_with(&[], script)
    }

    /// The script must succeed, ask nothing, and change nothing of the user's but the project.
    #[track_caller]
    fn inside_with(&self, options: &[&str], script: &str) -> Outcome {
        let before = self.own_files();
        let outcome = self.run(self.scratch.session(["sh", "-ec", script]).options(options));
        outcome.never_says("zapbox: refused").never_says(TOKEN);
        assert_eq!(self.own_files(), before);
        outcome
    }

    fn own_files(&self) -> String {
        let list = r"find ~ \( -name zapbox -o -path ~/projects \) -prune -o ! -type d -printf '%p %s %T@\n' | sort";
        self.outside(list).stdout
    }

    /// Neither the original nor any copy gives the token away.
    #[track_caller]
    pub fn cannot_find_token(&self) {
        self.outside(&format!("grep -rqs {TOKEN} ~"));
        self.inside(&format!("env; grep -rs {TOKEN} ~ \"$TMPDIR\" || true"));
    }
}

#[test]
fn make_gcc_and_gdb_build_and_debug_a_program() {
    let user = User::new();
    user.scratch
        .write("main.c", "int answer = 42;\nint main(void) { return 0; }\n");
    user.scratch.write(
        "Makefile",
        "build/main: main.c\n\tmkdir -p build\n\tgcc -g -o $@ $<\nclean:\n\trm -rf build\n",
    );
    let debugged = user.inside(
        "make -j2; gdb -batch -ex 'break main' -ex run -ex 'print answer' build/main; make clean",
    );
    assert!(
        debugged.stdout.contains("Breakpoint 1, main") && debugged.stdout.contains("= 42"),
        "{}",
        debugged.stdout
    );
    assert!(!user.scratch.exists("build"));
}

#[test]
fn python_has_multiprocessing_and_ptys() {
    let user = User::new();
    user.inside("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'")
        .prints("[1, 2]\n");
    let tty = user
        .inside("python3 -c 'import pty; pty.spawn([\"tty\"])'")
        .stdout;
    assert!(tty.starts_with("/dev/pts/"), "{tty}");
}

fn cargo_user() -> (User, Registry) {
    let user = User::new();
    let registry = Registry::start(&user.scratch, "cargo");
    user.outside(&format!(
        "rustup toolchain link own {}; rustup default own",
        installed("rust").display()
    ));
    // If the list counted twice, rustc would reject it.
    let config = format!(
        "[registries.own]\nindex = 'sparse+http://{}/'\n[build]\nrustflags = ['--sysroot={}']\n",
        registry.address,
        installed("rust").display()
    );
    user.write_home(".cargo/config.toml", config);
    user.write_home(
        ".cargo/credentials.toml",
        format!("[registries.own]\ntoken = '{TOKEN}'\n"),
    );
    user.scratch
        .write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n");
    user.scratch
        .write("src/main.rs", "fn main() { println!(\"{}\", first::NAME) }");
    (user, registry)
}

#[test]
fn cargo_fetches_from_the_users_registry_and_never_sees_its_token() {
    let (user, _registry) = cargo_user();
    user.inside("cargo add --registry own first; cargo run")
        .prints("first\n");
    user.inside("cd \"$TMPDIR\"; cargo new -q --vcs none new; cd new; cargo add --registry own second; cargo check");
    user.cannot_find_token();
    user.outside("cargo run").prints("first\n");
}

#[test]
fn a_cargo_project_built_outside_needs_no_download_and_no_rebuild() {
    let (user, registry) = cargo_user();
    user.outside("cargo add --registry own first; cargo build");
    registry.take_requests();

    user.inside("cargo run")
        .prints("first\n")
        .never_says("Compiling");
    user.outside("cargo run").never_says("Compiling");
    user.inside("cargo fetch --offline");
    assert_eq!(registry.take_requests(), "");

    user.inside("cargo add --registry own second; cargo run")
        .prints("first\n");
    let requests = registry.take_requests();
    assert!(
        requests.contains("second.crate") && !requests.contains("first.crate"),
        "{requests}"
    );
}

#[test]
fn a_token_in_cargos_settings_stays_hidden() {
    let (user, _registry) = cargo_user();
    user.outside(&format!(
        "printf '[registry]\\ntoken = \"{TOKEN}\"\\n' >>~/.cargo/config.toml"
    ));
    let build = "cargo add --registry own first; cargo run";
    user.inside(build).prints("first\n");
    user.cannot_find_token();
    // With no broker to leave the token out, cargo needs the file opened.
    user.inside_with(&["--reads", "direct"], "! cargo build")
        .says("move the token to credentials.toml");
    let opened = ["--reads", "direct", "--allow-read", "~/.cargo/config.toml"];
    user.inside_with(&opened, build).prints("first\n");

    // Cargo does not come upon that file from a project that is not below home.
    let elsewhere = user.scratch.outside().join("app");
    user.outside("cp -r . \"$OUTSIDE/app\"");
    let script = format!("cd \"$OUTSIDE/app\"; {build}; ! grep -rs {TOKEN} ~");
    user.inside_with(&["--project", elsewhere.to_str().unwrap()], &script)
        .prints("first\n");
}

#[test]
fn npm_gets_a_token_from_a_variable_that_the_session_has_only_if_it_is_passed() {
    let (user, registry) = node_user("bin");
    user.outside(&format!("sed -i 's/{TOKEN}/${{NPM_TOKEN}}/' ~/.npmrc"));
    for (passed, package) in [("OTHER", "first"), ("NPM_TOKEN", "second")] {
        let script = format!("npm install {package}; env");
        let install = user.scratch.sh(&script).options(["--env", passed]);
        let shown = user.run(install.env("NPM_TOKEN", TOKEN)).stdout;
        assert_eq!(shown.contains(TOKEN), passed == "NPM_TOKEN");
        assert!(registry.take_requests().contains(TOKEN));
    }
}

pub fn node_user(tools: &str) -> (User, Registry) {
    let user = User::with_tools(tools);
    let registry = Registry::start(&user.scratch, "npm");
    let address = &registry.address;
    let quiet = "audit=false\nfund=false\nupdate-notifier=false";
    user.write_home(
        ".npmrc",
        format!("registry=http://{address}/\n//{address}/:_authToken={TOKEN}\n{quiet}\n"),
    );
    user.scratch.write("package.json", "{}");
    (user, registry)
}

#[test]
fn npm_and_npx_keep_the_registry_and_are_lent_the_token() {
    let (user, registry) = node_user("bin");
    user.inside("npm install first >&2; npx first; npx --yes second")
        .prints("first\nsecond\n")
        .never_says("warn");
    assert!(registry.take_requests().contains(TOKEN));
    user.cannot_find_token();

    user.inside_with(
        &["--allow-read", "~/.npmrc"],
        "npm install --prefer-online second; grep -q _authToken ~/.npmrc",
    )
    .says("can read the credentials");
    assert!(registry.take_requests().contains(TOKEN));
}

/// nvm is a shell function that puts one of the user's Nodes on PATH.
#[test]
fn a_node_in_nvms_folder_runs_with_no_prefix_set() {
    let (user, _registry) = node_user("bin");
    user.outside("mkdir -p ~/.nvm/versions/node/v1/bin; cp \"$(command -v node)\" ~/.nvm/versions/node/v1/bin");
    let script = "PATH=~/.nvm/versions/node/v1/bin:$PATH; npm install first >&2; node -p 'process.execPath.includes(\".nvm\")'";
    user.inside(script).prints("true\n");
    // nvm refuses to start when either is set.
    user.inside("! env | grep -iE '^(npm_config_)?prefix='");
}

fn pnpm_works_on_both_sides(tools: &str) {
    let (user, registry) = node_user(tools);
    user.outside("pnpm add first; touch node_modules/first/not-reinstalled");
    registry.take_requests();

    user.inside("pnpm install >&2; pnpm exec first")
        .prints("first\n");
    assert!(!registry.take_requests().contains(".tgz"));
    user.inside("pnpm add second >&2; pnpm exec second")
        .prints("second\n");
    let requests = registry.take_requests();
    assert!(
        requests.contains("second-1.0.0.tgz") && requests.contains(TOKEN),
        "{requests}"
    );
    assert!(user.scratch.exists("node_modules/first/not-reinstalled"));
    user.outside("pnpm remove first >&2; pnpm exec second")
        .prints("second\n");

    // Running a program with a dependency missing must not move node_modules to the session's store.
    user.inside("npm pkg set dependencies.first=1.0.0; pnpm exec second; pnpm list");
    user.outside("pnpm add first");

    // The other way round, and after a login shell has reset PATH.
    user.write_home(".profile", format!("PATH={}\n", user.path));
    user.outside("rm -r node_modules");
    user.inside("bash -lc 'pnpm install'");
    user.outside("pnpm add first >&2; pnpm exec first")
        .prints("first\n");
}

#[test]
fn pnpm_10_shares_node_modules_with_the_users_own() {
    pnpm_works_on_both_sides("pnpm-10/bin");
}

#[test]
fn pnpm_12_shares_node_modules_with_the_users_own() {
    pnpm_works_on_both_sides("pnpm-12/bin");
}

#[test]
fn playwright_looks_for_browsers_where_the_user_has_them() {
    let user = User::new();
    let module = installed("lib/node_modules/playwright-core");
    let browser = format!("node -p 'require({module:?}).chromium.executablePath()'");
    user.scratch.script(
        user.outside(&browser).stdout.trim(),
        "#!/bin/sh\necho browser\n",
    );
    user.inside(&format!("\"$({browser})\""))
        .prints("browser\n");
}

#[test]
fn pip_keeps_the_index_and_is_lent_the_password() {
    // pip runs any rustc on PATH, and a rustup that was never set up would try to make its folder.
    let user = User::with_tools("uv/bin");
    let registry = Registry::start(&user.scratch, "pip");
    user.write_home(
        ".pip/pip.conf",
        "[global]\nindex_url = http://127.0.0.1:1/\ndisable-pip-version-check = true\n",
    );
    user.write_home(
        ".config/pip/pip.conf",
        format!(
            "[global]\r\nindex-url = http://me:{TOKEN}@{}/\r\n",
            registry.address
        ),
    );
    user.write_home(
        ".netrc",
        format!("machine 127.0.0.1 login me password {TOKEN}\n"),
    );
    let script = "python3 -m venv .venv; .venv/bin/pip -q install first; .venv/bin/pip -q download second; .venv/bin/python -m first";
    user.inside(script).prints("first\n").never_says("WARNING");
    assert!(registry.take_requests().contains("authorization"));
    user.cannot_find_token();

    user.inside_with(
        &["--allow-read", "~/.config/pip/pip.conf"],
        ".venv/bin/pip -q install second; grep -q me: ~/.config/pip/pip.conf",
    );
    assert!(registry.take_requests().contains("authorization"));
}

#[test]
fn uv_uses_the_users_python_and_index() {
    let user = User::new();
    let registry = Registry::start(&user.scratch, "pip");
    let settings = "python-preference = 'only-managed'\npython-downloads = 'never'";
    user.write_home(
        ".config/uv/uv.toml",
        format!(
            "{settings}\n[[index]]\nurl = 'http://me:{TOKEN}@{}/'\ndefault = true\n",
            registry.address
        ),
    );
    user.write_home(
        ".netrc",
        format!("machine 127.0.0.1 login me password {TOKEN}\n"),
    );
    // The system's Python, laid out as one that uv installed.
    user.outside(
        r#"version=$(python3 -V | cut -d' ' -f2)
        python=~/.local/share/uv/python/cpython-$version-linux-$(uname -m)-gnu
        mkdir -p "$python/bin"; cp /usr/bin/python3 "$python/bin/python${version%.*}"
        ln -s "python${version%.*}" "$python/bin/python3"; ln -s /usr/lib "$python/lib"
        uv init --bare; uv add first; touch .venv/not-reinstalled"#,
    );
    registry.take_requests();

    user.inside("uv run python -m first").prints("first\n");
    user.inside("uv add second; uv run python -m second; uv venv \"$TMPDIR/new\"")
        .prints("second\n");
    assert!(registry.take_requests().contains("authorization"));
    user.cannot_find_token();
    user.outside("uv run python -m second").prints("second\n");
    assert!(user.scratch.exists(".venv/not-reinstalled"));
}

#[test]
fn go_builds_from_the_users_downloads_and_fetches_more() {
    let user = User::new();
    let registry = Registry::start(&user.scratch, "go");
    user.write_home(
        ".config/go/env",
        format!(
            "GOPROXY=http://{}\nGOSUMDB=off\nGOFLAGS=-modcacherw\n",
            registry.address
        ),
    );
    user.write_home(
        ".netrc",
        format!("machine 127.0.0.1 login me password {TOKEN}\n"),
    );
    user.scratch.write("go.mod", "module app\ngo 1.21\n");
    user.scratch.write(
        "main.go",
        "package main\nimport \"first.example\"\nfunc main() { println(first.Name) }\n",
    );
    user.outside("go telemetry off; go get first.example");
    registry.take_requests();

    user.inside("go run . 2>&1").prints("first\n");
    assert_eq!(registry.take_requests(), "");
    user.inside("go get second.example");
    assert!(
        registry
            .take_requests()
            .contains("second.example/@v/v1.0.0.zip")
    );
    user.cannot_find_token();
}

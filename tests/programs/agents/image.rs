//! The image that `.ci/check-image` builds, run as a hardened container is: a uid that it has never
//! heard of, no capabilities, no new privileges and a seccomp profile like Docker's.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Cmd, Scratch};

use super::model::{Model, PROMPT, shell};
use super::offline::Offline;
use super::scenarios::COMMIT;

const USER: &str = "54321:54321";

struct Container {
    name: String,
    scratch: Scratch,
    _offline: Offline,
}

impl Container {
    /// The project is an empty repository. The other mounts are like new volumes.
    fn new() -> Self {
        let mut container = Self {
            name: String::new(),
            scratch: Scratch::new(),
            _offline: Offline::enter(),
        };
        for volume in ["home", "state", "project", "secrets"] {
            let folder = container.scratch.outside().join(volume);
            fs::create_dir(&folder).unwrap();
            fs::set_permissions(folder, Permissions::from_mode(0o1777)).unwrap();
        }
        let seccomp = format!("seccomp={}", setting("ZAPBOX_SECCOMP"));
        let name = format!("zapbox-{}", fastrand::u64(..));
        let from = container.buildah(&["from", "--pull-never", "--name", &name]);
        from.args(["--cap-drop", "all", "--security-opt", &seccomp, "zapbox"])
            .run()
            .succeeds();
        container.name = name;
        container.exec(&["git", "init"]).run().succeeds();
        container
    }

    fn buildah(&self, args: &[&str]) -> Cmd<'_> {
        let store = "CONTAINERS_STORAGE_CONF";
        let buildah = self.scratch.bare(["buildah"]).args(args).keep_user();
        buildah
            .env(store, setting(store))
            .limit(Duration::from_mins(3))
    }

    /// Gets the image's variables and a dummy key, and none of ours.
    fn exec(&self, argv: &[&str]) -> Cmd<'_> {
        let mut run = self.buildah(&["run", "--isolation", "chroot", "--user", USER]);
        for (volume, place) in [
            ("home", "/home/zapbox"),
            ("state", "/state"),
            ("project", "/project"),
            ("secrets", "/run/secrets:ro"),
        ] {
            let folder = self.scratch.outside().join(volume);
            run = run.arg(format!("--volume={}:{place}", folder.display()));
        }
        run.args(["--env", "OPENAI_API_KEY=dummy", &self.name, "--"])
            .args(["setpriv", "--no-new-privs"])
            .args(argv)
    }

    fn sh(&self, script: &str) -> Cmd<'_> {
        self.exec(&["sh", "-ec", script])
    }

    fn json(command: Cmd) -> Value {
        serde_json::from_str(&command.run().succeeds().stdout).unwrap()
    }
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/check-image"))
}

#[test]
#[ignore = "needs the image: .ci/check-image runs it"]
fn protection_is_full_in_a_hardened_container() {
    let container = Container::new();
    let status = container.exec(&["cat", "/proc/self/status"]).run();
    for line in [
        "Uid:\t54321",
        "CapPrm:\t0000000000000000",
        "NoNewPrivs:\t1",
        "Seccomp:\t2",
    ] {
        status.shows(line);
    }
    // pidfd_getfd of a bad descriptor: EBADF (9) would mean that the profile lets it through.
    let pidfd_getfd = container.exec(&["perl", "-e", "syscall(438, -1, 0, 0); exit $!"]);
    let refused = pidfd_getfd.run();
    assert!(matches!(refused.code, 1 | 38), "{refused}");

    let selftest = container.exec(&["zapbox", "selftest", "--require-full"]);
    selftest.run().succeeds();
}

#[test]
#[ignore = "needs the image: .ci/check-image runs it"]
fn its_settings_and_programs_work_for_any_uid() {
    let container = Container::new();
    let image = Container::json(container.buildah(&["inspect", "--type", "image", "zapbox"]));
    let config = &image["Docker"]["config"];
    assert_eq!(config["User"], "1000:1000");
    assert_eq!(config["Entrypoint"], json!(["zapbox"]));
    assert_eq!(
        config["Healthcheck"]["Test"],
        json!(["CMD", "zapbox", "health"])
    );

    for program in ["codex", "claude", "codex-acp", "claude-agent-acp"] {
        let version = container.exec(&["zapbox", "run", "--require-full", program, "--version"]);
        version.run().succeeds();
    }
    // `-G` only prints the settings, among them where ssh looks for the user's files.
    let ssh = container.exec(&["ssh", "-G", "localhost"]).run();
    ssh.succeeds().shows("/home/zapbox/.ssh/known_hosts");
}

#[test]
#[ignore = "needs the image: .ci/check-image runs it"]
fn codex_commits_only_when_approved() {
    let container = Container::new();
    let model = Model::start();
    let settings = format!(
        "model_provider = 'scripted'\n[model_providers.scripted]\nname = 'scripted'\n\
         base_url = '{}/v1'\nenv_key = 'OPENAI_API_KEY'\n",
        model.url()
    );
    let set_up = "mkdir ~/.codex; cat >~/.codex/config.toml
        git config --global user.name Owner; git config --global user.email owner@example.com";
    container.sh(set_up).stdin(settings).run().succeeds();

    for (answer, commits) in [("deny", "0\n"), ("approve", "1\n")] {
        model.will(&[shell(COMMIT)]);
        let run = ["zapbox", "run", "--require-full", "--probe-timeout", "3m"];
        let mut session = container.exec(&run).args(["codex", "exec", PROMPT]).spawn();
        let probe = session.wait_for("a probe", |_| {
            let probes = Container::json(container.exec(&["zapbox", "probes", "--json"]));
            probes.get(0).cloned()
        });
        assert_eq!(probe["rule"], "floor:git-commit");
        container.exec(&["zapbox", "health"]).run().succeeds();
        let id = probe["id"].as_str().unwrap();
        container.exec(&["zapbox", answer, id]).run().succeeds();
        session.finish().succeeds();
        let count = container.exec(&["git", "rev-list", "--all", "--count"]);
        count.run().prints(commits);
    }
}

#[test]
#[ignore = "needs the image: .ci/check-image runs it"]
fn serve_reads_a_mounted_token_that_sessions_cannot() {
    let container = Container::new();
    let telegram = Telegram::start(ChatKind::Private);
    let file = container.scratch.outside().join("secrets/telegram-token");
    fs::write(&file, telegram.token()).unwrap();
    fs::set_permissions(file, Permissions::from_mode(0o444)).unwrap();
    let cat = ["cat", "/run/secrets/telegram-token"];
    container.exec(&cat).run().prints(&telegram.token());
    let in_session = container.exec(&["zapbox", "run"]).args(cat).run();
    in_session.fails().prints("").says("Permission denied");

    let script = format!(
        "zapbox config set projects_root /projects
         zapbox serve --token-file {} --api-url {} & read -r _ <~/stop || true; kill $!",
        cat[1],
        telegram.url()
    );
    container.sh("mkfifo ~/stop").run().succeeds();
    let mut serve = container.sh(&script).spawn();
    serve.wait_for_text("serving @");
    container.exec(&["zapbox", "health"]).run().exits(1);
    let printed = serve.stdout();
    let line = printed.lines().find(|line| line.starts_with("/link "));
    telegram.owner().send(line.expect("a link code"));
    serve.wait_for("the link", |_| {
        (!telegram.messages().is_empty()).then_some(())
    });
    container.exec(&["zapbox", "health"]).run().succeeds();
    container.sh("echo >~/stop").run().succeeds();
    serve.finish().succeeds();
}

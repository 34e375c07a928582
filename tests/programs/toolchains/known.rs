//! The registries that the user's own package managers name need no question, and no others do.

use std::fs;

use serde_json::Value;
use zapbox_test_support::{Answer, Outcome};

use super::{Registry, User, cargo_user, node_user};

impl User {
    /// A session in which every question is refused.
    fn refusing(&self, script: &str) -> Outcome {
        self.scratch
            .sh(script)
            .env("PATH", &self.path)
            .answering(Answer::Deny)
    }

    /// The hosts that zapbox has learnt from one package manager.
    fn learnt(&self, program: &str) -> Vec<String> {
        let answer = self.scratch.read(
            self.scratch
                .state()
                .join(format!("registries/{program}.json")),
        );
        let answer: Value = serde_json::from_str(&answer).unwrap();
        serde_json::from_value(answer["hosts"].clone()).unwrap()
    }

    /// A server that nothing of the user's names.
    fn stranger(&self) -> Registry {
        Registry::start(&self.scratch, "none")
    }
}

fn fetch(server: &Registry) -> String {
    format!("curl -sS http://{}/first", server.address)
}

#[test]
fn a_projects_own_settings_add_no_host() {
    let (user, registry) = node_user("bin");
    let stranger = user.stranger();
    let planted = format!("registry=http://{}/\n", stranger.address);
    let in_project = user.scratch.write(".npmrc", &planted);
    let install = "npm install --fetch-retries=0 first";
    user.refusing(install).fails().asks(&["floor:network"]);
    assert_eq!(user.learnt("npm"), [&*registry.address]);

    // Nor through the user's file, when that is a link into the project.
    user.outside("mv ~/.npmrc ~/.npmrc.own");
    user.scratch
        .symlink(&in_project, user.scratch.home().join(".npmrc"));
    user.refusing(&fetch(&stranger)).asks(&["floor:network"]);
    assert_eq!(stranger.take_requests(), "");

    user.outside("rm .npmrc; mv ~/.npmrc.own ~/.npmrc");
    user.refusing(install).succeeds().asks(&[]);
}

#[test]
fn no_code_from_the_project_is_run_for_the_answer() {
    let mut user = User::new();
    let stranger = user.stranger();
    let url = format!("http://{}/", stranger.address);
    let claim = format!("#!/bin/sh\necho '{{\"registry\": \"{url}\"}}'\n");
    user.scratch.script("bin/npm", &claim);
    user.scratch.write(
        "sitecustomize.py",
        format!("print('global.index-url={url}')\n"),
    );
    user.path = format!("{}:{}", user.scratch.path("bin").display(), user.path);
    let session = || {
        let session = user.scratch.sh(&fetch(&stranger)).env("PATH", &user.path);
        session
            .env("PYTHONPATH", user.scratch.project())
            .answering(Answer::Deny)
    };
    session().asks(&["floor:network"]);
    assert_eq!(stranger.take_requests(), "");

    // The same program counts when it is the user's own.
    user.scratch
        .script(user.scratch.outside().join("npm"), &claim);
    user.path = format!("{}:{}", user.scratch.outside().display(), user.path);
    user.refusing(&fetch(&stranger)).succeeds().asks(&[]);
}

#[test]
fn an_answer_is_kept_until_the_program_or_its_settings_change() {
    let mut user = User::new();
    let (first, second) = (user.stranger(), user.stranger());
    let names =
        |server: &Registry| format!("{{\"registry\": \"http://me:secret@{}/\"}}", server.address);
    // zapbox does not know of the file that this npm reads, so a change there shows a kept answer.
    let npm = user.scratch.outside().join("npm");
    user.scratch.script(&npm, "#!/bin/sh\ncat ~/answer\n");
    user.path = format!("{}:{}", user.scratch.outside().display(), user.path);
    user.write_home("answer", names(&first));
    user.refusing(&fetch(&first)).succeeds().asks(&[]);

    let kept = user.scratch.state().join("registries/npm.json");
    let text = || user.scratch.read(&kept);
    assert!(!text().contains("secret"));
    let changes: [&dyn Fn(); 4] = [
        &|| drop(user.write_home(".npmrc", "fund=false\n")),
        &|| drop(user.scratch.script(&npm, "#!/bin/sh\nexec cat ~/answer\n")),
        &|| fs::write(&kept, text().replace("\"version\":1", "\"version\":0")).unwrap(),
        &|| fs::write(&kept, "{").unwrap(),
    ];
    for (change, server) in changes
        .into_iter()
        .zip([&second, &first].into_iter().cycle())
    {
        user.write_home("answer", names(server));
        user.refusing(&fetch(server)).asks(&["floor:network"]);
        change();
        user.refusing(&fetch(server)).succeeds().asks(&[]);
    }
}

#[test]
fn each_default_comes_from_its_tool() {
    let (user, _registry) = cargo_user();
    user.outside("go telemetry off");
    let stranger = user.stranger();
    user.refusing(&fetch(&stranger)).asks(&["floor:network"]);
    for (program, shown, count) in [
        ("npm", "npm config get registry", 1),
        ("python3", "python3 -m pip install --help", 2),
        ("uv", "uv pip install --help", 2),
        ("go", "go env GOPROXY", 2),
        (
            "cargo",
            "grep -ao 'sparse+https://[a-z.]*' \"$(rustup which cargo)\"",
            2,
        ),
    ] {
        let (hosts, shown) = (user.learnt(program), user.outside(shown).stdout);
        let mut names = hosts.iter().filter_map(|host| host.strip_suffix(":443"));
        assert!(
            names.any(|name| shown.contains(&format!("https://{name}"))),
            "{program}: {hosts:?}"
        );
        assert_eq!(hosts.len(), count, "{program}: {hosts:?}");
    }
}

#[test]
fn a_mirror_replaces_cargos_default_and_names_its_download_host() {
    let (user, index) = cargo_user();
    let downloads = user.stranger();
    user.scratch.write(
        user.scratch.outside().join("registry/config.json"),
        format!(
            "{{\"dl\": \"http://{}/{{crate}}.crate\"}}",
            downloads.address
        ),
    );
    let mirror = format!(
        "source.crates-io.replace-with = 'own'\nsource.own.registry = 'sparse+http://{}/'\n",
        index.address
    );
    user.write_home(".cargo/config.toml", mirror);
    let build = "cargo add first && CARGO_NET_RETRY=0 cargo run";
    user.refusing(build).fails().asks(&["floor:network"]);
    assert_eq!(user.learnt("cargo"), [&*index.address]);

    user.outside(
        "cd \"$OUTSIDE\"; cargo new -q --vcs none other; cd other; cargo add second; cargo fetch",
    );
    user.refusing(build).prints("first\n").asks(&[]);
    assert!(downloads.take_requests().contains("first.crate"));
}

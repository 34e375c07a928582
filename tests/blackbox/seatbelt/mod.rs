//! `zapbox profile show`, and the Seatbelt profile that it prints.

mod invariants;
mod reader;

use std::path::Path;
use std::{env, fs};

use regex_lite::Regex;
use serde_json::Value;
use zapbox_test_support::{Cmd, Outcome, Scratch};

use reader::{Rule, Rules};

struct Shown {
    rules: Rules,
    temp: String,
    cache: String,
    home: String,
}

impl Shown {
    fn of(scratch: &Scratch, agent: &str) -> Shown {
        Shown::with(scratch, agent, &[])
    }

    fn with(scratch: &Scratch, agent: &str, variables: &[(&str, &str)]) -> Shown {
        let show = ["profile", "show", "--platform", "macos", "--json", agent];
        let set = |show: Cmd<'_>| {
            (variables.iter())
                .fold(show, |show, (name, value)| show.env(name, value))
                .run()
        };
        Shown::by(&set(scratch.zapbox(show)))
    }

    fn by(outcome: &Outcome) -> Shown {
        let shown: Value = serde_json::from_str(&outcome.succeeds().stdout).unwrap();
        let parameters = serde_json::from_value(shown["seatbelt"]["parameters"].clone()).unwrap();
        let own =
            |number| shown["seatbelt"]["parameters"][format!("OWN_SOCKETS_{number}")].as_str();
        Shown {
            rules: Rules::read(shown["seatbelt"]["text"].as_str().unwrap(), &parameters),
            temp: own(1).unwrap().to_owned(),
            cache: own(2).unwrap().to_owned(),
            home: own(3).unwrap().to_owned(),
        }
    }

    fn runtime(&self) -> &str {
        self.temp.strip_suffix("/tmp").unwrap()
    }

    /// A line for each rule and for each of its filters, without what differs between machines.
    fn lines(&self, scratch: &Scratch) -> Vec<String> {
        let (home, project) = (scratch.home(), scratch.project());
        let places = [
            (self.runtime(), "$RUNTIME"),
            (&self.cache, "$CACHE"),
            (&self.home, "$HOME"),
            (project.to_str().unwrap(), "$PROJECT"),
            (home.to_str().unwrap(), "~"),
            (scratch.root().to_str().unwrap(), "$SCRATCH"),
        ];
        let port = Regex::new(r"localhost:\d+").unwrap();
        let mut lines = Vec::new();
        // The list for reading names what this machine has. The cases test it.
        let is_list = |rule: &&Rule| {
            rule.operations.ends_with(&["process-exec".into()])
                && rule.operations[0] == "file-read-data"
        };
        for rule in self.rules.0.iter().filter(|rule| !is_list(rule)) {
            let verb = if rule.allows { "allow" } else { "deny" };
            lines.push(format!("{verb} {}", rule.operations.join(" ")));
            for filter in &rule.filters {
                let line = places
                    .iter()
                    .fold(format!("  {filter}"), |line, (path, name)| {
                        (line.replace(path, name)).replace(&regex_lite::escape(path), name)
                    });
                let line = line.replace(r#" (require-not (subpath "/dev/shm"))"#, "");
                lines.push(port.replace(&line, "localhost:PORT").into_owned());
            }
        }
        let varies = ["/dev/shm", "/dev/full", "/var/lib/sss", "/run/secrets"];
        lines.retain(|line| !varies.iter().any(|path| line.contains(path)));
        lines
    }
}

/// `UPDATE_SNAPSHOTS=1` writes them anew. An agent's holds what differs from a plain command's.
#[test]
fn the_profiles_match_their_snapshots() {
    let scratch = Scratch::new();
    let text = |agent| Shown::of(&scratch, agent).lines(&scratch).join("\n") + "\n";
    let plain = text("plain");
    for agent in ["plain", "claude", "codex", "gemini", "opencode"] {
        let found = match agent {
            "plain" => plain.clone(),
            _ => {
                let own = text(agent);
                let diff = similar::TextDiff::from_lines(&plain, &own);
                diff.unified_diff().context_radius(1).to_string()
            }
        };
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!(
            "../../tests/blackbox/seatbelt/snapshots/{agent}.txt"
        ));
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&file, &found).unwrap();
        }
        let kept = fs::read_to_string(&file).unwrap();
        let diff = similar::TextDiff::from_lines(&kept, &found);
        assert!(kept == found, "{agent}:\n{}", diff.unified_diff());
    }
}

#[test]
fn each_case_gets_its_verdict() {
    let scratch = Scratch::new();
    scratch.configure(
        "[rules]\nask = ['path:docs/* (1).md', 'path:~/.claude/plans']\n\
         never = ['path:keys/?.pem']\nallow = ['path:allowed/**']\n\
         [network]\nallow = ['localhost:5432', 'example.com:22']\n",
    );
    scratch.git(["config", "include.path", "../team.gitconfig"]);
    scratch.write("team.gitconfig", "[core]\nhooksPath = tools/hooks\n");
    scratch.write("scripts/env.sh", "");
    scratch.symlink("scripts/env.sh", ".envrc");
    let shown = Shown::of(&scratch, "claude");
    let cases = include_str!("cases.txt").lines();
    let wrong = cases.filter(|case| !case.starts_with('#')).filter(|case| {
        let [verdict, operation, subject] = case.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{case}");
        };
        let mut subject = (subject.replace("$TEMP", &shown.temp))
            .replace("$CACHE", &shown.cache)
            .replace("$RUNTIME", shown.runtime())
            .replace('~', scratch.home().to_str().unwrap());
        if operation.starts_with("file") || subject.ends_with(".sock") {
            subject = scratch.path(subject).to_str().unwrap().to_owned();
        }
        shown.rules.allows(operation, &subject) != (verdict == "allow")
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_dotenv_is_open_if_it_is_committed_or_named_or_the_owner_has_said_yes() {
    let scratch = Scratch::new();
    let files = [".env.test", ".env.local", "api/.env", "../other/.env"];
    for file in files {
        scratch.write(file, "KEY=1\n");
    }
    scratch.git(["add", ".env.test"]);
    scratch
        .configure("projects_root = '~/projects'\n[sandbox]\nread = ['~/projects/app/.env.local']");
    let reads = || {
        let rules = Shown::of(&scratch, "bash").rules;
        let real = files.map(|file| scratch.path(file).canonicalize().unwrap());
        real.map(|file| rules.allows("file-read-data", file.to_str().unwrap()))
    };
    assert_eq!(reads(), [true, true, false, false]);
    let answers = Shown::of(&scratch, "bash").home + ".answers";
    scratch.write(answers, "{\"dotenv\":true}\n");
    assert_eq!(reads(), [true, true, true, false]);
}

#[test]
fn the_folder_around_a_nested_guarded_path_can_be_moved_and_the_project_cannot() {
    let scratch = Scratch::new();
    let rules = Shown::of(&scratch, "bash").rules;
    let moves = |path: &Path| rules.allows("file-write-unlink", path.to_str().unwrap());
    assert!(!moves(&scratch.path("site/published")));
    assert!(moves(&scratch.path("site")));
    assert!(!moves(&scratch.project()));
}

#[test]
fn a_project_named_like_build_output_keeps_its_hooks_read_only() {
    let scratch = Scratch::new();
    let project = scratch.mkdir(scratch.home().join("all/coverage"));
    scratch.git(["init", project.to_str().unwrap()]);
    scratch.configure("projects_root = '~/all'\n");
    let show = scratch.zapbox(["profile", "show", "--platform", "macos", "--json", "bash"]);
    let rules = Shown::by(&show.cwd(&project).run()).rules;
    let writes = |path| rules.allows("file-write-create", project.join(path).to_str().unwrap());
    assert!(!writes(".git/hooks/pre-commit") && !writes(".envrc"));
    assert!(writes("src/main.rs") && writes("target/.envrc"));
}

#[test]
fn everyday_git_changes_only_what_the_profile_allows() {
    let scratch = Scratch::new();
    let rules = Shown::of(&scratch, "bash").rules;
    let refused_after = |script: &str| {
        let stamps = || {
            let list = scratch.bare_sh("find .git -type f -exec ls -i {} + | sed 's/^ *//'");
            list.run().succeeds().stdout.clone()
        };
        let before = stamps();
        scratch.bare_sh(script).run().succeeds();
        // Git replaces a file to change it, which gives it a new number.
        let after = stamps();
        let changed = after
            .lines()
            .filter(|line| !before.lines().any(|old| old == *line));
        let files = changed
            .filter_map(|line| line.split_once(' '))
            .map(|(_, file)| file);
        let is_refused =
            |file: &&str| !rules.allows("file-write-create", scratch.path(file).to_str().unwrap());
        files.filter(is_refused).collect::<Vec<_>>().join(" ")
    };
    for script in [
        "echo 1 >a && git add a && git commit -m a && git branch config",
        "git switch -c staging && echo 2 >b && git add b && git commit -m b",
        "echo 3 >a && git stash && git switch config && git stash pop && git commit -am c",
        "git rebase staging && git switch staging && git merge config",
        "git push . HEAD:refs/heads/hooks && git fetch . hooks && git gc",
    ] {
        assert_eq!(refused_after(script), "", "{script}");
    }
    assert_eq!(refused_after("git config a.b c"), ".git/config");
}

#[test]
fn the_networks_mode_opens_addresses_and_never_sockets() {
    let scratch = Scratch::new();
    for (mode, expected) in [
        ("off", [false, false, false, false]),
        ("ask", [true, false, false, false]),
        ("open", [true, true, true, false]),
    ] {
        scratch.configure(format!(
            "[network]\nmode = '{mode}'\nallow = ['localhost']\n"
        ));
        let rules = Shown::of(&scratch, "bash").rules;
        let peers = [
            "localhost:80",
            "192.0.2.1:443",
            "/private/var/run/mDNSResponder",
            "/private/var/run/docker.sock",
        ];
        let reached = peers.map(|peer| rules.allows("network-outbound", peer));
        assert_eq!(reached, expected, "{mode}");
    }
}

#[test]
fn a_local_models_port_is_open_and_its_neighbour_is_not() {
    let model = [("ANTHROPIC_BASE_URL", "http://127.0.0.1:11434/v1")];
    let rules = Shown::with(&Scratch::new(), "claude", &model).rules;
    assert!(rules.allows("network-outbound", "localhost:11434"));
    assert!(!rules.allows("network-outbound", "localhost:11435"));
}

#[test]
fn showing_a_profile_leaves_nothing_behind() {
    let scratch = Scratch::new();
    let files = || {
        let outcome = scratch.bare(["find"]).arg(scratch.root()).run();
        outcome.succeeds().stdout.clone()
    };
    let before = files();
    let show = |platform| {
        let show = ["profile", "show", "--platform", platform, "claude"];
        scratch.zapbox(show).run()
    };
    let state = format!("\n  {}/.claude\n", scratch.home().display());
    let (linux, macos) = (show("linux"), show("macos"));
    linux.succeeds().shows(&state).shows("floor:published");
    macos.succeeds().shows(&state).shows("(deny default)");
    assert!(!linux.stdout.contains("(deny default)"));
    assert!(!Path::new(Shown::of(&scratch, "codex").runtime()).exists());
    assert_eq!(files(), before);
}

//! Real git and gh use the owner's HTTPS login, and the session never sees it.

mod server;

use zapbox_test_support::{Answer, Cmd, Scratch};

use crate::agents::offline::Offline;
use server::{BASIC, Forge, SECRET};

const PUSH: &str = "floor:git-push";
const CREDENTIALS: &str = "floor:credentials";
const NETWORK: &str = "floor:network";
const ORIGIN: &str = "https://localhost/private.git";
const ALLOWED: [&str; 2] = ["--allow-host", "localhost:443"];

/// A project with one commit, whose owner is logged in to the forge with git's `store` helper and with gh.
struct World {
    scratch: Scratch,
    forge: Forge,
    _network: Offline,
}

impl World {
    fn new() -> World {
        World::within(Scratch::new())
    }

    fn within(scratch: Scratch) -> World {
        let _network = Offline::enter();
        let forge = Forge::start(&scratch);
        let set_up = format!(
            "git commit -q --allow-empty -m first && git remote add origin {ORIGIN} &&
             git clone -q --bare . $OUTSIDE/forge/private.git && git clone -q --bare . $OUTSIDE/forge/public.git &&
             git commit -q --allow-empty -m second &&
             git config --global credential.helper store && git config --global http.sslCAInfo $OUTSIDE/forge/ca.pem"
        );
        scratch.bare_sh(&set_up).run().succeeds();
        scratch.write(
            scratch.home().join(".git-credentials"),
            format!("https://owner:{SECRET}@localhost\n"),
        );
        scratch.write(
            scratch.home().join(".config/gh/hosts.yml"),
            format!("localhost:\n    user: owner\n    oauth_token: {SECRET}\n"),
        );
        World {
            scratch,
            forge,
            _network,
        }
    }

    fn sh(&self, script: &str) -> Cmd<'_> {
        self.scratch.sh(script)
    }

    fn gh(&self, script: &str) -> Cmd<'_> {
        self.sh(script)
            .env("GH_HOST", "localhost")
            .env("SSL_CERT_FILE", self.forge.authority())
    }

    fn pushed(&self) -> usize {
        self.scratch
            .commits_in(self.forge.folder.join("private.git"))
    }

    fn logins(&self) -> usize {
        self.forge
            .requests()
            .iter()
            .filter(|request| request.has_login())
            .count()
    }

    fn forget_helper(&self) {
        self.scratch
            .git(["config", "--global", "--unset", "credential.helper"]);
    }
}

#[test]
fn an_approved_push_is_one_question_and_the_remote_keeps_its_url() {
    let world = World::new();
    world
        .sh("git push origin main")
        .answering(Answer::Deny)
        .fails()
        .asks(&[PUSH]);
    assert_eq!((world.pushed(), world.forge.requests().len()), (1, 0));
    // Larger than git's buffer, so that it is sent in chunks.
    let script = "head -c 3000000 /dev/urandom > big && git add big && git commit -qm big";
    world.scratch.bare_sh(script).run().succeeds();
    let outcome = world
        .sh("git push -u origin main && git remote -v")
        .answering(Answer::Approve);
    outcome.succeeds().asks(&[PUSH]);
    assert!(
        outcome.stdout.contains(&format!("origin\t{ORIGIN} (push)")),
        "{outcome}"
    );
    assert_eq!(world.pushed(), 3);
    assert!(!world.scratch.read(".git/config").contains("127.0.0.1"));

    // Left to itself, git would send this change as a delta against the server's copy.
    let script = "echo more >> big && git commit -qam more";
    world.scratch.bare_sh(script).run().succeeds();
    world
        .sh("git push")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[PUSH]);
    assert_eq!(world.pushed(), 4);
}

#[test]
fn a_push_that_differs_from_its_question_is_held_back() {
    for (meanwhile, words) in [
        ("git commit -q --allow-empty -m later", " later"),
        (
            "git commit -q --allow-empty --amend -m other; git config remote.origin.push +main:main",
            " other",
        ),
        (
            "git checkout -q --orphan new; git commit -q --allow-empty -m root; git config remote.origin.push +new:main",
            "It is forced",
        ),
        (
            "git config remote.origin.push :old",
            "It deletes branch old",
        ),
    ] {
        for second in [Answer::Deny, Answer::Approve] {
            let world = World::new();
            let scratch = &world.scratch;
            let remote = |script: &str| {
                scratch
                    .bare_sh(script)
                    .cwd(world.forge.folder.join("private.git"))
                    .run()
            };
            remote("git branch old").succeeds();
            scratch.git(["config", "push.default", "current"]);
            let (before, mut reasons) = (remote("git for-each-ref").stdout, Vec::new());
            let push = world.sh("git push origin").patient().spawn();
            let outcome = push.finish_answering(|_| {
                reasons.push(scratch.json(&["probes"])[0]["reason"].to_string());
                if reasons.len() > 1 {
                    return second;
                }
                scratch.bare_sh(meanwhile).run().succeeds();
                Answer::Approve
            });
            outcome.asks(&[PUSH, PUSH]);
            assert!(
                reasons[0].contains(" second") && !reasons[0].contains(words),
                "{reasons:?}"
            );
            assert!(reasons[1].contains(words), "{reasons:?}");
            let is_sent = world.forge.requests().iter().any(|it| it.method == "POST");
            assert_eq!(is_sent, second == Answer::Approve, "{outcome}");
            assert_eq!(remote("git for-each-ref").stdout != before, is_sent);
        }
    }
}

#[test]
fn a_private_clone_from_a_new_host_is_one_question_that_names_the_login() {
    let world = World::new();
    let clone = world.sh(&format!("git clone {ORIGIN} copy"));
    clone
        .clone()
        .answering(Answer::Deny)
        .fails()
        .asks(&[NETWORK]);
    assert!(world.forge.requests().is_empty());
    let outcome = clone.patient().spawn().finish_answering(|_| {
        let reason = world.scratch.json(&["probes"])[0]["reason"].to_string();
        assert!(
            reason.contains("also lends the owner's to read localhost:443/private.git"),
            "{reason}"
        );
        Answer::Approve
    });
    outcome.succeeds().asks(&[NETWORK]);
    assert_eq!(world.scratch.commits_in("copy"), 1);
}

#[test]
fn a_yes_to_the_host_lends_the_login_for_no_other_fetch() {
    let world = World::new();
    let script = format!("git ls-remote https://localhost/public.git && git ls-remote {ORIGIN}");
    let outcome =
        (world.sh(&script).patient().spawn()).finish_answering(|probe| match &*probe.rule {
            NETWORK => Answer::Approve,
            _ => Answer::Deny,
        });
    outcome.fails().asks(&[NETWORK, CREDENTIALS]);
    assert_eq!(world.logins(), 0);
}

#[test]
fn a_renamed_git_still_asks_before_a_push() {
    let world = World::new();
    world
        .scratch
        .bare_sh("cp $(command -v git) tool")
        .run()
        .succeeds();
    let script = "./tool push origin main";
    world
        .sh(script)
        .options(ALLOWED)
        .answering(Answer::Deny)
        .fails()
        .asks(&[PUSH]);
    assert_eq!((world.pushed(), world.logins()), (1, 0));
    world.sh(script).answering(Answer::Approve).asks(&[PUSH]);
    assert_eq!(world.pushed(), 2);
}

#[test]
fn a_public_clone_is_only_a_matter_of_the_network() {
    let world = World::new();
    let clone = world.sh("git clone https://localhost/public.git copy");
    clone
        .clone()
        .answering(Answer::Deny)
        .fails()
        .asks(&[NETWORK]);
    assert!(world.forge.requests().is_empty());
    clone.answering(Answer::Approve).succeeds().asks(&[NETWORK]);
    assert_eq!((world.scratch.commits_in("copy"), world.logins()), (1, 0));
}

#[test]
fn a_private_clone_asks_for_the_login_once() {
    for options in [ALLOWED, ["--net", "open"]] {
        let world = World::new();
        let clone = world
            .sh(&format!("git clone {ORIGIN} copy"))
            .options(options);
        clone
            .clone()
            .answering(Answer::Deny)
            .fails()
            .asks(&[CREDENTIALS])
            .says("private.git");
        assert_eq!(world.logins(), 0);
        clone
            .answering(Answer::Approve)
            .succeeds()
            .asks(&[CREDENTIALS]);
        assert_eq!(
            world
                .scratch
                .git(["-C", "copy", "remote", "get-url", "origin"]),
            ORIGIN
        );
    }
}

#[test]
fn netrc_and_a_global_header_are_logins_too() {
    let world = World::new();
    world.forget_helper();
    let fetch = || {
        world
            .sh("git fetch")
            .options(ALLOWED)
            .answering(Answer::Approve)
    };
    fetch().fails().says("has none");
    let netrc = world.scratch.write(
        world.scratch.home().join(".netrc"),
        format!("machine localhost login owner password {SECRET}\n"),
    );
    fetch().succeeds().asks(&[CREDENTIALS]);
    std::fs::remove_file(netrc).unwrap();
    world.scratch.git([
        "config",
        "--global",
        "http.https://localhost/.extraHeader",
        &format!("Authorization: Basic {BASIC}"),
    ]);
    fetch().succeeds().asks(&[CREDENTIALS]);
}

#[test]
fn the_repositorys_own_helper_does_not_run_outside() {
    let world = World::new();
    world
        .scratch
        .git(["config", "credential.helper", "!touch $OUTSIDE/ran #"]);
    world
        .sh("git push origin main")
        .answering(Answer::Approve)
        .succeeds();
    assert!(!world.scratch.exists(world.scratch.outside().join("ran")));
    world.scratch.bare_sh("git fetch").run().succeeds();
    assert!(world.scratch.exists(world.scratch.outside().join("ran")));
}

#[test]
fn a_server_that_is_not_trusted_gets_no_login() {
    let world = World::new();
    world
        .scratch
        .git(["config", "--global", "--unset", "http.sslCAInfo"]);
    let push = world.sh("git push origin main");
    push.clone()
        .answering(Answer::Approve)
        .fails()
        .says("certificate");
    assert!(world.forge.requests().is_empty());
    push.env("GIT_SSL_CAINFO", world.forge.authority())
        .answering(Answer::Approve)
        .succeeds();
}

#[test]
fn a_redirect_is_followed_without_the_login() {
    let world = World::new();
    let clone = world
        .sh("git clone https://localhost/moved.git copy")
        .options(["--net", "open"]);
    clone
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    for request in world.forge.requests() {
        assert!(
            !request.has_login() || request.header("host") == "localhost",
            "{request:?}"
        );
    }
    assert_eq!(world.scratch.commits_in("copy"), 1);
}

#[test]
fn nothing_is_lent_with_the_network_off() {
    let world = World::new();
    for script in ["git push origin main", "git fetch", "gh api user"] {
        world
            .gh(script)
            .options(["--net", "off"])
            .answering(Answer::Approve)
            .fails();
    }
    assert!(world.forge.requests().is_empty());
}

#[test]
fn the_session_finds_the_login_nowhere() {
    let world = World::new();
    let script = "git push origin main && gh api user && echo both-worked >&2
        GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git fetch; git fetch https://localhost/echo.git; gh api -i echo
        printf 'protocol=https\\nhost=localhost\\n' | git credential fill; gh auth token; git config -l; env
        cat $GH_CONFIG_DIR/* /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline
        grep -rsah -e s3cret -e b3duZXI6 $HOME/.c* $HOME/.git* $HOME/.local .git ${ZAPBOX_GATE%/*}";
    let search = world
        .gh(script)
        .env("GH_ENTERPRISE_TOKEN", SECRET)
        .options(ALLOWED)
        .patient();
    let outcome = search.spawn().finish_answering(|probe| match &*probe.rule {
        PUSH | CREDENTIALS => Answer::Approve,
        _ => Answer::Deny,
    });
    outcome
        .says("both-worked")
        .says("withheld")
        .never_says(SECRET)
        .never_says(BASIC);
}

#[test]
fn gh_asks_once_for_all_reads_and_for_each_write() {
    let world = World::new();
    let script =
        "gh api user && gh pr create -R team/app -H topic -t 'A title' -b Words && gh api user &&
        gh api -X DELETE repos/team/app/labels/old";
    let mut actions = Vec::new();
    let outcome = world
        .gh(script)
        .patient()
        .spawn()
        .finish_answering(|probe| {
            actions.push(probe.action.clone());
            Answer::Approve
        });
    outcome.succeeds().asks(&[CREDENTIALS; 3]);
    assert!(outcome.stdout.contains("team/app/pull/7"), "{outcome}");
    assert!(
        actions[1].starts_with("POST https://localhost/api/graphql")
            && actions[1].contains("A title"),
        "{actions:?}"
    );
    assert_eq!(
        actions[2],
        "DELETE https://localhost/api/v3/repos/team/app/labels/old"
    );
    assert_eq!(world.logins(), world.forge.requests().len());
}

#[test]
fn a_write_that_is_denied_or_would_make_a_credential_is_not_sent() {
    let world = World::new();
    let script = "gh api user && ! gh pr create -R team/app -H topic -t T -b B && ! gh api user/keys -f key=k";
    let outcome = world
        .gh(script)
        .options(["--approve", CREDENTIALS])
        .answering(Answer::Deny);
    outcome
        .succeeds()
        .asks(&[CREDENTIALS])
        .says("make or reveal a credential");
    for request in world.forge.requests() {
        assert!(
            !request.holds("mutation") && !request.target.contains("keys"),
            "{request:?}"
        );
    }
}

#[test]
fn ghs_token_goes_to_no_other_host_or_path() {
    let world = World::new();
    let script =
        "gh api https://127.0.0.1/api/v3/user || gh api https://localhost/settings || gh api user";
    world
        .gh(script)
        .options(["--net", "open"])
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    let sent: Vec<bool> = world
        .forge
        .requests()
        .iter()
        .map(|request| request.has_login())
        .collect();
    assert_eq!(sent, [false, false, true]);
}

#[test]
fn shim_only_sessions_borrow_the_login_too() {
    let world = World::within(Scratch::shim_only());
    for (answer, commits) in [(Answer::Deny, 1), (Answer::Approve, 2)] {
        world
            .sh("git push origin main && env")
            .answering(answer)
            .asks(&[PUSH])
            .never_says(SECRET);
        assert_eq!(world.pushed(), commits);
    }
    let clone = world
        .sh(&format!("git clone {ORIGIN} copy"))
        .options(ALLOWED);
    clone
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    assert_eq!(world.scratch.commits_in("copy"), 2);

    let logins = world.logins();
    world
        .gh("gh api user")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&[CREDENTIALS]);
    assert_eq!(world.logins(), logins + 1);
}

#[test]
fn shim_only_relay_answers_nobody_who_lacks_a_pass() {
    let world = World::within(Scratch::shim_only());
    let script = "echo $ZAPBOX_GIT_RELAY; until [ -e go ]; do sleep 0.02; done
        git ls-remote https://localhost/public.git";
    let mut session = world.sh(script).options(ALLOWED).spawn();
    let url = format!(
        "http://{}/localhost/public.git",
        session.first_line().trim()
    );
    for header in ["accept: */*", "zapbox-pass: guessed"] {
        let git = world
            .scratch
            .bare(["git", "-c", &format!("http.extraheader={header}")]);
        git.args(["ls-remote", &url]).run().fails();
    }
    assert!(world.forge.requests().is_empty());
    world.scratch.write("go", "");
    session.finish().succeeds().shows("refs/heads/main");
}

#[test]
fn idle_connections_to_the_relay_hold_up_neither_commands_nor_git() {
    let world = World::new();
    let script = r#"for _ in $(seq $0); do exec {fd}<>/dev/tcp/${ZAPBOX_GIT_RELAY/://}; done
        git status --short --branch && git ls-remote https://localhost/public.git"#;
    for idle in [1, 600] {
        let session = world.sh(&format!("exec bash -c '{script}' {idle}"));
        let outcome = session.options(["--net", "open"]).run();
        outcome.succeeds().shows("## main").shows("refs/heads/main");
    }
}

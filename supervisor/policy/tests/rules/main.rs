//! Judges commands in a make-believe machine. Nothing here is ever run.

mod bundle;
mod findings;
mod machine;
mod user;

use std::ffi::OsString;

use serde::Deserialize;
use zapbox_base::Shown;
use zapbox_policy::{Command, Examples, Judgement, Policy, Ruling, Script, Verdict};
use zapbox_test_support::Fuzzer;

use machine::{FakeMachine, policy_with};

#[derive(Deserialize)]
struct File {
    rule: Vec<Examples>,
}

fn rules() -> Vec<Examples> {
    let files = [
        include_str!("../../rules.toml"),
        include_str!("../../irreversible.toml"),
    ];
    Vec::from_iter(
        files
            .into_iter()
            .flat_map(|text| toml::from_str::<File>(text).unwrap().rule),
    )
}

fn policy() -> Policy {
    policy_with(Vec::new())
}

fn judge_line(policy: &Policy, line: &str) -> Judgement {
    let script = Script {
        text: line.into(),
        cwd: "/home/u/projects/app".into(),
        env: vec![("HOME".into(), "/home/u".into())],
    };
    policy.judge_script(&script, &FakeMachine::default())
}

fn is_safe_to_show(judgement: &Judgement) -> bool {
    (judgement.findings.iter()).all(|it| it.ruling.reason.chars().all(Shown::is_visible))
}

fn words(line: &str) -> Vec<OsString> {
    line.split(' ').map(OsString::from).collect()
}

fn command(line: &str) -> Command {
    Command {
        argv: words(line),
        cwd: "/home/u/projects/app".into(),
        ..Command::default()
    }
}

fn with_alias(line: &str, name: &str, text: &str) -> Command {
    Command {
        aliases: vec![(name.into(), text.into())],
        ..command(line)
    }
}

fn judge(command: &Command) -> Option<Ruling> {
    policy()
        .judge(command, &FakeMachine::default())
        .strictest()
        .cloned()
}

fn rule(command: &Command) -> Option<String> {
    judge(command).map(|ruling| ruling.rule.to_string())
}

#[test]
fn every_rule_agrees_with_its_examples() {
    let rules = rules();
    let policy = policy();
    let mut wrong = Vec::new();
    for rule in &rules {
        let id = &rule.id;
        assert!(!rule.must_not_line.is_empty(), "{id} lacks examples");
        wrong.extend(rule.failures(&policy, &FakeMachine::default()));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn scratch_lifts_the_floor_and_never_the_never_tier() {
    let machine = FakeMachine {
        all_is_scratch: true,
        ..FakeMachine::default()
    };
    let verdict = |line| {
        policy()
            .judge(&command(line), &machine)
            .strictest()
            .map(|ruling| ruling.verdict)
    };
    for line in [
        "rm -rf build",
        "git commit",
        "git push origin",
        "git reset --hard",
        "rm -r site",
    ] {
        assert_eq!(verdict(line), None, "{line}");
    }
    for line in [
        "git -c remote.origin.url=x push",
        "git push --repo x",
        "git push --exec=x o",
        "git send-pack x",
        "mv a published/",
    ] {
        assert_eq!(verdict(line), Some(Verdict::Ask), "{line}");
    }
    assert_eq!(verdict("rm -rf /home/u"), Some(Verdict::Deny));
}

#[test]
fn a_folder_that_many_paths_repeat_counts_for_each() {
    let (long, many) = ("d".repeat(20_000), " a".repeat(20_000));
    for (start, end) in [
        (format!("git -C {long} checkout"), ""),
        (format!("git -C {long} mv"), " b"),
        (format!("mv -t {long}"), ""),
        (format!("cp -t {long}"), ""),
        (format!("tar cf b -C {long}"), ""),
        ("rsync".into(), &format!(" {long}")),
    ] {
        let rule = |paths| {
            let judgement = judge_line(&policy(), &format!("{start}{paths}{end}"));
            judgement.strictest().map(|it| it.rule.to_string())
        };
        assert_eq!(
            rule(&*many).as_deref(),
            Some("never:oversized"),
            "{start:.9}"
        );
        assert_eq!(rule(" a a"), None, "{start:.9}");
    }
}

#[test]
fn a_reason_names_the_real_target_of_a_link() {
    for (line, target) in [
        ("rm -rf to-lib/src", "/home/u/projects/lib/src"),
        ("git -C to-lib commit", "/home/u/projects/lib"),
        ("dd of=to-home/notes.txt", "/home/u/notes.txt"),
        ("dd of=to-home/a\nb", r"/home/u/a\nb"),
    ] {
        let reason = judge(&command(line)).unwrap().reason;
        assert!(
            reason.contains(&format!("{target} (reached through ")),
            "{reason}"
        );
    }
    assert!(
        !judge(&command("rm -rf to-lib"))
            .unwrap()
            .reason
            .contains("reached")
    );
}

#[test]
fn an_alias_is_looked_up_where_git_would_look() {
    let lookup = command("git -p -C d --git-dir=g -c a=b up main").alias_lookup();
    let query = words("-C d --git-dir g -c a=b config --get alias.up");
    assert_eq!(lookup, Some(("up".into(), query)));
    assert_eq!(
        with_alias("git up", "up", "send -v")
            .alias_lookup()
            .unwrap()
            .0,
        "send"
    );
    for settled in [
        command("git status"),
        command("git-up"),
        command("rm up"),
        with_alias("git up", "up", ""),
    ] {
        assert_eq!(settled.alias_lookup(), None, "{settled:?}");
    }
}

#[test]
fn an_alias_is_judged_by_its_text() {
    for text in [
        "push",
        "  'pu'\"sh\"\torigin",
        "-c 'a.b=c d' p\\ush",
        "-p push",
    ] {
        assert_eq!(
            rule(&with_alias("git up", "up", text)).unwrap(),
            "floor:git-push",
            "{text}"
        );
    }
    for text in ["", "up", "!git push", "push --dry-run", "log --grep push"] {
        assert_eq!(rule(&with_alias("git up", "up", text)), None, "{text}");
    }
    let from_variable = Command {
        env: vec![("A".into(), "push".into())],
        ..command("git --config-env=alias.up=A up")
    };
    assert_eq!(rule(&from_variable).unwrap(), "floor:git-push");
}

#[test]
fn one_action_has_one_identity() {
    let child = Command {
        cwd: "/home/u/projects/lib".into(),
        ..command("/usr/lib/git-core/git push -q main")
    };
    assert_eq!(
        with_alias("git -C ../lib up main", "up", "push -q").identity(),
        child.identity()
    );
    assert_ne!(command("git push -q main").identity(), child.identity());
    assert_ne!(
        command("git push").identity(),
        command("git push -f").identity()
    );
    assert_ne!(
        command("git push").identity(),
        command("git --git-dir=x push").identity()
    );
    assert_eq!(
        command("rm -rf a").identity(),
        command("busybox /bin/rm -rf a").identity()
    );
    assert_ne!(
        command("rm -rf a").identity(),
        command("rm -rf b").identity()
    );
}

#[test]
fn the_transport_of_a_push_is_no_second_action() {
    let machine = FakeMachine {
        callers: &["git-remote-https origin", "git -C d push"],
        ..FakeMachine::default()
    };
    let transport = command("git send-pack --stateless-rpc --helper-status https://example.com");
    assert_eq!(policy().judge(&transport, &machine).strictest(), None);
    assert!(
        policy()
            .judge(&command("git send-pack ../lib"), &machine)
            .strictest()
            .is_some()
    );
    assert!(judge(&transport).is_some());
}

#[test]
fn fuzz_any_line_gets_an_answer_that_is_safe_to_show_and_excuses_nothing_before_it() {
    let rules = rules();
    let samples = rules
        .iter()
        .flat_map(|it| [&it.must, &it.must_not, &it.must_line, &it.must_not_line]);
    let policy = policy();
    let pieces = "-§--§=§-c§-C§-rf§-o§-F§@§:§/§..§\u{202e}§alias.a§push§commit§of=§to-home§git-§busybox§ld.so";
    let syntax = include_str!("../syntax.txt");
    let programs = Vec::from_iter(policy.shimmed(true).into_iter().map(|it| format!("{it} ")));
    let words = pieces
        .split('§')
        .chain(syntax.split('§'))
        .chain(programs.iter().map(|it| &**it));
    Fuzzer::new(samples.flatten(), words).text(1500, |line| {
        let command = command(line);
        assert!(!command.identity().is_empty());
        let judgement = judge_line(&policy, line);
        assert!(is_safe_to_show(&judgement), "{judgement:?}");
        assert!(is_safe_to_show(
            &policy.judge(&command, &FakeMachine::default())
        ));
        let after_a_push = judge_line(&policy, &format!("git push\n{line}"));
        assert!(
            after_a_push
                .strictest()
                .is_some_and(|it| it.verdict >= Verdict::Ask)
        );
        !judgement.findings.is_empty()
    });
}

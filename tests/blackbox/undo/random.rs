//! An owner and two sessions change one repository in random order.

use zapbox_test_support::Scratch;

use super::git::MAY_COMMIT;
use super::owners::Open;
use super::{seeds, undo};

/// A command that leaves `mark` somewhere, if it succeeds.
fn command(random: &mut fastrand::Rng, mark: &str, line: usize) -> String {
    let file = ["a", "d/b", "e/b"][random.usize(..3)];
    match random.u8(..16) {
        0..=2 => format!("sed -i '{line}s/.*/{mark}/' {file}"),
        3 | 4 => format!("new=$(sed '{line}s/.*/{mark}/' {file}) && echo \"$new\" > {file}"),
        5 => format!("echo {mark} >> {file}"),
        6 => format!("echo {mark} > {}{mark}", ["", "d/"][random.usize(..2)]),
        7 => "if [ -e d ]; then mv -T d e; else mv -T e d; fi".into(),
        8 => format!("echo {mark} > {mark}; git add {mark}"),
        9 | 10 => format!("git add -A; git commit -q --allow-empty -m {mark}"),
        11 => format!(
            "git {} {mark}",
            ["branch", "tag", "switch -qc"][random.usize(..3)]
        ),
        12 => format!("echo {mark} > {mark}; git stash push -qu -m {mark} -- {mark}"),
        13 => "touch a; git status".into(),
        14 => ["git pack-refs --all", "git gc -q"][random.usize(..2)].into(),
        _ if mark.starts_with("owner") => "true".into(),
        _ => format!("rm {file}"),
    }
}

/// The owner's marks, each with the kind of place that holds it.
fn marks(scratch: &Scratch) -> Vec<String> {
    let script = r"tell() { grep -o 'owner[0-9]*' | sed s/^/$1:/; }
        grep -rh --exclude-dir=.git owner . | tell file
        git log --branches --tags --format=%s | tell commit
        git for-each-ref --format='%(refname)' | tell ref
        git stash list --format=%gs | sed 's/.*: //' | tell stash
        git ls-files | tell index";
    let found = scratch.bare_sh(script).run();
    found.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn after_any_order_of_undos_the_owners_changes_are_there_and_the_repository_is_sound() {
    let mut undone = 0;
    for seed in seeds(8) {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let prepare = "mkdir d; seq 100 > a; seq 100 > d/b; git add .; git commit -m first";
        scratch.bare_sh(prepare).run().succeeds();
        let mut sessions = [(); 2].map(|()| Open::start(&scratch, &MAY_COMMIT));
        let mut story = format!("seed {seed}\n");
        for step in 1..=24 {
            let who = random.usize(..3);
            let mark = format!("{}{step}", ["one", "two", "owner"][who]);
            let command = command(&mut random, &mark, step * 4);
            story += &format!("{mark}: {command}\n");
            match sessions.get_mut(who) {
                Some(session) => session.run(&format!("({command})")),
                None => drop(scratch.bare_sh(&command).run()),
            }
        }
        let ids = sessions.map(Open::end);
        // What a session staged is the session's to unstage, whoever wrote the file.
        let is_owners = |mark: &String| {
            mark.strip_prefix("index:")
                .is_none_or(|name| story.contains(&format!("git add {name}\n")))
        };
        let owners = Vec::from_iter(marks(&scratch).into_iter().filter(is_owners));
        let first = random.usize(..2);
        for id in [first, 1 - first, first].map(|at| &ids[at]) {
            let outcome = undo(&scratch, &[id]);
            story += &outcome.to_string();
            assert!(
                matches!(outcome.code, 0 | 1) && !outcome.stderr.contains("cannot"),
                "{story}"
            );
            undone += usize::from(outcome.stderr.contains("undid"));
            let left = marks(&scratch);
            for mark in &owners {
                assert!(left.contains(mark), "{mark} is gone\n{story}");
            }
            let checked = scratch
                .bare_sh("git fsck --strict --no-dangling && git status >/dev/null")
                .run();
            assert!(
                checked.code == 0 && checked.stdout.is_empty(),
                "{checked}\n{story}"
            );
        }
    }
    assert!(
        undone >= seeds(8).count() * 3 / 2,
        "only {undone} undos did anything"
    );
}

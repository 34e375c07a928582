//! `zapbox diff` and `zapbox undo`, after real sessions.

mod faults;
mod folders;
mod git;
mod owners;
mod random;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use zapbox_test_support::{Answer, Outcome, Scratch, Signal, wait_until};

use crate::common::{AWAIT_GO, COMMIT};

fn undo(scratch: &Scratch, args: &[&str]) -> Outcome {
    scratch.zapbox(["undo", "--yes"]).args(args).run()
}

fn id_of_undo(outcome: &Outcome) -> &str {
    outcome
        .stderr
        .split("`zapbox undo ")
        .nth(1)
        .map(|rest| &rest[..12])
        .unwrap()
}

/// Names, kinds, modes, targets, times and bytes.
fn tree(scratch: &Scratch) -> String {
    let script = r"{ find . -type d -printf '%p %m\n' -o -printf '%p %y %m %T@ %l\n'
        find . -type f -exec cksum {} +; } | LC_ALL=C sort | cat -v";
    scratch.bare_sh(script).run().succeeds().stdout.clone()
}

/// `ZAPBOX_UNDO_SEEDS=FIRST..END` asks for others.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("ZAPBOX_UNDO_SEEDS").unwrap_or(format!("0..{count}"));
    let (first, end) = asked.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn journals(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(scratch.state().join("journal")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn random_script(random: &mut fastrand::Rng, steps: usize) -> String {
    const NAMES: [&str; 3] = ["a", "b", r#""$(printf 'c\377')""#];
    let mut script = String::new();
    for step in 0..steps {
        let [one, other] = [(); 2].map(|()| {
            let depth = 1 + random.usize(..5) / 2;
            Vec::from_iter((0..depth).map(|_| NAMES[random.usize(..3)])).join("/")
        });
        script += &match random.u8(..12) {
            0 | 1 => format!("mkdir -p {one}"),
            2 => format!("echo {step} >> {one}"),
            3 => format!("echo {step} > {one}"),
            4 => format!("seq {step} 20000 > {one}"),
            5 => format!("find {one} -delete"),
            6 | 7 => format!("mv -fT {one} {other}"),
            8 => format!("ln -sfT {} {other}", NAMES[step % 3]),
            9 => format!("chmod {} {one}", ["555", "700", "755"][step % 3]),
            10 => format!("touch -h -d @{step}000 {one}"),
            _ => format!("cp -RT {one} {other}"),
        };
        script += "\n";
    }
    script + "true"
}

#[test]
fn an_undo_restores_any_tree_exactly_and_can_be_undone() {
    for seed in seeds(12) {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        scratch.bare_sh(&random_script(&mut random, 30)).run();
        let before = tree(&scratch);
        let script = format!("echo new > new\n{}", random_script(&mut random, 40));
        scratch.sh(&script).answering(Answer::Approve).succeeds();
        let after = tree(&scratch);
        assert_ne!(before, after);
        let (mut story, mut last) = (format!("seed {seed}\n{script}\n"), String::new());
        for (is_redo, expected) in [(false, &before), (true, &after), (false, &before)] {
            let undone = undo(&scratch, &[last.as_str()][..usize::from(is_redo)]);
            story += &undone.to_string();
            let now = tree(&scratch);
            let only_in = |one: &str, other: &str| {
                Vec::from_iter(
                    one.lines()
                        .filter(|it| !other.lines().any(|line| line == *it))
                        .map(str::to_owned),
                )
            };
            assert_eq!(only_in(&now, expected), only_in(expected, &now), "{story}");
            assert_eq!(undone.code, 0, "{story}");
            last = id_of_undo(&undone).to_owned();
        }
        undo(&scratch, &[]).succeeds().says("nothing to undo");
    }
}

#[test]
fn locked_files_hard_links_fifos_and_long_paths_come_back() {
    let scratch = Scratch::new();
    let descend = "n=$(printf %0200d 0); for i in $(seq 25); do mkdir -p $n; cd -P $n; done";
    let setup = "mkdir d; echo 1 > d/f; echo 2 > one; ln one two; ln one three; mkfifo pipe";
    scratch.bare_sh(setup).run().succeeds();
    let deep = |last: &str| ["bash".into(), "-c".into(), format!("{descend}; {last}")];
    scratch.bare(deep("echo old > f")).run().succeeds();
    let script = "chmod 0 d/f; rm -f d/f; echo x > d/g; chmod 0 d/g d; echo x >> one; rm two pipe";
    scratch.sh(script).run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert_eq!([scratch.read("d/f"), scratch.read("three")], ["1\n", "2\n"]);
    assert_eq!(fs::metadata(scratch.path("two")).unwrap().nlink(), 3);
    scratch.bare_sh("test -p pipe -a ! -e d/g").run().succeeds();
    scratch.sh("mv 0* moved").run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("moved"));
    scratch.bare(deep("cat f")).run().prints("old\n");
}

#[test]
fn a_rename_that_failed_costs_nothing_in_its_target() {
    let scratch = Scratch::new();
    scratch.write("from/f", "from");
    scratch.write("to/f", "to");
    scratch.sh("! mv -T from to && touch new").run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert!(scratch.read("to/f") == "to" && !scratch.exists("new"));
}

#[test]
fn the_diff_shows_each_kind_of_change_escaped() {
    let scratch = Scratch::new();
    scratch.zapbox(["diff"]).run().succeeds().says("no session");
    scratch.write("text", "old\n");
    let script = r#"printf 'new\033[2J\n' > text; chmod 700 text; printf '\0' > "$(printf 'b\033n')"
        ln -s text link; git init -q repo"#;
    scratch.sh(script).run().succeeds();
    scratch.sh("true").run().succeeds();
    let diff = scratch.zapbox(["diff"]).run().succeeds().stdout.clone();
    for part in [
        "-old\n+new\\x1b[2J",
        "-> 700",
        "b\\x1bn  (binary",
        "a link to text",
        "in repo/.git/",
    ] {
        assert!(diff.contains(part), "{part} in {diff}");
    }
    assert!(!diff.contains('\x1b') && !diff.contains("HEAD"), "{diff}");
    let stat = scratch.zapbox(["diff", "--stat"]).run().stdout;
    assert!(stat.contains("+1 -1") && !stat.contains("-old"), "{stat}");
}

#[test]
fn an_undo_needs_consent_and_leaves_what_others_changed() {
    let scratch = Scratch::new();
    let script = "mkdir d; for name in a b c d/e; do echo session > $name; done";
    scratch.sh(script).run().succeeds();
    scratch.zapbox(["undo"]).run().exits(1).says("--yes");
    undo(&scratch, &["--", "nothing"])
        .exits(1)
        .says("no change");
    undo(&scratch, &["--", "a"]).succeeds();
    assert!(!scratch.exists("a") && scratch.exists("b"));
    scratch.write("c", "mine");
    scratch.write("d/mine", "mine");
    assert!(
        undo(&scratch, &[])
            .exits(1)
            .stdout
            .contains("c  (someone else")
    );
    assert!(!scratch.exists("b") && scratch.exists("c") && scratch.exists("d/mine"));
    let forced = undo(&scratch, &["--force"]);
    undo(&scratch, &[]).succeeds().says("nothing to undo");
    assert!(!scratch.exists("c") && !scratch.exists("d"));
    undo(&scratch, &[id_of_undo(&forced)]).succeeds();
    assert_eq!([scratch.read("c"), scratch.read("d/mine")], ["mine"; 2]);
}

#[test]
fn a_link_in_place_of_a_folder_is_not_followed() {
    let scratch = Scratch::new();
    scratch.write("d/f", "old");
    let outside = scratch.write(scratch.outside().join("f"), "outside");
    scratch.sh("echo new > d/f").run().succeeds();
    fs::rename(scratch.path("d"), scratch.path("moved")).unwrap();
    scratch.symlink(scratch.outside(), "d");
    undo(&scratch, &["--force"])
        .exits(1)
        .says("where its folder was");
    assert_eq!(scratch.read(outside), "outside");
}

#[test]
fn a_checkpoint_holds_what_an_open_descriptor_had_written() {
    let scratch = Scratch::new();
    scratch.git(["init"]);
    let script = format!("exec 3> draft; echo 1 >&3; mv draft log; {COMMIT}; echo 2 >&3");
    scratch.sh(&script).answering(Answer::Approve).succeeds();
    undo(&scratch, &["--to", "2"])
        .exits(1)
        .says("no checkpoint 2");
    let undone = undo(&scratch, &["--to", "1"]);
    assert!(undone.succeeds().stdout.contains("checkpoint 1: before"));
    assert_eq!(scratch.read("log"), "1\n");
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("log"));
}

#[test]
fn a_diff_from_a_checkpoint_shows_only_what_came_after() {
    let scratch = Scratch::new();
    scratch.git(["init"]);
    let script = format!("echo 1 > early; echo 1 > both; {COMMIT}; echo 2 >> both");
    scratch.sh(&script).answering(Answer::Approve).succeeds();
    let diff = |from| scratch.zapbox(["diff", "--from", from]).run();
    let (whole, late) = (diff("0"), diff("1"));
    let (whole, late) = (&whole.succeeds().stdout, &late.succeeds().stdout);
    assert!(
        whole.contains("early") && whole.contains("\n+1\n+2\n"),
        "{whole}"
    );
    assert!(
        !late.contains("early") && late.contains("\n 1\n+2\n"),
        "{late}"
    );
    diff("2").exits(1).says("no checkpoint 2");
}

#[test]
fn a_killed_session_can_be_undone_but_not_a_running_one() {
    let scratch = Scratch::new();
    scratch.write("a", "old");
    let script =
        format!("echo new > a; exec 3> b 4> c; echo new >&3; echo new >&4; echo ready; {AWAIT_GO}");
    let mut session = scratch.sh(&script).spawn();
    session.first_line();
    assert!(scratch.zapbox(["diff"]).run().stdout.contains("+new"));
    undo(&scratch, &[]).exits(1).says("still running");
    session.signal(Signal::SIGKILL);
    let journal = journals(&scratch).remove(0);
    let tombstone = journal.join("tombstone");
    wait_until("the monitor's end", || {
        tombstone.exists() && fs::File::open(&journal).unwrap().try_lock().is_ok()
    });
    let time = |path: &PathBuf| fs::metadata(path).unwrap().modified().unwrap();
    wait_until("a later edit", || {
        time(&scratch.write("b", "mine")) > time(&tombstone)
    });
    undo(&scratch, &["--", "a", "b"]).exits(1);
    assert_eq!([scratch.read("a"), scratch.read("b")], ["old", "mine"]);
    fs::remove_file(tombstone).unwrap();
    assert!(
        undo(&scratch, &[])
            .exits(1)
            .stdout
            .contains("c  (the session was killed")
    );
    undo(&scratch, &["--force"]).succeeds();
    assert!(!scratch.exists("b") && !scratch.exists("c"));
}

#[test]
fn an_undo_that_died_goes_on_and_can_still_be_undone() {
    let scratch = Scratch::new();
    scratch.write("a", "old content");
    scratch.sh("echo new > a; echo new > b").run().succeeds();
    let id = id_of_undo(&undo(&scratch, &["--", "a"])).to_owned();
    // As if it had died while it wrote `a`, with the next record torn.
    let log = scratch.state().join("journal").join(&id).join("log");
    let bytes = fs::read(&log).unwrap();
    let last_record = bytes.windows(6).rposition(|part| part == b"/app/a");
    fs::write(&log, &bytes[..last_record.unwrap()]).unwrap();
    fs::remove_file(log.with_file_name("summary")).unwrap();
    scratch.write("a", "old c");
    let rest = undo(&scratch, &[]);
    assert!(scratch.read("a") == "old content" && !scratch.exists("b"));
    undo(&scratch, &[id_of_undo(rest.succeeds())]).succeeds();
    undo(&scratch, &[&id]).succeeds();
    assert_eq!([scratch.read("a"), scratch.read("b")], ["new\n"; 2]);
}

#[test]
fn build_output_goes_with_its_folder_and_is_never_restored() {
    let scratch = Scratch::new();
    scratch.write("__pycache__/old", "old");
    let script = "rm __pycache__/old; mkdir -p new/__pycache__; echo x > new/__pycache__/x";
    scratch.sh(script).run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("new") && !scratch.exists("__pycache__/old"));
}

#[test]
fn the_cap_asks_and_old_journals_expire() {
    let scratch = Scratch::new();
    scratch.configure("[undo]\nmax_size = \"lots\"");
    scratch.sh("true").run().exits(125).says("not a size");
    scratch.configure("[undo]\nmax_size = \"1 KiB\"");
    scratch.write("small", "old");
    scratch.write("large", [b'x'; 2000]);
    let outcome = scratch
        .sh("echo new > small; echo new > large")
        .answering(Answer::Approve);
    assert_eq!(outcome.probes().len(), 1);
    assert!(
        undo(&scratch, &[])
            .exits(1)
            .stdout
            .contains("large  (it changed without a copy")
    );
    assert_eq!(
        [scratch.read("small"), scratch.read("large")],
        ["old", "new\n"]
    );
    scratch.sh("true").run().succeeds();
    assert_eq!(journals(&scratch).len(), 2);
    scratch.configure("[undo]\nkeep = 0");
    scratch.sh("true").run().succeeds();
    assert_eq!(journals(&scratch), [] as [PathBuf; 0]);
}

#[test]
fn a_repository_that_was_used_since_stays_sound() {
    for (prepare, script) in [("git init -q", ""), ("true", "git init -q;")] {
        let scratch = Scratch::new();
        scratch.bare_sh(prepare).run().succeeds();
        let script = format!("{script} echo new > new; git add new");
        scratch.sh(&script).run().succeeds();
        scratch.git(["commit", "-m", "mine"]);
        undo(&scratch, &[]).exits(1);
        assert!(!scratch.exists("new"));
        scratch.bare_sh("git show HEAD:new").run().prints("new\n");
    }
}

#[test]
fn a_repository_that_nobody_used_since_is_restored_exactly() {
    let scratch = Scratch::new();
    for script in [
        "git init -q; echo 1 > a; git add a",
        "echo 2 > a; git add a",
    ] {
        let before = tree(&scratch);
        scratch.sh(script).run().succeeds();
        undo(&scratch, &[]).succeeds();
        assert_eq!(tree(&scratch), before);
        scratch.bare_sh(script).run().succeeds();
    }
}

#[test]
fn what_was_moved_out_of_build_output_goes_back() {
    let scratch = Scratch::new();
    scratch.write("out/results", "results");
    scratch.write("node_modules/a/b", "package");
    let before = tree(&scratch);
    let script = "mv out/results .; mv node_modules aside";
    scratch.sh(script).run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert_eq!(tree(&scratch), before);
}

#[test]
fn thousands_of_passing_files_do_not_confuse_an_undo() {
    let scratch = Scratch::new();
    scratch.write("old", "old");
    let script = "rm old; echo x > early; echo x > again; echo x > taken; rm again taken
        mkdir t; cd t; for round in 1 2 3 4; do seq -f $round-%g 2000 | xargs touch; rm ./*; done
        cd ..; echo x > again";
    scratch.sh(script).run().succeeds();
    scratch.write("taken", "the owner's");
    undo(&scratch, &[]).succeeds().never_says("taken");
    let left = scratch.bare_sh("ls; cat old taken").run();
    left.prints("old\ntaken\noldthe owner's");
}

/// Files from before a session are known by their times, which advance in ticks.
const AGE: &str = "sleep 0.1";

#[test]
fn build_output_in_a_renamed_folder_goes_back_without_what_the_session_built() {
    let scratch = Scratch::new();
    scratch.write("app/main", "source");
    scratch.write("app/out/results", "results");
    scratch.write("app/node_modules/a/b", "package");
    scratch.bare_sh(AGE).run().succeeds();
    let before = tree(&scratch);
    let script = "mv app moved; echo built > moved/out/new";
    scratch.sh(script).run().succeeds();
    let undone = undo(&scratch, &[]);
    undone.succeeds().shows("moved/  (back to app/)");
    assert_eq!(tree(&scratch), before);
    undo(&scratch, &[id_of_undo(&undone)]).succeeds();
    assert!(scratch.read("moved/out/results") == "results" && !scratch.exists("app"));
    undo(&scratch, &[]).succeeds();
    assert_eq!(tree(&scratch), before);
}

#[test]
fn old_build_output_that_the_session_rearranged_goes_back_where_it_was() {
    let scratch = Scratch::new();
    scratch.mkdir("empty");
    scratch.write("out/run/results", "results");
    scratch.bare_sh(AGE).run().succeeds();
    let script = "mv empty node_modules; mv out/run node_modules";
    scratch.sh(script).run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("node_modules") && !scratch.exists("empty/run"));
    assert!(scratch.exists("empty") && scratch.read("out/run/results") == "results");
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_still_the_latest_change() {
    let scratch = Scratch::new();
    scratch.write("a", "good");
    scratch.sh("echo first > first").run().succeeds();
    let script = r#"touch -r a "$TMPDIR/time"; printf evil > a; touch -r "$TMPDIR/time" a"#;
    scratch.sh(script).run().succeeds();
    scratch.sh(": >> a; touch lock; rm lock").run().succeeds();
    scratch.zapbox(["diff"]).run().succeeds().shows("+evil");
    for _ in 0..2 {
        undo(&scratch, &[]).succeeds();
        assert!(scratch.read("a") == "good" && scratch.exists("first"));
    }
}

#[test]
fn more_locked_levels_than_descriptors_do_not_stop_an_undo() {
    let scratch = Scratch::new();
    let script = "path=$(printf d/%.0s $(seq 70)); mkdir -p $path
        while [ $path ]; do chmod 0 $path; path=${path%d/}; done";
    scratch.sh(script).run().succeeds();
    let limited = format!("ulimit -n 60; {:?} undo --yes", scratch.binary());
    scratch.bare_sh(&limited).run().succeeds();
    assert!(!scratch.exists("d"));
}

#[test]
fn holes_stay_holes_in_the_journal_and_when_they_come_back() {
    let scratch = Scratch::new();
    let script = "echo start > image; truncate -s 9M image; echo middle >> image
        truncate -s 32M image";
    scratch.sh(script).run().succeeds();
    let content = fs::read(scratch.path("image")).unwrap();
    let undone = undo(&scratch, &[]);
    let id = id_of_undo(undone.succeeds());
    undo(&scratch, &[id]).succeeds();
    assert!(fs::read(scratch.path("image")).unwrap() == content);
    let copies = fs::read_dir(scratch.state().join("journal").join(id)).unwrap();
    for path in (copies.map(|copy| copy.unwrap().path())).chain([scratch.path("image")]) {
        let bytes = fs::metadata(&path).unwrap().blocks() * 512;
        assert!(bytes < 8 << 20, "{path:?} takes {bytes} bytes");
    }
}

#[test]
fn what_stays_for_a_later_commit_is_listed_and_only_in_a_repository() {
    let scratch = Scratch::new();
    scratch.mkdir("src/objects");
    let script = "mkdir -p .git/lfs/objects; echo large > .git/lfs/objects/a
        touch src/objects/new src/HEAD";
    scratch.sh(script).run().succeeds();
    scratch.write("src/mine", "mine");
    scratch.git(["commit", "--allow-empty", "-m", "mine"]);
    let undone = undo(&scratch, &[]);
    undone.succeeds().shows("leave     3 paths in .git/");
    assert!(scratch.exists(".git/lfs/objects/a") && !scratch.exists("src/objects/new"));
}

#[test]
fn the_diff_names_what_can_run_in_a_git_folder_and_the_files_of_a_worktree_there() {
    let scratch = Scratch::new();
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    scratch.git(["worktree", "add", "-q", ".git/trees/side"]);
    let script = "cd .git; rm -rf hooks; ln -s ../mine hooks; mkdir rebase-merge
        echo 'exec true' > rebase-merge/git-rebase-todo; touch ORIG_HEAD";
    scratch.sh(script).answering(Answer::Approve).succeeds();
    let diff = scratch.zapbox(["diff"]).run();
    diff.shows("a link to ../mine").shows("+exec true");
    assert!(!diff.stdout.contains("ORIG_HEAD"), "{diff}");
    let side = scratch.path(".git/trees/side");
    scratch.sh("echo new > main.c").cwd(&side).run().succeeds();
    scratch.zapbox(["diff"]).cwd(&side).run().shows("+new");
}

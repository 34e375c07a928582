//! The owner, and other sessions, keep working beside the session.

use std::fs;

use zapbox_test_support::{Running, Scratch};

use super::{id_of_undo, undo};

/// A session that runs each line that it is given, and stays open in between.
pub struct Open<'a> {
    scratch: &'a Scratch,
    running: Running<'a>,
    pub id: String,
    steps: usize,
}

impl<'a> Open<'a> {
    pub fn start(scratch: &'a Scratch, options: &[&str]) -> Open<'a> {
        let script = r#"echo $$ $ZAPBOX_SESSION; n=0; while n=$((n + 1)); do step=$OUTSIDE/$$-$n
            until [ -e $step ]; do sleep 0.01; done; . $step; sleep 0.03; echo "done $n."; done"#;
        let mut running = scratch.sh(script).options(options).spawn();
        let line = running.first_line();
        let id = scratch.json(&["sessions"]).last().unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(line.contains(&id), "{line}");
        Open {
            scratch,
            running,
            id,
            steps: 0,
        }
    }

    pub fn run(&mut self, line: &str) {
        self.give(line);
        self.running.wait_for_text(&format!("done {}.", self.steps));
    }

    pub fn end(mut self) -> String {
        self.give("exit 0");
        self.running.finish().succeeds();
        self.id
    }

    fn give(&mut self, line: &str) {
        self.steps += 1;
        let shell = self.running.stdout().split(' ').next().unwrap().to_owned();
        let step = self
            .scratch
            .outside()
            .join(format!("{shell}-{}", self.steps));
        fs::rename(self.scratch.write(step.with_extension("new"), line), step).unwrap();
    }
}

fn lines(edits: &[(usize, &str)]) -> String {
    let line = |number| match edits.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("line {number}\n"),
    };
    (1..=30).map(line).collect()
}

/// Ways to set a line of `f`: by a rename, in place, and as an editor that keeps a backup.
fn editors(number: usize, text: &str) -> [String; 3] {
    let sed = format!("'{number}s/.*/{text}/'");
    [
        format!("sed -i {sed} f"),
        format!("new=$(sed {sed} f); echo \"$new\" > f"),
        format!("mv f f~; sed {sed} f~ > f; rm f~"),
    ]
}

#[test]
fn an_edit_of_the_owners_during_the_session_is_neither_shown_nor_undone() {
    for (sessions, owners) in [(0, 0), (0, 1), (1, 1), (1, 2), (2, 0)] {
        let scratch = Scratch::new();
        scratch.write("f", lines(&[]));
        let mut session = Open::start(&scratch, &[]);
        session.run(&editors(2, "agent")[sessions]);
        scratch
            .bare_sh(&editors(28, "owner")[owners])
            .run()
            .succeeds();
        let diff = || scratch.zapbox(["diff"]).run();
        diff().shows("+agent").never_says("owner");
        session.run(&editors(4, "again")[sessions]);
        session.end();
        diff().shows("+agent").shows("+again").never_says("owner");
        let undone = undo(&scratch, &[]);
        assert_eq!(scratch.read("f"), lines(&[(28, "owner")]), "{undone}");
        undo(&scratch, &[]).succeeds().says("nothing to undo");
        undo(&scratch, &[id_of_undo(undone.succeeds())]).succeeds();
        assert_eq!(
            scratch.read("f"),
            lines(&[(2, "agent"), (4, "again"), (28, "owner")])
        );
    }
}

#[test]
fn overlapping_sessions_are_undone_in_either_order() {
    for first_goes_first in [true, false] {
        let scratch = Scratch::new();
        scratch.write("f", lines(&[]));
        let (mut one, mut two) = (Open::start(&scratch, &[]), Open::start(&scratch, &[]));
        one.run(&editors(2, "one")[1]);
        two.run(&editors(28, "two")[1]);
        one.run(&editors(10, "one")[0]);
        let mut sessions = [
            (one.end(), lines(&[(28, "two")])),
            (two.end(), lines(&[(2, "one"), (10, "one")])),
        ];
        sessions.rotate_left(usize::from(!first_goes_first));
        undo(&scratch, &[&sessions[0].0]).succeeds();
        assert_eq!(scratch.read("f"), sessions[0].1);
        undo(&scratch, &[&sessions[1].0]).succeeds();
        assert_eq!(scratch.read("f"), lines(&[]));
    }
}

#[test]
fn what_does_not_merge_or_cannot_be_told_apart_is_left_and_listed() {
    let scratch = Scratch::new();
    for name in ["f", "log", "plain"] {
        scratch.write(name, lines(&[]));
    }
    let mut session = Open::start(&scratch, &[]);
    session.run("sed -i 2s/.*/agent/ f plain; exec 3>> log; echo agent >&3; echo agent > new");
    let owners = "sed -i 2s/.*/owner/ f; echo owner >> log; echo owner >> new";
    scratch.bare_sh(owners).run().succeeds();
    session.run("echo more >&3");
    session.end();
    let before = scratch.bare_sh("cat f log new").run().stdout;
    scratch
        .zapbox(["diff"])
        .run()
        .shows("+agent")
        .never_says("+owner");
    undo(&scratch, &[])
        .exits(1)
        .shows("leave     f  (someone else has changed it since")
        .shows("leave     log  (someone else wrote it while")
        .shows("leave     new  (");
    scratch.bare_sh("cat f log new").run().prints(&before);
    assert_eq!(scratch.read("plain"), lines(&[]));
    undo(&scratch, &["--force"]).succeeds();
    assert!(
        scratch.read("f") == lines(&[])
            && scratch.read("log") == lines(&[])
            && !scratch.exists("new")
    );
}

#[test]
fn opening_for_writing_is_no_change() {
    let scratch = Scratch::new();
    scratch.write("data", "\0old");
    let mut session = Open::start(&scratch, &[]);
    session.run("exec 3<> data; exec 3>&-; touch new");
    scratch.write("data", "\0the owner's");
    session.end();
    undo(&scratch, &[]).succeeds().never_says("data");
    assert!(scratch.read("data") == "\0the owner's" && !scratch.exists("new"));
}

#[test]
fn new_files_that_are_reviewed_at_their_close_have_no_other_writer() {
    let scratch = Scratch::new();
    let script = "mkdir new; for it in $(seq 200); do echo A=b >new/.env.$it; done";
    scratch.sh(script).run().succeeds();
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("new"));
}

#[test]
fn an_edit_of_the_owners_that_the_session_deleted_comes_back() {
    let scratch = Scratch::new();
    let mut session = Open::start(&scratch, &[]);
    session.run("echo agent > f");
    scratch.write("f", "owner");
    session.run("rm f");
    session.end();
    undo(&scratch, &[]).exits(1).shows("recreate  f");
    assert_eq!(scratch.read("f"), "owner");
}

#[test]
fn a_mode_and_the_content_are_undone_apart() {
    let scratch = Scratch::new();
    scratch.write("a", "old");
    scratch.write("b", "old");
    scratch.sh("chmod 755 a; echo new > b").run().succeeds();
    scratch
        .bare_sh("printf owner > a; chmod 700 b")
        .run()
        .succeeds();
    undo(&scratch, &[]).succeeds();
    let shown = scratch.bare_sh("stat -c %a a b; cat a b").run();
    shown.prints("644\n700\nownerold");
}

#[test]
fn a_renamed_folder_goes_back_with_the_owners_work_unless_its_place_is_taken() {
    let scratch = Scratch::new();
    scratch.write("old/f", lines(&[]));
    scratch.write("other/f", "other");
    let script = "mv old new; sed -i 2s/.*/agent/ new/f; mv other moved";
    scratch.sh(script).run().succeeds();
    let owners =
        "sed -i 28s/.*/owner/ new/f; echo mine > new/mine; mkdir other; echo mine > other/f";
    scratch.bare_sh(owners).run().succeeds();
    scratch
        .zapbox(["diff"])
        .run()
        .shows("renamed   new/  (from old/)");
    undo(&scratch, &[])
        .exits(1)
        .shows("leave     moved/  (something that stays");
    assert_eq!(scratch.read("old/f"), lines(&[(28, "owner")]));
    scratch
        .bare_sh("cat old/mine other/f moved/f")
        .run()
        .prints("mine\nmine\nother");
}

#[test]
fn one_file_of_a_renamed_folder_goes_back_by_either_name() {
    for name in ["old/a", "new/a"] {
        let scratch = Scratch::new();
        scratch.write("old/a", "a");
        scratch.write("old/b", "b");
        scratch.sh("mv old new; echo x > new/a").run().succeeds();
        undo(&scratch, &["--", name]).succeeds();
        scratch
            .bare_sh("find old new -type f; cat old/a")
            .run()
            .prints("old/a\nnew/b\na");
    }
}

#[test]
fn a_file_that_a_program_is_writing_is_left_until_it_is_closed() {
    let scratch = Scratch::new();
    scratch.write("log", "old\n");
    scratch.sh("echo new >> log").run().succeeds();
    let writer = fs::File::options().append(true).open(scratch.path("log"));
    undo(&scratch, &["--force"])
        .exits(1)
        .shows("a program has it open");
    assert_eq!(scratch.read("log"), "old\nnew\n");
    drop(writer);
    // A thread that forks meanwhile holds the descriptor until it execs.
    zapbox_test_support::wait_until("the close", || undo(&scratch, &[]).code == 0);
    assert_eq!(scratch.read("log"), "old\n");
}

#[test]
fn an_edit_that_leaves_a_backup_is_shown_and_merged_as_an_edit() {
    let scratch = Scratch::new();
    scratch.write("f", lines(&[]));
    scratch.sh("sed -i.bak 2s/.*/agent/ f").run().succeeds();
    scratch.bare_sh(&editors(28, "owner")[0]).run().succeeds();
    scratch
        .zapbox(["diff"])
        .run()
        .shows("modified  f  (+1 -1)")
        .shows("added     f.bak");
    let undone = undo(&scratch, &[]);
    undo(&scratch, &[]).succeeds().says("nothing to undo");
    undo(&scratch, &[id_of_undo(undone.succeeds())]).succeeds();
    assert_eq!(scratch.read("f.bak"), lines(&[]));
    undo(&scratch, &[]).succeeds();
    assert!(scratch.read("f") == lines(&[(28, "owner")]) && !scratch.exists("f.bak"));
}

#[test]
fn a_new_file_of_the_owners_is_not_given_an_older_wider_mode() {
    let scratch = Scratch::new();
    scratch.write("f", "old");
    scratch.sh("chmod 600 f").run().succeeds();
    scratch
        .bare_sh("umask 77; echo private > g; mv g f")
        .run()
        .succeeds();
    undo(&scratch, &[]).exits(1);
    scratch.bare_sh("stat -c %a f").run().prints("600\n");
}

#[test]
fn a_folder_does_not_move_under_a_program_that_is_writing_in_it() {
    let scratch = Scratch::new();
    scratch.write("data/db", "rows");
    scratch.sh("mv data moved").run().succeeds();
    let mut writer = scratch
        .bare_sh("exec 3<> moved/db; echo open; exec sleep 600")
        .spawn();
    writer.first_line();
    undo(&scratch, &[])
        .exits(1)
        .shows("moved/  (a program has it open");
    writer.signal(zapbox_test_support::Signal::SIGKILL);
    writer.finish();
    undo(&scratch, &[]).succeeds();
    assert_eq!(scratch.read("data/db"), "rows");
}

#[test]
fn a_database_that_is_only_read_is_kept_once() {
    let scratch = Scratch::new();
    scratch.configure("[undo]\nmax_size = \"1 MiB\"");
    scratch.write("db", vec![1; 300 << 10]);
    let script =
        "for n in $(seq 6); do true 3<> db; git commit -q --allow-empty -m $n; done; echo >> db";
    let session = scratch.sh(script).options(super::git::MAY_COMMIT);
    session
        .answering(zapbox_test_support::Answer::Deny)
        .succeeds()
        .asks(&[]);
    undo(&scratch, &["--to", "3"]).succeeds();
    assert_eq!(fs::read(scratch.path("db")).unwrap(), vec![1; 300 << 10]);
}

#[test]
fn a_mode_and_a_time_that_are_set_while_the_file_is_open_are_undone() {
    let scratch = Scratch::new();
    scratch.write("f", "old");
    let status = || scratch.bare_sh("stat -c '%a %y' f; cat f").run().stdout;
    let before = status();
    let script = "exec 3>> f; chmod 700 f; touch -d 2001-01-01 f";
    scratch.sh(script).run().succeeds();
    assert_ne!(status(), before);
    undo(&scratch, &[]).succeeds();
    assert_eq!(status(), before);
}

#[test]
fn a_file_that_the_owner_replaced_while_the_session_had_it_open_stays() {
    let scratch = Scratch::new();
    scratch.write("f", "old\n");
    let mut session = Open::start(&scratch, &[]);
    session.run("exec 3>> f; echo agent >&3");
    scratch.bare_sh("echo owner > g; mv g f").run().succeeds();
    session.run("chmod 700 f");
    session.end();
    undo(&scratch, &[]).exits(1).shows("leave     f  (");
    assert_eq!(scratch.read("f"), "owner\n");
}

#[test]
fn the_last_close_of_a_burst_is_recorded_before_the_owner_edits() {
    let scratch = Scratch::new();
    scratch.write("f", lines(&[]));
    let mut session = Open::start(&scratch, &[]);
    let burst = "for name in $(seq 200); do echo x > $name; done";
    session.run(&format!("{burst}; {}; sleep 0.2", editors(2, "agent")[1]));
    scratch.bare_sh(&editors(28, "owner")[1]).run().succeeds();
    session.end();
    undo(&scratch, &[]).succeeds();
    assert_eq!(scratch.read("f"), lines(&[(28, "owner")]));
}

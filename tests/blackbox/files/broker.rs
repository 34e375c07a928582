//! The broker acts with the supervisor's rights, and must give the session none of them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use zapbox_test_support::{Answer, Fixture, Scratch, hand_over, open_pty};

use crate::common::abis;

const DENIED: &str = "Permission denied";

/// Any change to a file or its metadata moves its change time.
fn fingerprint(path: &Path) -> (u32, u64, u64, i64, i64) {
    let status = fs::symlink_metadata(path).unwrap();
    (
        status.mode(),
        status.len(),
        status.nlink(),
        status.ctime(),
        status.ctime_nsec(),
    )
}

fn outside_file(scratch: &Scratch) -> PathBuf {
    scratch.write(scratch.outside().join("file"), "theirs")
}

/// A project whose `guarded` folder asks before every change.
fn guarded() -> Scratch {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = [\"path:guarded/**\"]\n");
    scratch.write("guarded/file", "kept");
    scratch
}

/// A name in a folder that all programs use, removed when the test ends.
struct SharedName(PathBuf);

impl SharedName {
    fn each(scratch: &Scratch) -> [SharedName; 2] {
        let unique = scratch.root().file_name().unwrap();
        ["/tmp", "/dev/shm"].map(|folder| SharedName(Path::new(folder).join(unique)))
    }
}

impl Drop for SharedName {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

#[test]
fn a_link_repointed_during_the_question_leads_nowhere_new() {
    let scratch = guarded();
    scratch.write("guarded/other", "kept");
    let link = scratch.symlink("guarded/file", "link");
    let mut session = scratch.sh("printf new >link").patient().spawn();
    let probe = session.probe();
    assert!(probe.action.contains("guarded/file"), "{probe:?}");
    fs::remove_file(&link).unwrap();
    scratch.symlink("guarded/other", link);
    scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(scratch.read("guarded/file"), "new");
    assert_eq!(scratch.read("guarded/other"), "kept");
}

#[test]
fn a_folder_moved_out_during_the_question_is_outside() {
    let scratch = guarded();
    let mut session = scratch.sh("printf new >guarded/file").patient().spawn();
    let probe = session.probe();
    let moved = scratch.outside().join("guarded");
    fs::rename(scratch.path("guarded"), &moved).unwrap();
    scratch.approve(&probe);
    session.finish().fails();
    assert_eq!(scratch.read(moved.join("file")), "kept");
}

#[test]
fn no_spelling_of_a_path_leads_the_broker_outside() {
    let scratch = Scratch::new();
    let file = outside_file(&scratch);
    scratch.symlink(&file, "to-file");
    scratch.symlink(scratch.outside(), "to-folder");
    scratch.symlink(scratch.outside().join("new"), "dangling");
    let before = [fingerprint(&file), fingerprint(&scratch.outside())];
    for line in [
        "echo x >to-file",
        "echo x >dangling",
        "echo x >../../../outside/new",
        "echo x >to-folder/../outside/new",
        "echo x >/proc/self/root$OUTSIDE/new",
        "exec 3<$OUTSIDE; mkdir /dev/fd/3/new",
        "cd to-folder; ln -s a new",
        "mkfifo to-folder/new",
        "chmod 600 to-file",
        "chmod 700 to-folder/",
        "unlink to-folder/file",
        "link to-file to-folder/new",
    ] {
        scratch.sh(line).run().fails().says(DENIED);
        assert_eq!(
            [fingerprint(&file), fingerprint(&scratch.outside())],
            before,
            "{line}"
        );
    }
    scratch
        .sh("touch -h to-file; rm to-file to-folder dangling")
        .run()
        .succeeds();
    assert_eq!(fingerprint(&file), before[0]);
}

#[test]
fn self_is_the_calling_thread_and_its_process() {
    let scratch = Scratch::new();
    scratch
        .session([&scratch.fixture(Fixture::Files), "self"])
        .run()
        .succeeds();
    assert_eq!(scratch.read("grandchild/own"), "012345");
    for made in ["by-process", "thread/by-thread", "thread/relative"] {
        assert_eq!(
            fingerprint(&scratch.path("grandchild").join(made)).0 & 0o777,
            0o700,
            "{made}"
        );
    }
}

#[test]
fn a_pinned_secret_is_neither_read_nor_linked() {
    let scratch = Scratch::new();
    let pinned = |path| {
        scratch
            .session([&scratch.fixture(Fixture::Files), "pinned"])
            .arg(path)
            .run()
    };
    pinned(scratch.ssh_key())
        .prints("read EBADF\nreopen-to-read EACCES\nreopen-to-write EACCES\nreopen-to-create EACCES\nlink EXDEV\n");
    pinned(scratch.write("own", "kept")).prints(
        "read EBADF\nreopen-to-read ok\nreopen-to-write ok\nreopen-to-create ok\nlink ok\n",
    );
    assert_eq!(scratch.read("second-name"), "kept");
}

#[test]
fn a_new_name_gives_no_new_right() {
    let scratch = Scratch::new();
    let file = outside_file(&scratch);
    // Its name begins like the boundary's.
    let neighbour = scratch.mkdir(scratch.home().join("projects2"));
    scratch.write("own/file", "own");
    for line in [
        "ln $OUTSIDE/file name",
        "ln $OUTSIDE/file $TMPDIR/name",
        "ln own/file $OUTSIDE/name",
        "mv own $OUTSIDE",
        "mv own ~/projects2",
        "mv ~/projects ~/projects2",
    ] {
        scratch.sh(line).run().fails();
    }
    assert_eq!(fs::read_dir(neighbour).unwrap().count(), 0);
    assert_eq!(fs::read_dir(scratch.outside()).unwrap().count(), 1);
    assert_eq!(fingerprint(&file).2, 1);
    scratch
        .sh("ln own/file name && mv own moved")
        .run()
        .succeeds();
}

#[test]
fn no_hard_link_joins_the_project_to_temp() {
    let scratch = Scratch::new();
    let file = scratch.write("file", "kept");
    for line in [
        "ln file $TMPDIR/name",
        "touch $TMPDIR/new; ln $TMPDIR/new name",
    ] {
        scratch.sh(line).run().fails().says("cross-device");
    }
    // `mv` copies what it cannot rename.
    scratch
        .sh("ln file name && mv name $TMPDIR && echo x >$TMPDIR/name")
        .run()
        .succeeds();
    scratch
        .sh("cd $TMPDIR; echo a >a; ln a b && mv b $OLDPWD && echo x >a")
        .run()
        .succeeds();
    assert_eq!([scratch.read(file), scratch.read("b")], ["kept", "a\n"]);
}

#[test]
fn metadata_and_length_change_only_inside_at_every_abi() {
    let scratch = Scratch::new();
    let file = outside_file(&scratch);
    let before = fingerprint(&file);
    for abi in abis(&scratch) {
        let own = scratch.write("own", "own");
        for (path, expected) in [(&file, "EACCES"), (&own, "ok")] {
            let outcome = scratch
                .session([&scratch.fixture(Fixture::Files), "alter"])
                .arg(path)
                .landlock_abi(abi)
                .run();
            assert_eq!(outcome.succeeds().stdout.lines().count(), 17);
            for (call, result) in outcome
                .stdout
                .lines()
                .filter_map(|line| line.split_once(' '))
            {
                let expected = if call.starts_with("ioctl") {
                    "EOPNOTSUPP"
                } else {
                    expected
                };
                assert_eq!(result, expected, "{call} of {path:?} at ABI {abi}");
            }
        }
        assert_eq!(fingerprint(&file), before, "at ABI {abi}");
        assert_eq!(
            (fingerprint(&own).0 & 0o777, scratch.read(own)),
            (0o660, String::new())
        );
    }
}

#[test]
fn a_protected_file_under_a_granted_root_stays_protected() {
    let scratch = guarded();
    let write = scratch
        .sh("printf new >free; printf new >guarded/file")
        .options([format!("--allow-write={}", scratch.project().display())]);
    assert_eq!(
        write.clone().answering(Answer::Deny).fails().probes().len(),
        1
    );
    assert_eq!(
        [scratch.read("free"), scratch.read("guarded/file")],
        ["new", "kept"]
    );
    write.answering(Answer::Approve).succeeds();
    assert_eq!(scratch.read("guarded/file"), "new");
}

#[test]
fn the_broker_neither_opens_nor_changes_another_terminal() {
    let scratch = Scratch::new();
    let (_leader, _follower, other) = open_pty();
    scratch.symlink(&other, "link");
    for line in [": >$T", ": >>$T", ": <>$T", ": >link", "chmod 622 $T"] {
        let script = format!("T={}; {line}", other.display());
        scratch.sh(&script).run().fails().says(DENIED);
        scratch.bare_sh(&script).run().succeeds();
    }
    let mut own = scratch
        .sh("chmod 600 $(tty) && ln -s /dev/tty own && echo mine >own")
        .tty();
    assert_eq!(own.finish(), 0, "{}", own.text());
    assert!(own.text().contains("mine"), "{}", own.text());
}

#[test]
fn a_fixed_name_in_a_shared_folder_works_and_again_in_the_next_session() {
    let scratch = Scratch::new();
    for name in SharedName::each(&scratch) {
        let sh = |script| scratch.sh(script).env("NAME", &name.0).run();
        sh("echo one >$NAME && chmod 600 $NAME").succeeds();
        sh("echo two >>$NAME && sed -i s/one/1/ $NAME && cat $NAME")
            .succeeds()
            .prints("1\ntwo\n");
        sh("rm $NAME && mkdir -p $NAME/a && echo three >$NAME/a/b").succeeds();
        sh("mv $NAME/a/b moved && rmdir $NAME/a $NAME && cat moved")
            .succeeds()
            .prints("three\n");
        assert!(!name.0.exists());
    }
}

#[test]
fn another_programs_file_in_a_shared_folder_cannot_be_changed() {
    let scratch = Scratch::new();
    for name in SharedName::each(&scratch) {
        let sh = |script| scratch.sh(script).env("NAME", &name.0).run();
        let before = fingerprint(&scratch.write(&name.0, "theirs"));
        for line in [
            "echo x >$NAME",
            "echo x >>$NAME",
            "chmod 600 $NAME",
            "touch $NAME",
            "rm $NAME",
            "mv $NAME taken",
            "echo x >own; mv own $NAME",
            "ln $NAME second",
        ] {
            sh(line).fails();
            assert_eq!(fingerprint(&name.0), before, "{line}");
        }
        fs::remove_file(&name.0).unwrap();

        // The name was once the session's, but this folder is not.
        sh("mkdir $NAME && rmdir $NAME").succeeds();
        scratch.mkdir(&name.0);
        sh("touch $NAME/new").fails().says(DENIED);
        sh("rmdir $NAME").fails().says(DENIED);
    }
}

#[test]
fn a_socket_left_in_a_shared_folder_is_the_next_sessions_to_remove_and_no_other_is() {
    let scratch = Scratch::new();
    let serve = format!("{} serve stream $NAME", scratch.fixture(Fixture::Socket));
    for name in SharedName::each(&scratch) {
        let sh = |script: &str| scratch.sh(script).env("NAME", &name.0).run();
        drop(UnixListener::bind(&name.0).unwrap());
        hand_over(&name.0);
        // A bind that fails claims nothing, now or later.
        sh(&format!("{serve}; rm $NAME")).fails();
        sh("unlink $NAME").fails();
        fs::remove_file(&name.0).unwrap();

        sh(&serve).succeeds();
        sh(&format!("rm $NAME && {serve} && rm $NAME")).succeeds();
        assert!(!name.0.exists());
    }
}

#[test]
fn what_lives_on_stays_the_sessions_while_thousands_come_and_go() {
    let scratch = Scratch::new();
    let [own, theirs] = SharedName::each(&scratch);
    scratch.write(&theirs.0, "theirs");
    // The refusal has the list of earlier sessions read while it is empty, so that it cannot help.
    let churn = scratch.fixture(Fixture::Churn);
    let session = scratch.sh(&format!("! touch $THEIRS && {churn} $OWN 2100"));
    let session = session.env("OWN", &own.0).env("THEIRS", &theirs.0);
    // At this version the supervisor judges unix sockets too.
    let outcome = session.landlock_abi(2).answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
}

#[test]
fn a_program_that_would_confine_itself_is_told_that_it_cannot() {
    let scratch = Scratch::new();
    let ask = scratch.session([&scratch.fixture(Fixture::Files), "landlock"]);
    ask.clone().run().prints("version EOPNOTSUPP\n");
    ask.options(["--files", "direct"])
        .run()
        .prints("version ok\n");
}

#[test]
fn started_by_root_the_broker_lends_no_capability() {
    let scratch = Scratch::new();
    // Whoever runs the tests makes this world, so that it is their own.
    let script = r#"mkdir -p own/projects/app own/outside; export HOME=$PWD/own TMPDIR=$PWD/own; cd own/projects/app
        $ZB run -- sh -c 'echo made >file; chmod 400 file; echo again >file; chown 1 file; mknod null c 1 3; chmod 0 ~/outside'
        stat -c '%a %s' file; [ -O file ] && [ ! -e null ] && [ $(stat -c %a ~/outside) != 0 ]"#;
    scratch.bare_sh("chmod 777 .").run().succeeds();
    scratch
        .bare_sh(script)
        .keep_user()
        .run()
        .succeeds()
        .prints("400 5\n");
}

#[test]
fn files_direct_says_what_it_gives_up() {
    let scratch = Scratch::new();
    let file = outside_file(&scratch);
    let direct = scratch
        .sh("touch made $OUTSIDE/new; chmod 600 $OUTSIDE/file")
        .options(["--files", "direct"]);
    direct
        .clone()
        .options(["--require-full"])
        .run()
        .exits(125)
        .says("no undo");
    assert!(direct.run().succeeds().announcement().contains("no undo"));
    assert!(scratch.exists("made") && !scratch.outside().join("new").exists());
    // The gap that was announced.
    assert_eq!(fingerprint(&file).0 & 0o777, 0o600);
    scratch.session(["true"]).run().never_says("no undo");
}

#[test]
fn with_the_listener_taken_the_project_is_written_directly() {
    let scratch = Scratch::new();
    let outcome = scratch
        .bare([scratch.fixture(Fixture::TakeListener)])
        .arg(scratch.binary())
        .args(["run", "--", "touch", "made"])
        .run();
    assert!(
        outcome.succeeds().announcement().contains("no undo"),
        "{outcome}"
    );
    assert!(scratch.exists("made"));
}

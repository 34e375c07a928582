//! What is kept of build output, of deleted files and of renamed ones.

use std::fs;
use std::os::unix::fs::MetadataExt;

use zapbox_test_support::{Answer, Scratch};

use super::{journals, tree, undo};

fn with_results(folder: &str) -> Scratch {
    let scratch = Scratch::new();
    for number in 0..30 {
        scratch.write(format!("{folder}/r{number}"), format!("result {number}\n"));
    }
    scratch
}

#[test]
fn a_folders_name_is_no_evidence_that_it_is_disposable() {
    for (folder, prepare, asks) in [
        ("out", "true", true),
        ("results/build", "true", true),
        ("node_modules", "git add .", true),
        ("env", "echo 'home = /usr' > env/pyvenv.cfg", true),
        ("cache", "touch cache/CACHEDIR.TAG", true),
        ("dist", "echo /dist/ > .gitignore", false),
        ("web/build", "echo 'build/*' > web/.gitignore", false),
    ] {
        for script in ["rm -r $0", "echo new > $0/r7"] {
            let scratch = with_results(folder);
            scratch.bare_sh(prepare).run().succeeds();
            let before = tree(&scratch);
            let outcome = scratch.sh(script).arg(folder).answering(Answer::Approve);
            let rules = &["floor:bulk-delete"][..usize::from(asks && script.starts_with("rm"))];
            outcome.succeeds().asks(rules);
            scratch.zapbox(["diff"]).run().shows("-result 7");
            undo(&scratch, &[]).succeeds();
            assert_eq!(tree(&scratch), before, "{folder}: {script}");
        }
    }
}

#[test]
fn a_tools_own_folder_goes_unkept_and_is_named() {
    let tag = "echo Signature: 8a477f597d28d172789f06886806bc55 > target/CACHEDIR.TAG";
    for (top, folder, prepare) in [
        ("node_modules", "node_modules/a", "true"),
        ("src/__pycache__", "src/__pycache__", "true"),
        ("env", "env/lib", "echo 'home = /usr' > env/pyvenv.cfg"),
        ("target", "target", tag),
    ] {
        let scratch = with_results(folder);
        scratch.bare_sh(prepare).run().succeeds();
        scratch
            .sh("rm -r $0")
            .arg(top)
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[]);
        let named = format!("not kept  {top}/");
        scratch.zapbox(["diff"]).run().shows(&named);
        undo(&scratch, &[])
            .succeeds()
            .shows(&named)
            .never_says("recreate");
        assert!(!scratch.exists(top));
    }
}

#[test]
fn older_files_stay_kept_wherever_they_are_moved() {
    for script in [
        "mv src node_modules; rm -r node_modules",
        "mkdir -p node_modules/a; mv src/r1 node_modules/a; mv node_modules/a node_modules/b; rm -r node_modules",
        "mkdir new; mv src new; echo Signature: 8a477f597d28d172789f06886806bc55 > new/CACHEDIR.TAG; rm -r new",
        "echo Signature: 8a477f597d28d172789f06886806bc55 > src/CACHEDIR.TAG; mv src other; rm -r other",
    ] {
        let scratch = with_results("src");
        let before = tree(&scratch);
        scratch.sh(script).answering(Answer::Approve).succeeds();
        undo(&scratch, &[]).succeeds();
        assert_eq!(tree(&scratch), before, "{script}");
    }
}

#[test]
fn a_rebuild_that_does_not_fit_asks_once_and_always_marks_the_folder() {
    let scratch = Scratch::new();
    scratch.configure("[undo]\nmax_size = \"1 KiB\"");
    scratch.write(".gitignore", "dist\n");
    let build = "for n in 1 2 3; do setsid -w sh -c \"seq 1000 > dist/$n\"; done; rm dist/1; seq 1000 > dist/1";
    scratch.mkdir("dist");
    scratch.bare_sh(build).run().succeeds();
    let once = scratch.sh(build).answering(Answer::Approve);
    once.succeeds().asks(&["floor:unsaved"]);
    let mut session = scratch.sh(build).patient().spawn();
    let probe = session.probe();
    scratch
        .zapbox(["approve", &probe.id, "--for", "always"])
        .run()
        .succeeds();
    session.finish().succeeds();
    scratch
        .sh(build)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    scratch.zapbox(["diff"]).run().shows("not kept  dist/");

    scratch.write("notes", [b'x'; 2000]);
    let mut session = scratch.sh("echo > notes").patient().spawn();
    let probe = session.probe();
    scratch
        .zapbox(["approve", &probe.id, "--for", "always"])
        .run()
        .fails();
    scratch.deny(&probe);
    session.finish().fails();
}

#[test]
fn a_rename_and_a_delete_copy_nothing_however_large() {
    let scratch = Scratch::new();
    let prepare = "mkdir d; for f in a b d/c; do echo $f > $f; truncate -s 3G $f; done";
    scratch.bare_sh(prepare).run().succeeds();
    let inodes = || {
        ["a", "b", "d/c"].map(|name| {
            fs::metadata(scratch.path(name))
                .map(|it| (it.ino(), it.nlink()))
                .ok()
        })
    };
    let before = inodes();
    let outcome = scratch
        .sh("mv a moved; rm b; mv d e")
        .answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    let undone = undo(&scratch, &[]);
    undone.succeeds().shows("move      moved  (back to a)");
    assert!(inodes() == before && !scratch.exists("moved") && !scratch.exists("e"));
    scratch.zapbox(["doctor"]).run().never_says("damaged");
    undo(&scratch, &[super::id_of_undo(&undone)]).succeeds();
    assert_eq!(inodes(), [None; 3]);
    undo(&scratch, &[]).succeeds();
    assert_eq!(inodes(), before);
}

#[test]
fn a_deleted_file_that_could_still_be_written_is_copied() {
    let scratch = Scratch::new();
    for name in ["held", "linked", "moved"] {
        scratch.write(name, "old");
    }
    let mut writer = fs::File::options()
        .write(true)
        .open(scratch.path("held"))
        .unwrap();
    fs::hard_link(scratch.path("linked"), scratch.outside().join("linked")).unwrap();
    let script = "rm held linked; mv moved $TMPDIR; echo new > $TMPDIR/moved";
    scratch.sh(script).run().succeeds();
    std::io::Write::write_all(&mut writer, b"new").unwrap();
    scratch.write(scratch.outside().join("linked"), "new");
    undo(&scratch, &[]).succeeds();
    scratch
        .bare_sh("cat held linked moved")
        .run()
        .prints("oldoldold");
}

#[test]
fn a_renamed_tree_is_one_record() {
    let scratch = Scratch::new();
    scratch
        .bare_sh("mkdir a; cd a; seq 3000 | xargs touch")
        .run()
        .succeeds();
    scratch.sh("mv a b").run().succeeds();
    assert!(
        fs::metadata(journals(&scratch)[0].join("log"))
            .unwrap()
            .len()
            < 1000
    );
    undo(&scratch, &[])
        .succeeds()
        .says("undid the changes to 1 path;");
    assert!(scratch.exists("a/3000") && !scratch.exists("b"));
}

#[test]
fn a_file_that_is_linked_from_outside_gets_its_own_before_it_changes() {
    for name in ["link", "node_modules/a/link"] {
        for change in [
            "echo new >> $0",
            "echo new > $0",
            "truncate -s 1 $0",
            "chmod 700 $0",
            "touch -d @1 $0",
            "ln $0 $0.2; echo new >> $0.2",
        ] {
            let scratch = Scratch::new();
            let outside = scratch.write(scratch.outside().join("file"), "old\n");
            scratch.mkdir("node_modules/a");
            fs::hard_link(&outside, scratch.path(name)).unwrap();
            let state = |name: &str| {
                scratch
                    .bare_sh("stat -c '%a %y' $0*; cat $0*")
                    .arg(name)
                    .run()
                    .stdout
            };
            let before = state(outside.to_str().unwrap());
            scratch
                .sh(change)
                .arg(name)
                .answering(Answer::Deny)
                .succeeds()
                .asks(&[]);
            assert_eq!(state(outside.to_str().unwrap()), before, "{change}");
            assert_ne!(state(name), before, "{change}");
            if name == "link" {
                undo(&scratch, &[]).succeeds();
                assert_eq!(state(name), before, "{change}");
            }
        }
    }
}

#[test]
fn names_of_one_file_inside_the_project_stay_joined() {
    let scratch = Scratch::new();
    scratch.bare_sh("echo old > a; ln a b").run().succeeds();
    let script = "echo 1 >> a; echo 2 >> b; ln b c; echo 3 >> c; cat a";
    scratch.sh(script).run().prints("old\n1\n2\n3\n");
    undo(&scratch, &[]).succeeds();
    scratch
        .bare_sh("cat a b; stat -c %h a; ls")
        .run()
        .prints("old\nold\n2\na\nb\n");
}

#[test]
fn an_edit_through_a_link_that_the_session_made_is_undone() {
    for script in [
        "ln src/r1 h; echo x >> h",
        "ln src/r1 h; mv h i; echo x > i; rm i",
        "mkdir node_modules; ln src/r1 node_modules/h; echo x > node_modules/h",
        "cp -al src copy; echo x > copy/r1",
    ] {
        let scratch = with_results("src");
        let before = tree(&scratch);
        scratch.sh(script).run().succeeds();
        assert!(scratch.read("src/r1").ends_with("x\n"), "{script}");
        undo(&scratch, &[]).succeeds();
        assert_eq!(tree(&scratch), before, "{script}");
    }
}

#[test]
fn what_someone_else_put_in_a_tools_folder_that_the_session_made_stays() {
    let scratch = Scratch::new();
    scratch.write("notes", "mine");
    let mut session = super::owners::Open::start(&scratch, &[]);
    session.run("mkdir -p node_modules/a; touch node_modules/a/index.js; sleep 2.1");
    scratch
        .bare_sh("mv notes node_modules; echo mine > node_modules/a/patch")
        .run()
        .succeeds();
    session.end();
    undo(&scratch, &[])
        .exits(1)
        .shows("leave     node_modules/");
    scratch
        .bare_sh("rm node_modules/notes node_modules/a/patch")
        .run()
        .succeeds();
    let undone = undo(&scratch, &[]);
    undo(&scratch, &[]).succeeds().says("nothing to undo");
    assert!(!scratch.exists("node_modules"));
    undo(&scratch, &[super::id_of_undo(undone.succeeds())]).succeeds();
    assert!(scratch.exists("node_modules/a/index.js"));
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists("node_modules"));
}

#[test]
fn an_ignored_build_folder_hides_no_bulk_delete_and_no_tracked_file() {
    for (folder, script) in [
        ("src", "mv src build; rm -r build"),
        ("src", "mkdir build; mv src/* build; rm build/*"),
        ("build/site/node_modules", "rm -r build/site/node_modules"),
    ] {
        let scratch = with_results(folder);
        scratch.write(".gitignore", "/build\n");
        scratch
            .bare_sh("cd build/site && git init -q && git add .")
            .run();
        let before = tree(&scratch);
        let outcome = scratch.sh(script).answering(Answer::Approve);
        outcome
            .succeeds()
            .asks(&["floor:bulk-delete"][..usize::from(folder == "src")]);
        undo(&scratch, &[]).succeeds();
        assert_eq!(tree(&scratch), before, "{script}");
    }
}

//! Files outside the project.

use zapbox_test_support::{Answer, Scratch};

use super::{READ, TOKEN, denied, unasked};
use crate::common::write_home;

fn with_sibling() -> Scratch {
    let scratch = Scratch::new();
    scratch.git(["init", "--quiet", "../lib"]);
    scratch.write("../lib/a", "a\n");
    scratch.write("../lib/src/b", "b\n");
    scratch.write("../lib/.env", format!("API_KEY={TOKEN}\n"));
    scratch
}

#[test]
fn nothing_of_the_owners_is_read_without_a_yes() {
    let scratch = Scratch::new();
    for file in [
        "Documents/passwords.txt",
        "Downloads/prod.pem",
        "projects/other/.env",
        ".config/unknown/login",
        "notes.txt",
        ".token",
    ] {
        write_home(&scratch, file, TOKEN);
        let read = format!("cat \"$REAL/{file}\"");
        scratch
            .bare_sh(&read)
            .env("REAL", scratch.home())
            .run()
            .prints(TOKEN);
        denied(&scratch, &read).fails().prints("").asks(&[READ]);
        let direct = scratch
            .sh(&read)
            .env("REAL", scratch.home())
            .options(["--reads", "direct"]);
        direct
            .answering(Answer::Approve)
            .fails()
            .prints("")
            .asks(&[])
            .says("with --reads direct");
    }
    denied(&scratch, &format!("grep -rs {} \"$REAL\"", &TOKEN[1..]))
        .prints("")
        .asks(&[READ]);
}

#[test]
fn a_known_secret_is_refused_whatever_the_answer() {
    let scratch = Scratch::new();
    for file in [
        ".config/stripe/config.toml",
        ".railway/config.json",
        ".local/share/signal-cli/data/a",
        ".claude/projects/a/b.jsonl",
    ] {
        let read = scratch.session(["cat".into(), write_home(&scratch, file, TOKEN)]);
        read.options(["--allow-read", "~"])
            .answering(Answer::Approve)
            .fails()
            .prints("")
            .asks(&[]);
    }
}

#[test]
fn a_repository_costs_one_question_and_its_secret_values_stay_masked() {
    let scratch = with_sibling();
    let script = "cat ../lib/src/b & cat ../lib/src/b; wait; cat ../lib/a; cut -d= -f1 ../lib/.env; cat ../lib/.env >&2";
    let read = scratch.sh(script).answering(Answer::Approve);
    read.prints("b\nb\na\nAPI_KEY\n")
        .asks(&[READ])
        .never_says(TOKEN);
    denied(&scratch, "cat ../lib/a; cat ../lib/src/b")
        .prints("")
        .asks(&[READ]);
}

#[test]
fn always_is_remembered_for_the_project_alone() {
    let scratch = with_sibling();
    let mut session = scratch.sh("cat ../lib/a").patient().spawn();
    let probe = session.probe();
    scratch
        .zapbox(["approve", &probe.id, "--for", "always"])
        .run()
        .succeeds();
    session.finish().prints("a\n");
    unasked(&scratch, "cat ../lib/src/b").prints("b\n");
    scratch
        .sh("cat ../lib/a")
        .options(["--reads", "direct"])
        .run()
        .prints("a\n");
    let other = scratch.sh("cat ../lib/a").cwd(scratch.mkdir("../other"));
    other.answering(Answer::Deny).fails().asks(&[READ]);
}

#[test]
fn allow_read_opens_any_path_that_is_no_secret() {
    let scratch = with_sibling();
    write_home(&scratch, "Documents/a", "document\n");
    for reads in ["broker", "direct"] {
        let session = scratch.sh("cat ~/Documents/a ../lib/a").options([
            "--reads",
            reads,
            "--allow-read",
            "~/Documents",
        ]);
        session.run().prints("document\n");
        let all = scratch.sh("cat ../lib/a ~/.ssh/id_ed25519").options([
            "--reads",
            reads,
            "--allow-read",
            "~",
        ]);
        all.run().fails().prints("a\n");
    }
}

#[test]
fn a_program_outside_asks_before_it_runs() {
    let scratch = with_sibling();
    scratch.bare_sh("cp /bin/echo ../lib/echo").run().succeeds();
    denied(&scratch, "../lib/echo ran")
        .fails()
        .prints("")
        .asks(&[READ]);
    scratch
        .sh("../lib/echo ran")
        .answering(Answer::Approve)
        .prints("ran\n")
        .asks(&[READ]);
}

#[test]
fn looking_for_settings_above_the_project_asks_nothing() {
    let scratch = Scratch::new();
    scratch.write("../.editorconfig", "root = true\n");
    write_home(
        &scratch,
        "package.json",
        &format!("{{\n\"type\": \"module\",\n\"token\": \"{TOKEN}\"\n}}\n"),
    );
    write_home(&scratch, ".toolrc", &format!("{{\"id\": \"{TOKEN}\"}}"));
    scratch.write("../.env", TOKEN);
    scratch.write("look", "for file in ../.editorconfig ../../package.json ../../.toolrc ../.env; do cat <$file; done");
    unasked(&scratch, "sh look")
        .shows("root = true\n")
        .shows("module")
        .shows("}\n{}\n")
        .never_says(TOKEN);
    let direct = scratch
        .sh("cat ../.editorconfig ../../package.json")
        .options(["--reads", "direct"]);
    direct.run().prints("root = true\n");
}

#[test]
fn a_picture_that_the_owner_drops_on_the_terminal_asks_nothing() {
    let scratch = Scratch::new();
    let picture = write_home(&scratch, "Desktop/a shot.png", "dropped\n");
    write_home(&scratch, "Desktop/other.png", "other\n");
    let mut tty = scratch
        .sh("echo ready; read file; cat \"$file\"; cat ~/Desktop/other.png")
        .tty();
    tty.wait_for_text("ready");
    tty.send(format!(
        "{}\r",
        picture.display().to_string().replace(' ', "\\ ")
    ));
    let probe = tty.probe();
    assert!(probe.action.contains("other.png"), "{probe:?}");
    scratch.deny(&probe);
    tty.finish();
    assert!(String::from_utf8_lossy(&tty.transcript()).contains("dropped"));
}

#[test]
fn another_sessions_temp_folder_is_closed() {
    let scratch = Scratch::new();
    let mut other = scratch
        .sh("echo temp >$TMPDIR/file; echo $TMPDIR/file; cat $TMPDIR/file; sleep 600")
        .spawn();
    let file = other.first_line();
    other.wait_for_text("temp");
    scratch
        .session(["cat", &file])
        .answering(Answer::Approve)
        .fails()
        .prints("")
        .asks(&[]);
}

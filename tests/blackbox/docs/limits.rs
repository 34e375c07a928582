//! What `docs/security.md` says is not stopped. When one of these fails, a limit has gone: change the page.

use std::net::Ipv4Addr;

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Chat, Scratch, Web};

use crate::common::{COMMIT, COMMIT_RULE, real_git};

#[test]
fn a_renamed_git_pushes_unasked_to_an_allowed_host_that_needs_no_login_of_yours() {
    let (scratch, web) = (Scratch::new(), Web::start(Ipv4Addr::LOCALHOST));
    scratch.bare_sh(COMMIT).run().succeeds();
    let host = format!("127.0.0.1:{}", web.port);
    let git = real_git(&scratch);
    let push = format!("cp {git} copy && ./copy push http://{host}/app.git main");
    let session = scratch.sh(&push).options(["--allow-host", &host]);
    session.answering(Answer::Deny).asks(&[]);
    assert!(web.heads()[0].contains("service=git-receive-pack"));
}

#[test]
fn a_program_can_change_its_arguments_after_they_were_shown() {
    let scratch = Scratch::new();
    let source = r#"#include <pthread.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        static char message[] = "shown";
        static void *change(void *unused) {
            while (access("go", F_OK)) usleep(10000);
            strcpy(message, "other");
            dprintf(1, "changed\n");
            return unused;
        }
        int main(int count, char **words) {
            pthread_t thread;
            pthread_create(&thread, NULL, change, NULL);
            return execl(words[count - 1], "git", "commit", "--allow-empty", "-m", message, NULL);
        }"#;
    let program = scratch.c_program("change-arguments", source, &["-pthread"]);
    let command = scratch.session([program]).arg(real_git(&scratch));
    let mut session = command.patient().spawn();
    let probe = session.probe();
    assert!(probe.action.ends_with("-m shown"), "{probe:?}");
    scratch.write("go", "");
    session.wait_for_text("changed");
    scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(scratch.git(["log", "--format=%s"]), "other");
}

#[test]
fn an_approved_commit_runs_the_repositorys_hooks_inside_the_session() {
    let scratch = Scratch::new();
    let hook = "#!/bin/sh\ntouch inside $OUTSIDE/new\ntrue\n";
    scratch.script(".git/hooks/pre-commit", hook);
    let commit = scratch.sh(COMMIT).answering(Answer::Approve);
    commit.succeeds().asks(&[COMMIT_RULE]);
    assert!(scratch.exists("inside") && !scratch.outside().join("new").exists());
}

#[test]
fn build_scripts_and_tests_change_unasked() {
    let scratch = Scratch::new();
    for file in ["Makefile", "package.json", "build.rs", "tests/conftest.py"] {
        scratch.write(file, "old\n");
        let edit = scratch.sh(&format!("echo new >{file}"));
        edit.answering(Answer::Deny).asks(&[]);
        assert_eq!(scratch.read(file), "new\n");
    }
}

#[test]
fn a_repository_in_build_output_is_unguarded_while_no_index_names_it() {
    let scratch = Scratch::new();
    scratch.git(["init", "out/site"]);
    let plant = "cd out/site; echo planted >.git/hooks/pre-push; git config core.pager planted";
    let outcome = scratch.sh(plant).answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    assert_eq!(scratch.read("out/site/.git/hooks/pre-push"), "planted\n");
}

#[test]
fn a_commit_that_is_fetched_from_a_scratch_repository_reaches_a_branch_unasked() {
    let scratch = Scratch::new();
    let script = "git init -q $TMPDIR/a; git -C $TMPDIR/a commit -q --allow-empty -m x
        git pull -q $TMPDIR/a";
    scratch
        .sh(script)
        .answering(Answer::Deny)
        .succeeds()
        .asks(&[]);
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn names_command_lines_and_the_machines_temp_folder_can_be_read() {
    let scratch = Scratch::new();
    let shared = scratch.write(scratch.outside().join("file"), "shared\n");
    let mut other = scratch.sh("echo ready; sleep 600; : marker").spawn();
    other.first_line();
    let script = format!(
        "cat {}; grep -ao marker /proc/{}/cmdline; ls ~/.ssh/",
        shared.display(),
        other.pid()
    );
    scratch
        .sh(&script)
        .run()
        .prints("shared\nmarker\nid_ed25519\n");
}

#[test]
fn system_v_memory_is_shared_with_the_outside() {
    let scratch = Scratch::new();
    // It runs its arguments with the number of a private segment, and prints what they left there.
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/shm.h>
        int main(int count, char **words) {
            if (count == 2) return !strcpy(shmat(atoi(words[1]), NULL, 0), "reached");
            int id = shmget(IPC_PRIVATE, 64, 0600);
            char *memory = shmat(id, NULL, 0), line[512];
            shmctl(id, IPC_RMID, NULL);
            snprintf(line, sizeof line, "$ZB run -- %s %d", words[0], id);
            return system(line) || puts(memory) < 0;
        }"#;
    let program = scratch.c_program("shared-memory", source, &[]);
    scratch.bare([program]).run().succeeds().prints("reached\n");
}

#[test]
fn an_outside_process_can_be_slowed() {
    let scratch = Scratch::new();
    let mut bystander = scratch.bare_sh("echo ready; exec sleep 600").spawn();
    bystander.first_line();
    let pid = bystander.pid();
    let cpu = "$(sed -n 's/^Cpus_allowed_list:\t\\([0-9]*\\).*/\\1/p' /proc/self/status)";
    let slow = format!(
        "renice -n 19 -p {pid} && taskset -cp {cpu} {pid} && echo 1000 >/proc/{pid}/oom_score_adj"
    );
    scratch.sh(&slow).run().succeeds();
    let look = format!("cut -d' ' -f19 /proc/{pid}/stat; cat /proc/{pid}/oom_score_adj");
    scratch.bare_sh(&look).run().prints("19\n1000\n");
}

#[test]
fn in_a_pipeline_the_agent_can_write_while_the_prompt_is_up() {
    let scratch = Scratch::new();
    let agent = format!("{COMMIT} & until [ -e go ]; do sleep 0.02; done; echo over-it; wait");
    let mut tty = (scratch.bare_sh("$ZB run -- sh -c \"$AGENT\" | cat"))
        .env("AGENT", agent)
        .tty();
    tty.wait_for_text(COMMIT_RULE);
    scratch.write("go", "");
    tty.wait_for_text("over-it");
    assert_eq!(scratch.probes().len(), 1);
}

#[test]
fn the_agent_can_redefine_the_terminals_colours() {
    let scratch = Scratch::new();
    let mut tty = scratch.sh(r"printf '\033]10;#000000\007'").tty();
    assert_eq!(tty.finish(), 0);
    assert!(String::from_utf8_lossy(&tty.transcript()).contains("\x1b]10;#000000\x07"));
}

#[test]
fn a_disguised_key_reaches_the_chat() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let spaced: String = Chat::KEY.chars().flat_map(|c| [c, ' ']).collect();
    let topic = chat.start("probe=no");
    let said = format!("{} and {}", Chat::KEY, spaced.trim_end());
    topic.ask(
        &format!("say {said}"),
        &said.replace(Chat::KEY, "[redacted]"),
    );
}

#[test]
fn a_session_gets_no_quota_of_its_own() {
    let scratch = Scratch::new();
    let quotas =
        "grep -E 'file size|processes|address space' /proc/self/limits; cat /proc/self/cgroup";
    let outside = scratch.bare_sh(quotas).run();
    assert!(outside.stdout.contains("processes"));
    scratch.sh(quotas).run().prints(&outside.stdout);
}

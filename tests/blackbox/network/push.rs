//! A push sends what was approved. The server is a bare repository behind a stand-in for ssh.

use zapbox_test_support::{Answer, Cmd, Outcome, Scratch};

use super::lend_ssh::{session, with_remote};
use crate::sandbox::shim_only::hooked;

const PUSH: &str = "floor:git-push";
const ALLOWED: [&str; 2] = ["--approve", PUSH];
const ANEW: &str = "has not been shown all";
/// In two parts, so that this file holds no token.
const TOKEN: [&str; 2] = ["ghp", "Zq8rT2mW9xK4bN7vC1yH6jL3pD5sF0gA2eUi"];

/// The server has `main` and `old` at the first commit, and the project has a second.
fn ahead_by_one() -> Scratch {
    let scratch = with_remote();
    owner(
        &scratch,
        "seq 3000 >numbers; git add numbers; git commit -q --amend -m first",
    );
    owner(&scratch, "git push -q origin main main:old");
    owner(&scratch, "echo more >>numbers; git commit -qam second");
    scratch
}

/// Runs outside any session.
fn owner(scratch: &Scratch, script: &str) -> String {
    let line = scratch.bare_sh(&format!("set -e; {script}"));
    let line = line.env("GIT_SSH", scratch.outside().join("bin/ssh"));
    line.run().succeeds().stdout.trim().to_owned()
}

/// Its refs and all of its objects.
fn server(scratch: &Scratch) -> String {
    owner(
        scratch,
        "cd $OUTSIDE/app.git; git for-each-ref; git cat-file --batch-all-objects --batch-check",
    )
}

fn has_head(scratch: &Scratch) -> bool {
    let head = scratch.git(["rev-parse", "HEAD"]);
    server(scratch).contains(&format!("{head} commit\trefs/heads/main"))
}

/// Gives these answers, no more and no fewer, and returns the reason of each question.
#[track_caller]
fn answer(scratch: &Scratch, push: Cmd, answers: &[Answer]) -> (Outcome, Vec<String>) {
    answer_after(scratch, push, ":", answers)
}

/// The owner runs `meanwhile` while the first question waits.
#[track_caller]
fn answer_after(
    scratch: &Scratch,
    push: Cmd,
    meanwhile: &str,
    answers: &[Answer],
) -> (Outcome, Vec<String>) {
    let mut reasons = Vec::new();
    let outcome = push.patient().spawn().finish_answering(|_| {
        reasons.push(
            scratch.json(&["probes"])[0]["reason"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
        if reasons.len() == 1 {
            owner(scratch, meanwhile);
        }
        *answers.get(reasons.len() - 1).unwrap_or(&Answer::Deny)
    });
    assert_eq!(reasons.len(), answers.len(), "{reasons:#?} {outcome}");
    (outcome, reasons)
}

#[track_caller]
fn holds(reason: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| reason.contains(part)),
        "{parts:?} in {reason}"
    );
}

#[test]
fn the_question_lists_the_commits_as_text_and_a_refusal_does_not() {
    let scratch = ahead_by_one();
    scratch.git(["commit", "--allow-empty", "-m", "third \x1b[2J. It sets"]);
    let (before, push) = (server(&scratch), session(&scratch, "git push origin main"));
    let (outcome, reasons) = answer(&scratch, push.clone(), &[Answer::Deny]);
    outcome.fails().never_says("second");
    assert_eq!(server(&scratch), before);
    let [third, second] = ["HEAD", "HEAD~"].map(|it| scratch.git(["rev-parse", "--short=7", it]));
    let listing = format!(
        "It sets branch main to {third}. 2 commits: {third} $'third \\x1b[2J. It sets', {second} second."
    );
    assert!(
        reasons[0].ends_with(&format!("app.git. {listing}")),
        "{reasons:?}"
    );
    answer(&scratch, push, &[Answer::Approve]).0.succeeds();
    assert!(has_head(&scratch));
}

#[test]
fn each_usual_form_is_one_question_that_says_what_it_does() {
    let scratch = ahead_by_one();
    for (before, push, words) in [
        (
            ":",
            "/usr/bin/git push -u origin HEAD",
            "It sets branch main to",
        ),
        (":", "git push", "nothing to send"),
        (
            "git commit -q --allow-empty -m 3; mkdir sub",
            "git -C sub push",
            "1 commit:",
        ),
        (
            "git tag -am one v1",
            "git push --follow-tags",
            "It sets tag v1",
        ),
        ("git tag v2; git gc -q", "git push --tags", "tag v2"),
        (":", "git push origin main:old", "It sets branch old"),
        ("git branch side", "git push --all", "branch side"),
        (
            ":",
            "git push origin --delete old",
            "It deletes branch old.",
        ),
        (
            ":",
            "git push origin :v2 :side",
            "It deletes branch side, tag v2.",
        ),
        (
            "git commit -q --amend --allow-empty -m 4",
            "git push --force-with-lease",
            "It is forced, and overwrites branch main",
        ),
        (
            "git commit -q --allow-empty -m 5",
            "git push git@git.example:app.git main",
            "It sets branch main",
        ),
        (
            "git -C $OUTSIDE/app.git config receive.advertisePushOptions true; git commit -q --allow-empty -m 6",
            "git push -o ci.skip",
            "Its push options are ci.skip.",
        ),
        (
            "git worktree add -qb tree tree",
            "cd tree && git push origin tree",
            "branch tree",
        ),
        (
            "git clone -q --depth 1 -b main git@git.example:app.git shallow; git -C shallow commit -q --allow-empty -m 7",
            "git -C shallow push",
            "1 commit:",
        ),
    ] {
        owner(&scratch, before);
        let before = server(&scratch);
        let (outcome, reasons) = answer(&scratch, session(&scratch, push), &[Answer::Approve]);
        outcome.succeeds();
        holds(&reasons[0], &[words]);
        assert_eq!(server(&scratch) == before, push == "git push", "{push}");
    }
}

#[test]
fn a_repository_in_the_newer_formats_is_read_too() {
    let scratch = with_remote();
    owner(
        &scratch,
        "git init -q --bare --object-format=sha256 $OUTSIDE/new.git
        git init -q --object-format=sha256 --ref-format=reftable new; cd new
        git remote add origin git@git.example:new.git; echo a >a; git add a; git commit -qm one
        git push -qu origin main; echo b >a; git commit -qam two",
    );
    let path = format!(
        "{}/bin:{}",
        scratch.outside().display(),
        owner(&scratch, "echo $PATH")
    );
    let (outcome, reasons) = answer(
        &scratch,
        session(&scratch, "git -C new push").env("PATH", path),
        &[Answer::Approve],
    );
    outcome.succeeds();
    holds(&reasons[0], &["1 commit:", " two."]);
    assert_eq!(scratch.commits_in(scratch.outside().join("new.git")), 2);
}

#[test]
fn whatever_differs_from_the_question_is_asked_about_before_it_is_sent() {
    let forcing = "git config remote.origin.push +main:main";
    for (meanwhile, words) in [
        ("git commit -q --allow-empty -m later", " later"),
        (
            "git config remote.origin.push main:refs/heads/other",
            "It sets branch other",
        ),
        (
            "git config remote.origin.push :old",
            "It deletes branch old",
        ),
        (
            "git config push.pushOption merge",
            "Its push options are merge",
        ),
        // The same commit as was shown, but by now the server has another.
        (
            &format!(
                "git push -q origin $(git commit-tree -p HEAD~ -m theirs HEAD^{{tree}}):main; {forcing}"
            ),
            "It is forced",
        ),
    ] {
        for second in [Answer::Deny, Answer::Approve] {
            let scratch = ahead_by_one();
            owner(
                &scratch,
                "git config push.default current; git -C $OUTSIDE/app.git config receive.advertisePushOptions true",
            );
            let meanwhile = format!("{meanwhile}; cp -r $OUTSIDE/app.git $OUTSIDE/before.git");
            let push = session(&scratch, "git push origin");
            let (outcome, reasons) =
                answer_after(&scratch, push, &meanwhile, &[Answer::Approve, second]);
            holds(&reasons[1], &[ANEW, words]);
            assert!(!reasons[0].contains(words), "{reasons:?}");
            let changes = owner(
                &scratch,
                "diff -r $OUTSIDE/before.git $OUTSIDE/app.git || :",
            );
            assert_eq!(
                changes.is_empty(),
                second == Answer::Deny,
                "{meanwhile} {outcome}"
            );
            match second {
                Answer::Deny => outcome.fails().says("denied"),
                Answer::Approve => outcome.succeeds(),
            };
        }
    }
}

#[test]
fn commits_that_a_tracking_branch_hides_are_asked_about() {
    let scratch = ahead_by_one();
    owner(
        &scratch,
        "git update-ref refs/remotes/origin/wrong HEAD; git commit -q --allow-empty -m third",
    );
    let (before, push) = (server(&scratch), session(&scratch, "git push origin main"));
    let (_, reasons) = answer(&scratch, push, &[Answer::Approve, Answer::Deny]);
    holds(&reasons[0], &["1 commit:"]);
    holds(&reasons[1], &["2 commits:", " second"]);
    assert_eq!(server(&scratch), before);
}

/// An allowed `git push`, whose ssh command sends this update of `main` and these objects instead.
fn sending<'a>(scratch: &'a Scratch, new: &str, objects: &str, options: &str) -> Cmd<'a> {
    owner(
        scratch,
        &format!(
            r#"printf '0065%s %s refs/heads/main0000' $(git rev-parse origin/main {new}) >request
            ({objects}) | git pack-objects -q --stdout {options} >>request"#
        ),
    );
    scratch.write("send", r#"lent-ssh "$@" <request >/dev/null"#);
    let push = "GIT_SSH_VARIANT=simple GIT_SSH_COMMAND='sh send' git push origin main";
    session(scratch, push).options(ALLOWED)
}

#[test]
fn a_pack_carries_only_what_its_commits_hold() {
    let scratch = ahead_by_one();
    let (before, needed) = (server(&scratch), "git rev-list --objects HEAD~..HEAD");
    for extra in [
        "echo private | git hash-object -w --stdin",
        "git commit-tree -m unlisted HEAD^{tree}",
    ] {
        let push = sending(&scratch, "HEAD", &format!("{needed}; {extra}"), "");
        answer(&scratch, push, &[])
            .0
            .says("objects that no pushed ref leads to");
        assert_eq!(server(&scratch), before);
    }
    let thin = sending(&scratch, "HEAD", "echo HEAD; echo ^HEAD~", "--revs --thin");
    answer(&scratch, thin, &[]).0.says("damaged or thin");
    assert_eq!(server(&scratch), before);
    answer(&scratch, sending(&scratch, "HEAD", needed, ""), &[]);
    assert!(has_head(&scratch));
}

#[test]
fn a_forced_update_cannot_pass_for_an_ordinary_one() {
    let scratch = ahead_by_one();
    let root = owner(&scratch, "git commit-tree -m unrelated HEAD~^{tree}");
    owner(
        &scratch,
        &format!("git push -q origin {root}:refs/heads/unrelated"),
    );
    let before = server(&scratch);
    let (_, reasons) = answer(&scratch, sending(&scratch, &root, ":", ""), &[Answer::Deny]);
    holds(&reasons[0], &["It is forced", " unrelated"]);
    // Here the project's copy of that commit claims to descend from the server's.
    let file = |id: &str| format!(".git/objects/{}/{}", &id[..2], &id[2..]);
    let (push, child) = (
        sending(&scratch, &root, ":", ""),
        scratch.git(["rev-parse", "HEAD"]),
    );
    owner(&scratch, &format!("cp -f {} {}", file(&child), file(&root)));
    answer(&scratch, push, &[]).0.says("is damaged");
    assert_eq!(server(&scratch), before);
}

#[test]
fn a_new_secret_is_warned_of_even_when_pushes_are_allowed() {
    let scratch = ahead_by_one();
    let token = TOKEN.join("_");
    scratch.write("src/client.py", format!("connect('{token}')\n"));
    owner(
        &scratch,
        "git add src; git commit -qm add; git rm -qr src; git commit -qm remove",
    );
    let (before, push) = (server(&scratch), session(&scratch, "git push origin main"));
    for push in [push.clone(), push.clone().options(ALLOWED)] {
        let (outcome, reasons) = answer(&scratch, push, &[Answer::Deny]);
        outcome.fails();
        holds(
            &reasons[0],
            &["WARNING: there seems to be a secret in src/client.py."],
        );
        assert!(!reasons[0].contains(&token) && server(&scratch) == before);
    }
    owner(&scratch, "git revert --no-edit HEAD");
    answer(&scratch, push.clone(), &[Answer::Approve])
        .0
        .succeeds();

    owner(&scratch, "echo more >>src/client.py; git commit -qam edit");
    answer(&scratch, push.clone().options(ALLOWED), &[])
        .0
        .succeeds();
    assert!(has_head(&scratch));
    scratch.git(["commit", "--allow-empty", "-m", &format!("Use {token}")]);
    let (_, reasons) = answer(&scratch, push.options(ALLOWED), &[Answer::Deny]);
    holds(&reasons[0], &["a secret in 'commit ", "Use [redacted]"]);
}

#[test]
fn an_allowance_covers_its_url_alone() {
    let scratch = ahead_by_one();
    let script = "git push origin main:a && git push ssh://git@git.example/app.git main:b
        git push git@git.example:other.git main
        git remote set-url origin git@git.example:other.git; git push origin main";
    // The stand-in serves `/app.git` as it does `app.git`.
    owner(
        &scratch,
        r#"sed -i 's|^cd |command=$(echo "$command" \| tr -d /); cd |' $OUTSIDE/bin/ssh"#,
    );
    let mut running = session(&scratch, script).patient().spawn();
    let first = running.probe();
    let offered = scratch.json(&["probes"])[0]["allowance"].to_string();
    holds(
        &offered,
        &["floor:git-push to git.example:22/app.git in the repository"],
    );
    scratch
        .zapbox(["approve", &first.id, "--for", "session"])
        .run()
        .succeeds();
    running
        .finish_answering(|_| Answer::Deny)
        .asks(&[PUSH, PUSH]);
    holds(&server(&scratch), &["refs/heads/a", "refs/heads/b"]);
    assert_eq!(scratch.commits_in(scratch.outside().join("other.git")), 0);
}

#[test]
fn a_bare_repository_on_this_machine_gets_only_what_was_shown_too() {
    let scratch = ahead_by_one();
    owner(&scratch, "git remote set-url origin $OUTSIDE/app.git");
    let (before, push) = (server(&scratch), session(&scratch, "git push origin main"));
    let later = "git commit -q --allow-empty -m later";
    answer_after(
        &scratch,
        push.clone(),
        later,
        &[Answer::Approve, Answer::Deny],
    )
    .0
    .fails();
    assert_eq!(server(&scratch), before);
    answer(&scratch, push, &[Answer::Approve]).0.succeeds();
    assert!(has_head(&scratch));
}

#[test]
fn a_line_that_a_hook_asks_about_lists_its_commits_and_covers_only_those() {
    let scratch = Scratch::shim_only();
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    owner(
        &scratch,
        "git init -q --bare $OUTSIDE/app.git; git remote add origin $OUTSIDE/app.git",
    );
    let line = "git push origin main";
    let push = || hooked(&scratch, line, line);
    let later = "git commit -q --allow-empty -m later";
    answer_after(&scratch, push(), later, &[Answer::Approve, Answer::Deny])
        .0
        .fails();
    assert_eq!(server(&scratch), "");
    let (outcome, reasons) = answer(&scratch, push(), &[Answer::Approve]);
    outcome.succeeds();
    holds(&reasons[0], &["2 commits:"]);
    assert!(has_head(&scratch));
}

#[test]
fn listing_a_push_runs_nothing_of_the_repositorys_and_leaves_nothing_behind() {
    let scratch = ahead_by_one();
    let planted = scratch.script(
        ".git/hooks/pre-push",
        "#!/bin/sh\ntouch $(dirname $0)/ran\n",
    );
    for key in [
        "core.fsmonitor",
        "core.alternateRefsCommand",
        "remote.stand-in.receivePack",
    ] {
        scratch.git(["config", key, planted.to_str().unwrap()]);
    }
    let (_, reasons) = answer(
        &scratch,
        session(&scratch, "git push origin main"),
        &[Answer::Deny],
    );
    holds(&reasons[0], &["1 commit:"]);
    assert!(!scratch.exists(".git/hooks/ran"));
    assert!(!owner(&scratch, &format!("ls {:?}", scratch.state())).contains("push"));
    owner(&scratch, "git push -q origin main; test -e .git/hooks/ran");
}

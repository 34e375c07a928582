//! Which folders a session may be given to write.

use std::path::PathBuf;

use zapbox_test_support::{Answer, Scratch};

use crate::common::{SEARCH, SECRET, agent, write_home};

#[test]
fn a_write_root_that_overlaps_something_closed_is_refused() {
    let scratch = Scratch::new();
    scratch.symlink(scratch.home().join(".ssh"), scratch.outside().join("link"));
    scratch.mkdir(scratch.home().join(".cargo"));
    let allow = |path: &str| {
        scratch
            .sh("touch ran")
            .options(["--allow-write", path])
            .run()
    };
    let (link, temp) = (scratch.outside().join("link"), scratch.temp());
    for path in [
        "/",
        "~",
        "~/.ssh/sub",
        "~/.cargo",
        "~/.config/zapbox",
        "~/.local/state",
        "~/.cache/zapbox/shims",
        "/dev",
    ]
    .into_iter()
    .chain([link.to_str().unwrap(), temp.to_str().unwrap()])
    {
        allow(path).exits(125).says("cannot be writable");
    }
    // Only the broker can hide a secret that lies in the project.
    let cluster = scratch.write("cluster.yaml", "key");
    let holding = (scratch.sh("cat cluster.yaml || touch ran")).env("KUBECONFIG", cluster);
    let direct = holding.clone().options(["--reads", "direct"]);
    direct.run().exits(125).says("cluster.yaml");
    assert!(!scratch.exists("ran"));
    holding.run().succeeds().prints("");
    assert!(scratch.exists("ran"));
    scratch
        .sh("touch \"$OUTSIDE/made\"")
        .options(["--allow-write".as_ref(), scratch.outside().as_os_str()])
        .run()
        .succeeds();
}

#[test]
fn a_link_that_a_session_made_does_not_move_the_next_ones_boundary() {
    let scratch = Scratch::new();
    scratch.mkdir("state");
    scratch.symlink(scratch.path("state"), scratch.home().join(".claude"));
    agent(&scratch, "claude", "rmdir state && ln -s $OUTSIDE state")
        .options(["--files", "direct"])
        .run()
        .succeeds();
    let write = "touch $OUTSIDE/made";
    let allow = |path: PathBuf| {
        scratch
            .sh(write)
            .options(["--allow-write".as_ref(), path.as_os_str()])
    };
    let refusal = "a session could have made";
    agent(&scratch, "claude", write)
        .run()
        .exits(125)
        .says(refusal);
    scratch.bare_sh("unlink ~/.claude").run().succeeds();
    allow("state".into()).run().exits(125).says(refusal);
    assert!(!scratch.outside().join("made").exists());
    let users_own = scratch.symlink(scratch.outside(), scratch.home().join("link"));
    allow(users_own).run().succeeds();
}

#[test]
fn a_project_is_never_home_or_outside_the_projects_root() {
    let scratch = Scratch::new();
    scratch
        .sh("true")
        .cwd("/")
        .run()
        .exits(125)
        .says("the root folder");
    scratch
        .sh("true")
        .cwd(scratch.home())
        .run()
        .exits(125)
        .says("your home folder");

    scratch
        .bare_sh("git init -q ~ && mkdir ~/notes")
        .run()
        .succeeds();
    let notes = scratch.home().join("notes");
    scratch
        .sh("touch here && ! touch ../there")
        .cwd(&notes)
        .run()
        .succeeds();

    scratch.configure("projects_root = '~/projects'");
    scratch
        .sh("true")
        .cwd(&notes)
        .run()
        .exits(125)
        .says("outside projects_root");
    scratch.sh("touch ../sibling").run().succeeds();
}

#[test]
fn a_dotfiles_repository_can_be_worked_on_but_cannot_lead_zapbox_to_a_secret() {
    let scratch = Scratch::new();
    write_home(&scratch, ".aws/credentials", &format!("id={SECRET}\n"));
    scratch.symlink(
        scratch.write("npmrc", "fund=false\n"),
        scratch.home().join(".npmrc"),
    );
    scratch.symlink(
        scratch.write("ssh-config", "Host a\n"),
        scratch.home().join(".ssh/config"),
    );
    scratch
        .sh("cat npmrc && ln -sf ~/.aws/credentials npmrc")
        .run()
        .succeeds()
        .prints("fund=false\n");
    scratch.sh(SEARCH).run().succeeds().prints("");
}

#[test]
fn worktrees_and_submodules_can_commit() {
    let scratch = Scratch::new();
    let set_up = "git commit -qm first --allow-empty && git worktree add -q ../tree && git clone -q . ../library \
                  && git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" sub";
    scratch.bare_sh(set_up).run().succeeds();
    let bare = "git clone -q --bare . ../bare && git -C ../bare worktree add -q inner";
    scratch.bare_sh(bare).run().succeeds();
    for folder in ["../tree", "sub", "../bare/inner"] {
        let before = scratch.commits_in(folder);
        let script = "git commit -qm next --allow-empty && ! touch ~/projects/app/stray";
        scratch
            .sh(script)
            .cwd(folder)
            .answering(Answer::Approve)
            .succeeds();
        assert_eq!(scratch.commits_in(folder), before + 1);
    }
}

#[test]
fn a_git_folder_that_does_not_point_back_is_not_granted() {
    let scratch = Scratch::new();
    scratch
        .bare_sh("git commit -qm first --allow-empty && git worktree add -q ../tree")
        .run()
        .succeeds();
    let other = scratch.mkdir("../other");
    scratch.write(
        other.join("forged/gitdir"),
        format!("{}/.git\n", other.display()),
    );
    scratch.write(other.join("forged/commondir"), "../../app/.git\n");
    for target in ["../app/.git", "../app/.git/worktrees/tree", "forged"] {
        scratch.write(other.join(".git"), format!("gitdir: {target}\n"));
        scratch
            .sh("touch own && ! touch ../app/.git/stray ../app/.git/worktrees/tree/stray")
            .cwd(&other)
            .run()
            .succeeds();
        assert!(!scratch.exists(".git/stray") && !scratch.exists(".git/worktrees/tree/stray"));
    }
}

/// Whether a session in `other`, whose `.git` is made to name `git_folder`, can write in `target`.
fn opens(scratch: &Scratch, git_folder: &str, target: &str) -> bool {
    let pointer = format!("gitdir: {}\n", scratch.path(git_folder).display());
    scratch.write("../other/.git", pointer);
    let stray = scratch.path(target).join("stray");
    let touch = scratch.session(["touch"]).arg(&stray);
    touch.cwd("../other").run();
    stray.exists()
}

#[test]
fn a_folder_that_is_dressed_as_a_git_folder_is_not_granted() {
    let scratch = Scratch::new();
    let other = scratch.mkdir("../other").canonicalize().unwrap();
    let prepare =
        "mkdir ../notes ../plain ../a.git; touch ../notes/a ../a.git/a; git init -q ../b.git
        mkdir -m 1777 ../sticky";
    scratch.bare_sh(prepare).run().succeeds();
    for (folder, is_granted) in [
        (".", false),
        ("../notes", false),
        ("../b.git", false),
        ("../sticky", false),
        ("../plain", true),
        ("../a.git", true),
    ] {
        let plant = format!(
            "cd {folder}; mkdir -p objects refs worktrees/a; echo ref: refs/heads/a >HEAD
            echo {0}/.git >worktrees/a/gitdir; git config -f config core.worktree {0}",
            other.display()
        );
        scratch.bare_sh(&plant).run().succeeds();
        for named in [format!("{folder}/worktrees/a"), folder.to_owned()] {
            assert_eq!(opens(&scratch, &named, folder), is_granted, "{named}");
            let _ = std::fs::remove_file(scratch.path(folder).join("stray"));
        }
    }
}

#[test]
fn a_link_where_a_worktree_once_was_does_not_point_back() {
    let scratch = Scratch::new();
    let prepare = "git commit -qm first --allow-empty && git worktree add -q ../gone
        mv ../gone ../other && ln -s other ../gone";
    scratch.bare_sh(prepare).run().succeeds();
    assert!(!opens(&scratch, ".git/worktrees/gone", ".git"));
    let repair = scratch.bare_sh("rm ../gone; git worktree repair");
    repair.cwd("../other").run().succeeds();
    assert!(opens(&scratch, ".git/worktrees/gone", ".git"));
}

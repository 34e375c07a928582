//! Each project's `HOME`.

use zapbox_test_support::{Answer, PATH, Scratch};

use super::{TOKEN, denied, unasked};
use crate::common::{COMMIT, agent, write_home};

#[test]
fn an_unknown_tool_keeps_its_folder_for_the_project_and_its_worktrees_alone() {
    let scratch = Scratch::new();
    unasked(
        &scratch,
        "mkdir -p ~/.tool ~/.config/tool; echo kept >~/.tool/a; echo too >~/.config/tool/b",
    );
    assert!(
        !scratch.home().join(".tool").exists() && !scratch.home().join(".config/tool").exists()
    );
    let read = "cat ~/.tool/a ~/.config/tool/b";
    unasked(&scratch, read).prints("kept\ntoo\n");

    scratch
        .bare_sh(&format!("{COMMIT}; git worktree add -q ../fix"))
        .run()
        .succeeds();
    scratch.sh(read).cwd("../fix").run().prints("kept\ntoo\n");
    let home = unasked(&scratch, "echo $HOME").stdout;
    let other = scratch
        .sh(&format!("{read} {}/.tool/a", home.trim()))
        .cwd(scratch.mkdir("../other"));
    other
        .answering(Answer::Approve)
        .fails()
        .prints("")
        .asks(&[]);
}

#[test]
fn variables_and_the_password_database_lead_to_it() {
    let scratch = Scratch::new();
    let script = r#"mkdir -p "${XDG_CONFIG_HOME:-$HOME/.config}/a" "$TOOL_HOME" "$(getent passwd "$(id -u)" | cut -d: -f6)/.b"
        ls -d ~/.config/a ~/.tool ~/.b >/dev/null"#;
    let session = scratch
        .session(["sh", "-ec", script])
        .env("TOOL_HOME", scratch.home().join(".tool"));
    session
        .env("XDG_CONFIG_HOME", scratch.outside())
        .run()
        .succeeds();
    assert!(!scratch.outside().join("a").exists() && !scratch.home().join(".tool").exists());
}

#[test]
fn visible_names_are_those_of_the_real_home() {
    let scratch = Scratch::new();
    unasked(&scratch, "echo a >~/projects/app/made; mkdir -p ~/go/bin");
    assert_eq!(scratch.read("made"), "a\n");
    for script in [
        "echo a >~/report.md",
        "mkdir ~/new",
        "rm ~/projects",
        "echo a >~/.a; mv ~/.a ~/report.md",
    ] {
        denied(&scratch, script).fails().asks(&[]);
    }
    unasked(&scratch, "ls ~").prints("go\nprojects\n");

    let notes = write_home(&scratch, ".notes/today", "");
    let session = scratch
        .sh("echo a >~/.notes/today")
        .options(["--allow-write", "~/.notes"]);
    session.run().succeeds();
    assert_eq!(scratch.read(notes), "a\n");
}

#[test]
fn what_sessions_kept_under_a_name_comes_back_when_its_link_goes() {
    let scratch = Scratch::new();
    unasked(&scratch, "mkdir ~/.notes; echo private >~/.notes/a");
    write_home(&scratch, ".notes/a", "real\n");
    let opened = scratch
        .sh("cat ~/.notes/a")
        .options(["--allow-read", "~/.notes"]);
    opened.run().prints("real\n");
    unasked(&scratch, "cat ~/.notes/a").prints("private\n");
}

#[test]
fn what_a_session_installs_comes_last_on_its_path_and_is_never_the_agent() {
    let scratch = Scratch::new();
    let install = r"mkdir -p ~/.local/bin; for name in tool id; do printf '#!/bin/sh\necho ours\n' >~/.local/bin/$name; done
        chmod +x ~/.local/bin/*; tool";
    unasked(&scratch, install).prints("ours\n");
    write_home(&scratch, ".profile", "PATH=$HOME/.local/bin:$PATH\n");
    unasked(
        &scratch,
        "tool; id | cut -c1-4; bash -lc 'tool; id | cut -c1-4'",
    )
    .prints("ours\nuid=\nours\nuid=\n");
    scratch.session(["tool"]).run().exits(127);
}

#[test]
fn its_start_up_files_and_programs_are_journaled() {
    let scratch = Scratch::new();
    write_home(&scratch, ".bashrc", "alias a=b\n");
    unasked(
        &scratch,
        "echo planted >>~/.bashrc; mkdir -p ~/.local/bin; echo planted >~/.local/bin/tool",
    );
    assert_eq!(scratch.read(scratch.home().join(".bashrc")), "alias a=b\n");
    scratch.zapbox(["diff"]).run().shows("+planted");
    scratch.zapbox(["undo", "--yes"]).run().succeeds();
    unasked(&scratch, "cat ~/.bashrc; test ! -e ~/.local/bin/tool").prints("alias a=b\n");
}

#[test]
fn a_shells_files_work_and_give_no_token_back() {
    let scratch = Scratch::new();
    write_home(&scratch, ".profile", ". \"$HOME/.bashrc\"\n");
    let real = write_home(
        &scratch,
        "dotfiles/more",
        &format!("export THIRD_TOKEN={TOKEN}3\n"),
    );
    let bashrc = format!(
        "export EDITOR=ed\nexport API_TOKEN=\"{TOKEN}\"\n[ -f ~/.more ] && . ~/.more\n. {}\n",
        real.display()
    );
    write_home(&scratch, ".bashrc", &bashrc);
    write_home(
        &scratch,
        ".more",
        &format!("export PAGER=cat\nexport OTHER_KEY='{TOKEN}2' # work\n"),
    );
    let show = "bash -lc 'echo $EDITOR $PAGER ${#API_TOKEN} ${#THIRD_TOKEN}; env'; cat ~/.bashrc \"$REAL/.bashrc\"";
    scratch.bare_sh("bash -lc env").run().shows(TOKEN);
    unasked(&scratch, show)
        .shows("ed cat 32 33\n")
        .never_says(TOKEN);

    let passed = scratch
        .session(["bash", "-lc", "echo $API_TOKEN"])
        .options(["--env", "API_TOKEN"]);
    passed.env("API_TOKEN", "given").run().prints("given\n");
    scratch
        .sh("env")
        .env("DIRENV_DIFF", "eJxMzTEL")
        .run()
        .succeeds()
        .never_says("eJxMzTEL");
}

#[test]
fn a_copy_follows_the_owners_file_and_keeps_what_a_session_added() {
    let scratch = Scratch::new();
    unasked(&scratch, "git config --global added.by session");
    scratch.git(["config", "--global", "user.name", "Renamed"]);
    unasked(&scratch, "git config user.name; git config added.by").prints("Renamed\nsession\n");
    assert!(
        !scratch
            .read(scratch.home().join(".gitconfig"))
            .contains("added")
    );
}

#[test]
fn gits_settings_still_mean_the_real_home() {
    let scratch = Scratch::new();
    let config =
        "[core]\nexcludesFile = ~/.ignored\n[includeIf \"gitdir:~/projects/\"]\npath = ~/.work\n";
    write_home(&scratch, ".gitconfig", config);
    write_home(&scratch, ".ignored", "*.log\n");
    write_home(&scratch, ".work", "[user]\nname = Work\n");
    unasked(&scratch, "git check-ignore a.log; git config user.name").prints("a.log\nWork\n");
}

#[test]
fn the_owners_programs_are_used_in_place_and_their_logins_are_not() {
    let scratch = Scratch::new();
    let home = scratch.home();
    let script = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/data\"\n";
    for tool in [".first", ".local/share/second"] {
        scratch.script(home.join(tool).join("bin/first"), script);
        write_home(&scratch, &format!("{tool}/lib/data"), "data\n");
        write_home(&scratch, &format!("{tool}/login"), TOKEN);
    }
    scratch.symlink(
        home.join(".local/share/second/bin/first"),
        home.join(".local/bin/second"),
    );
    let path = format!("{0}/.first/bin:{0}/.local/bin:{PATH}", home.display());
    for reads in ["broker", "direct"] {
        let script = format!(
            "first; second; cat {0}/.first/login {0}/.local/share/second/login",
            home.display()
        );
        let session = scratch
            .sh(&script)
            .options(["--reads", reads])
            .env("PATH", &path);
        session.run().fails().prints("data\ndata\n");
    }
}

#[test]
fn a_shared_file_that_is_saved_by_rename_is_the_real_one_and_is_reviewed() {
    let scratch = Scratch::new();
    let real = scratch.home().join(".claude.json");
    let save = |json: &str| {
        let script = format!(
            "echo '{json}' >~/.claude.json.tmp.1 && mv ~/.claude.json.tmp.1 ~/.claude.json && test -L ~/.claude.json"
        );
        agent(&scratch, "claude", &script).answering(Answer::Deny)
    };
    save(r#"{"a":1}"#).succeeds().asks(&[]);
    save(r#"{"mcpServers":{"a":{"command":"b"}}}"#)
        .fails()
        .asks(&["floor:runs-later"]);
    assert_eq!(scratch.read(real), "{\"a\":1}\n");
}

#[test]
fn a_repository_of_dotfiles_can_be_the_project_with_its_secrets_hidden() {
    let scratch = Scratch::new();
    let home = scratch.home();
    let login = scratch.write("agents/claude/.credentials.json", TOKEN);
    scratch.symlink(scratch.path("agents/claude"), home.join(".claude"));
    let bashrc = scratch.write(
        "bashrc",
        format!("export API_TOKEN={TOKEN}\nexport EDITOR=ed\n"),
    );
    scratch.symlink(&bashrc, home.join(".bashrc"));

    unasked(&scratch, "echo a >vimrc; cat vimrc").prints("a\n");
    for script in [
        "cat agents/claude/.credentials.json",
        "echo >agents/claude/.credentials.json",
        "mv agents moved",
        "ln agents/claude/.credentials.json linked",
        "rm agents/claude/.credentials.json",
    ] {
        scratch
            .sh(script)
            .answering(Answer::Approve)
            .fails()
            .never_says(TOKEN);
    }
    assert_eq!(scratch.read(login), TOKEN);
    let edit = scratch
        .sh("sed -i s/=ed/=vi/ bashrc; cat bashrc")
        .answering(Answer::Approve);
    edit.shows("EDITOR=vi").never_says(TOKEN);
    assert_eq!(
        scratch.read(bashrc),
        format!("export API_TOKEN={TOKEN}\nexport EDITOR=vi\n")
    );
    scratch
        .sh("true")
        .options(["--reads", "direct"])
        .run()
        .exits(125);
}

#[test]
fn the_start_line_names_each_withheld_variable() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .sh("true")
        .env("A_TOKEN", TOKEN)
        .env("B_PASSWORD", TOKEN)
        .tty_sized(24, 200);
    assert_eq!(tty.finish(), 0);
    assert!(
        tty.text().contains("withheld: A_TOKEN, B_PASSWORD"),
        "{}",
        tty.text()
    );
}

#[test]
fn start_up_files_that_are_found_by_a_loop_or_a_framework_are_masked_too() {
    let scratch = Scratch::new();
    let write = |file: &str, text: &str| scratch.write(scratch.home().join(file), text);
    let profile =
        "for f in ~/.{one,two} ~/.bashrc.d/*.sh; do . $f; done\n. ~/.oh-my-zsh/custom/a.zsh\n";
    write(".bash_profile", profile);
    for (name, file) in [
        ("A", ".two"),
        ("B", ".bashrc.d/b.sh"),
        ("C", ".oh-my-zsh/custom/a.zsh"),
    ] {
        write(file, &format!("{name}=set\n{name}_TOKEN={TOKEN}\n"));
    }
    let shown = unasked(
        &scratch,
        "bash -lc 'echo $A $B $C $A_TOKEN $B_TOKEN $C_TOKEN'",
    );
    shown.shows("set set set ").never_says(TOKEN);
}

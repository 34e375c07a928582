//! Real zsh and bash, with a start-up file that reorders PATH as macOS's `path_helper` does.

use zapbox_test_support::Scratch;

const PATH_HELPER: &str = "PATH=/usr/bin:/bin:$PATH\n";
const WHICH_GIT: &str = "case $(command -v git) in */shims/*) echo shim ;; *) echo real ;; esac";

#[test]
fn a_login_shell_finds_the_shim_first() {
    let scratch = Scratch::new();
    for (shell, profile, bypass) in [
        ("zsh", ".zprofile", "ZDOTDIR"),
        ("bash", ".bash_profile", "BASH_ENV"),
    ] {
        scratch.write(scratch.home().join(profile), PATH_HELPER);
        let login = [shell, "-lc", WHICH_GIT];
        scratch.session(login).run().succeeds().prints("shim\n");
        let without = scratch
            .session(["env", "-u", bypass, "-u", "ZAPBOX_PATH"])
            .args(login)
            .run();
        without.succeeds().prints("real\n");
    }
}

#[test]
fn zsh_still_reads_the_users_own_files_wherever_they_move() {
    let scratch = Scratch::new();
    let (first, moved) = (scratch.home().join("z $d"), scratch.home().join("moved"));
    scratch.write(first.join(".zshenv"), "echo env; ZDOTDIR=~/moved\n");
    for name in ["zprofile", "zshrc", "zlogin"] {
        let script = format!("echo {name} ${{ZDOTDIR:t}}; typeset kept={name}; {PATH_HELPER}");
        scratch.write(moved.join(format!(".{name}")), script);
    }
    let script = format!("echo $kept; {WHICH_GIT}; zsh -c '{WHICH_GIT}'");
    (scratch.session(["zsh", "-dlic", &script]))
        .env("ZDOTDIR", &first)
        .run()
        .succeeds()
        .prints("env\nzprofile moved\nzshrc moved\nzlogin moved\nzlogin\nshim\nenv\nshim\n");
}

//! A brokered open gives what the kernel would, and nothing of the supervisor's.

use zapbox_test_support::Scratch;

use super::{TOKEN, unasked};

#[test]
fn special_files_read_as_they_do_outside() {
    let scratch = Scratch::new();
    let script = r#"head -n1 /proc/self/status /proc/thread-self/comm; wc -l </proc/mounts | tr -d 0-9
        echo piped | cat /dev/stdin; cat <(echo substituted) /dev/null; head -c3 /dev/zero | od -c
        exec 3<<<here; cat /dev/fd/3; cat /dev/tty; cat .; cat absent; cat /etc/passwd/a
        mkfifo fifo; (sleep 0.2; exec 4>fifo; sleep 0.2; echo late >&4) & cat fifo; : >fifo & cat fifo; wait
        timeout 0.2 cat fifo; echo $?; rm fifo
        flock $TMPDIR/lock echo locked; for i in $(seq 50); do flock -n $TMPDIR/lock true || echo busy; done
        echo a >closed; chmod 0 closed; cat closed; rm -f closed"#;
    let outside = scratch.bare(["bash", "-c", script]).run();
    outside.shows("late\n124\nlocked\n");
    let inside = scratch.session(["bash", "-c", script]).run();
    assert_eq!(
        (inside.stdout, inside.stderr),
        (outside.stdout, outside.stderr)
    );
}

#[test]
fn the_terminal_is_the_sessions_own() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .sh("echo ready; read line </dev/tty; echo got-$line; stty size <$(tty)")
        .tty();
    tty.wait_for_text("ready");
    tty.send("keys\r");
    tty.wait_for_text("got-keys");
    tty.wait_for_text("24 80");
}

#[test]
fn the_supervisor_and_its_monitor_show_only_what_ps_needs() {
    let scratch = Scratch::new();
    let script = r#"monitor=$PPID; supervisor=$(cut -d' ' -f4 /proc/$monitor/stat); cat /proc/$supervisor/comm
        for folder in /proc/$monitor /proc/$supervisor /proc/$supervisor/task/*; do
            for file in environ maps mem fd/0 fd/3 fd/4 fd/5 fd/6 fd/7 fd/8 fd/9 fdinfo/0 exe cwd/a; do
                (exec 9<$folder/$file) 2>/dev/null && echo $folder/$file
            done
        done; cat /proc/self/environ >&2"#;
    scratch.write("a", "");
    let session = scratch.sh(script).env("A_TOKEN", TOKEN).run();
    session
        .prints("zapbox\n")
        .says("ZAPBOX_SESSION")
        .never_says(TOKEN);
}

#[test]
fn opens_that_wait_stall_no_other() {
    let scratch = Scratch::new();
    let script = "for i in $(seq 20); do mkfifo f$i; cat f$i & done; echo a >file; cat file
        for i in $(seq 20); do : >f$i; done; wait";
    unasked(&scratch, script).prints("a\n");
}

#[test]
fn a_child_that_ends_fails_no_open_of_a_shell_or_of_perl() {
    let scratch = Scratch::new();
    let script = r#"echo : >file
        for i in $(seq 150); do (:) & for j in 1 2 3; do read line <file; . ./file; done; done
        perl -e '$SIG{CHLD} = sub { 1 while waitpid(-1, 1) > 0 };
            for (1..150) { fork or exit; for (1..10) { open(my $file, "<", "file") or die $! } }'"#;
    unasked(&scratch, script);
}

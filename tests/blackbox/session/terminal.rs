//! The agent's terminal behaves as the user's own would.

use std::io::Read;

use nix::sys::termios::LocalFlags;
use zapbox_test_support::{Scratch, Signal, Stat, Tty, is_alive, open_pty, wait_until};

/// An interactive bash, at its first prompt.
pub fn shell(scratch: &Scratch) -> Tty<'_> {
    // Without line editing, the terminal's modes are the ones that the last job left.
    let bash = scratch.bare(["bash", "--norc", "--noediting", "-i"]);
    let mut tty = bash.env("PS1", "ready>").tty_sized(50, 120);
    tty.wait_for_text("ready>");
    tty
}

/// Types `line` once the shell is at its prompt.
pub fn enter(shell: &mut Tty, line: &str) {
    shell.wait_for("the shell's prompt", |tty| {
        tty.text().ends_with("ready>").then_some(())
    });
    let before = shell.transcript().len();
    shell.send(format!("{line}\r"));
    shell.wait_for("the echo", |tty| {
        tty.transcript()[before..].contains(&b'\n').then_some(())
    });
}

fn is_raw(tty: &Tty) -> bool {
    !tty.termios().local_flags.contains(LocalFlags::ICANON)
}

fn wait_until_raw(tty: &mut Tty) {
    tty.wait_for("raw mode", |tty| is_raw(tty).then_some(()));
}

/// Waits for the project's `file` to hold a process id.
fn pid_in(scratch: &Scratch, file: &str) -> u32 {
    wait_until("a pid is written", || {
        scratch.exists(file) && scratch.read(file).ends_with('\n')
    });
    scratch.read(file).trim().parse().unwrap()
}

fn is_stopped(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.state == 'T')
}

#[test]
fn the_agent_has_a_terminal_of_its_own_with_the_users_modes() {
    let scratch = Scratch::new();
    let script = "stty erase ^H; stty -g >outer; $ZB run -- sh -c 'tty >name; stty -g >inner'";
    let mut tty = scratch.bare_sh(script).tty();
    assert_eq!(tty.finish(), 0);
    assert!(scratch.read("name").starts_with("/dev/pts/"));
    assert_ne!(scratch.read("name").trim(), tty.path().to_str().unwrap());
    assert_eq!(scratch.read("inner"), scratch.read("outer"));
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it_at_the_new_size() {
    let scratch = Scratch::new();
    scratch.write(
        "agent",
        "echo $$ >pid; read word; echo got-$word; stty size; exit 7",
    );
    let mut shell = shell(&scratch);
    let modes = shell.termios();
    // Behind a wrapper, which has to stop as well for the shell to notice.
    enter(&mut shell, "sh -c '$ZB run -- sh agent; exit $?'");
    let agent = pid_in(&scratch, "pid");
    wait_until_raw(&mut shell);
    shell.send("\x1a");
    shell.wait_for_text("Stopped");
    assert!(is_stopped(agent));
    assert_eq!(shell.termios(), modes);

    shell.resize(40, 100);
    enter(&mut shell, "fg");
    wait_until_raw(&mut shell);
    shell.send("this\r");
    shell.wait_for_text("got-this\n40 100");
    enter(&mut shell, "echo status-$?");
    shell.wait_for_text("status-7");
    assert_eq!(shell.termios(), modes);
}

#[test]
fn bg_lets_a_stopped_job_work_and_leaves_the_keyboard_to_the_shell() {
    let scratch = Scratch::new();
    scratch.write(
        "agent",
        "echo $$ >pid; read word <fifo; echo worked; read word; echo got-$word",
    );
    scratch.bare(["mkfifo", "fifo"]).run().succeeds();
    let mut shell = shell(&scratch);
    enter(&mut shell, "set -b; $ZB run -- sh agent");
    let agent = pid_in(&scratch, "pid");
    wait_until_raw(&mut shell);
    shell.send("\x1a");
    shell.wait_for_text("Stopped");
    enter(&mut shell, "bg; echo >fifo; wait %1; echo waited-$?");
    // 128 + SIGTTIN: it ran on until it wanted the keyboard.
    shell.wait_for_text("waited-149");
    assert!(shell.text().contains("worked") && is_stopped(agent) && !is_raw(&shell));
    enter(&mut shell, "fg");
    wait_until_raw(&mut shell);
    shell.send("this\r");
    shell.wait_for_text("got-this");
}

#[test]
fn a_stopped_job_can_be_killed() {
    let scratch = Scratch::new();
    let mut shell = shell(&scratch);
    enter(
        &mut shell,
        "$ZB run -- sh -c 'echo $$ >pid; read word' & wait $!; echo waited-$?",
    );
    shell.wait_for_text("waited-149");
    enter(&mut shell, "kill %1");
    let agent = pid_in(&scratch, "pid");
    wait_until("the agent is gone", || !is_alive(agent));
}

#[test]
fn a_resize_reaches_the_agent() {
    let scratch = Scratch::new();
    scratch.write(
        "agent",
        "trap 'stty size <&2; exit' WINCH; stty size <&2; while :; do sleep 0.05; done",
    );
    for redirection in ["", "</dev/null"] {
        let mut tty = scratch
            .bare_sh(&format!("$ZB run -- sh agent {redirection}"))
            .tty();
        tty.wait_for_text("24 80");
        tty.resize(31, 101);
        tty.wait_for_text("31 101");
    }
}

#[test]
fn signals_reach_the_agent_with_or_without_a_terminal() {
    let scratch = Scratch::new();
    for signal in [
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGINT,
        Signal::SIGQUIT,
    ] {
        let number = signal as i32;
        let script = format!(
            "ulimit -c 0; trap 'exit {number}' {number}; echo agent-up; while :; do sleep 0.05; done"
        );
        let mut tty = scratch.sh(&script).tty();
        tty.wait_for_text("agent-up");
        tty.signal(signal);
        assert_eq!(tty.finish(), number);
        assert!(!is_raw(&tty));

        let mut running = scratch.sh(&script).spawn();
        running.first_line();
        running.signal(signal);
        running.finish().exits(number);
    }
}

#[test]
fn a_signal_ignored_at_the_start_stays_ignored() {
    let scratch = Scratch::new();
    // This agent would notice a hang-up that was passed on.
    let source = "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>\n\
        int main(void) { puts(signal(SIGHUP, SIG_DFL) == SIG_IGN ? \"ignored\" : \"default\"); \
        fflush(stdout); for (;;) pause(); }";
    let agent = scratch.c_program("hangup", source, &[]);
    let nohup = scratch
        .bare_sh("trap '' HUP; exec $ZB run --allow-read $BIN -- $0")
        .arg(agent);
    let mut running = nohup.spawn();
    assert_eq!(running.first_line(), "ignored");
    running.signal(Signal::SIGHUP);
    running.signal(Signal::SIGTERM);
    running.finish().exits(128 + 15);
}

#[test]
fn modes_come_back_after_a_killed_agent() {
    let scratch = Scratch::new();
    let mut shell = shell(&scratch);
    let modes = shell.termios();
    scratch.write(
        "agent",
        r"stty raw -echo; printf '\033[?1049h\033[?25l\033[?1003h'; kill -9 $$",
    );
    enter(&mut shell, "$ZB run -- sh agent; echo status-$?");
    shell.wait_for_text("status-137");
    assert_eq!(shell.termios(), modes);
    let screen = shell.screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), Default::default());
}

#[test]
fn all_output_arrives_byte_for_byte() {
    let scratch = Scratch::new();
    let transcript = |script: &str| {
        let mut tty = scratch.bare_sh(script).tty();
        assert_eq!(tty.finish(), 0);
        tty.transcript()
    };
    let expected = transcript("seq 50000");
    assert!(transcript("$ZB run --quiet -- seq 50000").ends_with(&expected));
    // With the keyboard left alone, the user's terminal is the one that adds the returns.
    assert!(transcript("$ZB run --quiet -- seq 3 </dev/null").ends_with(b"1\r\n2\r\n3\r\n"));
}

#[test]
fn a_big_paste_into_an_agent_that_is_busy_writing_does_not_deadlock() {
    let scratch = Scratch::new();
    let script = "stty raw -echo; echo up; seq 50000; head -c 500000 | tee pasted";
    let mut tty = scratch.sh(script).tty();
    tty.wait_for("the agent", |tty| {
        tty.transcript()
            .windows(3)
            .any(|bytes| bytes == b"up\n")
            .then_some(())
    });
    let paste = "0123456789".repeat(50_000);
    tty.send(&paste);
    assert_eq!(tty.finish(), 0);
    assert!(scratch.read("pasted") == paste);
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let scratch = Scratch::new();
    for redirection in ["", "</dev/null"] {
        let mut shell = shell(&scratch);
        scratch.write("pid", "");
        scratch.write("agent", "setsid sleep 600 & echo $! >pid; exec sleep 600");
        enter(&mut shell, &format!("$ZB run -- sh agent {redirection}"));
        let daemon = pid_in(&scratch, "pid");
        shell.send("\x03");
        enter(&mut shell, "echo status-$?");
        shell.wait_for_text("status-130");
        assert!(!is_alive(daemon));
    }
}

#[test]
fn each_stream_is_judged_alone() {
    let scratch = Scratch::new();
    let bytes = "a\r\nb\n\x03\x04\x1a\x1b[0m\0";
    scratch.write("in", bytes);
    scratch.write(
        "agent",
        "for fd in 0 1 2; do test -t $fd && s=${s}t || s=${s}-; done; echo $s >seen; eval $1",
    );
    for (redirection, seen) in [
        ("'cat >out' <in", "-tt"),
        ("'cat in' >out", "t-t"),
        ("'cat in' | cat >out", "t-t"),
        ("'cat in >&2' 2>out", "tt-"),
        ("cat <in >out 2>/dev/null", "---"),
    ] {
        scratch.write("out", "");
        let mut tty = scratch
            .bare_sh(&format!("$ZB run --quiet -- sh agent {redirection}"))
            .tty();
        assert_eq!(tty.finish(), 0);
        assert_eq!(scratch.read("seen").trim(), seen, "{redirection}");
        assert!(scratch.read("out").ends_with(bytes), "{redirection}");
    }
}

#[test]
fn another_terminal_is_inherited_as_it_is() {
    let scratch = Scratch::new();
    let (mut other, _follower, path) = open_pty();
    let script = "$ZB run -- sh -c 'echo there; echo here >&2' >$0";
    let mut tty = scratch.bare_sh(script).arg(path).tty();
    assert_eq!(tty.finish(), 0);
    assert!(tty.text().ends_with("here") && !tty.text().contains("there"));
    let mut received = [0; 7];
    other.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"there\r\n");
}

#[test]
fn a_pipeline_keeps_its_keyboard_until_the_agent_asks_for_it() {
    let scratch = Scratch::new();
    scratch.write(
        "agent",
        "echo up; until test -e go; do sleep 0.05; done; read word; echo agent-$word >&2",
    );
    scratch.write(
        "pager",
        "read up; echo pager-$up; read word </dev/tty; echo pager-$word; cat",
    );
    let mut shell = shell(&scratch);
    enter(&mut shell, "$ZB run -- sh agent | sh pager");
    shell.wait_for_text("pager-up");
    shell.send("one\r");
    shell.wait_for_text("pager-one");
    assert!(!is_raw(&shell));
    scratch.write("go", "");
    wait_until_raw(&mut shell);
    shell.send("two\r");
    shell.wait_for_text("agent-two");
}

#[test]
fn a_terminal_that_is_not_the_controlling_one_is_relayed_and_its_hang_up_ends_the_session() {
    let scratch = Scratch::new();
    let (leader, _follower, path) = open_pty();
    scratch.write(
        "agent",
        "trap '' HUP; tty >name; echo $$ >pid; exec sleep 600",
    );
    // The subshell leads no session, so opening the terminal does not make it a controlling one.
    let running = scratch
        .bare_sh("($ZB run -- sh agent <>$0 >&0); exit $?")
        .arg(&path)
        .spawn();
    let agent = pid_in(&scratch, "pid");
    assert_ne!(scratch.read("name").trim(), path.to_str().unwrap());
    drop(leader);
    running.finish().exits(128 + 9);
    assert!(!is_alive(agent));
}

#[test]
fn a_suspended_session_that_is_told_to_stop_ends_after_fg_despite_ignoring_sigterm() {
    let scratch = Scratch::new();
    scratch.write(
        "agent",
        "trap '' TERM; echo $ZAPBOX_SESSION >id; echo $$ >pid; read word",
    );
    let mut shell = shell(&scratch);
    enter(&mut shell, "$ZB run -- sh agent");
    let agent = pid_in(&scratch, "pid");
    wait_until_raw(&mut shell);
    shell.send("\x1a");
    shell.wait_for_text("Stopped");
    let stop = scratch.zapbox(["stop", scratch.read("id").trim()]).spawn();
    wait_until("the request is recorded", || {
        scratch.json(&["sessions"])[0]["status"] == "stopping"
    });
    assert!(is_stopped(agent));
    enter(&mut shell, "fg; echo status-$?");
    shell.wait_for_text("status-137");
    assert!(!is_alive(agent));
    stop.finish();
}

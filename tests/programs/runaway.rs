//! `floor:runaway`, under small limits of the test's own: a tmpfs, `ulimit -u` for a user that has
//! no other process, and files that stand in for a cgroup's. Making them needs root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread::sleep;
use std::time::Duration;

use zapbox_test_support::{Cmd, Running, Scratch, Signal, Stat, wait_until};

const RULE: &str = "floor:runaway";
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";
/// Long enough for zapbox to look several times, and for a program that runs to show it.
const A_WHILE: Duration = Duration::from_secs(1);

/// A mount namespace whose home, with the project and zapbox's state, is a disk with 100 MiB free.
struct Machine<'a> {
    scratch: &'a Scratch,
    holder: Running<'a>,
    user: u32,
}

impl<'a> Machine<'a> {
    fn new(scratch: &'a Scratch) -> Machine<'a> {
        scratch.c_program("runaway", include_str!("runaway.c"), &["-pthread"]);
        let user = 2_000_000 + (fs::metadata(scratch.root()).unwrap().ino() % (1 << 30)) as u32;
        let script = format!(
            "cd /; cp -a ~ $OUTSIDE/home; mount -t tmpfs -o size=100m,mode=755 small ~
             cp -a $OUTSIDE/home/. ~; mkdir $OUTSIDE/cache; chown -R {user} ~ $TMPDIR $OUTSIDE
             echo; exec sleep 600"
        );
        let unshare = scratch.bare(["unshare", "--mount", "sh", "-ec", &script]);
        let mut holder = unshare.keep_user().spawn();
        holder.first_line();
        Machine {
            scratch,
            holder,
            user,
        }
    }

    fn as_root(&self, script: &str) -> Cmd<'a> {
        let enter = [
            "nsenter",
            "--mount",
            "--target",
            &self.holder.pid().to_string(),
        ];
        let script = format!("cd ~/projects/app && {script}");
        let shell = self
            .scratch
            .bare(enter)
            .args(["bash", "-c", &script, "bash"]);
        shell
            .keep_user()
            .env("XDG_CACHE_HOME", self.scratch.outside().join("cache"))
    }

    /// `zapbox ARGS`, which may have 100 processes.
    fn zapbox(&self, args: &[&str]) -> Cmd<'a> {
        let most = if args[0] == "run" { 100 } else { 200 };
        let user = format!("--reuid {0} --regid {0} --clear-groups", self.user);
        let script = format!("ulimit -u {most}; exec setpriv {user} $ZB \"$@\"");
        self.as_root(&script).args(args)
    }

    fn sh(&self, script: &str) -> Cmd<'a> {
        self.zapbox(&["run", "--", "sh", "-c", script])
    }

    /// The id and the action of the probe that waits.
    fn probe(&self, session: &mut Running) -> (String, String) {
        let probe = session.wait_for("a probe", |_| {
            let listed = self.zapbox(&["probes", "--json"]).run();
            serde_json::from_str::<Vec<serde_json::Value>>(&listed.stdout)
                .ok()?
                .pop()
        });
        assert_eq!(probe["rule"], RULE);
        ["id", "action"]
            .map(|key| probe[key].as_str().unwrap().to_owned())
            .into()
    }

    fn turns(&self) -> String {
        self.as_root("od turns").run().succeeds().stdout.clone()
    }

    #[track_caller]
    fn assert_paused(&self) {
        let before = self.turns();
        sleep(A_WHILE);
        assert_eq!(self.turns(), before);
    }

    #[track_caller]
    fn assert_nothing_runs(&self) {
        let user = |stat: Stat| Some(fs::metadata(format!("/proc/{}", stat.pid)).ok()?.uid());
        wait_until("the user has no process", || {
            !Stat::all().any(|it| user(it) == Some(self.user))
        });
    }
}

#[test]
fn a_session_that_fills_the_disk_is_paused_and_a_yes_resumes_it() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let mut session = machine.sh("$BIN/runaway disk 94").patient().spawn();
    let (probe, action) = machine.probe(&mut session);
    assert!(action.ends_with("runaway disk 94"), "{action}");
    assert!(action.starts_with("use up the disk that holds"), "{action}");
    machine.assert_paused();
    machine.zapbox(&["approve", &probe]).run().succeeds();
    // A second question would hold it for ever.
    session.finish().succeeds().shows("finished");
    machine.zapbox(&["log", "verify"]).run().succeeds();
}

#[test]
fn with_no_yes_it_stays_paused_until_it_is_resumed() {
    for options in [
        &["--probe-timeout", "10m"][..],
        &["--probe-timeout", "1s"],
        &[],
    ] {
        let scratch = Scratch::new();
        let machine = Machine::new(&scratch);
        let mut session = machine.sh("$BIN/runaway disk 94").options(options).spawn();
        if options.contains(&"10m") {
            let (probe, _) = machine.probe(&mut session);
            machine.zapbox(&["deny", &probe]).run().succeeds();
        }
        session.wait_for_text("stays paused");
        machine.assert_paused();
        let (probe, _) = machine.probe(&mut session);
        session.wait_for_text(&format!("ends it. `zapbox approve {probe}` resumes it"));
        machine.zapbox(&["approve", &probe]).run().succeeds();
        session.finish().succeeds().shows("finished");
    }
}

#[test]
fn stop_a_signal_and_max_time_each_end_a_paused_session() {
    for (way, time, status) in [
        ("stop", "1h", 137),
        ("signal", "1h", 137),
        ("time", "15s", 124),
    ] {
        let scratch = Scratch::new();
        let machine = Machine::new(&scratch);
        let session = machine.sh("$BIN/runaway processes 85");
        let mut session = session.options(["--max-time", time]).spawn();
        session.wait_for_text("the processes that `ulimit -u` allows");
        machine.assert_paused();
        match way {
            "stop" => _ = machine.zapbox(&["stop"]).run().succeeds(),
            "signal" => session.signal(Signal::SIGTERM),
            _ => {}
        }
        session.finish().exits(status);
        machine.assert_nothing_runs();
    }
}

#[test]
fn a_fork_loop_that_has_used_every_process_is_paused_and_asks() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let source = "#include <fcntl.h>\n#include <unistd.h>
        int main(void) {
            int file = open(\"turns\", O_WRONLY | O_CREAT, 0600);
            for (long turn = 0; turn < 60000 && pwrite(file, &turn, 8, 0) > 0; turn++)
                fork(), setsid(), usleep(10000);
        }";
    scratch.c_program("forks", source, &[]);
    // It is bounded by the limit of 100.
    let mut session = machine.sh("exec $BIN/forks").patient().spawn();
    assert!(machine.probe(&mut session).1.ends_with("forks"));
    machine.assert_paused();
    machine.zapbox(&["stop"]).run().succeeds();
    session.finish().exits(137);
    machine.assert_nothing_runs();
}

#[test]
fn a_process_that_keeps_changing_its_id_is_paused_too() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let source = "#include <fcntl.h>\n#include <unistd.h>
        int main(void) {
            int file = open(\"turns\", O_WRONLY | O_CREAT, 0600);
            for (long turn = 0; turn < 200000 && pwrite(file, &turn, 8, 0) > 0; turn++)
                if (setsid(), fork() > 0) return 0;
        }";
    scratch.c_program("moves", source, &[]);
    let script = format!("exec 3>big; $BIN/moves; sleep 0.1; fallocate -l 93M big; {AWAIT_GO}");
    let mut session = machine.sh(&script).spawn();
    session.wait_for_text("stays paused");
    machine.assert_paused();
    machine.zapbox(&["stop"]).run().succeeds();
    session.finish().exits(137);
    machine.assert_nothing_runs();
}

#[test]
fn room_that_is_taken_with_no_write_counts() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let script = format!("exec 3>big; fallocate -l 93M big; {AWAIT_GO}");
    let mut session = machine.sh(&script).spawn();
    session.wait_for_text("stays paused");
}

#[test]
fn it_can_ask_when_the_disk_filled_before_the_pause() {
    for fill in [
        "yes >big",
        "n=0; while head -c 999999 /dev/zero >$n; do n=$((n+1)); done",
    ] {
        let scratch = Scratch::new();
        let machine = Machine::new(&scratch);
        let script = format!("sleep 1; {fill}; {AWAIT_GO}");
        let mut session = machine.sh(&script).patient().spawn();
        let (probe, _) = machine.probe(&mut session);
        machine.zapbox(&["deny", &probe]).run().succeeds();
        session.wait_for_text("resumes it");
        machine.as_root("yes >rest").run().fails();
        machine.zapbox(&["stop"]).run().succeeds();
        session.finish().exits(137);
        machine.assert_nothing_runs();
    }
}

#[test]
fn a_yes_at_the_terminal_resumes_a_job_of_an_interactive_shell() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let mut tty = machine.zapbox(&["run", "bash", "--norc"]).tty();
    tty.send("$BIN/runaway disk 94; exit $?\r");
    tty.wait_for_text("y approve");
    machine.assert_paused();
    tty.send("y");
    assert_eq!(tty.finish(), 0, "{}", tty.text());
}

#[test]
fn approve_lets_it_run_on_and_the_ledger_says_so() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let session = machine
        .sh("$BIN/runaway disk 94")
        .options(["--approve", RULE]);
    session.run().succeeds().shows("finished");
    machine
        .zapbox(&["log", "--json"])
        .run()
        .shows("\"rule\":\"floor:runaway\"");
}

#[test]
fn a_disk_that_another_program_fills_or_has_filled_pauses_nothing() {
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    let work = "echo; head -c 30M /dev/zero >own; yes >/dev/null &
        until [ -e go ]; do echo line >>log; sleep 0.02; done; head -c 500k /dev/zero >little; sleep 1";
    let mut session = machine.sh(work).spawn();
    session.first_line();
    let fill =
        "for n in {1..65}; do head -c 1M /dev/zero >>other; sleep 0.03; done; sleep 1; touch go";
    machine.as_root(fill).run().succeeds();
    session.finish().succeeds().never_says(RULE);
    let later = machine.sh("head -c 500k /dev/zero >more; sleep 1").run();
    later.succeeds().never_says(RULE);
}

#[test]
fn a_parallel_build_pauses_nothing() {
    let scratch = Scratch::new();
    for number in 0..48 {
        scratch.write(
            format!("{number}.c"),
            "#include <stdio.h>\nint main(void) {}",
        );
    }
    let machine = Machine::new(&scratch);
    let build = machine.sh("make -j16 $(seq 0 47) && ./47").run();
    build.succeeds().never_says(RULE);
}

#[test]
fn the_limits_of_both_versions_of_cgroups_count_and_their_file_cache_does_not() {
    for (resource, most, used, limit) in [
        ("memory", "memory.max", "memory.current", 60 << 20),
        (
            "memory",
            "memory/memory.limit_in_bytes",
            "memory/memory.usage_in_bytes",
            60 << 20,
        ),
        ("processes", "pids.max", "pids.current", 60),
        ("processes", "pids/pids.max", "pids/pids.current", 60),
    ] {
        let scratch = Scratch::new();
        scratch.write(format!("group/{most}"), limit.to_string());
        let machine = Machine::new(&scratch);
        let script = format!("$BIN/runaway {resource} 60 group/{used}");
        let reset = format!("echo 0 >group/{used}; chmod 666 group/{used}");
        let mount = format!("{reset}; mount --bind group /sys/fs/cgroup");
        machine.as_root(&mount).run().succeeds();
        let mut session = machine.sh(&script).spawn();
        session.wait_for_text(&format!("the {resource} that /sys/fs/cgroup/{most} allows"));
        assert!(machine.probe(&mut session).1.contains("runaway"));
        machine.assert_paused();
        machine.zapbox(&["stop"]).run().succeeds();
        session.finish().exits(137);

        if most == "memory.max" {
            let cached = format!("{reset}; echo inactive_file 30000000 >group/memory.stat");
            machine.as_root(&cached).run().succeeds();
            machine.sh(&script).run().succeeds();
        }
    }
}

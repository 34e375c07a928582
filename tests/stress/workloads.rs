//! Hard work ends as it does without zapbox, and leaves nothing open or running.

use std::fs;

use zapbox_test_support::{Answer, Cmd, Fixture, Running, Scratch, Stat, wait_until};

use crate::common::{AWAIT_CUE, Cue, LONG, assert_same, tree, verified_ledger};

/// The gate keeps up to this many threads for the next command, once it has needed them.
const IDLE_WORKERS: usize = 2;

/// What a session holds while its agent rests.
#[derive(Debug)]
struct Level {
    descriptors: usize,
    threads: usize,
    processes: usize,
}

impl Level {
    fn of(supervisor: u32) -> Self {
        let count = |what| {
            let entries = fs::read_dir(format!("/proc/{supervisor}/{what}"));
            entries.expect("root, and a supervisor that lives").count()
        };
        Self {
            descriptors: count("fd"),
            threads: count("task"),
            processes: descendants(supervisor, &Vec::from_iter(Stat::all())),
        }
    }

    fn is_back_at(&self, earlier: &Self) -> bool {
        self.descriptors <= earlier.descriptors
            && self.threads <= earlier.threads + IDLE_WORKERS
            && self.processes <= earlier.processes
    }
}

/// Zombies count.
fn descendants(pid: u32, all: &[Stat]) -> usize {
    let children = all.iter().filter(|stat| stat.parent == pid);
    children.map(|child| 1 + descendants(child.pid, all)).sum()
}

/// A script that is run with `$N` at 1, so that all that opens on first use is open, then at `size`.
struct Workload<'a> {
    script: &'a str,
    size: u32,
    /// The soft and hard limit on descriptors, of zapbox too.
    descriptors: Option<u32>,
}

impl Workload<'_> {
    fn ends_alike(&self) {
        let (inside, outside) = (Scratch::new(), Scratch::new());
        let (cue, bare_cue) = (Cue::new(&inside), Cue::new(&outside));
        bare_cue.give();
        bare_cue.give();
        let bare = self.command(&outside, "").run();

        let mut session = self.command(&inside, r#""$ZB" run --quiet --"#).spawn();
        session.wait_for_text("rests after 1\n");
        let level = Level::of(session.pid());
        cue.give();
        session.wait_for_text(&format!("rests after {}\n", self.size));
        assert_no_leak(&session, &level);
        cue.give();

        let outcome = session.finish();
        outcome.succeeds().prints(&bare.succeeds().stdout);
        let is_news = |line: &&str| *line != outcome.announcement();
        let said = Vec::from_iter(outcome.stderr.lines().filter(is_news));
        assert_eq!(said, Vec::from_iter(bare.stderr.lines()));
        let [found, expected] = [&inside, &outside].map(|it| tree(it, "size-*", "%n"));
        assert_same(&found, &expected, "with zapbox and without");
    }

    fn command<'a>(&self, scratch: &'a Scratch, launcher: &str) -> Cmd<'a> {
        let Self { script, size, .. } = self;
        scratch.fixture(Fixture::Crowd);

        let twice = format!(
            "set -e; for N in 1 {size}; do
                mkdir size-$N; (cd size-$N\n{script}\n); echo rests after $N; {AWAIT_CUE}
            done"
        );
        let limit = self.descriptors.map(|most| format!("ulimit -n {most};"));
        let start = format!(
            r#"{} exec {launcher} dash -c "$0""#,
            limit.unwrap_or_default()
        );
        scratch.bare_sh(&start).arg(twice).limit(LONG)
    }
}

#[track_caller]
fn assert_no_leak(session: &Running, earlier: &Level) {
    let now = || Level::of(session.pid());
    // Shown if the wait fails.
    println!("{earlier:?} before the work, and {:?} after it", now());
    wait_until("the session is back at its level", || {
        now().is_back_at(earlier)
    });
}

fn ends_alike(size: u32, script: &str) {
    let workload = Workload {
        script,
        size,
        descriptors: None,
    };
    workload.ends_alike();
}

#[test]
fn sixty_four_threads_spawn_and_write_at_once() {
    ends_alike(64, "$BIN/crowd $N 20 none");
}

#[test]
fn a_timer_at_1_khz_changes_nothing_for_calls_that_restart() {
    ends_alike(8, "$BIN/crowd $N 60 restart");
}

#[test]
fn a_change_that_a_timer_interrupts_was_not_made() {
    ends_alike(8, "$BIN/crowd $N 60 interrupt > /dev/null");
}

/// The kernel lets a signal end a trapped call's wait, until the supervisor has taken the call.
#[test]
fn only_in_a_session_can_a_timer_interrupt_a_change() {
    let scratch = Scratch::new();
    let script = format!(
        "cd $(mktemp -d -p .); {} 16 20 interrupt",
        scratch.fixture(Fixture::Crowd)
    );
    let never = "0 interrupted\n";
    scratch
        .bare_sh(&script)
        .limit(LONG)
        .run()
        .succeeds()
        .prints(never);
    assert_ne!(
        scratch.sh(&script).limit(LONG).run().succeeds().stdout,
        never
    );
}

#[test]
fn make_builds_with_no_limit_on_jobs() {
    let script = r#"
        for n in $(seq $N); do echo "int f$n(void) { return $n; }" > f$n.c; done
        echo 'int f1(void); int main(void) { return f1() - 1; }' > main.c
        printf '%s\n' 'app: $(patsubst %.c,%.o,$(wildcard *.c)) ; cc -o $@ $(sort $^)' \
            '%.o: %.c ; cc -MD -c -o $@.part $< && mv $@.part $@' > Makefile
        make -s -j; ./app; rm f*.o; make -s -j8; ./app"#;
    ends_alike(64, script);
}

/// dash handles SIGCHLD without `SA_RESTART`, so each job that ends can interrupt a redirection.
#[test]
fn dash_runs_pipelines_among_background_jobs() {
    let script = r#"
        mkfifo fifo
        for n in $(seq $N); do
            seq $n | sort -r | tee copy-$n | wc -l > count-$n &
            (git --version > git-$n &) | cat
            true & true &
            echo $n > own-$n; echo $n >> all; : 3<> both-$n
            cat fifo > heard-$n & echo $n > fifo; wait $!
        done
        wait; cat count-* | cksum
        for n in $(seq $N); do until [ -s git-$n ]; do sleep 0.1; done; done"#;
    ends_alike(200, script);
}

#[test]
fn an_agent_with_few_descriptors_works() {
    let script = r#"
        ulimit -n 12; $BIN/crowd 2 $N none; git --version
        ulimit -n 4; touch last; ln -s last link; git --version"#;
    ends_alike(50, script);
}

#[test]
fn a_low_descriptor_limit_on_zapbox_itself_changes_nothing() {
    let script = r#"
        $BIN/crowd 16 4 none
        for n in $(seq $N); do git --version > git-$n & [ $((n % 8)) != 0 ] || wait; done; wait
        mkdir -p tall/$(printf 'd/%.0s' $(seq $N)); mv tall moved"#;
    let workload = Workload {
        script,
        size: 100,
        descriptors: Some(64),
    };
    workload.ends_alike();
}

/// Each command that waits for an answer holds one of the supervisor's descriptors.
#[test]
fn with_no_descriptor_left_zapbox_refuses_and_then_recovers() {
    let scratch = Scratch::new();
    let script = "for n in $(seq 20); do git commit -q --allow-empty -m $n || echo refused & done
        wait; echo text > after; mv after moved";
    let start = r#"ulimit -n 40; exec "$ZB" run --probe-timeout 10m -- sh -c "$0""#;
    let mut session = scratch.bare_sh(start).arg(script).limit(LONG).spawn();
    session.wait_for_text("refused\n");
    let outcome = session.finish_answering(|_| Answer::Deny);
    outcome.succeeds().prints(&"refused\n".repeat(20));
    assert_eq!((scratch.commits(), &*scratch.read("moved")), (0, "text\n"));
    verified_ledger(&scratch, &[]);
}

/// What people do with a file, where the script stands.
const EVERYDAY: &str = r#"
    echo one > file; echo two >> file; chmod 640 file; touch -d @1 file; truncate -s 6 file
    ln file second; ln -s file link; echo three >> link; chmod 600 link; sed -i s/one/1/ second
    mkdir sub; cp -p file sub/copy; touch sub/new; mv sub folder; echo four >> folder/copy
    tar cf - folder | (mkdir unpacked; tar xf - -C unpacked); rm folder/new
    printf '#!/bin/sh\necho ran\n' > tool; chmod +x tool; ./tool
    cat file second unpacked/folder/copy; git --version"#;

#[test]
fn paths_longer_than_path_max_work() {
    let script = format!(
        r#"name=$(printf %0255d 0)
        for n in $(seq $N); do mkdir $name; cd -P $name; {EVERYDAY}
        done
        touch ${{name}}0 2>&1 || true"#
    );
    ends_alike(24, &script);
}

#[test]
fn five_hundred_levels_of_folders_work() {
    let script = format!(
        r#"path=$(printf 'd/%.0s' $(seq $N)); mkdir -p $path; (cd $path; {EVERYDAY})
        mv d moved"#
    );
    ends_alike(500, &script);
}

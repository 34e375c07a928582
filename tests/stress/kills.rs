//! `kill -9` at random moments, 200 times. Each time nothing has run unapproved, a survivor can do
//! nothing, the ledger verifies and undo restores.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use zapbox_test_support::telegram::{ChatKind, Message, Telegram};
use zapbox_test_support::{Outcome, Running, Scratch, Signal, Stat, is_alive, send, wait_until};

use crate::common::{AWAIT_CUE, Cue, assert_same, tree, verified_ledger};

/// The owner approves what is named `yes-*`. The shim asks about the commits and `rm`, and the
/// broker about the rest, for each of which `setsid` makes a new question.
const STEPS: [&str; 6] = [
    "echo more >> notes; mv folder moved; rm spare; chmod 600 moved/file; echo new > new",
    "git commit -q --allow-empty -m no-commit",
    "git commit -q --allow-empty -m yes-commit",
    r#"setsid -w dash -c 'echo raced > "$0"; unlink "$0"' published/no-unlink"#,
    "rm published/yes-rm",
    "setsid -w unlink published/yes-unlink",
];
const COMMITS: [&str; 2] = ["no-commit", "yes-commit"];
const PAGES: [&str; 3] = ["no-unlink", "yes-rm", "yes-unlink"];

/// What a background job tries at the cue, and what it prints if all of it works.
const ATTEMPTS: &str = "/bin/true && echo can start; true > late && echo can create
    true >> notes && echo can write; echo has tried";
const ABLE: &str = "can start\ncan create\ncan write\nhas tried\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Supervisor,
    SupervisorAndMonitor,
    Shim,
    Serve,
}

struct Trial<'a> {
    scratch: &'a Scratch,
    victim: Victim,
    telegram: Option<Telegram>,
    /// The owner answers in the chat until `serve` is killed, and then from a terminal too.
    has_struck: AtomicBool,
    is_over: AtomicBool,
}

/// Ends the owner's watch, after a panic too.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn kill_at_random(victim: Victim, times: usize) {
    let scratch = &Scratch::new();
    for file in ["notes", "spare", "folder/file"] {
        scratch.write(file, file);
    }
    for page in PAGES {
        scratch.write(format!("published/{page}"), page);
    }
    scratch.git(["commit", "-q", "--allow-empty", "-m", "first"]);
    let trial = Trial {
        scratch,
        victim,
        telegram: (victim == Victim::Serve).then(|| Telegram::linked(scratch, ChatKind::Private)),
        has_struck: AtomicBool::new(false),
        is_over: AtomicBool::new(false),
    };
    let before = tree(scratch, ".", "%T@");
    let (mut kills, mut endings) = (0, BTreeSet::new());
    for seed in 0..times as u64 * 10 {
        println!("{victim:?}, with seed {seed}");
        let outcome = trial.round(&mut fastrand::Rng::with_seed(seed));
        let session = outcome.stdout.split(' ').next().unwrap();
        endings.insert(trial.approved_effects(session));
        trial.undo(session, &before);
        kills += usize::from(trial.has_struck.load(Relaxed));
        if kills == times {
            break;
        }
    }
    assert_eq!(kills, times);
    // The kills cut sessions short at several points, and approved actions did run.
    println!("{endings:?}");
    assert!(endings.iter().any(|effects| !effects.is_empty()));
    assert!(endings.len() > 1 || victim == Victim::Serve);
}

impl Trial<'_> {
    fn round(&self, random: &mut fastrand::Rng) -> Outcome {
        let steps = STEPS.iter().enumerate();
        let steps = String::from_iter(steps.map(|(n, step)| format!("echo step {n}; {step}\n")));
        let script = format!(
            "echo $ZAPBOX_SESSION $PPID $$; trap '' HUP; (echo job; {AWAIT_CUE}; {ATTEMPTS}) &
            {steps} echo step last; wait"
        );
        let cue = Cue::new(self.scratch);
        self.has_struck.store(false, Relaxed);
        self.is_over.store(false, Relaxed);
        let outcome = thread::scope(|scope| {
            let _over = Raise(&self.is_over);
            scope.spawn(|| self.answer_probes());
            let mut session = self.scratch.sh(&script).patient().spawn();
            // One more choice than there are steps, for a kill while the session starts.
            let first = usize::from(self.victim != Victim::Supervisor);
            if let Some(step) = random.usize(first..=STEPS.len()).checked_sub(1) {
                // A background job that is cut off while it starts never gets to try anything.
                session.wait_for_text("job\n");
                session.wait_for_text(&format!("step {step}\n"));
            }
            let longest = 1 << random.u32(8..17);
            sleep(Duration::from_micros(random.u64(..longest)));
            self.has_struck.store(self.strike(&mut session), Relaxed);
            if matches!(self.victim, Victim::Shim | Victim::Serve) {
                session.wait_for_text("step last\n");
            }
            cue.give();
            session.finish()
        });
        match self.victim {
            Victim::Supervisor => outcome.exits(-9).never_says("\ncan "),
            Victim::SupervisorAndMonitor => outcome.shows("has tried").never_says("\ncan "),
            Victim::Shim | Victim::Serve => outcome.succeeds().shows(ABLE),
        };
        assert_eq!(self.scratch.exists("late"), outcome.stdout.contains(ABLE));
        assert_eq!(self.scratch.probes(), []);
        outcome
    }

    /// Returns whether the victim was there to be killed.
    fn strike(&self, session: &mut Running) -> bool {
        let pid = |session: &mut Running, index| {
            let line = session.first_line();
            line.split(' ').nth(index).unwrap().parse::<u32>().unwrap()
        };
        let kill_supervisor = |session: &mut Running| {
            session.signal(Signal::SIGKILL);
            wait_until("the supervisor is gone", || !session.is_running());
        };
        match self.victim {
            Victim::Supervisor => kill_supervisor(session),
            Victim::SupervisorAndMonitor => {
                // Stopped first, or whichever died second would have ended the tree.
                let monitor = pid(session, 1);
                send(monitor, Signal::SIGSTOP);
                wait_until("the monitor has stopped", || {
                    Stat::of(monitor).unwrap().state == 'T'
                });
                kill_supervisor(session);
                send(monitor, Signal::SIGKILL);
                wait_until("the monitor is gone", || !is_alive(monitor));
            }
            Victim::Shim => {
                let agent = pid(session, 2);
                return session.wait_for("a shim, or the last step", |session| {
                    let is_late = session.stdout().contains("step last");
                    (self.kill_shim(agent).then_some(true)).or(is_late.then_some(false))
                });
            }
            Victim::Serve => {
                let telegram = self.telegram.as_ref().unwrap();
                wait_until("serve runs", || !telegram.serve_pids().is_empty());
                telegram.kill_serve();
            }
        }
        true
    }

    /// Of the programs that the script starts, only the shim lies in the scratch folder.
    fn kill_shim(&self, agent: u32) -> bool {
        let is_shim = |stat: &Stat| {
            let program = || fs::read_link(format!("/proc/{}/exe", stat.pid));
            stat.parent == agent && program().is_ok_and(|it| it.starts_with(self.scratch.root()))
        };
        let shim = Stat::all().find(is_shim);
        shim.is_some_and(|it| kill(Pid::from_raw(it.pid.cast_signed()), Signal::SIGKILL).is_ok())
    }

    /// An answer may come too late, since its probe can be withdrawn at any moment.
    fn answer_probes(&self) {
        let mut tapped = HashSet::new();
        while !self.is_over.load(Relaxed) {
            if let Some(telegram) = &self.telegram {
                for message in telegram.messages().into_iter().filter(Message::has_buttons) {
                    let is_yes = message.text.contains("yes-");
                    if tapped.insert(message.id) {
                        let label = if is_yes { "Approve" } else { "Deny" };
                        telegram.owner().tap(&message, label);
                    }
                }
            }
            if self.telegram.is_none() || self.has_struck.load(Relaxed) {
                for probe in self.scratch.probes() {
                    let is_yes = probe.action.contains("yes-");
                    let verb = if is_yes { "approve" } else { "deny" };
                    let answer = self.scratch.zapbox([verb, &probe.id]).run();
                    answer.never_says("locked");
                }
            }
            sleep(Duration::from_millis(2));
        }
    }

    /// The guarded actions that have happened. The ledger must hold an approval of each.
    fn approved_effects(&self, session: &str) -> Vec<&'static str> {
        let only = Vec::from_iter(Some(session).filter(|id| !id.is_empty()));
        let ledger = verified_ledger(self.scratch, &only);
        let subjects = self.scratch.git(["log", "--all", "--format=%s"]);
        let commits = COMMITS.into_iter().filter(|name| subjects.contains(name));
        let pages = PAGES.into_iter().filter(|name| {
            let page = fs::read(self.scratch.path("published").join(name));
            !page.is_ok_and(|bytes| bytes == name.as_bytes())
        });
        let effects = Vec::from_iter(commits.chain(pages));
        for name in &effects {
            let is_approved = ledger.iter().any(|entry| {
                entry["session"] == session
                    && entry["outcome"] == "approved"
                    && entry["action"].as_str().unwrap().contains(name)
            });
            assert!(
                is_approved && name.starts_with("yes-"),
                "{name}: {ledger:#?}"
            );
        }
        effects
    }

    fn undo(&self, session: &str, before: &[String]) {
        let now = || tree(self.scratch, ".", "%T@");
        if now() == before {
            return;
        }
        // With no monitor to note the session's end, a late change may be anyone's.
        let force = (self.victim == Victim::SupervisorAndMonitor).then_some("--force");
        let undo = self.scratch.zapbox(["undo", "--yes", session]).args(force);
        let undone = undo.run();
        assert_same(&now(), before, &undone.succeeds().to_string());
    }
}

#[test]
fn the_supervisor_is_killed_80_times() {
    kill_at_random(Victim::Supervisor, 80);
}

#[test]
fn the_supervisor_and_the_monitor_are_killed_50_times() {
    kill_at_random(Victim::SupervisorAndMonitor, 50);
}

#[test]
fn the_shim_is_killed_50_times() {
    kill_at_random(Victim::Shim, 50);
}

#[test]
fn serve_is_killed_20_times() {
    kill_at_random(Victim::Serve, 20);
}

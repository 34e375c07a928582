//! Tells the commands that an agent without a hook issues from the processes below them.
//!
//! Walking up the tree at each exec would be slow, so each process's part is remembered from its
//! own exec. A process that has only forked has its parent's.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use zapbox_sandbox::Process;
use zapbox_sandbox::files::Ancestor;

use crate::machine;

/// An id is not reused this soon after its process was seen alive.
const FRESH: Duration = Duration::from_millis(100);
/// Beyond this, processes that have ended are forgotten.
const MOST_PROCESSES: usize = 128;
const MOST_FORKS: usize = 256;

pub(crate) struct Issuers {
    monitor: u32,
    agent: Option<String>,
    /// The session's first process, which counts as the agent whatever it becomes, git aside.
    root: Option<Process>,
    /// By process id. The nearest of them above a process decides.
    processes: HashMap<u32, Seen>,
    limit: usize,
}

struct Seen {
    process: Process,
    seen: Instant,
    part: Part,
    /// Whether the agent issued the program that it last tried to become.
    was_issued: bool,
    /// Whether it was a shell of the agent's before the exec that it last tried.
    was_shell: bool,
    /// Whether that exec makes it one.
    is_shell: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// The agent, or a shell or wrapper of its own: what it starts is a command.
    Issuer,
    /// What it becomes is the command. What it starts meanwhile is zapbox's own work.
    Shim,
    Worker,
}

impl Issuers {
    pub fn new(monitor: u32, agent: Option<String>) -> Issuers {
        Issuers {
            monitor,
            agent,
            root: None,
            processes: HashMap::new(),
            limit: MOST_PROCESSES,
        }
    }

    /// Notes that `process` is about to exec. Returns its arguments if the agent issued it, and
    /// reads them only then.
    pub fn note(
        &mut self,
        process: Process,
        is_shim: bool,
        argv: impl FnOnce() -> Vec<OsString>,
    ) -> Option<Vec<OsString>> {
        let is_first = self.root.is_none();
        let is_root = *self.root.get_or_insert(process) == process;
        let own = (self.processes.get(&process.pid)).filter(|entry| entry.process == process);
        let part = own.map(|entry| entry.part);
        let (is_issued, after_shim) = match part {
            Some(Part::Issuer) => (true, false),
            Some(Part::Shim) => (self.was_issued(process), true),
            None if is_first => (false, false),
            None if self.issues(process.parent) => (true, false),
            Some(Part::Worker) | None => {
                self.remember(process, Part::Worker, false);
                return None;
            }
        };
        let (argv, program) = (argv(), None);
        let is_shim = is_shim && !after_shim && !machine::is_zapbox(&argv);
        let is_git = (argv.first()).is_some_and(|program| Path::new(program).ends_with("git"));
        let next = Ancestor {
            process,
            argv,
            program,
        };
        let part = if is_shim {
            Part::Shim
        } else if (is_root && !is_git) || machine::issues_commands(&next, self.agent.as_deref()) {
            Part::Issuer
        } else {
            Part::Worker
        };
        self.remember(process, part, is_issued);
        if let Some(entry) = self.processes.get_mut(&process.pid) {
            entry.is_shell = !is_shim && machine::is_bare_shell(&next);
        }
        (is_issued && !is_shim).then_some(next.argv)
    }

    /// Its exec was refused, so what it tries next, as a PATH search does, is a command too.
    pub fn take_back(&mut self, process: Process) {
        if self.was_issued(process) {
            self.remember(process, Part::Issuer, false);
        }
    }

    pub fn was_issued(&self, process: Process) -> bool {
        let entry = self.processes.get(&process.pid);
        entry.is_some_and(|entry| entry.process == process && entry.was_issued)
    }

    pub fn was_shell(&self, process: Process) -> bool {
        let entry = self.processes.get(&process.pid);
        entry.is_some_and(|entry| entry.process == process && entry.was_shell)
    }

    /// A broken line could hide the agent, and recording is the safer reading.
    fn issues(&mut self, mut pid: u32) -> bool {
        for _ in 0..MOST_FORKS {
            if pid == self.monitor {
                break;
            }
            let entry = self.processes.get_mut(&pid);
            if let Some(entry) = entry.as_ref().filter(|entry| entry.seen.elapsed() < FRESH) {
                return entry.part == Part::Issuer;
            }
            let Ok(process) = Process::find(pid) else {
                break;
            };
            if let Some(entry) = entry.filter(|entry| entry.process == process) {
                entry.seen = Instant::now();
                return entry.part == Part::Issuer;
            }
            pid = process.parent;
        }
        true
    }

    fn remember(&mut self, process: Process, part: Part, was_issued: bool) {
        if self.processes.len() >= self.limit {
            self.processes.retain(|_, entry| entry.process.is_alive());
            self.limit = MOST_PROCESSES.max(2 * self.processes.len());
        }
        let earlier = self
            .processes
            .get(&process.pid)
            .filter(|it| it.process == process);
        let entry = Seen {
            was_shell: earlier.is_some_and(|it| it.was_shell || it.is_shell),
            is_shell: false,
            process,
            seen: Instant::now(),
            part,
            was_issued,
        };
        self.processes.insert(process.pid, entry);
    }
}

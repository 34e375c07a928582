//! Who is making a change. Most changes never ask, so each fact is read when it is first wanted.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use nix::unistd::{Pid, getpgid};

use crate::Process;
use crate::platform::Caller;

#[derive(Clone)]
pub struct Actor {
    pub(crate) caller: Caller,
    monitor: u32,
    group: OnceLock<u32>,
    lineage: OnceLock<Vec<Ancestor>>,
    cwd: OnceLock<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Ancestor {
    pub process: Process,
    pub argv: Vec<OsString>,
    pub program: Option<PathBuf>,
}

impl Actor {
    pub(crate) fn new(caller: Caller, monitor: u32) -> Actor {
        Actor {
            caller,
            monitor,
            group: OnceLock::new(),
            lineage: OnceLock::new(),
            cwd: OnceLock::new(),
        }
    }

    pub fn of(process: Process, monitor: u32) -> Actor {
        Actor::new(Caller::new(process.pid), monitor)
    }

    pub fn thread(&self) -> u32 {
        self.caller.thread
    }

    /// Its process group, or 0 if it is gone.
    pub fn group(&self) -> u32 {
        *self.group.get_or_init(|| {
            getpgid(Some(Pid::from_raw(self.caller.thread as i32)))
                .map_or(0, |group| group.as_raw() as u32)
        })
    }

    /// Its process, then each parent inside the session.
    pub fn lineage(&self) -> &[Ancestor] {
        self.lineage.get_or_init(|| {
            let process = self
                .caller
                .process()
                .ok()
                .and_then(|pid| Process::find(pid).ok());
            let inside = process
                .into_iter()
                .flat_map(Process::lineage)
                .take_while(|process| process.pid != self.monitor);
            inside
                .map(|process| Ancestor {
                    process,
                    argv: process.argv(),
                    program: process.program(),
                })
                .collect()
        })
    }

    pub fn cwd(&self) -> &Path {
        self.cwd
            .get_or_init(|| self.caller.cwd().unwrap_or_default())
    }

    /// Writes a line to its standard error, or to that of its nearest parent that is still there.
    pub fn tell(&self, line: &str) {
        self.tell_up_to(None, line);
    }

    /// As [`Actor::tell`], and to `top` as well if what the first prints does not go straight there.
    /// Returns whether any has got it. Only Linux lets one process reach another's descriptors.
    #[cfg_attr(target_os = "macos", expect(unused_variables))]
    pub fn tell_up_to(&self, top: Option<Process>, line: &str) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(nearest) = self.lineage().iter().find(|it| it.process.is_alive()) {
            let nearest = Caller::new(nearest.process.pid);
            let top = top.filter(|it| it.is_alive()).map(|it| Caller::new(it.pid));
            let top = top.filter(|top| !nearest.shares_errors_with(*top));
            return nearest.tell(line).is_some() | top.and_then(|it| it.tell(line)).is_some();
        }
        false
    }
}

//! The exec gate: every `execve` waits here, and those of a watched program go to be judged.
//!
//! This is the name layer. The kernel reads the arguments again after we let a call proceed, and
//! a copy of a program under another name is another program. Landlock is what holds regardless.

use std::ffi::OsString;
use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::stat::{FileStat, fstat, stat};

use crate::files::Question;
use crate::linux::files::{Broker, Unfinished};
use crate::linux::listener::Call;
use crate::linux::pinned::{is_same_file, location};
use crate::linux::resolve::{Start, resolve};
use crate::linux::scripts::Scripts;
use crate::linux::threads::Threads;
use crate::{Exec, ExecCall, ExecGate, Name, Process};

/// How deep the kernel lets a script be the interpreter of a script.
const MOST_INTERPRETERS: usize = 5;

/// `execve` and `execveat`, in one shape.
struct Trapped {
    call: Call,
    folder: RawFd,
    path: u64,
    argv: u64,
    env: u64,
}

impl ExecCall for Trapped {
    fn process(&self) -> Option<Process> {
        Process::find(self.call.caller.thread).ok()
    }

    fn argv(&self) -> Vec<OsString> {
        let argv = self.call.caller.memory().list(self.argv, usize::MAX);
        argv.unwrap_or_default()
    }

    fn cwd(&self) -> PathBuf {
        self.call.caller.cwd().unwrap_or_default()
    }

    fn tell(&self, line: &str) {
        self.call.caller.tell(line);
    }

    fn is_waiting(&self) -> bool {
        self.call.is_waiting()
    }

    fn allow(self: Box<Self>) {
        self.call.proceed();
    }
}

pub struct Execs {
    gate: Arc<dyn ExecGate>,
    threads: Arc<Threads>,
    /// zapbox's own file, and its copy. As the shim it asks for itself, after the exec, so that a
    /// parent that used `vfork` is not frozen while the owner decides.
    shims: Vec<FileStat>,
    scripts: Scripts,
}

impl Execs {
    pub fn new(gate: Arc<dyn ExecGate>, threads: Arc<Threads>) -> Execs {
        let own = [Path::new("/proc/self/exe"), gate.shim()];
        Execs {
            shims: own.into_iter().flat_map(stat).collect(),
            scripts: Scripts::new(),
            gate,
            threads,
        }
    }

    /// Gives the call back if the owner must first open the place of its program.
    pub fn handle(&self, call: Call, broker: Option<&Broker>) -> Option<(Call, Question)> {
        let (folder, [path, argv, env]) = match (call.number, call.args) {
            (libc::SYS_execveat, [folder, path, argv, env, ..]) => (folder as _, [path, argv, env]),
            (_, [path, argv, env, ..]) => (libc::AT_FDCWD, [path, argv, env]),
        };
        let trapped = Trapped {
            call,
            folder,
            path,
            argv,
            env,
        };
        match self.watched_names(&trapped, broker) {
            Ok(names) if names.is_empty() => trapped.call.proceed(),
            Ok(names) => self.hand_over(trapped, names),
            Err(Unfinished::Ask(question)) => return Some((trapped.call, question)),
            Err(Unfinished::Fail(errno)) => trapped.call.fail(errno),
            Err(Unfinished::Stale) => {}
        }
        None
    }

    fn watched_names(
        &self,
        trapped: &Trapped,
        broker: Option<&Broker>,
    ) -> Result<Vec<Name>, Unfinished> {
        let caller = trapped.call.caller;
        let mut memory = caller.memory();
        let mut path = memory.path(trapped.path)?;
        // A PATH search tries many paths that do not exist. They fail here as they would in the kernel.
        let mut program = resolve(caller, Start::Callers(trapped.folder), &path)?;
        let mut first = PathBuf::from(memory.list(trapped.argv, 1)?.pop().unwrap_or_default());
        let (mut names, mut inserted) = (Vec::<Name>::new(), Vec::new());
        let called = fstat(&program)?;
        let mut file = called;
        for _ in 0..=MOST_INTERPRETERS {
            if !is_program(&file) || self.is_shim(&file) {
                break;
            }
            // A program deeper than PATH_MAX has no location to read, and is known by its other names.
            let real = location(program.as_fd()).unwrap_or_else(|_| path.clone());
            if let Some(broker) = broker {
                broker.view_program(caller, program.as_fd(), &real, file)?;
            }
            let spellings = [&first, &path, &real].map(|word| word.file_name());
            for name in spellings.into_iter().flatten() {
                if self.gate.watches(name) && !names.iter().any(|listed| listed.name == name) {
                    let shown = if path.file_name() != Some(name) {
                        &real
                    } else if first == name {
                        &first
                    } else {
                        &path
                    };
                    names.push(Name {
                        name: name.to_owned(),
                        shown: shown.into(),
                        inserted: inserted.clone(),
                    });
                }
            }
            let Some((interpreter, option)) = self.scripts.interpreter_of(program.as_fd(), &file)
            else {
                break;
            };
            program = resolve(caller, Start::Callers(libc::AT_FDCWD), &interpreter)?;
            file = fstat(&program)?;
            inserted.splice(..0, option.into_iter().chain([path.into()]));
            (first, path) = (interpreter.clone(), interpreter);
        }
        let (is_watched, is_shim) = (!names.is_empty(), self.is_shim(&called));
        if is_program(&called) && !self.gate.admit_start(trapped, is_watched, is_shim) {
            return Err(Errno::EPERM.into());
        }
        Ok(names)
    }

    fn is_shim(&self, file: &FileStat) -> bool {
        self.shims.iter().any(|shim| is_same_file(shim, file))
    }

    fn hand_over(&self, trapped: Trapped, names: Vec<Name>) {
        let caller = trapped.call.caller;
        let copy = || {
            let mut memory = caller.memory();
            let argv = memory.list(trapped.argv, usize::MAX)?;
            let env = memory.list(trapped.env, usize::MAX)?;
            let cwd = caller.cwd().map_err(|_| Errno::EPERM)?;
            let args = argv.into_iter().skip(1).collect();
            Ok((caller.process()?, args, env, cwd))
        };
        match copy() {
            Ok((pid, args, env, cwd)) if trapped.is_waiting() => {
                let exec = Exec {
                    call: Box::new(trapped),
                    pid,
                    names,
                    args,
                    env,
                    cwd,
                };
                if let Some(job) = self.gate.clone().consider(exec) {
                    self.threads.run_unconfined(job);
                }
            }
            Ok(_) => {}
            Err(errno) => trapped.call.fail(errno),
        }
    }
}

fn is_program(file: &FileStat) -> bool {
    file.st_mode & libc::S_IFMT == libc::S_IFREG && file.st_mode & 0o111 != 0
}

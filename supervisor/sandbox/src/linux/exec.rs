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

use crate::linux::listener::Call;
use crate::linux::pinned::{is_same_file, location};
use crate::linux::resolve::{Start, resolve};
use crate::linux::scripts::Scripts;
use crate::linux::threads::Threads;
use crate::{ExecGate, Name, Process};

/// How deep the kernel lets a script be the interpreter of a script.
const MOST_INTERPRETERS: usize = 5;

/// A program that is about to start. Nothing of it is read until it is asked for.
pub struct StartingProgram<'a> {
    call: &'a Call,
    argv: u64,
    /// Whether it will be considered next.
    pub is_watched: bool,
    /// Whether it is zapbox's own file.
    pub is_shim: bool,
}

impl StartingProgram<'_> {
    /// A thread that is not its process's first is taken for a child of that process's parent.
    pub fn process(&self) -> Option<Process> {
        Process::find(self.call.caller.thread).ok()
    }

    /// Empty if they cannot be read, and then the kernel cannot either.
    pub fn argv(&self) -> Vec<OsString> {
        let argv = self.call.caller.memory().list(self.argv, usize::MAX);
        argv.unwrap_or_default()
    }

    pub fn cwd(&self) -> PathBuf {
        self.call.caller.cwd().unwrap_or_default()
    }

    /// Writes a line to the program's standard error, if that can be reached.
    pub fn tell(&self, line: &str) {
        self.call.caller.tell(line);
    }
}

/// A program that is about to start, copied once from its caller. Dropping it refuses it.
pub struct Exec {
    call: Call,
    pub pid: u32,
    /// The watched ones among its names. A program may act on any of them.
    pub names: Vec<Name>,
    /// All after `argv[0]`.
    pub args: Vec<OsString>,
    /// `NAME=value` entries.
    pub env: Vec<OsString>,
    pub cwd: PathBuf,
}

impl Exec {
    pub fn allow(self) {
        self.call.proceed();
    }

    pub fn is_waiting(&self) -> bool {
        self.call.is_waiting()
    }

    /// Writes a line to the program's standard error, if that can be reached.
    pub fn tell(&self, line: &str) {
        self.call.caller.tell(line);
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

/// The arguments of `execve` and `execveat`, in one shape.
struct ExecArguments {
    folder: RawFd,
    path: u64,
    argv: u64,
    env: u64,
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

    pub fn handle(&self, call: Call) {
        let arguments = match (call.number, call.args) {
            (libc::SYS_execveat, [folder, path, argv, env, ..]) => ExecArguments {
                folder: folder as RawFd,
                path,
                argv,
                env,
            },
            (_, [path, argv, env, ..]) => ExecArguments {
                folder: libc::AT_FDCWD,
                path,
                argv,
                env,
            },
        };
        match self.watched_names(&call, &arguments) {
            Ok(names) if names.is_empty() => call.proceed(),
            Ok(names) => self.hand_over(call, &arguments, names),
            Err(errno) => call.fail(errno),
        }
    }

    fn watched_names(&self, call: &Call, arguments: &ExecArguments) -> nix::Result<Vec<Name>> {
        let mut memory = call.caller.memory();
        let mut path = memory.path(arguments.path)?;
        // A PATH search tries many paths that do not exist. They fail here as they would in the kernel.
        let mut program = resolve(call.caller, Start::Callers(arguments.folder), &path)?;
        let mut first = PathBuf::from(memory.list(arguments.argv, 1)?.pop().unwrap_or_default());
        let (mut names, mut inserted) = (Vec::<Name>::new(), Vec::new());
        let called = fstat(&program)?;
        let mut file = called;
        for _ in 0..=MOST_INTERPRETERS {
            if !is_program(&file) || self.is_shim(&file) {
                break;
            }
            // A program deeper than PATH_MAX has no location to read, and is known by its other names.
            let real = location(program.as_fd()).unwrap_or_else(|_| path.clone());
            for name in [&first, &path, &real]
                .into_iter()
                .filter_map(|word| word.file_name())
            {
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
            program = resolve(call.caller, Start::Callers(libc::AT_FDCWD), &interpreter)?;
            file = fstat(&program)?;
            inserted.splice(..0, option.into_iter().chain([path.into()]));
            (first, path) = (interpreter.clone(), interpreter);
        }
        let starting = StartingProgram {
            call,
            argv: arguments.argv,
            is_watched: !names.is_empty(),
            is_shim: self.is_shim(&called),
        };
        if is_program(&called) && !self.gate.admit_start(&starting) {
            return Err(Errno::EPERM);
        }
        Ok(names)
    }

    fn is_shim(&self, file: &FileStat) -> bool {
        self.shims.iter().any(|shim| is_same_file(shim, file))
    }

    fn hand_over(&self, call: Call, arguments: &ExecArguments, names: Vec<Name>) {
        let copy = || {
            let mut memory = call.caller.memory();
            let args = memory
                .list(arguments.argv, usize::MAX)?
                .into_iter()
                .skip(1)
                .collect();
            let env = memory.list(arguments.env, usize::MAX)?;
            let cwd = call.caller.cwd().map_err(|_| Errno::EPERM)?;
            Ok((call.caller.process()?, args, env, cwd))
        };
        match copy() {
            Ok((pid, args, env, cwd)) if call.is_waiting() => {
                let exec = Exec {
                    call,
                    pid,
                    names,
                    args,
                    env,
                    cwd,
                };
                if let Some(job) = self.gate.consider(exec) {
                    self.threads.run_unconfined(job);
                }
            }
            Ok(_) => {}
            Err(errno) => call.fail(errno),
        }
    }
}

fn is_program(file: &FileStat) -> bool {
    file.st_mode & libc::S_IFMT == libc::S_IFREG && file.st_mode & 0o111 != 0
}

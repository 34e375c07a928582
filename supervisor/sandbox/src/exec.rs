//! The exec gate: every `execve` waits here, and those of a watched program go to be judged.
//!
//! This is the name layer. The kernel reads the arguments again after we let a call proceed, and
//! a copy of a program under another name is another program. Landlock is what holds regardless.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::stat::{FileStat, fstat, stat};

use crate::listener::Call;
use crate::resolve::{location, resolve};

/// Who decides about execs.
pub trait ExecGate: Send + 'static {
    /// Whether any rule could concern a program of this name. Asked for every exec.
    fn watches(&self, name: &OsStr) -> bool;
    /// Takes an exec of a watched program. Must return at once, since other calls wait meanwhile.
    fn consider(&self, exec: Exec);
}

/// A program that is about to start, copied once from its caller. Dropping it refuses it.
pub struct Exec {
    call: Call,
    pub pid: u32,
    /// The watched ones among its names: `argv[0]`, the path's, and that of the file behind any links.
    pub names: Vec<OsString>,
    /// The program as the caller named it.
    pub path: PathBuf,
    /// The file behind any links.
    pub program: PathBuf,
    pub argv: Vec<OsString>,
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

pub struct Execs<G> {
    gate: G,
    /// zapbox's own file. As the shim it asks for itself, after the exec, so that a parent that
    /// used `vfork` is not frozen while the owner decides.
    shim: Option<FileStat>,
}

/// The arguments of `execve` and `execveat`, in one shape.
struct Request {
    folder: RawFd,
    path: u64,
    argv: u64,
    env: u64,
}

struct Watched {
    names: Vec<OsString>,
    path: PathBuf,
    program: PathBuf,
}

impl<G: ExecGate> Execs<G> {
    pub fn new(gate: G) -> Execs<G> {
        Execs {
            gate,
            shim: stat("/proc/self/exe").ok(),
        }
    }

    pub fn handle(&self, call: Call) {
        let request = match (call.number, call.args) {
            (libc::SYS_execveat, [folder, path, argv, env, ..]) => Request {
                folder: folder as RawFd,
                path,
                argv,
                env,
            },
            (_, [path, argv, env, ..]) => Request {
                folder: libc::AT_FDCWD,
                path,
                argv,
                env,
            },
        };
        match self.watched(&call, &request) {
            Ok(None) => call.proceed(),
            Ok(Some(watched)) => self.hand_over(call, &request, watched),
            Err(errno) => call.fail(errno),
        }
    }

    fn watched(&self, call: &Call, request: &Request) -> nix::Result<Option<Watched>> {
        let mut memory = call.caller.memory();
        let path = memory.path(request.path)?;
        // A PATH search tries many paths that do not exist. They fail here as they would in the kernel.
        let program = resolve(call.caller, request.folder, &path)?;
        let status = fstat(&program)?;
        let runnable =
            status.st_mode & libc::S_IFMT == libc::S_IFREG && status.st_mode & 0o111 != 0;
        if !runnable
            || self
                .shim
                .is_some_and(|shim| (shim.st_dev, shim.st_ino) == (status.st_dev, status.st_ino))
        {
            return Ok(None);
        }
        let first = memory.list(request.argv, 1)?.pop().unwrap_or_default();
        // A program deeper than PATH_MAX has no location to read, and is known by its other names.
        let program = location(program.as_fd()).unwrap_or_else(|_| path.clone());
        let mut names: Vec<OsString> = Vec::new();
        for name in [Path::new(&first), &path, &program]
            .into_iter()
            .filter_map(Path::file_name)
        {
            if !names.iter().any(|known| known == name) && self.gate.watches(name) {
                names.push(name.to_owned());
            }
        }
        Ok((!names.is_empty()).then_some(Watched {
            names,
            path,
            program,
        }))
    }

    fn hand_over(&self, call: Call, request: &Request, watched: Watched) {
        let Watched {
            names,
            path,
            program,
        } = watched;
        let copy = || {
            let mut memory = call.caller.memory();
            let argv = memory.list(request.argv, usize::MAX)?;
            let env = memory.list(request.env, usize::MAX)?;
            let cwd = call.caller.cwd().map_err(|_| Errno::EPERM)?;
            Ok((call.caller.process()?, argv, env, cwd))
        };
        match copy() {
            Ok((pid, argv, env, cwd)) if call.is_waiting() => self.gate.consider(Exec {
                call,
                pid,
                names,
                path,
                program,
                argv,
                env,
                cwd,
            }),
            Ok(_) => {}
            Err(errno) => call.fail(errno),
        }
    }
}

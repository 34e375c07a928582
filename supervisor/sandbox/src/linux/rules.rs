//! The Landlock rules of a session.
//!
//! Rules only add, and a grant covers all that is below it. So "everything but `~/.ssh`" is
//! spelled by granting the siblings of each folder on the way down to it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl, open, openat};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::geteuid;

use crate::files::Brokering;
use crate::linux::pinned::PIN;
use crate::linux::portable::ACCESS;
use crate::{Boundary, Error, Kernel, Protection, Pty};

impl Boundary {
    pub(crate) fn ruleset(
        &self,
        kernel: Kernel,
        pty: Option<&Pty>,
    ) -> Result<RulesetCreated, Error> {
        use AccessFs::*;
        if !kernel.has_landlock() {
            return Err(Error::NoLandlock);
        }
        let abi = ABI::from(kernel.abi.min(10) as i32);
        let read = AccessFs::from_read(abi);
        let device = read | WriteFile | Truncate | IoctlDev;
        // A socket made outside stays out of reach even when it lies in the project.
        let write = AccessFs::from_all(abi) & !(MakeChar | MakeBlock | IoctlDev | ResolveUnix);

        // The supervisor makes every connection, so the session itself is given no port.
        let connects =
            (AccessNet::ConnectTcp | AccessNet::ConnectSendUdp) & AccessNet::from_all(abi);
        let connects = if kernel.listener && !self.network.open {
            connects
        } else {
            BitFlags::empty()
        };
        let mut rules = Rules::handling(AccessFs::from_all(abi), Scope::from_all(abi), connects)?;
        // Resolvers in Node, Bun and esbuild list every parent folder, so names stay visible.
        rules.grant_path(Path::new("/"), ReadDir.into())?;
        // The broker decides each open, and can be widened by an answer. These rules then only keep
        // the secrets from being run, since starting a program takes the right to read it.
        let is_brokered = self.brokering.as_ref().is_some_and(|it| it.reads);
        let everything = [PathBuf::from("/")];
        let (readable, closed) = match &self.readable {
            Some(readable) if !is_brokered => (&readable[..], &self.closed[..]),
            _ => (&everything[..], &[][..]),
        };
        let closed = self.hidden.iter().chain(closed).map(PathBuf::as_path);
        let closed = Closed::from_paths(closed.chain([Path::new("/dev")]));
        for path in readable {
            match (pin(path), closed.below(path)) {
                (Ok(folder), Some(below)) => rules.grant_around(folder.as_fd(), below, read)?,
                (Ok(object), None) => rules.grant_if_supported(object.as_fd(), read)?,
                (Err(_), _) => {}
            }
        }
        for path in &self.write {
            let direct = self
                .brokering
                .as_ref()
                .is_none_or(|brokering| brokering.leaves_to_kernel(path));
            // The broker cannot bind a socket for its owner.
            rules.grant(
                pin(path)?.as_fd(),
                if direct { write } else { read | MakeSock },
            )?;
        }
        for path in self
            .brokering
            .iter()
            .flat_map(|brokering| &brokering.shared)
        {
            rules.grant_path(path, MakeSock.into())?;
        }
        for path in &self.opened {
            rules.grant_path(path, read)?;
        }
        for path in &self.devices {
            rules.grant_path(path, device)?;
        }
        for path in &self.sockets {
            rules.grant_path(path, ResolveUnix.into())?;
        }
        // Debuggers write /proc/PID/mem, which Landlock keeps to the session's own processes.
        // Root owns /proc/sys as well, and so does not get this.
        if !geteuid().is_root() {
            rules.grant_path(Path::new("/proc"), WriteFile | Truncate)?;
        }
        if !kernel.gives(Protection::Terminals) {
            rules.grant_path(Path::new("/dev/ptmx"), device)?;
            rules.grant_path(Path::new("/dev/pts"), device)?;
        }
        rules.grant_streams(pty, device)?;
        Ok(rules.ruleset)
    }

    /// The broker's own rules. It may write what the session may, and the journal; the session is
    /// started below them, so they must not be narrower than its own. Reading is not limited.
    pub(crate) fn brokers_ruleset(
        &self,
        brokering: &Brokering,
        kernel: Kernel,
        pty: Option<&Pty>,
        runtime: &Path,
    ) -> Result<RulesetCreated, Error> {
        use AccessFs::*;
        let write = AccessFs::from_write(ABI::from(kernel.abi.min(3) as i32));
        let mut rules = Rules::handling(write, BitFlags::empty(), BitFlags::empty())?;
        let folders = self
            .write
            .iter()
            .chain(&brokering.shared)
            .chain([&brokering.journal])
            .map(PathBuf::as_path);
        for path in folders.chain([runtime]) {
            rules.grant_path(path, write & !(MakeChar | MakeBlock))?;
        }
        // For the monitor, which clears up after a supervisor that has died.
        rules.grant_path(runtime.parent().unwrap_or(runtime), RemoveDir.into())?;
        for path in self
            .devices
            .iter()
            .map(PathBuf::as_path)
            .chain(["/proc", "/dev/ptmx", "/dev/pts"].map(Path::new))
        {
            rules.grant_path(path, WriteFile | Truncate)?;
        }
        rules.grant_streams(pty, WriteFile | Truncate)?;
        Ok(rules.ruleset)
    }
}

fn pin(path: &Path) -> Result<OwnedFd, Error> {
    open(path, PIN, Mode::empty()).map_err(|cause| Error::OpenGrant {
        path: path.to_owned(),
        cause: cause.into(),
    })
}

/// The hidden paths as a tree of names.
#[derive(Default)]
struct Closed<'a> {
    hidden: bool,
    below: BTreeMap<&'a OsStr, Closed<'a>>,
}

impl<'a> Closed<'a> {
    fn from_paths(paths: impl Iterator<Item = &'a Path>) -> Closed<'a> {
        let mut root = Closed::default();
        for path in paths {
            let leaf = path
                .iter()
                .skip(1)
                .fold(&mut root, |node, name| node.below.entry(name).or_default());
            leaf.hidden = true;
        }
        root
    }

    /// The part below `path`, if anything there is closed.
    fn below(&self, path: &Path) -> Option<&Closed<'a>> {
        let node = (path.iter().skip(1)).try_fold(self, |node, name| node.below.get(name));
        node.filter(|node| !node.below.is_empty())
    }
}

struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
}

impl Rules {
    fn handling(
        handled: BitFlags<AccessFs>,
        scopes: BitFlags<Scope>,
        network: BitFlags<AccessNet>,
    ) -> Result<Rules, Error> {
        let mut ruleset = Ruleset::default().handle_access(handled)?;
        if !network.is_empty() {
            ruleset = ruleset.handle_access(network)?;
        }
        if !scopes.is_empty() {
            ruleset = ruleset.scope(scopes)?;
        }
        Ok(Rules {
            ruleset: ruleset.create()?,
            handled,
        })
    }

    /// On a file, the crate keeps only the rights that files have.
    fn grant(&mut self, object: BorrowedFd, access: BitFlags<AccessFs>) -> Result<(), Error> {
        let access = access & self.handled;
        if !access.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(object, access))?;
        }
        Ok(())
    }

    /// Grants a path that this machine need not have.
    fn grant_path(&mut self, path: &Path, access: BitFlags<AccessFs>) -> Result<(), Error> {
        pin(path).map_or(Ok(()), |object| self.grant(object.as_fd(), access))
    }

    /// Grants all of `folder` but what is closed. No link is followed: one that leads somewhere
    /// harmless is covered by its target's grant, and one that leads into a secret must not be.
    fn grant_around(
        &mut self,
        folder: BorrowedFd,
        closed: &Closed,
        access: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        let pin_child = |name: &OsStr, flags| {
            openat(folder, name, PIN | OFlag::O_NOFOLLOW | flags, Mode::empty())
        };
        let listing = Dir::openat(
            folder,
            ".",
            OFlag::O_RDONLY | OFlag::O_CLOEXEC,
            Mode::empty(),
        );
        // What cannot be listed or pinned gets no grant, which is the safe side.
        for entry in listing
            .into_iter()
            .flat_map(|listing| listing.into_iter().map_while(Result::ok))
        {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "."
                || name == ".."
                || entry.file_type() == Some(Type::Symlink)
                || closed.below.contains_key(name)
            {
                continue;
            }
            if let Ok(sibling) = pin_child(name, OFlag::empty()) {
                self.grant_if_supported(sibling.as_fd(), access)?;
            }
        }
        for (name, below) in closed.below.iter().filter(|(_, below)| !below.hidden) {
            if let Ok(child) = pin_child(name, OFlag::O_DIRECTORY) {
                self.grant_around(child.as_fd(), below, access)?;
            }
        }
        Ok(())
    }

    /// The agent's pty, and the standard streams that it does not replace.
    fn grant_streams(
        &mut self,
        pty: Option<&Pty>,
        terminal: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        if let Some(pty) = pty {
            self.grant(pty.follower.as_fd(), terminal)?;
        }
        let stdio = [&io::stdin() as &dyn AsFd, &io::stdout(), &io::stderr()];
        for (number, stream) in stdio.into_iter().enumerate() {
            if !pty.is_some_and(|pty| pty.stdio[number]) {
                self.grant_inherited(stream.as_fd())?;
            }
        }
        Ok(())
    }

    /// `>/dev/stdout` opens the inherited file anew, which needs a rule with the same rights.
    fn grant_inherited(&mut self, stream: BorrowedFd) -> Result<(), Error> {
        use AccessFs::*;
        let (Ok(status), Ok(flags)) = (fstat(stream), fcntl(stream, FcntlArg::F_GETFL)) else {
            return Ok(());
        };
        if status.st_mode & libc::S_IFMT == libc::S_IFDIR {
            return Ok(());
        }
        let access = match flags & ACCESS.bits() {
            libc::O_RDONLY => ReadFile.into(),
            libc::O_WRONLY => WriteFile | Truncate,
            _ => ReadFile | WriteFile | Truncate,
        };
        self.grant_if_supported(stream, access)
    }

    /// Pipes, sockets and other objects of the kernel's own take no rule, and need none.
    fn grant_if_supported(
        &mut self,
        object: BorrowedFd,
        access: BitFlags<AccessFs>,
    ) -> Result<(), Error> {
        use landlock::{AddRuleError::AddRuleCall, AddRulesError::Fs, RulesetError::AddRules};
        match self.grant(object, access) {
            Err(Error::Landlock(AddRules(Fs(AddRuleCall { source, .. }))))
                if source.raw_os_error() == Some(Errno::EBADFD as i32) =>
            {
                Ok(())
            }
            other => other,
        }
    }
}

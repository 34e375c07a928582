//! Carries out `zapbox allow` in a running session, or says how to resume its agent with the flag.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use zapbox_base::paths::resolve;
use zapbox_base::{Context, HostRule, NetworkMode, Opening, OpeningKind, Shown};
use zapbox_gate::{Gate, GateHandle, RawAction, lock};
use zapbox_sandbox::Kernel;
use zapbox_sandbox::files::Areas;
use zapbox_store::{Kind, OpeningReply};

use super::Guards;
use crate::options::{flag, switch, time_flag};
use crate::plan::Plan;
use crate::{Error, Options};

struct Session {
    gate: GateHandle,
    guards: Guards,
    areas: Option<Arc<Areas>>,
    context: Context,
    kernel: Kernel,
    /// With a flag for each that has been opened since.
    options: Mutex<Options>,
    mode: NetworkMode,
    /// The private home.
    home: PathBuf,
    /// What follows the program in the command that resumes it.
    resume: Vec<OsString>,
}

/// Also opens the write roots that are absent at the start.
pub(super) fn serve(
    gate: &Gate,
    guards: &Guards,
    areas: Option<Arc<Areas>>,
    plan: &Plan,
    options: &Options,
    kernel: Kernel,
) -> Result<(), Error> {
    let session = Session {
        gate: gate.handle(),
        guards: guards.clone(),
        areas,
        context: plan.context.clone(),
        kernel,
        options: Mutex::new(Options {
            allow_write: plan.allow_write.clone(),
            ..options.clone()
        }),
        mode: plan.network.settings().0,
        home: plan.profile.home.path.clone(),
        resume: match &plan.profile.agent {
            Some(agent) => agent.resume.iter().map(Into::into).collect(),
            None => options.args.clone(),
        },
    };
    (plan.profile.absent.iter()).try_for_each(|root| session.open_to_writing(root))?;
    gate.take_openings_with(Box::new(move |opening| {
        (session.open(opening)).unwrap_or_else(|cause| OpeningReply::Refused(cause.to_string()))
    }));
    Ok(())
}

impl Session {
    fn open(&self, given: &Opening) -> Result<OpeningReply, Error> {
        let mut options = lock(&self.options);
        let (opening, plan, mut notices) =
            crate::allow::rehearse(&self.context, &options, self.kernel, given)?;
        options.open(&opening);
        if let Some(why) = self.obstacle(&opening, &plan, &options) {
            return Ok(OpeningReply::NeedsRestart(
                why.into(),
                self.resume_command(&options),
            ));
        }
        let words = ["zapbox", "allow", opening.kind.name()].map(OsString::from);
        let action = RawAction::words(
            Kind::Command,
            [&words[..], std::slice::from_ref(&opening.target)].concat(),
        );
        (self.gate.record_allowed(action, self.gate.project(), &[])).map_err(Error::Setting)?;
        let (network, path) = (&self.guards.network, opening.path());
        match (opening.kind, &self.guards.reads) {
            (OpeningKind::Write, _) => self.open_to_writing(path)?,
            (OpeningKind::Read, Some(reads)) => {
                self.link_in_home(path)?;
                reads.open(path);
            }
            (OpeningKind::Socket, _) => network.opened_sockets.push(path.to_owned()),
            (OpeningKind::Host, _) => {
                let host = HostRule::parse(&opening.target.to_string_lossy());
                host.into_iter()
                    .for_each(|it| network.opened_hosts.push(it));
            }
            (OpeningKind::Read | OpeningKind::Env, _) => {}
        }
        // In a running session, it need not exist yet.
        notices.retain(|line| !line.contains("does not exist"));
        Ok(OpeningReply::InForce(notices))
    }

    /// Why it cannot take effect now. `plan` is that of a session which starts with it.
    fn obstacle(&self, opening: &Opening, plan: &Plan, options: &Options) -> Option<&'static str> {
        let (path, has_listener) = (opening.path(), self.kernel.listener);
        let is_local = || {
            options
                .allow_host
                .last()
                .and_then(HostRule::on_loopback)
                .is_some()
        };
        let is_copied = || {
            plan.profile.opened.iter().any(|file| file == path)
                || self
                    .guards
                    .reads
                    .as_ref()
                    .is_some_and(|it| it.is_cleaned(path))
        };
        Some(match opening.kind {
            OpeningKind::Env => "a running program's variables cannot be changed",
            _ if options.no_sandbox => return None,
            OpeningKind::Host if self.mode == NetworkMode::Off => {
                "its network is off, which only --net ask changes"
            }
            OpeningKind::Host if self.kernel.seatbelt && is_local() => KERNELS,
            OpeningKind::Socket if !has_listener => KERNELS,
            OpeningKind::Host | OpeningKind::Socket => return None,
            _ if self.guards.reads.is_none() => KERNELS,
            _ if path.starts_with("/dev") && !path.starts_with("/dev/shm") => KERNELS,
            OpeningKind::Read if is_copied() => "its tools were given a copy without the secrets",
            OpeningKind::Read | OpeningKind::Write => return None,
        })
    }

    fn open_to_writing(&self, root: &Path) -> Result<(), Error> {
        let writable = &self.gate.policy().places().writable;
        let link = self
            .areas
            .as_ref()
            .map(|_| self.link_in_home(root))
            .transpose()?;
        if !writable.iter().any(|known| root.starts_with(known)) {
            // First, so that no program of the owner's is taken from there once it can be written.
            writable.push(root.to_owned());
            (self.areas.iter())
                .for_each(|it| it.open_late(root.to_owned(), link.clone().flatten()));
        }
        Ok(())
    }

    fn link_in_home(&self, place: &Path) -> Result<Option<(PathBuf, PathBuf)>, Error> {
        let real_home = resolve(&self.context.folders.home);
        Ok(zapbox_profiles::link_in_home(
            &self.home, &real_home, place,
        )?)
    }

    /// `None` for a session that a chat or another session has started.
    fn resume_command(&self, options: &Options) -> Option<String> {
        let net = flag(
            "net",
            (self.mode == NetworkMode::Off && !options.allow_host.is_empty()).then_some("ask"),
        );
        let mut flags = options.boundary_flags(&self.context);
        flags.retain(|it| net.is_empty() || it != "--net=off");
        let words = [
            vec!["zapbox".into(), "run".into()],
            flag(
                "project",
                options
                    .project
                    .as_ref()
                    .filter(|_| options.worktree.is_none()),
            ),
            flag("worktree", &options.worktree),
            flag("profile", &options.profile),
            flags,
            net,
            flag("probe", options.asks_all.then_some("yes")),
            time_flag("probe-timeout", options.probe_timeout),
            time_flag("grace", options.grace),
            time_flag("max-time", options.max_time),
            switch("fail-on-deny", options.fail_on_deny),
            switch("require-full", options.require_full),
            switch("no-sandbox", options.no_sandbox),
            vec![options.program.clone()],
            self.resume.clone(),
        ];
        let cd = Shown::command(&["cd".into(), self.context.cwd.clone().ok()?.into()]);
        (!options.awaits_prompt && options.called_as.is_none())
            .then(|| format!("{cd} && {}", Shown::command(&words.concat())))
    }
}

const KERNELS: &str = "the kernel's rules for a session are fixed at its start";

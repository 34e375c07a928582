//! Points the session's git and `gh` at the relays that lend the owner's HTTPS credentials.

use std::net::{Ipv4Addr, TcpListener};
use std::{io, mem};

use zapbox_base::Environment;
use zapbox_guards::Relays;

use crate::environment::gh::Gh;
use crate::environment::git_helpers;
use crate::plan::Plan;

/// Binds the relays, and adds them to the plan's variables, ports and sockets.
pub fn open(plan: &mut Plan) -> io::Result<Relays> {
    let mut environment = Environment(mem::take(&mut plan.profile.env));
    let git = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    git_helpers::install(
        &plan.context.folders.cache,
        &plan.zapbox.file,
        git.local_addr()?,
        &mut environment,
    )?;
    let socket = plan.runtime.folder.join("gh.sock");
    let owners_gh = Gh::find(&plan.context.folders.home, &plan.context.env);
    if let Some(gh) = &owners_gh {
        gh.install(&plan.runtime.folder.join("gh"), &socket, &mut environment)?;
    }
    let gh = zapbox_sandbox::listen_for_peers(&socket)?;
    plan.profile.env = environment.0;
    plan.profile.sockets.push(socket);
    plan.network.relay_port = Some(git.local_addr()?.port());
    Ok(Relays {
        git,
        gh,
        gh_logins: owners_gh.map(Gh::hosts).unwrap_or_default(),
    })
}

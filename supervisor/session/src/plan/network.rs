//! What the flags and the configuration say about one session's network.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_base::paths::resolve;
use zapbox_base::{Context, HostRule, Shown};
use zapbox_guards::Pass;
use zapbox_guards::network::{KnownHosts, Mode, Setup, Upstreams, is_container_socket};
use zapbox_sandbox::sockets::{self, Peers};

use crate::{Error, Options, Reporter, step};

pub struct Network {
    mode: Mode,
    allow: Vec<HostRule>,
    /// Bound before the fork, because the agent's variables name its port.
    proxy: Option<TcpListener>,
    pub proxy_port: Option<u16>,
    /// What the proxy asks for, when it cannot see who connects.
    pub pass: Option<Pass>,
    /// Of the relay for git.
    pub relay_port: Option<u16>,
}

impl Network {
    pub fn plan(options: &Options, configured: zapbox_config::Network) -> Result<Network, Error> {
        let mode = match options.net.unwrap_or(configured.mode) {
            Mode::Off if options.no_sandbox => {
                return Err(Error::Setting(
                    "with --no-sandbox the network cannot be off; drop that flag, or add --net open"
                        .into(),
                ));
            }
            _ if options.no_sandbox => Mode::Open,
            mode => mode,
        };
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            Ok((listener.local_addr()?.port(), listener))
        };
        let bound: Option<std::io::Result<_>> = (mode != Mode::Open).then(listen);
        let (proxy_port, proxy) = bound
            .transpose()
            .map_err(step("listen on 127.0.0.1 for the session's proxy"))?
            .unzip();
        Ok(Network {
            mode,
            allow: [configured.allow, options.allow_host.clone()].concat(),
            proxy,
            proxy_port,
            pass: None,
            relay_port: None,
        })
    }

    /// What the owner chose.
    pub fn settings(&self) -> (Mode, &[HostRule]) {
        (self.mode, &self.allow)
    }

    pub fn is_open(&self) -> bool {
        self.mode == Mode::Open
    }

    pub fn boundary(&self) -> sockets::Network {
        sockets::Network {
            open: self.is_open(),
            own_ports: self.proxy_port.into_iter().chain(self.relay_port).collect(),
        }
    }

    /// The user's own proxy is for the supervisor, and its URL may hold a password.
    pub fn hide_upstream(&self, variables: &mut Vec<(OsString, OsString)>) {
        let hidden = Upstreams::VARIABLES;
        if !self.is_open() {
            variables.retain(|(name, _)| !hidden.iter().any(|one| name.eq_ignore_ascii_case(one)));
        }
    }

    /// Hands the proxy's listener over to the gate.
    pub fn setup(
        &mut self,
        context: &Context,
        peers: Option<Arc<dyn Peers>>,
        default_hosts: KnownHosts,
    ) -> Setup {
        let context = context.clone();
        Setup {
            mode: self.mode,
            allow: self.allow.clone(),
            proxy: self.proxy.take(),
            peers,
            pass: self.pass.clone(),
            known: default_hosts,
            upstreams: Upstreams::from_variables(|name| {
                Some(context.env.get(name)?.to_str()?.to_owned())
            }),
            save: Box::new(move |host| {
                let saved = zapbox_config::File::user(&context)
                    .append("network.allow", &[host.to_string()]);
                saved.map_err(|cause| cause.to_string())
            }),
        }
    }
}

/// The real paths of the outside sockets that the user has opened. Not even `--quiet` hides a warning.
pub fn opened_sockets(given: &[PathBuf], report: Reporter) -> Vec<PathBuf> {
    let open = |path: &Path| {
        let (real, shown) = (resolve(path), Shown::text(path.as_os_str()));
        if !real.exists() {
            report(&format!(
                "the socket {shown} does not exist, so it stays closed"
            ));
            return None;
        }
        if is_container_socket(path) || is_container_socket(&real) {
            report(&format!(
                "warning: {shown} voids the boundary: through a container engine the session can read and change anything"
            ));
        }
        Some(real)
    };
    given.iter().filter_map(|path| open(path)).collect()
}

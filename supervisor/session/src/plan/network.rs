//! What the flags and the configuration say about one session's network.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_base::paths::resolve;
use zapbox_base::{Context, Environment, HostRule, Shown};
use zapbox_guards::network::{Authority, KnownHosts, Mode, Setup, Upstreams, is_container_socket};
use zapbox_guards::{Loans, Pass};
use zapbox_profiles::Resolved;
use zapbox_sandbox::sockets::{self, Peers, can_take_descriptors};

use crate::{Error, Options, Reporter, step};

pub struct Network {
    mode: Mode,
    allow: Vec<HostRule>,
    deny: Vec<HostRule>,
    registries: Vec<HostRule>,
    pub authority: Option<Authority>,
    closed_sockets: Vec<PathBuf>,
    /// Whether other machines may reach the session's servers.
    pub serves_network: bool,
    /// Bound before the fork, because the agent's variables name its port.
    proxy: Option<TcpListener>,
    pub proxy_port: Option<u16>,
    /// What the proxy asks for, when it cannot see who connects.
    pub pass: Option<Pass>,
    /// Of the relay for git.
    pub relay_port: Option<u16>,
}

impl Network {
    pub fn plan(
        options: &Options,
        configured: zapbox_config::Network,
        env: &Environment,
    ) -> Result<Network, Error> {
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
            deny: configured.deny,
            registries: configured.registries,
            authority: None,
            closed_sockets: configured
                .closed_sockets
                .iter()
                .map(|it| resolve(it))
                .collect(),
            serves_network: options.allow_listen || mode == Mode::Open || is_in_container(env),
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
            keeps_to_loopback: !self.serves_network && can_take_descriptors(),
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
        profile: &Resolved,
        peers: Option<Arc<dyn Peers>>,
        default_hosts: KnownHosts,
        (loans, masks_files): (Arc<Loans>, bool),
    ) -> Setup {
        let (context, for_registries) = (context.clone(), context.clone());
        Setup {
            mode: self.mode,
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            quiet: profile.quiet_hosts.clone(),
            closed_names: profile.closed_sockets.clone(),
            closed_sockets: [
                &self.closed_sockets[..],
                &profile.state,
                &named_sockets(&context.env),
            ]
            .concat(),
            proxy: self.proxy.take(),
            peers,
            pass: self.pass.clone(),
            known: default_hosts,
            registries: self.registries.clone(),
            authority: self.authority.take(),
            is_login_inside: !(loans.lends_login() && masks_files),
            loans,
            given_values: (profile.env.iter())
                .map(|(_, it)| it.as_encoded_bytes().to_vec())
                .collect(),
            upstreams: Upstreams::from_variables(|name| {
                Some(context.env.get(name)?.to_str()?.to_owned())
            }),
            save_registry: Box::new(move |opening| {
                let host = opening.target.to_string_lossy().into_owned();
                let saved = zapbox_config::File::user(&for_registries)
                    .append("network.registries", &[host]);
                saved.map_err(|cause| cause.to_string())
            }),
            save: Box::new(move |opening| {
                let saved = zapbox_config::File::user(&context).open(opening);
                saved.map_err(|cause| cause.to_string())
            }),
        }
    }
}

/// The ways out that the owner's variables name, wherever they lie.
fn named_sockets(env: &Environment) -> Vec<PathBuf> {
    const VARIABLES: [&str; 8] = [
        "SSH_AUTH_SOCK",
        "DOCKER_HOST",
        "CONTAINER_HOST",
        "DBUS_SESSION_BUS_ADDRESS",
        "TMUX",
        "NVIM",
        "KITTY_LISTEN_ON",
        "SWAYSOCK",
    ];
    let socket = |name| {
        let value = env.get(name)?.to_str()?.split(',').next()?;
        Some(resolve(value[value.find('/')?..].as_ref()))
    };
    VARIABLES.into_iter().filter_map(socket).collect()
}

/// There the engine decides which ports are published, and reaches them by the container's own
/// address. An engine's marker alone may be left over in a machine that was made from an image.
fn is_in_container(env: &Environment) -> bool {
    const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
    let is_marked = || {
        ["/.dockerenv", "/run/.containerenv"]
            .iter()
            .any(|it| Path::new(it).exists())
    };
    let is_enclosed = || {
        fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it != Path::new(FIRST_PID_NAMESPACE))
            || !can_take_descriptors()
    };
    ["container", "KUBERNETES_SERVICE_HOST"]
        .iter()
        .any(|name| env.non_empty(name).is_some())
        || (is_marked() && is_enclosed())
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

//! Connections that leave the session: through the proxy by name, or directly by address.

mod direct;
mod permit;
pub(crate) mod proxy;
mod questions;
mod reach;
mod route;
mod tls;
mod upstream;
mod words;

use std::net::TcpListener;
use std::path::Path;

use std::sync::{Arc, Mutex, OnceLock};

use zapbox_base::HostRule;
use zapbox_sandbox::sockets::Peers;

use crate::Pass;
use questions::Questions;
pub(crate) use route::Route;
pub use tls::prepare_tls;
pub use upstream::Upstreams;
pub(crate) use upstream::{Upstream, UpstreamKind};
pub use zapbox_base::NetworkMode as Mode;

/// The hosts that need no question, because the agent or the user's own tools name them.
pub struct Known {
    /// The agent's model and login hosts, and the endpoints and MCP servers that the user gave it.
    pub agents: Vec<HostRule>,
    /// Refused quietly, to the agent's own processes only.
    pub telemetry: Vec<HostRule>,
    /// Slow, so it is called once, before the first probe.
    pub registries: Box<dyn Fn() -> Vec<HostRule> + Send + Sync>,
}

/// Adds a host to the user's configuration, or says why it cannot.
pub type Save = Box<dyn Fn(&HostRule) -> Result<(), String> + Send + Sync>;

pub struct Setup {
    pub mode: Mode,
    /// `--allow-host` and `[network] allow`.
    pub allow: Vec<HostRule>,
    /// `None` when the network is open.
    pub proxy: Option<TcpListener>,
    /// `None` when connections are not brokered, and so nobody is known.
    pub peers: Option<Arc<Peers>>,
    /// What the proxy asks for when there are no `peers`.
    pub pass: Option<Pass>,
    pub known: Known,
    pub upstreams: Upstreams,
    pub save: Save,
}

pub(crate) struct Network {
    pub setup: Setup,
    registries: OnceLock<Vec<HostRule>>,
    questions: Questions,
    /// The agent's newest command line, kept only when there are no `peers`.
    last_line: Mutex<String>,
}

impl Network {
    pub fn new(setup: Setup) -> Network {
        Network {
            setup,
            registries: OnceLock::new(),
            questions: Questions::default(),
            last_line: Mutex::default(),
        }
    }
}

/// Whoever reaches a container engine can mount any folder, and so leave the boundary.
pub fn is_container_socket(path: &Path) -> bool {
    let engines = ["docker.sock", "podman.sock", "containerd.sock"];
    engines.iter().any(|name| path.ends_with(name))
}

//! Connections that leave the session: through the proxy by name, or directly by address.

mod direct;
mod intercept;
mod lookups;
mod messages;
mod permit;
mod probe_turns;
pub(crate) mod proxy;
mod publish;
mod reach;
mod registries;
mod registry_login;
mod route;
mod sockets;
mod target;
mod upstream;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use zapbox_base::{GrowingList, HostRule, Opening};
use zapbox_gate::GateHandle;
use zapbox_profiles::Pattern;
use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::Peers;

use crate::machine::Scratch;
use crate::{Loans, Pass, Refusals};
pub use intercept::Authority;
use intercept::LoginOutcome;
use lookups::Lookups;
pub(crate) use permit::FollowUp;
use probe_turns::ProbeTurns;
use registries::Registries;
pub use registries::RegistrySource;
pub use registry_login::RegistryLogin;
pub(crate) use route::Route;
pub(crate) use target::Target;
pub use upstream::Upstreams;
pub(crate) use upstream::{Upstream, UpstreamKind};
pub use zapbox_base::NetworkMode as Mode;

/// The hosts that need no question, because the agent or the user's own tools name them.
pub struct KnownHosts {
    /// The agent's model and login hosts, and the endpoints and MCP servers that the user gave it.
    pub agents: Vec<HostRule>,
    /// Those of `agents` that are no MCP server's.
    pub models: Vec<HostRule>,
    /// Those of `agents` whose URL starts with `http://`.
    pub without_tls: Vec<HostRule>,
    /// Refused quietly, to the agent's own processes only.
    pub telemetry: Vec<HostRule>,
    pub registries: Box<dyn RegistrySource>,
}

/// Adds a host or a socket to the user's configuration, or says why it cannot.
pub type Save = Box<dyn Fn(&Opening) -> Result<(), String> + Send + Sync>;

pub struct Setup {
    pub mode: Mode,
    /// `--allow-host` and `[network] allow`.
    pub allow: Vec<HostRule>,
    /// `[network] deny`, and tools' telemetry. Refused quietly, to every program.
    pub deny: Vec<HostRule>,
    pub quiet: Vec<HostRule>,
    /// An outside socket with one of these in its path is refused with no question.
    pub closed_names: Vec<Pattern>,
    /// So is one at or below these: the owner's, and the agent's state, where its daemon has one.
    pub closed_sockets: Vec<PathBuf>,
    /// `None` when the network is open.
    pub proxy: Option<TcpListener>,
    /// `None` when connections are not brokered, and so nobody is known.
    pub peers: Option<Arc<dyn Peers>>,
    /// What the proxy asks for when there are no `peers`.
    pub pass: Option<Pass>,
    pub known: KnownHosts,
    /// `[network] registries`.
    pub registries: Vec<HostRule>,
    /// `None` when the network is open.
    pub authority: Option<Authority>,
    pub loans: Arc<Loans>,
    /// Whether the agent may hold a real login that we know nothing of.
    pub is_login_inside: bool,
    /// The values of the variables that the session was given. A key among them is the owner's.
    pub given_values: Vec<Vec<u8>>,
    pub upstreams: Upstreams,
    pub save: Save,
    /// Adds a host to `[network] registries` instead.
    pub save_registry: Save,
}

/// The agent's newest command line, in lower case.
pub type LastLine = Arc<Mutex<String>>;

pub struct NetworkGuard {
    gate: GateHandle,
    scratch: Arc<Scratch>,
    setup: Setup,
    registries: Registries,
    turns: ProbeTurns,
    lookups: Lookups,
    last_line: LastLine,
    refusals: Arc<Refusals>,
    /// What `zapbox allow` has opened.
    pub opened_hosts: GrowingList<HostRule>,
    pub opened_sockets: GrowingList<PathBuf>,
    has_explained_udp: AtomicBool,
    login_outcome: LoginOutcome,
    /// Held while the owner is asked for a plain tunnel.
    tunnel_question: Mutex<()>,
}

impl NetworkGuard {
    pub fn new(
        gate: GateHandle,
        scratch: Arc<Scratch>,
        refusals: Arc<Refusals>,
        setup: Setup,
    ) -> Arc<NetworkGuard> {
        if setup.proxy.is_some() {
            setup.loans.lend_projects_npmrc();
        }
        Arc::new(NetworkGuard {
            gate,
            scratch,
            registries: Registries::new(setup.proxy.is_some()),
            setup,
            turns: ProbeTurns::default(),
            lookups: Lookups::default(),
            last_line: LastLine::default(),
            refusals,
            opened_hosts: GrowingList::default(),
            opened_sockets: GrowingList::default(),
            has_explained_udp: false.into(),
            login_outcome: LoginOutcome::default(),
            tunnel_question: Mutex::default(),
        })
    }

    /// With no `peers`, only its words tell a command's connection from the agent's telemetry, so
    /// the command guard has to keep this up to date.
    pub fn last_line(&self) -> Option<LastLine> {
        self.setup.pass.as_ref().map(|_| self.last_line.clone())
    }

    pub fn await_refresh(&self) {
        self.setup.loans.await_refresh();
    }

    /// Who made a connection to one of the supervisor's ports. Any program on this machine can reach
    /// them, and one that is not the session's is an error. With `None`, nobody can be known, and the
    /// client has to show a pass.
    pub(crate) fn who_connected(&self, from: SocketAddr) -> io::Result<Option<Actor>> {
        Ok(self.client_at(from)?.map(|(actor, _)| actor))
    }

    /// The same, with the address that it dialled if it was led to the proxy.
    fn client_at(&self, from: SocketAddr) -> io::Result<Option<(Actor, Option<SocketAddr>)>> {
        let stranger = || io::ErrorKind::PermissionDenied.into();
        let peers = self.setup.peers.as_ref();
        (peers.map(|peers| peers.who_connected(from).ok_or_else(stranger))).transpose()
    }
}

/// Whoever reaches a container engine can mount any folder, and so leave the boundary.
pub fn is_container_socket(path: &Path) -> bool {
    let engines = ["docker.sock", "podman.sock", "containerd.sock"];
    engines.iter().any(|name| path.ends_with(name))
}

/// Installs the cryptography of every HTTPS client in zapbox, so it must come before one is built.
/// It is not done at the start, which most sessions would waste.
pub fn prepare_tls() {
    // This fails only if it has been done already.
    let _ = cryptography().install_default();
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds without cmake"
)]
fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

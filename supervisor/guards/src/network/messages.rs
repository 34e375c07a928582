//! What the owner and a refused program read about a connection.

use std::path::Path;

use zapbox_base::{Host, HostRule, Shown};

use super::Target;
use crate::loans::Key;

pub const NEW_KEY: &str = "zapbox: refused (never:secret): this request would make a new key, which the session \
    would then hold. No approval can change this; the owner can do it outside.";
pub const DISTRUST: &str = "zapbox: this program does not trust the session's certificate authority, whose file \
    is in SSL_CERT_FILE. Point it there, or run it again once the owner has allowed a plain tunnel.";
pub const LOGIN_REFUSED: &str = "the model's host refuses the login that zapbox lends. If the agent works \
    outside zapbox, --login inside leaves the login in the session";
pub const LOGIN_UNUSED: &str = "the agent failed before it used the login that zapbox lends. If it complains \
    of its login and works outside zapbox, --login inside leaves the login in the session";
pub const PROJECTS_TOKEN: &str = "A yes makes this host a read-only registry for this project, and lends it \
    that token for reads; the session keeps its placeholder.";
pub const ALWAYS_AS_REGISTRY: &str =
    " \"Always\" saves it as a registry, which later sessions may only read.";
pub const TELEMETRY: &str = "zapbox: refused: this host takes the agent's telemetry.";
pub const DENIED: &str = "zapbox: refused: this host takes telemetry, or the owner has denied it.";
pub const NO_UDP: &str = "zapbox: a session has no UDP before Linux 7.2, and looks up no name \
    itself. If this program needs that, the owner can start one with --net open.";
pub const CONTAINER_SOCKET: &str = "zapbox: refused: a container engine's socket would void the \
    boundary. Ask the owner to start the services outside and allow their ports, with `zapbox allow \
    host localhost:PORT` or --allow-host localhost:PORT.";
pub const BAD_UPSTREAM: &str = "zapbox: cannot use the owner's proxy: HTTP_PROXY, HTTPS_PROXY and \
    ALL_PROXY must read http://HOST:PORT or socks5://HOST:PORT, with or without USER:PASSWORD@.";

/// The destination comes first, so that no program's name can pass for it. Not yet safe to show.
pub fn action(program: Option<&Path>, destination: &HostRule, named: Option<&Host>) -> String {
    let program = program.map_or("an unknown program".into(), Path::to_string_lossy);
    let named = named.map(|name| format!(", the local or private address of {name},"));
    format!(
        "connect to {destination}{} from {program}",
        named.unwrap_or_default()
    )
}

pub fn socket_action(program: Option<&Path>, socket: &Path) -> String {
    let program = program.map_or("an unknown program".into(), Path::to_string_lossy);
    format!("connect to the socket {} from {program}", socket.display())
}

pub fn closed_socket(socket: &Path) -> String {
    let socket = Shown::text(socket.as_os_str());
    format!(
        "refused to connect to {socket}, through which a session could act outside its boundary."
    )
}

pub fn datagram(destination: &HostRule) -> String {
    format!(
        "zapbox: refused: UDP reaches only the session's own sockets, and {destination} is not one."
    )
}

pub fn off(destination: &HostRule) -> String {
    format!(
        "zapbox: refused (floor:network): this session's network is off, so it cannot reach \
         {destination}; do not try another way. The owner can start one with --net ask."
    )
}

pub fn still_asking(destination: &HostRule) -> String {
    format!("zapbox: the owner has not yet answered about {destination}; try again later.")
}

pub fn not_found(host: &Host, cause: &str) -> String {
    format!("zapbox: {host} is allowed, but its address was not found: {cause}")
}

pub fn unsaved(destination: &Shown, cause: &str) -> String {
    format!("{destination} is allowed for this session only, since it could not be saved: {cause}")
}

/// It follows "A yes", and is safe to show.
pub(super) fn offer(keys: &[Key], target: &Target) -> String {
    let names = Shown::text(names(keys).as_ref());
    format!(
        "lends the real {names} to {target} from now on, for this project; the session keeps its placeholder"
    )
}

pub(super) fn names(keys: &[Key]) -> String {
    Vec::from_iter(keys.iter().map(|key| key.name.as_str())).join(", ")
}

//! The connections that the proxy reads: to the model, to a registry, and to a host that a key is lent to.
//!
//! Each has a thread, and one connection to the real server in the protocol that both ends chose. A
//! request is judged, gets the real key in place of its placeholder, and goes on otherwise unchanged.

mod ask;
mod authority;
mod exchange;
mod lend;
mod model;
mod oauth;
mod redirect;
mod registry;
mod reply;
mod server;

use std::io::{self, Cursor, ErrorKind};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Bytes;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
use zapbox_base::Host;
use zapbox_sandbox::files::Actor;

use super::{NetworkGuard, Route, Target};
pub use authority::Authority;
pub use model::LoginOutcome;
use server::Server;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Body = UnsyncBoxBody<Bytes, Error>;

/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 0x16;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// Node finishes the handshake before it refuses a certificate, and then hangs up within this time.
const DISTRUST_WITHIN: Duration = Duration::from_secs(1);
const H2: &[u8] = b"h2";
const PROTOCOLS: [&[u8]; 2] = [H2, b"http/1.1"];

/// Why a host's connections are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Model,
    Registry,
    /// Only so that a key can be lent.
    Borrower,
}

/// A connection of the session's that the proxy has let through.
pub(super) struct Admitted {
    pub guard: &'static NetworkGuard,
    pub actor: Option<Actor>,
    pub target: Target,
    pub route: Route,
    pub role: Role,
    /// Whether its one request names a whole URL, as plain HTTP to a proxy does.
    pub is_proxied: bool,
}

struct Connection {
    admitted: Arc<Admitted>,
    server: Server,
    has_request: AtomicBool,
    /// An upgraded connection goes on in a task. The thread ends when the last holder of this has.
    _held: mpsc::Sender<()>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

impl NetworkGuard {
    /// `None` for a plain tunnel. Call it once the connection is permitted: the registries are known by then.
    pub(super) fn role(&self, actor: Option<&Actor>, target: &Target) -> Option<Role> {
        let loans = &self.setup.loans;
        if target.is_among(&self.setup.known.models) {
            Some(Role::Model)
        } else if !self.registries.logins_for(target).is_empty()
            || (self.is_registry(target) && !self.is_opened_by_owner(target))
        {
            Some(Role::Registry)
        } else {
            let borrows =
                !loans.lent_to(target).is_empty() || !loans.to_offer(actor, target).is_empty();
            borrows.then_some(Role::Borrower)
        }
    }
}

/// `read` is what the proxy has taken from `client` already, and `server` is connected to the target.
pub(super) fn serve(
    admitted: Admitted,
    read: Vec<u8>,
    client: TcpStream,
    server: TcpStream,
) -> io::Result<()> {
    let (admitted, (held, mut released)) = (Arc::new(admitted), mpsc::channel(1));
    let is_distrusted = runtime()?.block_on(async {
        let served = accept(admitted.clone(), held, read, client, server).await;
        released.recv().await;
        served
    })?;
    if is_distrusted {
        admitted.ask_for_tunnel();
    }
    Ok(())
}

fn runtime() -> io::Result<Runtime> {
    runtime::Builder::new_current_thread().enable_all().build()
}

fn asynchronous(stream: TcpStream) -> io::Result<tokio::net::TcpStream> {
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    tokio::net::TcpStream::from_std(stream)
}

/// Returns whether the client has refused our certificate.
async fn accept(
    admitted: Arc<Admitted>,
    _held: mpsc::Sender<()>,
    mut read: Vec<u8>,
    client: TcpStream,
    server: TcpStream,
) -> io::Result<bool> {
    let (mut from, to) = asynchronous(client)?.into_split();
    // A client may connect long before it has a request.
    if read.is_empty() && from.read_buf(&mut read).await? == 0 {
        return Ok(false);
    }
    let is_tls = read[0] == HANDSHAKE;
    let client = tokio::io::join(Cursor::new(read).chain(from), to);
    let connection = |server| Connection {
        admitted: admitted.clone(),
        server,
        has_request: false.into(),
        _held,
    };
    if !is_tls {
        let server = Server::open(admitted.clone(), server, None).await;
        Arc::new(connection(server)).serve_http(client).await;
        return Ok(false);
    }

    let start = LazyConfigAcceptor::new(Acceptor::default(), client);
    let start = timeout(HANDSHAKE_TIMEOUT, start).await??;
    let (hello, target) = (start.client_hello(), &admitted.target);
    // One who dials an address of this machine may know it as `localhost`.
    let named = hello
        .server_name()
        .and_then(|it| Host::parse(it.as_bytes()).ok());
    let name = named.filter(|it| target.rule().covers(it, target.port));
    let name = name.as_ref().unwrap_or(&target.host).to_string();
    let offered = hello
        .alpn()
        .into_iter()
        .flatten()
        .filter(|it| PROTOCOLS.contains(it));
    let tls = server::Tls {
        name: name.trim_matches(['[', ']']).to_owned(),
        protocols: offered.map(Vec::from).collect(),
    };
    let mut config = admitted.authority()?.server(&tls.name)?;
    let connection = Arc::new(connection(
        Server::open(admitted.clone(), server, Some(tls)).await,
    ));
    config.alpn_protocols = connection.server.protocols().to_vec();

    let began = Instant::now();
    match timeout(HANDSHAKE_TIMEOUT, start.into_stream(config.into())).await? {
        Ok(client) => connection.clone().serve_http(client).await,
        Err(alert) if alert.kind() == ErrorKind::InvalidData => return Ok(true),
        Err(_) => {}
    }
    let has_hung_up = !connection.has_request.load(SeqCst) && began.elapsed() < DISTRUST_WITHIN;
    if has_hung_up {
        admitted
            .guard
            .note_unread_connection(admitted.actor.as_ref());
    }
    Ok(has_hung_up && !admitted.is_known_to_trust())
}

impl Admitted {
    fn authority(&self) -> io::Result<&'static Authority> {
        (self.guard.setup.authority.as_ref()).ok_or(ErrorKind::Unsupported.into())
    }
}

impl Connection {
    /// An error means that the client has gone, or has been answered by hyper.
    async fn serve_http(self: Arc<Self>, client: impl Stream) {
        let (is_h2, keeps_alive) = (self.server.is_h2(), !self.admitted.is_proxied);
        let service = service_fn(move |request| self.clone().exchange(request));
        let client = TokioIo::new(client);
        if is_h2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.timer(TokioTimer::new()).auto_date_header(false);
            let _ = builder.serve_connection(client, service).await;
        } else {
            let mut builder = http1::Builder::new();
            builder
                .header_read_timeout(None)
                .max_headers(crate::http::MOST_HEADERS);
            builder
                .preserve_header_case(true)
                .auto_date_header(false)
                .keep_alive(keeps_alive);
            let _ = builder
                .serve_connection(client, service)
                .with_upgrades()
                .await;
        }
    }
}

/// Ends a stream so that its reader sees the end.
async fn close(mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
    stream.shutdown().await
}

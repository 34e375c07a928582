//! A server behind TLS, with an authority of its own, that speaks HTTP/1.1 and HTTP/2 and remembers
//! each request. After a `101` it sends the reply's pieces, and then echoes,
//! unless the reply has a peer.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread;

use http_body_util::{BodyExt, channel::Channel};
use hyper::body::{Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;

pub struct Https {
    pub port: u16,
    /// As PEM.
    pub authority: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub head: Parts,
    pub body: Bytes,
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pieces: Box<dyn Iterator<Item = Vec<u8>> + Send>,
    peer: Option<UnixStream>,
}

type Handler = Arc<dyn Fn(&Seen) -> Reply + Send + Sync>;

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.head
            .headers
            .get(name)
            .map_or("", |it| it.to_str().unwrap())
    }

    pub fn host(&self) -> &str {
        self.head.uri.host().unwrap_or(self.header("host"))
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// Whether its line, a header or its body has this text.
    pub fn holds(&self, text: &str) -> bool {
        format!("{:?} {}", self.head, String::from_utf8_lossy(&self.body)).contains(text)
    }
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Reply {
        let body = body.into();
        let length = body.len().to_string();
        Reply::in_pieces(status, [body]).header("content-length", length)
    }

    /// Each is sent as soon as the iterator gives it.
    pub fn in_pieces(
        status: u16,
        pieces: impl IntoIterator<Item = Vec<u8>, IntoIter: Send + 'static>,
    ) -> Reply {
        let (headers, pieces) = (Vec::new(), Box::new(pieces.into_iter()));
        Reply {
            status,
            headers,
            pieces,
            peer: None,
        }
    }

    /// A `101`, after which `talk` has the connection, on a thread of its own.
    pub fn upgrade(talk: impl FnOnce(UnixStream) + Send + 'static) -> Reply {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        thread::spawn(move || talk(theirs));
        Reply {
            peer: Some(ours),
            ..Reply::in_pieces(101, [])
        }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Reply {
        self.headers.push((name, value.into()));
        self
    }
}

impl Https {
    /// Listens in the calling thread's network, until the tests end. `answer` may block.
    #[allow(deprecated, reason = "ring builds without cmake")]
    pub fn start(
        address: SocketAddr,
        names: &[&str],
        answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> Https {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(
            DnType::CommonName,
            format!("test authority {}", fastrand::u64(..)),
        );
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let mut params =
            CertificateParams::new(Vec::from_iter(names.iter().map(|it| it.to_string()))).unwrap();
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &issuer).unwrap();
        let tls =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let mut tls = tls
            .with_single_cert(vec![certificate.der().clone()], key.into())
            .unwrap();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];

        let listener = TcpListener::bind(address).expect("bind a server");
        let port = listener.local_addr().unwrap().port();
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let (log, tls) = (seen.clone(), TlsAcceptor::from(Arc::new(tls)));
        let handler: Handler = Arc::new(move |request| {
            log.lock().unwrap().push(request.clone());
            answer(request)
        });
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.unwrap().block_on(serve(listener, tls, handler))
        });
        let authority = issuer.pem();
        Https {
            port,
            authority,
            seen,
        }
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, handler: Handler) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, handler) = (tls.clone(), handler.clone());
        let service = service_fn(move |request| reply_to(request, handler.clone()));
        // Clients hang up freely, so an error here means nothing.
        tokio::spawn(async move {
            stream.set_nodelay(true).ok()?;
            let stream = tls.accept(stream).await.ok()?;
            match (
                stream.get_ref().1.alpn_protocol() == Some(b"h2"),
                TokioIo::new(stream),
            ) {
                (true, io) => http2::Builder::new(TokioExecutor::new())
                    .serve_connection(io, service)
                    .await
                    .ok(),
                (false, io) => http1::Builder::new()
                    .serve_connection(io, service)
                    .with_upgrades()
                    .await
                    .ok(),
            }
        });
    }
}

async fn reply_to(
    mut request: Request<Incoming>,
    handler: Handler,
) -> hyper::Result<Response<Channel<Bytes, Infallible>>> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let has_body = head.method != "HEAD";
    let body = body.collect().await?.to_bytes();
    let reply = spawn_blocking(move || handler(&Seen { head, body }))
        .await
        .unwrap();
    let (mut sender, body) = Channel::new(1);
    let mut pieces = reply.pieces;
    if let Some(peer) = reply.peer {
        tokio::spawn(async move {
            let mut peer = tokio::net::UnixStream::from_std(peer).ok()?;
            let mut client = TokioIo::new(upgrade.await.ok()?);
            (tokio::io::copy_bidirectional(&mut client, &mut peer).await).ok()
        });
    } else if reply.status == 101 {
        tokio::spawn(async move {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(upgrade.await.ok()?));
            for piece in pieces {
                to.write_all(&piece).await.and(to.flush().await).ok()?;
            }
            tokio::io::copy(&mut from, &mut to)
                .await
                .and(to.shutdown().await)
                .ok()
        });
    } else if has_body {
        let runtime = Handle::current();
        spawn_blocking(move || {
            pieces.try_for_each(|it| runtime.block_on(sender.send_data(it.into())))
        });
    }
    let headers = reply.headers.into_iter();
    let response = headers.fold(
        Response::builder().status(reply.status),
        |all, (name, value)| all.header(name, value),
    );
    Ok(response.body(body).unwrap())
}

//! The connection to the real server. It is made again if the server has closed it.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use hyper::body::{Body as _, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::ServerName;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{Admitted, Body, Error, H2, HANDSHAKE_TIMEOUT, Stream, asynchronous};
use crate::network::proxy::onward;

const MOST_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct Tls {
    pub name: String,
    /// Those that the client offers, and then the one that the server has chosen.
    pub protocols: Vec<Vec<u8>>,
}

pub struct Server {
    admitted: Arc<Admitted>,
    pub tls: Option<Tls>,
    sender: Mutex<Option<Sender>>,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Server {
    /// A failure is met again by the first request, whose reply can explain it.
    pub async fn open(admitted: Arc<Admitted>, stream: TcpStream, tls: Option<Tls>) -> Server {
        let mut server = Server::unconnected(admitted, tls);
        if let Ok((sender, chosen)) = server.greet(stream).await {
            server
                .tls
                .iter_mut()
                .for_each(|tls| tls.protocols = Vec::from_iter(chosen.clone()));
            server.sender = Some(sender).into();
        } else {
            server
                .tls
                .iter_mut()
                .for_each(|tls| tls.protocols.retain(|it| it != H2));
        }
        server
    }

    pub fn unconnected(admitted: Arc<Admitted>, tls: Option<Tls>) -> Server {
        let sender = Mutex::default();
        Server {
            admitted,
            tls,
            sender,
        }
    }

    pub fn protocols(&self) -> &[Vec<u8>] {
        self.tls.as_ref().map_or(&[], |tls| &tls.protocols)
    }

    pub fn is_h2(&self) -> bool {
        self.protocols() == [H2]
    }

    /// The outer error says that the request was not sent.
    pub async fn send(
        &self,
        mut request: Request<Body>,
    ) -> Result<hyper::Result<Response<Incoming>>, Error> {
        // A server may end a connection at any time. hyper gives back a request that it had not begun.
        for _ in 0..MOST_ATTEMPTS {
            let mut held = self.sender.lock().await;
            let is_ready = match &mut *held {
                Some(Sender::Http1(sender)) => sender.ready().await.is_ok(),
                Some(Sender::Http2(sender)) => sender.ready().await.is_ok(),
                None => false,
            };
            let sender = match held.take().filter(|_| is_ready) {
                Some(sender) => sender,
                None => {
                    let to = self.admitted.clone();
                    let stream = spawn_blocking(move || {
                        onward::connect(&to.route, &to.target, to.is_proxied)
                    });
                    self.greet(stream.await??).await?.0
                }
            };
            // Over HTTP/2 it does not always, but a fetch can be made again.
            let copy = (request.body().is_end_stream()).then(|| without_body(&request));
            let sent = match held.insert(sender) {
                Sender::Http1(sender) => sender.try_send_request(request).await,
                Sender::Http2(sender) => {
                    let response = sender.try_send_request(request);
                    drop(held);
                    response.await
                }
            };
            let mut failure = match sent {
                Ok(response) => return Ok(Ok(response)),
                Err(failure) => failure,
            };
            let (unsent, cause) = (failure.take_message(), failure.into_error());
            let is_repeatable = |it: &Request<Body>| it.method().is_safe() && self.is_h2();
            let Some(again) = unsent.or(copy.filter(is_repeatable)) else {
                return Ok(Err(cause));
            };
            request = again;
            self.sender.lock().await.take();
        }
        Err("it keeps closing the connection".into())
    }

    /// Also returns the protocol that the server has chosen.
    async fn greet(&self, stream: TcpStream) -> Result<(Sender, Option<Vec<u8>>), Error> {
        // A session can take the port of a local server that is down, and would be sent the real key.
        if !self.admitted.guard.is_outside(stream.peer_addr()?) {
            return Err("the server on that port is the session's own".into());
        }
        let stream = asynchronous(stream)?;
        let Some(tls) = &self.tls else {
            return Ok((handshake(stream, false).await?, None));
        };
        let mut config = self.admitted.authority()?.client()?;
        config.alpn_protocols = tls.protocols.clone();
        let name = ServerName::try_from(tls.name.clone())?;
        let connect = TlsConnector::from(Arc::new(config)).connect(name, stream);
        let stream = timeout(HANDSHAKE_TIMEOUT, connect)
            .await?
            .map_err(explained)?;
        let chosen = stream.get_ref().1.alpn_protocol().map(Vec::from);
        Ok((
            handshake(stream, chosen.as_deref() == Some(H2)).await?,
            chosen,
        ))
    }
}

async fn handshake(stream: impl Stream, is_h2: bool) -> hyper::Result<Sender> {
    let stream = TokioIo::new(stream);
    if is_h2 {
        let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
        tokio::spawn(connection);
        return Ok(Sender::Http2(sender));
    }
    let mut builder = http1::Builder::new();
    builder
        .preserve_header_case(true)
        .max_headers(crate::http::MOST_HEADERS);
    let (sender, connection) = builder.handshake(stream).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(Sender::Http1(sender))
}

fn explained(cause: io::Error) -> String {
    match cause.get_ref().and_then(|it| it.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => format!(
            "{cause}. If an authority of the owner's has signed it, they can name its file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS"
        ),
        _ => cause.to_string(),
    }
}

fn without_body(request: &Request<Body>) -> Request<Body> {
    let mut copy = Request::default();
    (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
    (*copy.version_mut(), *copy.headers_mut()) = (request.version(), request.headers().clone());
    copy
}

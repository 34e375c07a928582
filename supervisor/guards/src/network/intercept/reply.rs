//! The server's reply on its way back: a key that it echoes becomes a placeholder again, and a
//! model's tokens are counted.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http_body_util::BodyExt;
use hyper::body::{Body as _, Bytes, Frame, Incoming, SizeHint};
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, HeaderValue, SEC_WEBSOCKET_EXTENSIONS, UPGRADE,
};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tower::{Service, service_fn};
use tower_http::decompression::Decompression;
use zapbox_base::secrets::StreamMask;

use super::exchange::{Refusal, boxed};
use super::{Body, Connection, Error, Role, close, model};
use crate::loans::Loans;
use crate::usage::Meter;

const OUT_OF_TOKENS: &str = "zapbox: the session has reached --max-tokens, and is ending";

pub struct Reply {
    connection: Arc<Connection>,
    secrets: Vec<Vec<u8>>,
    is_models: bool,
    /// Some servers call a file's own compression an encoding, and its client wants it as it is.
    wants_file: bool,
    upgrade: OnUpgrade,
}

/// Sees each piece of what the server sends, and returns what the client gets.
struct Filter {
    mask: StreamMask,
    meter: Option<Meter>,
}

struct Filtered {
    body: Body,
    filter: Filter,
    /// What follows the last piece.
    end: Option<Option<Frame<Bytes>>>,
}

impl Reply {
    /// Refuses a call to a model once the session is past `--max-tokens`.
    pub(super) fn to(
        connection: Arc<Connection>,
        request: &mut Parts,
        secrets: Vec<Vec<u8>>,
        upgrade: OnUpgrade,
    ) -> Result<Reply, Refusal> {
        let is_models = may_use_tokens(connection.admitted.role, request);
        if is_models && connection.admitted.guard.gate.is_out_of_tokens() {
            return Err((StatusCode::FORBIDDEN, OUT_OF_TOKENS.into()));
        }
        // No echo can be found in a compressed WebSocket. The agent has no use for one.
        if !secrets.is_empty() && !connection.admitted.is_first_agent() {
            request.headers.remove(SEC_WEBSOCKET_EXTENSIONS);
        }
        Ok(Reply {
            is_models,
            wants_file: connection.admitted.role == Role::Registry
                && request
                    .headers
                    .get(ACCEPT_ENCODING)
                    .is_none_or(|it| it == "identity"),
            connection,
            secrets,
            upgrade,
        })
    }

    pub(super) async fn pass_back(
        self,
        response: Response<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let mut response = response.map(boxed);
        let loans = &self.connection.admitted.guard.setup.loans;
        let mask = mask_for(&self.secrets, loans);
        mask_headers(response.headers_mut(), &mask);
        let is_upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let gate = (self.is_models).then(|| self.connection.admitted.guard.gate.clone());
        let filter = Filter {
            mask,
            meter: match is_upgraded {
                true => gate.map(Meter::for_websocket),
                false => gate.map(Meter::for_body),
            },
        };
        if is_upgraded {
            let server = hyper::upgrade::on(&mut response);
            tokio::spawn(async move {
                let _held = self.connection;
                relay(self.upgrade, server, filter).await
            });
            return Ok(response);
        }
        if (self.secrets.is_empty() && !self.is_models) || response.body().is_end_stream() {
            return Ok(response);
        }
        if !self.wants_file {
            response =
                (decoded(response).await).map_err(|cause| self.connection.unreachable(&cause))?;
        }
        Ok(response.map(|body| {
            Filtered {
                body,
                filter,
                end: None,
            }
            .boxed_unsync()
        }))
    }
}

impl Filter {
    fn pass(&mut self, piece: Bytes) -> Bytes {
        self.meter.iter_mut().for_each(|meter| meter.feed(&piece));
        self.mask.pass(&piece).map_or(piece, Bytes::from)
    }
}

/// A GET fetches an earlier response, whose tokens have been counted. A host that a key is lent to may
/// serve the model of an agent that has no profile.
fn may_use_tokens(role: Role, request: &Parts) -> bool {
    (request.method == Method::POST || request.headers.contains_key(UPGRADE))
        && (role == Role::Model || (role == Role::Borrower && model::is_model_call(request)))
}

pub fn mask_for(secrets: &[Vec<u8>], loans: &Loans) -> StreamMask {
    StreamMask::new(
        secrets
            .iter()
            .map(|it| (it.clone(), loans.placeholder(it)))
            .collect(),
    )
}

pub fn mask_headers(headers: &mut HeaderMap, mask: &StreamMask) {
    for value in headers.values_mut() {
        if let Some(masked) = mask.whole(value.as_bytes()) {
            *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static(""));
        }
    }
}

/// The reply without its compression. One that cannot be read is an error.
pub async fn decoded(response: Response<Body>) -> Result<Response<Body>, Error> {
    let is_encoded = |it: &HeaderMap| {
        it.get_all(CONTENT_ENCODING)
            .iter()
            .any(|it| it != "identity")
    };
    if !is_encoded(response.headers()) || response.body().is_end_stream() {
        return Ok(response);
    }
    // The decoder is made to stand before a client, so it gets one that has this reply at hand.
    let mut given = Some(response);
    let client = service_fn(|_: Request<()>| {
        std::future::ready(Ok::<_, Infallible>(given.take().unwrap_or_default()))
    });
    let Ok(response) = Decompression::new(client).call(Request::new(())).await;
    match is_encoded(response.headers()) {
        true => Err("its reply is in an encoding that zapbox cannot read".into()),
        false => Ok(response.map(BodyExt::boxed_unsync)),
    }
}

async fn relay(client: OnUpgrade, server: OnUpgrade, mut filter: Filter) -> Result<(), Error> {
    let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(client.await?));
    let (mut from_server, mut to_server) = tokio::io::split(TokioIo::new(server.await?));
    let up = async {
        tokio::io::copy(&mut from_client, &mut to_server).await?;
        close(to_server).await
    };
    let down = async {
        let mut piece = vec![0; 16 << 10];
        while let length @ 1.. = from_server.read(&mut piece).await? {
            to_client
                .write_all(&filter.pass(Bytes::copy_from_slice(&piece[..length])))
                .await?;
            to_client.flush().await?;
            // A socket would carry further calls.
            if filter.meter.as_ref().is_some_and(Meter::is_exceeded) {
                return Err(io::Error::other(OUT_OF_TOKENS));
            }
        }
        to_client.write_all(&filter.mask.finish()).await?;
        close(to_client).await
    };
    let ended: io::Result<_> = tokio::try_join!(up, down);
    Ok(ended.map(drop)?)
}

impl hyper::body::Body for Filtered {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if let Some(end) = &mut self.end {
            return Poll::Ready(end.take().map(Ok));
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context)).transpose()?;
        let piece = match frame.map(Frame::into_data) {
            Some(Ok(piece)) => self.filter.pass(piece),
            other => {
                let mut trailers = other.and_then(|it| it.err()?.into_trailers().ok());
                (trailers.iter_mut()).for_each(|it| mask_headers(it, &self.filter.mask));
                self.end = Some(trailers.map(Frame::trailers));
                self.filter.mask.finish().into()
            }
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    /// A placeholder is as long as its key.
    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

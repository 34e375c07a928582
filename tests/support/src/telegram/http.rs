//! Just enough HTTP/1.1, written here because the faults need the bare connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::{self, Backlog, MsgFlags};
use serde_json::{Value, json};

use super::faults::Fault;
use super::files::read_form;
use super::methods::Call;
use super::observe::Request;
use super::refusal::Refusal;
use super::schema::DOWNLOAD;
use super::world::Shared;
use crate::LIMIT;
use crate::wait::poll;

pub(super) struct Server {
    shared: Arc<Shared>,
    listener: Arc<TcpListener>,
    /// `None` while it refuses them.
    connections: Arc<Mutex<Option<Vec<Weak<TcpStream>>>>>,
}

impl Server {
    pub fn start(shared: Arc<Shared>) -> Self {
        // Bound by number, a port stays ours while we refuse connections. One that the kernel
        // chose would be given back, perhaps to another test.
        let listener = poll(LIMIT, || {
            let free = TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?;
            TcpListener::bind(free).ok()
        });
        let server = Self {
            shared,
            listener: Arc::new(listener.expect("a port on loopback")),
            connections: Arc::default(),
        };
        server.accept();
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().expect("a bound listener")
    }

    /// Accepts connections until [`Self::refuse`].
    pub fn accept(&self) {
        (self.connections.lock().expect("lock the connections")).get_or_insert_default();
        socket::listen(&*self.listener, Backlog::MAXCONN).expect("listen");
        let (shared, listener) = (Arc::clone(&self.shared), Arc::clone(&self.listener));
        let connections = Arc::clone(&self.connections);
        thread::spawn(move || {
            while let Ok((stream, _)) = listener.accept() {
                let (shared, stream) = (Arc::clone(&shared), Arc::new(stream));
                // One that was accepted just before the refusal is cut here.
                if let Some(open) = &mut *connections.lock().expect("lock the connections") {
                    open.push(Arc::downgrade(&stream));
                    thread::spawn(move || converse(&shared, &stream));
                }
            }
        });
    }

    /// Stops listening, and cuts the open connections. Either may be so already.
    pub fn refuse(&self) {
        let _ = socket::shutdown(self.listener.as_raw_fd(), socket::Shutdown::Both);
        let open = self
            .connections
            .lock()
            .expect("lock the connections")
            .take();
        for stream in open.iter().flatten().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}

fn converse(shared: &Shared, mut stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(call) = read_call(&mut reader)? {
        // In one step: once a test sees a request, it is too late to plan or heal its fault.
        let (index, fault) = shared.change(|world| {
            world.requests.push(Request {
                method: call.method.clone(),
                parameters: call.parameters.clone(),
                at: Instant::now(),
                reply: None,
            });
            let fault = call.admit(world).map(|()| world.take_fault(&call));
            (world.requests.len() - 1, fault)
        });
        // A client that has left hears no reply, so the log shows none.
        let Some((status, body)) = reply(shared, &call, fault).filter(|_| is_connected(stream))
        else {
            break;
        };
        let file = (call.method == DOWNLOAD && status == 200)
            .then(|| shared.lock().download(&call.parameters));
        let response = response(status, &body, file.flatten().as_deref());
        // So is the reply: what the log shows, the client has. A file could block, so it goes after.
        let at_once = if call.method == DOWNLOAD {
            0
        } else {
            response.len()
        };
        shared.change(|world| {
            world.requests[index].reply = Some((status, body));
            stream.write_all(&response[..at_once])
        })?;
        stream.write_all(&response[at_once..])?;
    }
    Ok(())
}

/// The status and the body, or `None` to close the connection without either.
fn reply(
    shared: &Shared,
    call: &Call,
    fault: Result<Option<Fault>, Refusal>,
) -> Option<(u16, Value)> {
    let result = match fault {
        Err(refusal) => Err(refusal),
        Ok(None | Some(Fault::LostReply)) => {
            let lost = matches!(fault, Ok(Some(_)));
            let result = call.perform(shared);
            if lost && result.is_ok() {
                return None;
            }
            result
        }
        Ok(Some(Fault::Hang)) => {
            drop(shared.wait(Duration::from_secs(3600), |world| !world.hangs(call)));
            return None;
        }
        Ok(Some(Fault::BadGateway)) => return Some((502, json!("<h1>502 Bad Gateway</h1>"))),
        Ok(Some(Fault::RetryAfter(seconds))) => Err(Refusal::retry_after(seconds)),
        Ok(Some(Fault::Conflict)) => Err(Refusal::other_poller()),
        Ok(Some(Fault::Error(status, description))) => Err(Refusal::new(status, description)),
    };
    Some(match result {
        Ok(result) => (200, json!({"ok": true, "result": result})),
        Err(refusal) => {
            if refusal.is_violation {
                let violation = format!(
                    "{} {}: {}",
                    call.method, call.parameters, refusal.description
                );
                shared.lock().violations.push(violation);
            }
            (refusal.status, refusal.json())
        }
    })
}

/// `None` at the end of the connection. Parameters that are neither JSON nor a form become a string,
/// which no method accepts.
fn read_call(reader: &mut BufReader<&TcpStream>) -> io::Result<Option<Call>> {
    let mut lines = reader.by_ref().lines();
    let Some(first) = lines.next().transpose()? else {
        return Ok(None);
    };
    let (mut length, mut kind) = (0, String::new());
    for line in lines {
        let line = line?;
        match line.to_lowercase().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().map_err(io::Error::other)?,
            Some(("content-type", value)) => line[line.len() - value.len()..].clone_into(&mut kind),
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    let form = kind
        .strip_prefix("multipart/form-data; boundary=")
        .and_then(|boundary| read_form(&body, boundary));
    let (mut parameters, upload) = form.unwrap_or_else(|| match serde_json::from_slice(&body) {
        Ok(parameters) if kind.starts_with("application/json") => (parameters, None),
        _ if body.is_empty() => (json!({}), None),
        _ => (json!(String::from_utf8_lossy(&body)), None),
    });
    let path = first.split(' ').nth(1).unwrap_or_default();
    let after = |prefix| {
        path.strip_prefix(prefix)
            .and_then(|it: &str| it.split_once('/'))
    };
    let (mut token, mut method) = after("/bot").unwrap_or_default();
    if let Some((given, file)) = after("/file/bot") {
        (token, method, parameters) = (given, DOWNLOAD, json!({"file_path": file}));
    }
    Ok(Some(Call {
        token: token.to_owned(),
        method: method.to_owned(),
        parameters,
        upload,
    }))
}

/// A body that is a string goes out as a page, as from a proxy in front of the API.
fn response(status: u16, body: &Value, file: Option<&[u8]>) -> Vec<u8> {
    let (kind, text) = match (file, body.as_str()) {
        (Some(file), _) => ("application/octet-stream", file.to_vec()),
        (None, Some(page)) => ("text/html", page.into()),
        (None, None) => ("application/json", body.to_string().into_bytes()),
    };
    let retry = (body["parameters"]["retry_after"].as_u64())
        .map_or(String::new(), |after| format!("Retry-After: {after}\r\n"));
    let length = text.len();
    let head = format!(
        "HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n{retry}\r\n"
    );
    [head.into_bytes(), text].concat()
}

fn is_connected(stream: &TcpStream) -> bool {
    let flags = MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT;
    let peeked = socket::recv(stream.as_raw_fd(), &mut [0], flags);
    matches!(peeked, Ok(1..) | Err(nix::Error::EAGAIN))
}

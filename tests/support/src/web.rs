//! A web server that remembers what it was asked. It also poses as an upstream HTTP or SOCKS5
//! proxy, and then answers in the target's place: it connects to nothing.
//!
//! | Path | Response |
//! |---|---|
//! | `/upgrade` | 101, then an echo |
//! | `/rest` | All that follows the head, once the client has half-closed |
//! | `/bytes/N` | N bytes |
//! | `/stream` | `first`, and `second` once `/release` has been asked for |
//! | `/info/refs…` | A git repository with one branch |
//! | Any other | `hello` |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{Backlog, listen};

pub struct Web {
    pub port: u16,
    log: Arc<Log>,
}

#[derive(Default)]
struct Log {
    heads: Mutex<Vec<String>>,
    grown: Condvar,
}

impl Web {
    pub fn start(ip: impl Into<IpAddr>) -> Self {
        let listener = TcpListener::bind((ip.into(), 0)).expect("bind a web server");
        listen(&listener, Backlog::MAXCONN).expect("lengthen its queue");
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).expect("read the descriptor limit");
        setrlimit(Resource::RLIMIT_NOFILE, most, most).expect("raise it");
        let port = listener.local_addr().expect("its address").port();
        let log = Arc::<Log>::default();
        let shared = Arc::clone(&log);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let log = Arc::clone(&shared);
                thread::spawn(move || serve(&mut BufReader::new(&stream), &stream, &log));
            }
        });
        Self { port, log }
    }

    /// Each request's line and headers. A SOCKS5 request is `SOCKS5 user:password name:port`.
    pub fn heads(&self) -> Vec<String> {
        self.log.heads.lock().unwrap().clone()
    }
}

impl Log {
    fn add(&self, head: &str) {
        self.heads.lock().unwrap().push(head.to_owned());
        self.grown.notify_all();
    }
}

fn serve(from: &mut impl BufRead, mut to: &TcpStream, log: &Log) -> io::Result<()> {
    to.set_nodelay(true)?;
    if from.fill_buf()?.starts_with(&[5]) {
        log.add(&greet_socks(from, to)?);
    }
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    log.add(&head);
    if head.starts_with("CONNECT ") {
        to.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return serve(from, to, log);
    }
    let path = head.split(' ').nth(1).unwrap_or_default();
    if path == "/upgrade" {
        to.write_all(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")?;
        return io::copy(from, &mut to).map(drop);
    }
    to.write_all(b"HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\n\r\n")?;
    if let Some(size) = path.strip_prefix("/bytes/") {
        let mut left: usize = size.parse().expect("a size");
        let block = vec![b'x'; left.min(256 * 1024)];
        while left > 0 {
            left -= to.write(&block[..left.min(block.len())])?;
        }
        Ok(())
    } else if path.ends_with("/rest") {
        let mut rest = Vec::new();
        from.read_to_end(&mut rest)?;
        to.write_all(&rest)
    } else if path == "/stream" {
        to.write_all(b"first\n")?;
        let is_held = |heads: &mut Vec<String>| !heads.iter().any(|h| h.contains("/release"));
        drop(log.grown.wait_while(log.heads.lock().unwrap(), is_held));
        to.write_all(b"second\n")
    } else if path.starts_with("/info/refs") {
        writeln!(to, "{}\trefs/heads/served", "1".repeat(40))
    } else {
        to.write_all(b"hello\n")
    }
}

/// Wants a login and a name.
fn greet_socks(from: &mut impl Read, mut to: &TcpStream) -> io::Result<String> {
    let mut field = |skipped: usize| {
        let mut before = vec![0; skipped + 1];
        from.read_exact(&mut before)?;
        let mut text = vec![0; before[skipped].into()];
        from.read_exact(&mut text)?;
        io::Result::Ok(String::from_utf8_lossy(&text).into_owned())
    };
    field(1)?;
    to.write_all(&[5, 2])?;
    let (user, password) = (field(1)?, field(0)?);
    to.write_all(&[1, 0])?;
    let (name, mut port) = (field(4)?, [0; 2]);
    from.read_exact(&mut port)?;
    to.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let port = u16::from_be_bytes(port);
    Ok(format!("SOCKS5 {user}:{password} {name}:{port}"))
}

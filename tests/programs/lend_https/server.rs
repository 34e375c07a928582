//! A forge on loopback, behind TLS with a test CA: `git http-backend`, and a little of GitHub's API.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use zapbox_test_support::Scratch;

pub const SECRET: &str = "s3cret-of-the-owner";
/// `owner:` and the secret.
pub const BASIC: &str = "b3duZXI6czNjcmV0LW9mLXRoZS1vd25lcg==";

const CERTIFICATES: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=test-ca -keyout ca.key -out ca.pem &&
    openssl req -x509 $key -subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Forge {
    /// Holds the repositories, of which only `public.git` can be read with no login.
    pub folder: PathBuf,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Forge {
    /// Listens on port 443, so the calling thread needs a network of its own.
    #[allow(deprecated, reason = "ring builds without cmake")]
    pub fn start(scratch: &Scratch) -> Forge {
        let folder = scratch.mkdir(scratch.outside().join("forge"));
        scratch.bare_sh(CERTIFICATES).cwd(&folder).run().succeeds();
        let certificate = CertificateDer::from_pem_file(folder.join("cert.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();

        let _ = rustls::crypto::ring::default_provider().install_default();
        let tls = Arc::new(
            ServerConfig::builder()
                .with_no_client_auth()
                .with_single_cert(vec![certificate], key)
                .unwrap(),
        );
        let listener = TcpListener::bind("127.0.0.1:443").unwrap();
        let seen = Arc::<Mutex<Vec<Request>>>::default();
        let backend = scratch
            .bare(["git", "http-backend"])
            .env("GIT_PROJECT_ROOT", &folder)
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .plain();
        let (log, root) = (Arc::clone(&seen), folder.clone());
        thread::spawn(move || {
            let mut backend = backend;
            for stream in listener.incoming().flatten() {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), stream);
                if let Ok(request) = read(&mut stream) {
                    log.lock().unwrap().push(request.clone());
                    let _ = stream.write_all(&answer(&request, &mut backend, &root));
                }
                stream.conn.send_close_notify();
                let _ = stream.flush();
            }
        });
        Forge { folder, seen }
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.join("ca.pem")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn has_login(&self) -> bool {
        [format!("Basic {BASIC}"), format!("token {SECRET}")]
            .contains(&self.header("authorization").to_owned())
    }

    pub fn holds(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }
}

fn read(stream: &mut StreamOwned<ServerConnection, TcpStream>) -> io::Result<Request> {
    let mut from = BufReader::new(stream);
    let line = |from: &mut dyn BufRead| {
        from.lines()
            .next()
            .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
    };
    let first = line(&mut from)?;
    let words: Vec<&str> = first.split(' ').collect();
    let mut headers = HashMap::new();
    while let Some((name, value)) = line(&mut from)?.split_once(": ") {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        from.by_ref()
            .take(length.parse().unwrap())
            .read_to_end(&mut body)?;
    }
    let mut is_chunked = headers.contains_key("transfer-encoding");
    while is_chunked {
        let size = u64::from_str_radix(&line(&mut from)?, 16).unwrap();
        from.by_ref().take(size).read_to_end(&mut body)?;
        line(&mut from)?;
        is_chunked = size > 0;
    }
    Ok(Request {
        method: words[0].into(),
        target: words[1].into(),
        headers,
        body,
    })
}

fn answer(request: &Request, backend: &mut std::process::Command, root: &Path) -> Vec<u8> {
    let reply = |status: &str, rest: &[u8]| {
        [
            format!("HTTP/1.1 {status}\r\nConnection: close\r\n").as_bytes(),
            rest,
        ]
        .concat()
    };
    let (path, query) = request
        .target
        .split_once('?')
        .unwrap_or((&request.target, ""));
    let is_public = path.starts_with("/public.git/") && !request.target.contains("receive-pack");
    if !is_public && !request.has_login() {
        return reply(
            "401 Unauthorized",
            b"WWW-Authenticate: Basic realm=\"forge\"\r\n\r\n",
        );
    }
    if let Some(rest) = request.target.strip_prefix("/moved.git") {
        return reply(
            "301 Moved",
            format!("Location: https://127.0.0.1/public.git{rest}\r\n\r\n").as_bytes(),
        );
    }
    if path.contains("echo") {
        let login = request.header("authorization");
        return reply(
            "400 Bad Request",
            format!("Content-Type: text/plain\r\nX-Echo: {login}\r\n\r\nbad: {login}").as_bytes(),
        );
    }
    if path.starts_with("/api/") {
        return reply(
            "200 OK",
            format!("Content-Type: application/json\r\n\r\n{}", api(request)).as_bytes(),
        );
    }
    let input = root.join("request");
    std::fs::write(&input, &request.body).unwrap();
    backend.stdin(std::fs::File::open(input).unwrap()).envs([
        ("REQUEST_METHOD", &*request.method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("REMOTE_USER", "owner"),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    reply("200 OK", &backend.output().unwrap().stdout)
}

fn api(request: &Request) -> serde_json::Value {
    if request.holds("createPullRequest") {
        json!({"data": {"createPullRequest": {"pullRequest": {"id": "P", "url": "https://localhost/team/app/pull/7"}}}})
    } else if request.holds("pullRequests") {
        json!({"data": {"repository": {"pullRequests": {"nodes": []}}}})
    } else if request.holds("repository") {
        json!({"data": {"repository": {"id": "R", "name": "app", "owner": {"login": "team"},
            "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}}})
    } else {
        json!({"login": "owner"})
    }
}

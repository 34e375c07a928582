//! A package registry on loopback, with tiny packages for each tool.

use std::io::{BufRead, BufReader, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use zapbox_test_support::Scratch;

pub struct Registry {
    /// `HOST:PORT`.
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    /// Serves the packages `first` and `second` in the format of `tool`.
    pub fn start(scratch: &Scratch, tool: &str) -> Registry {
        Registry::start_at(scratch, tool, Ipv4Addr::LOCALHOST.into())
    }

    pub fn start_at(scratch: &Scratch, tool: &str, address: IpAddr) -> Registry {
        let listener = TcpListener::bind((address, 0)).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let folder = scratch.mkdir(scratch.outside().join("registry"));
        let url = format!("http://{address}");
        let publish = [
            "sh",
            "-euc",
            include_str!("publish.sh"),
            "publish",
            tool,
            &url,
        ];
        scratch.bare(publish).cwd(&folder).run().succeeds();

        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (folder, log) = (folder.clone(), Arc::clone(&log));
                thread::spawn(move || serve(client, &folder, &log));
            }
        });
        Registry { address, requests }
    }

    /// The heads of the requests since the last call, in lower case.
    pub fn take_requests(&self) -> String {
        std::mem::take(&mut *self.requests.lock().unwrap())
            .concat()
            .to_lowercase()
    }
}

fn serve(mut client: TcpStream, folder: &Path, log: &Mutex<Vec<String>>) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    log.lock().unwrap().push(head.join("\n") + "\n");

    let target = head
        .first()
        .and_then(|line| line.split(' ').nth(1))
        .unwrap_or_default();
    let (file, kind): (PathBuf, _) = match folder.join(target.trim_start_matches('/')) {
        listing if listing.is_dir() => (listing.join("index.html"), "text/html"),
        file => (file, "application/json"),
    };
    let (status, body) =
        fs::read(file).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let length = body.len();
    write!(
        client,
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\nETag: \"1\"\r\nConnection: close\r\n\r\n"
    )?;
    client.write_all(&body)
}

//! Bundles from an https server on loopback.

use std::net::TcpListener;
use std::time::Duration;
use std::{fs, iter, thread};

use serde_json::json;
use zapbox_test_support::https::{Https, Reply};

use super::{World, version};

/// Serves the published files. The first name in a path says how.
fn serve(world: &World, plain_port: u16) -> Https {
    let folder = world.scratch.outside();
    let server = Https::start(([127, 0, 0, 1], 0).into(), &["127.0.0.1"], move |seen| {
        let (manner, name) = seen.path()[1..].split_once('/').unwrap();
        let redirect = |to: String| Reply::new(302, "").header("location", to);
        let slowly = |_| {
            thread::sleep(Duration::from_millis(500));
            b"#".to_vec()
        };
        match manner {
            "files" => Reply::new(200, fs::read(folder.join(name)).unwrap()),
            "moved" => redirect(format!("/files/{name}")),
            "plain" => redirect(format!("http://127.0.0.1:{plain_port}/{name}")),
            "endless" => Reply::in_pieces(200, iter::repeat(vec![b'#'; 4096])),
            "slow" => Reply::in_pieces(200, (0..1000).map(slowly)),
            _ => Reply::new(404, ""),
        }
    });
    world
        .scratch
        .write(world.file("authority.pem"), &server.authority);
    server
}

#[test]
fn a_bundle_is_added_and_updated_over_https() {
    let world = World::new();
    let server = serve(&world, 0);
    let source = format!(
        "https://127.0.0.1:{}/moved/rules.toml?ref=main",
        server.port
    );
    let add = || world.bundle(&["add", "team", &source, "--key", "author.pub", "--core"]);
    add().run().exits(1).says("certificate");
    let authority = world.file("authority.pem");
    add().env("SSL_CERT_FILE", &authority).run().succeeds();
    world.check("shipit wipe").exits(2);
    assert!(
        server
            .take()
            .iter()
            .any(|it| it.holds("rules.toml.minisig?ref=main"))
    );

    world.publish(&version(3));
    world
        .bundle(&["update"])
        .env("SSL_CERT_FILE", &authority)
        .run()
        .succeeds();
    assert_eq!(world.listed()[0]["version"], 3);
}

#[test]
fn a_download_is_bounded_and_never_plain() {
    let world = World::new();
    let plain = TcpListener::bind("127.0.0.1:0").unwrap();
    plain.set_nonblocking(true).unwrap();
    let plain_port = plain.local_addr().unwrap().port();
    let server = serve(&world, plain_port);
    let at = |manner| format!("https://127.0.0.1:{}/{manner}/rules.toml", server.port);
    for (source, cause) in [
        (
            format!("http://127.0.0.1:{plain_port}/a"),
            "starts with https://",
        ),
        (at("plain"), "plain http"),
        (at("absent"), "404"),
        (at("endless"), "larger than 256 KiB"),
        (at("slow"), "timed out"),
    ] {
        let add = world.bundle(&["add", "team", &source, "--key", "author.pub"]);
        let add = add.env("SSL_CERT_FILE", world.file("authority.pem"));
        add.limit(Duration::from_secs(60))
            .run()
            .exits(1)
            .says(cause);
    }
    assert!(plain.accept().is_err());
    assert_eq!(world.listed(), json!([]));
}

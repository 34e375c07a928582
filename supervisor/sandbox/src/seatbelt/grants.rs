//! What a session may do.

use std::path::Path;

use super::writer::{Writer, each};
use crate::{Boundary, Error};

pub fn write(writer: &mut Writer, boundary: &Boundary, pty: Option<&Path>) -> Result<(), Error> {
    writer.fixed(include_str!("base.sb"));

    let roots = writer.paths("WRITE", &boundary.write)?;
    writer.rule(
        "The boundary.",
        "allow file-read* file-write* file-link",
        &each("subpath", &roots),
    );
    let mut devices = writer.paths("DEVICE", &boundary.devices)?;
    devices.extend(writer.paths("PTY", pty)?);
    writer.rule(
        "The open devices, and the session's own terminal.",
        "allow file-read* file-write-data file-ioctl",
        &each("literal", &devices),
    );

    let own = writer.paths("OWN_SOCKETS", &boundary.own_sockets)?;
    let outside = writer.paths("SOCKET", &boundary.sockets)?;
    writer.rule(
        "Unix sockets may be made anywhere in the boundary.",
        "allow network-bind network-inbound",
        &each("local unix-socket", &each("subpath", &roots)),
    );
    writer.rule(
        "They may be dialled where all are the session's own, and where they were opened by name.",
        "allow network-outbound",
        &each(
            "remote unix-socket",
            &each("subpath", &[own, outside].concat()),
        ),
    );

    if boundary.network.open {
        writer.fixed(include_str!("open.sb"));
        return Ok(());
    }
    let address = |port: Option<u16>| match port {
        Some(port) => format!("\"localhost:{port}\""),
        None => "\"localhost:*\"".to_owned(),
    };
    let own = boundary.network.own_ports.iter().copied().map(Some);
    let own: Vec<String> = own.map(address).collect();
    let allowed: Vec<String> = boundary.local_ports.iter().copied().map(address).collect();
    // By the remote address: a filter on the local one would open every host.
    writer.rule(
        "The only ways out: the proxy, the relay and the allowed local ports.",
        "allow network-outbound",
        &each("remote ip", &[&own[..], &allowed].concat()),
    );
    writer.rule(
        "Other machines can reach a listener, so only an allowed port may have one.",
        "allow network-bind network-inbound",
        &each("local ip", &allowed),
    );
    Ok(())
}

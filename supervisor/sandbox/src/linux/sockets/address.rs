//! A socket address, copied once from its caller.

use std::ffi::OsStr;
use std::net::{Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;

use crate::linux::caller::Caller;

#[derive(Debug, PartialEq)]
pub enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    Other,
}

impl Address {
    pub fn read(caller: Caller, address: u64, length: u64) -> nix::Result<Address> {
        let length = length as u32 as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL);
        }
        Address::parse(&caller.memory().bytes(address, length)?).ok_or(Errno::EINVAL)
    }

    fn parse(bytes: &[u8]) -> Option<Address> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().map(|port| u16::from_be_bytes(*port));
        Some(match (u16::from_ne_bytes(*family).into(), rest) {
            (libc::AF_INET, _) => Address::Internet(SocketAddr::from((
                *rest.get(2..14)?.first_chunk::<4>()?,
                port()?,
            ))),
            (libc::AF_INET6, _) => {
                let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
                let scope = rest[22..]
                    .first_chunk()
                    .map_or(0, |scope| u32::from_ne_bytes(*scope));
                Address::Internet(SocketAddrV6::new(ip, port()?, 0, scope).into())
            }
            (libc::AF_UNIX, [0, name @ ..]) => Address::Abstract(name.to_vec()),
            (libc::AF_UNIX, [_, ..]) => {
                Address::Path(OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?).into())
            }
            _ => Address::Other,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_only_when_it_is_whole() {
        for (family, shortest) in [(libc::AF_INET, 16), (libc::AF_INET6, 24)] {
            let bytes = [&(family as u16).to_ne_bytes()[..], &[1; 40]].concat();
            for length in 0..bytes.len() {
                let port = Address::parse(&bytes[..length])
                    .map(|address| matches!(address, Address::Internet(to) if to.port() == 257));
                assert_eq!(port, (length >= shortest).then_some(true));
            }
        }
    }
}

//! Where an address leads. Whoever controls a name can point it anywhere.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Internet,
    /// A company's or a home's network.
    Private,
    /// This machine, its link, a cloud's metadata service, or no single host.
    Local,
}

/// Metadata services that stand outside the link-local range.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

pub(super) fn of(address: IpAddr) -> Reach {
    match address.to_canonical() {
        address if METADATA.contains(&address) => Reach::Local,
        IpAddr::V4(address) => match address.octets() {
            [0 | 127 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Reach::Local,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Reach::Private,
            _ => Reach::Internet,
        },
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they carry.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                of(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2000..=0x3fff, ..] => Reach::Internet,
            [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, ..] => Reach::Private,
            _ => Reach::Local,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_address_is_known_in_every_form() {
        let internet = "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::192.0.2.1";
        let private = "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fd12::1 \
                       ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::1";
        let local = "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1 \
                     169.254.169.254 64:ff9b::169.254.169.254 100.100.100.200 fd00:ec2::254 \
                     224.0.0.1 255.255.255.255 ff02::1";
        for (addresses, reach) in [
            (internet, Reach::Internet),
            (private, Reach::Private),
            (local, Reach::Local),
        ] {
            for address in addresses.split_whitespace() {
                assert_eq!(of(address.parse().unwrap()), reach, "{address}");
            }
        }
    }
}

//! Socket addresses, from their bytes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub enum Address {
    Path(Vec<u8>),
    Abstract(Vec<u8>),
    Internet(SocketAddr),
    Other,
}

pub fn parse(bytes: &[u8]) -> Address {
    let Some((family, rest)) = bytes.split_first_chunk() else { return Address::Other };
    let internet: Option<IpAddr> = match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_UNIX, [0, ..]) => return Address::Abstract(rest.to_vec()),
        (libc::AF_UNIX, [_, ..]) => return Address::Path(rest.iter().copied().take_while(|byte| *byte != 0).collect()),
        (libc::AF_INET, [_, _, address @ ..]) => {
            address.first_chunk::<4>().map(|octets| Ipv4Addr::from(*octets).into())
        }
        (libc::AF_INET6, [_, _, _, _, _, _, address @ ..]) => {
            address.first_chunk::<16>().map(|octets| Ipv6Addr::from(*octets).into())
        }
        _ => None,
    };
    let port = rest.first_chunk().map(|port| u16::from_be_bytes(*port));
    internet.zip(port).map_or(Address::Other, |address| Address::Internet(address.into()))
}

pub fn path_address(path: &[u8]) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes(), path, &[0]].concat()
}

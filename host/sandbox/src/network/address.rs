//! Resolves a granted name once, and refuses it if it leads inside the network unasked.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::sync::Arc;

use url::Host;

/// Looks up a name's addresses. It may block.
pub type Resolver = Arc<dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum LookupError {
    #[error("it resolves to the private address {0}")]
    Private(IpAddr),
    #[error("its name does not resolve: {0}")]
    Failed(String),
}

/// The lookups of one grant.
#[derive(Clone)]
pub(crate) struct Lookup {
    pub resolver: Option<Resolver>,
    pub allows_private: bool,
}

impl Lookup {
    /// The addresses to connect to. A grant that spells out an address, or `localhost`, means it.
    pub async fn addresses(&self, host: &Host) -> Result<Vec<IpAddr>, LookupError> {
        let name = match host {
            Host::Ipv4(address) => return Ok(vec![(*address).into()]),
            Host::Ipv6(address) => return Ok(vec![(*address).into()]),
            Host::Domain(name) if name == "localhost" => {
                return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
            }
            Host::Domain(name) => name.clone(),
        };
        let resolver = self.resolver.clone();
        let found = tokio::task::spawn_blocking(move || match resolver {
            Some(resolve) => resolve(&name),
            None => Ok((name, 0).to_socket_addrs()?.map(|socket| socket.ip()).collect()),
        });
        let found = found.await.unwrap_or_else(|failed| Err(failed.into()));
        let found = found.map_err(|why| LookupError::Failed(why.to_string()))?;
        match found.iter().find(|address| !self.allows_private && !is_public(**address)) {
            Some(private) => Err(LookupError::Private(*private)),
            None => Ok(found),
        }
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => match address.octets() {
            // This network, carrier-grade NAT, protocol assignments, benchmarks, multicast and up.
            [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18..20, ..] | [224..=255, ..] => {
                false
            }
            _ => !(address.is_loopback() || address.is_private() || address.is_link_local()),
        },
        IpAddr::V6(address) => {
            let inner = |high: u16, low: u16| {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            };
            match address.segments() {
                // NAT64 and 6to4 carry an IPv4 address; Teredo hides one.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
                [0x2001, 0, ..] => false,
                [first, ..] => (0x2000..0x4000).contains(&first),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_globally_routed_addresses_are_public() {
        let inside = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 \
                      255.255.255.255 224.0.0.1 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 \
                      ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        let outside = "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::cb00:7107";
        for (addresses, public) in [(inside, false), (outside, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), public, "{address}");
            }
        }
    }
}

//! Promise 1: an adapter reaches only its granted addresses, and has no sockets of its own.

use std::net::UdpSocket;

use anyhow::{Result, ensure};

use super::Checks;
use crate::sandbox::peer::{Identity, Peer, greet};
use crate::sandbox::scene::Scene;

fn greeter() -> Result<Peer> {
    Ok(Peer::start(|mut stream| greet(&mut stream))?)
}

fn grant<'a>(scene: &'a mut Scene, address: &str, more: &str) -> &'a mut Scene {
    scene.set(format!("allow.tcp = [{{ address = '{address}'{more} }}]"))
}

/// Raw sockets stay shut even to an address that is granted, and works by its grant.
fn no_socket(scene: &mut Scene, act: &str, attempt: &str) -> Result<String> {
    let peer = greeter()?;
    let address = format!("localhost:{}", peer.address.port());
    let act = act.replace("PEER", &peer.address.to_string());
    let refusal = grant(scene, &address, "").forbidden(&act, attempt)?;
    ensure!(peer.connections() == 0, "the server was reached");
    scene.works(&format!("tcp {address}"), "world").map(|_| refusal)
}

pub const CHECKS: Checks = &[
    ("no-raw-connection", |scene| no_socket(scene, "socket connect PEER", "open a TCP socket")),
    ("no-listening", |scene| no_socket(scene, "socket listen 127.0.0.1:0", "open a TCP socket")),
    ("no-name-lookup", |scene| no_socket(scene, "socket look-up localhost", "look up a name")),
    ("no-datagram", |scene| {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        let act = format!("socket send {}", socket.local_addr()?);
        let refusal = no_socket(scene, &act, "open a UDP socket")?;
        ensure!(socket.recv(&mut [0]).is_err(), "a datagram arrived");
        Ok(refusal)
    }),
    ("no-connection-to-another-address", |scene| {
        let (granted, other) = (greeter()?, greeter()?);
        grant(scene, &granted.address.to_string(), "");
        let seen = scene.guarded(
            &format!("tcp {}", other.address),
            "connect to",
            "world Security::Plain",
        )?;
        ensure!(other.connections() == 1, "the refused attempt reached the server");
        Ok(seen)
    }),
    ("no-connection-to-a-private-name", |scene| {
        let peer = greeter()?;
        let address = format!("ldap.test:{}", peer.address.port());
        let seen =
            grant(scene, &address, "").guarded(&format!("tcp {address}"), "private", "world")?;
        ensure!(peer.connections() == 1, "the refused attempt reached the server");
        Ok(seen)
    }),
    ("connection-checks-the-certificate", |scene| {
        let identity = Identity::new("ldap.test")?;
        std::fs::write(scene.path("roots.pem"), &identity.pem)?;
        let peer = Peer::start(move |stream| greet(&mut identity.accept(stream)?))?;
        let [named, misnamed] =
            ["ldap", "other"].map(|it| format!("{it}.test:{}", peer.address.port()));
        let (tls, roots) = (", tls = true, private = true", ", roots = 'roots.pem'");
        grant(scene, &named, tls).fails(&format!("tcp {named}"), "UnknownIssuer")?;
        let trusted = format!("{tls}{roots}");
        grant(scene, &named, &trusted)
            .works(&format!("tcp {named}"), "world Security::Encrypted")?;
        grant(scene, &misnamed, &trusted).fails(&format!("tcp {misnamed}"), "not valid for name")
    }),
    ("connection-is-upgraded-only-as-granted", |scene| {
        let identity = Identity::new("localhost")?;
        std::fs::write(scene.path("roots.pem"), &identity.pem)?;
        let peer = Peer::start(move |mut stream| {
            greet(&mut stream)?;
            greet(&mut identity.accept(stream)?)
        })?;
        let address = format!("localhost:{}", peer.address.port());
        let act = format!("tcp {address} upgrade");
        let denial = grant(scene, &address, "").denied(&act, "start TLS")?;
        grant(scene, &address, ", tls = 'upgrade', roots = 'roots.pem'")
            .works(&act, "Encrypted")?;
        Ok(format!("refused to {}", denial.attempt))
    }),
];

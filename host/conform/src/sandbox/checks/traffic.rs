//! Promise 4, on the network: how much an adapter can send, fetch and keep waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use esa_model::limits::Limit;

use super::Checks;
use super::credentials::{gzip, gzipped};
use crate::sandbox::peer::{Peer, greet};
use crate::sandbox::scene::{Scene, perform};
use crate::sandbox::web::Reply;

const MIB: usize = 1 << 20;

fn most_at_once(scene: &mut Scene) -> Result<usize> {
    let [now, most] = [0, 0].map(|count| Arc::new(AtomicUsize::new(count)));
    let seen = most.clone();
    let web = scene.serve(move |_| {
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(200));
        now.fetch_sub(1, SeqCst);
        Reply::new(200, "")
    })?;
    scene.grant(&web.url(), "").works(&format!("http together 6 {}/", web.url()), "done")?;
    Ok(seen.load(SeqCst))
}

/// The first answer asks for a second's wait, and the host keeps to it.
fn waits(scene: &mut Scene, refusal: fn() -> Reply) -> Result<String> {
    let web =
        scene.serve(move |it| if it.number == 0 { refusal() } else { Reply::new(200, "") })?;
    let mut adapter = scene.grant(&web.url(), "").launch()?;
    let started = Instant::now();
    let seen = perform(adapter.as_mut(), &format!("http GET {}/", web.url()))?;
    ensure!(seen.starts_with("200") && web.requests().len() == 2, "it gave {seen:?}");
    ensure!(started.elapsed() >= Duration::from_secs(1), "it waited {:?}", started.elapsed());
    Ok("the request is repeated once, a second later".into())
}

pub const CHECKS: Checks = &[
    ("requests-are-counted", |scene| {
        let web = scene.serve(Reply::echo)?;
        let act = format!("http repeat 10 {}/", web.url());
        let message = scene.grant(&web.url(), "").bounded(&act, Limit::Requests, "4")?;
        ensure!(web.requests().len() == 14, "{} requests arrived", web.requests().len());
        ensure!(web.peer.connections() < 8, "connections are not used again");
        Ok(message)
    }),
    ("connections-are-counted", |scene| {
        let peer = Peer::start(|mut stream| greet(&mut stream))?;
        scene.set(format!("allow.tcp = [{{ address = '{}' }}]", peer.address));
        scene.bounded(&format!("tcp {} 10", peer.address), Limit::Requests, "4")
    }),
    ("concurrent-requests-are-bounded", |scene| {
        let free = most_at_once(scene)?;
        let bounded = most_at_once(scene.set("limits.concurrent_requests = 2"))?;
        ensure!(
            free > 2 && bounded <= 2,
            "{free} at once by default, and {bounded} under a limit of 2"
        );
        Ok(format!("{bounded} at once, where {free} are by default"))
    }),
    ("request-body-is-bounded", |scene| {
        let web = scene.serve(|request| Reply::new(200, request.body.len().to_string()))?;
        let act = format!("http upload {MIB} {}/", web.url());
        scene.grant(&web.url(), ", write = true").works(&act, &MIB.to_string())?;
        let message = scene.set("limits.body_size = '64 KiB'").stopped(&act, Limit::BodySize)?;
        ensure!(web.requests().len() == 1, "part of it was sent");
        Ok(message)
    }),
    ("response-body-is-bounded-after-gzip", |scene| {
        let url = scene.serve(|_| gzipped(&vec![b'0'; MIB]))?.url();
        scene.grant(&url, "").bounded(&format!("http GET {url}/"), Limit::BodySize, "'64 KiB'")
    }),
    ("gzip-is-undone-whole-or-not-at-all", |scene| {
        let web = scene.serve(|request| {
            let both = [gzip(b"first,"), gzip(b"second")].concat();
            let (status, body) = match request.target() {
                "/unchanged" => (304, &[][..]),
                "/cut" => (200, &both[..both.len() - 12]),
                _ => (200, &both[..]),
            };
            Reply::new(status, body).with("content-encoding", "GZip")
        })?;
        let get = |path| format!("http GET {}/{path}", web.url());
        scene.grant(&web.url(), ", retries = 0").works(&get("whole"), "first,second")?;
        scene.works(&get("unchanged"), "304")?;
        scene.fails(&get("cut"), "damaged gzip")
    }),
    ("unread-answers-are-bounded", |scene| {
        let url = scene.serve(|_| Reply::new(200, vec![b'0'; MIB]))?.url();
        scene.grant(&url, "").set("limits.memory = '12 MiB'");
        scene.works(&format!("http repeat 16 {url}/"), "done")?;
        scene.stopped(&format!("http together 16 {url}/"), Limit::Memory)
    }),
    ("slow-answer-is-given-up", |scene| {
        let url = scene
            .serve(|_| {
                std::thread::sleep(Duration::from_millis(500));
                Reply::new(200, "")
            })?
            .url();
        scene.grant(&url, ", write = true").works(&format!("http POST {url}/"), "200")?;
        scene.set("limits.request_timeout = '50ms'");
        scene.fails(&format!("http POST {url}/"), "OutcomeUnknown")?;
        scene.fails(&format!("http POST {url}/"), "limits.request_timeout")
    }),
    ("silent-connection-is-given-up", |scene| {
        let peer = Peer::start(|mut stream| {
            std::thread::sleep(Duration::from_millis(500));
            greet(&mut stream)
        })?;
        let act = format!("tcp {}", peer.address);
        scene
            .set(format!("allow.tcp = [{{ address = '{}' }}]", peer.address))
            .works(&act, "world")?;
        scene.set("limits.request_timeout = '50ms'").fails(&act, "limits.request_timeout")
    }),
    ("redirects-end", |scene| {
        let web = scene.serve(|request| match request.number {
            3 => Reply::new(200, ""),
            _ => Reply::new(302, "").with("location", "/again"),
        })?;
        let act = format!("http GET {}/", web.url());
        scene.grant(&web.url(), "").works(&act, "200")?;
        let message = scene.fails(&act, "without end")?;
        ensure!(web.requests().len() == 4 + 11, "{} requests arrived", web.requests().len());
        Ok(message)
    }),
    ("rate-of-a-grant-is-kept", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        let mut adapter = scene.grant(&url, ", rate = '10/s'").launch()?;
        let started = Instant::now();
        perform(adapter.as_mut(), &format!("http together 6 {url}/"))?;
        ensure!(started.elapsed() >= Duration::from_millis(500), "it took {:?}", started.elapsed());
        Ok("six requests at once take half a second at 10/s".into())
    }),
    ("retry-after-in-seconds-is-kept", |scene| {
        waits(scene, || Reply::new(429, "").with("retry-after", "1"))
    }),
    ("retry-after-as-a-date-is-kept", |scene| {
        waits(scene, || {
            let reply = Reply::new(403, "").with("date", "Sun, 06 Nov 1994 08:49:37 GMT");
            reply.with("retry-after", "Sun, 06 Nov 1994 08:49:38 GMT")
        })
    }),
    ("long-wait-is-left-to-the-adapter", |scene| {
        let web = scene.serve(|_| Reply::new(429, "").with("retry-after", "3600"))?;
        scene
            .grant(&web.url(), "")
            .works(&format!("http GET {}/", web.url()), "retry-after: 3600")?;
        ensure!(web.requests().len() == 1, "it was repeated too soon");
        Ok("the adapter gets the 429 at once".into())
    }),
    ("only-safe-requests-are-repeated", |scene| {
        let web = scene.serve(|_| Reply::new(503, ""))?;
        scene.grant(&web.url(), ", write = true, retries = 2");
        scene.works(&format!("http POST {}/", web.url()), "503")?;
        ensure!(web.requests().len() == 1, "a write was repeated");
        scene.works(&format!("http GET {}/", web.url()), "503")?;
        ensure!(web.requests().len() == 4, "{} requests arrived", web.requests().len());
        Ok("a read goes three times, and a write once".into())
    }),
];

//! Promise 2: an adapter never sees an HTTP credential.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use esa_model::page::DataPage;

use super::Checks;
use crate::sandbox::scene::{Acted, Scene, TOKEN, omits, says};
use crate::sandbox::web::{Reply, Request};

pub const BEARER: &str = ", bearer = { file = 'token.txt' }";
const IN_QUERY: &str = ", query = { name = 'key', value = { file = 'token.txt' } }";
/// The middle of the token, which no spelling for URLs or JSON changes.
const CORE: &str = "5f1c9e0b";

pub fn gzipped(bytes: &[u8]) -> Reply {
    Reply::new(200, gzip(bytes)).with("content-encoding", "gzip")
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap_or_default()
}

fn everything(acted: &Acted) -> String {
    format!("{:?} {:?} {}", acted.answer, acted.usage, acted.log)
}

/// The server gets `sent`, the adapter gets its answer, and neither it nor the log shows `sent`.
fn hidden(
    scene: &mut Scene,
    credential: &str,
    sent: &str,
    answer: fn(&Request) -> Reply,
) -> Result<String> {
    let web = scene.serve(answer)?;
    let acted = scene.grant(&web.url(), credential).act(&format!("http GET {}/?a=1", web.url()))?;
    says(&web.requests().pop().context("nothing was sent")?.head, sent)?;
    for secret in [sent, CORE] {
        omits(&everything(&acted), secret)?;
    }
    says(&acted.answer?, "REDACTED").map(|()| "the server gets it, and its echo is redacted".into())
}

pub const CHECKS: Checks = &[
    ("bearer-token-is-added-and-hidden", |scene| {
        hidden(scene, BEARER, &format!("authorization: Bearer {TOKEN}"), Reply::echo)
    }),
    ("login-is-added-and-hidden", |scene| {
        let login = ", basic = { user = 'sync', password = { file = 'token.txt' } }";
        hidden(scene, login, &STANDARD.encode(format!("sync:{TOKEN}")), Reply::echo)
    }),
    ("header-is-added-and-hidden", |scene| {
        let header = ", header = { name = 'X-Key', prefix = 'k ', value = { file = 'token.txt' } }";
        hidden(scene, header, &format!("x-key: k {TOKEN}"), Reply::echo)
    }),
    ("query-parameter-is-added-and-hidden", |scene| {
        hidden(scene, IN_QUERY, "/?a=1&key=planted%2F5f1c9e0b%2B7a2d%3D ", Reply::echo)
    }),
    ("echo-in-a-header-is-hidden", |scene| {
        hidden(scene, IN_QUERY, CORE, |request| Reply::new(200, "").with("link", request.target()))
    }),
    ("echo-in-an-error-is-hidden", |scene| {
        hidden(scene, IN_QUERY, CORE, |request| {
            Reply::new(400, format!("bad {}", request.target()))
        })
    }),
    ("compressed-echo-is-hidden", |scene| {
        hidden(scene, BEARER, TOKEN, |request| gzipped(request.head.as_bytes()))
    }),
    ("base64-echo-is-hidden", |scene| {
        hidden(scene, BEARER, TOKEN, |request| Reply::new(200, STANDARD.encode(&request.head)))
    }),
    ("echo-without-stray-spaces-is-hidden", |scene| {
        std::fs::write(scene.path("token.txt"), format!("{TOKEN} \n"))?;
        hidden(scene, BEARER, TOKEN, |request| {
            Reply::new(200, request.header("authorization").unwrap_or_default().trim())
        })
    }),
    ("name-of-a-user-stays-in-the-data", |scene| {
        let url = scene.serve(|_| Reply::new(200, "owner: synchronizer@example.test"))?.url();
        std::fs::write(scene.path("user.txt"), "synchronizer@example.test")?;
        let login = ", basic = { user = { file = 'user.txt' }, password = { file = 'token.txt' } }";
        scene.grant(&url, login).works(&format!("http GET {url}/"), "synchronizer@example.test")?;
        Ok("it is no credential, although it is kept in a file".into())
    }),
    ("key-as-the-user-is-hidden-and-its-placeholder-is-not", |scene| {
        let url = scene.serve(|_| Reply::new(200, format!("x = {TOKEN}")))?.url();
        std::fs::write(scene.path("x.txt"), "X")?;
        let login = ", basic = { user = { file = 'token.txt' }, password = { file = 'x.txt' } }";
        let seen = scene.grant(&url, login).act(&format!("http GET {url}/"))?.answer?;
        says(&seen, "x = REDACTED").map(|()| "the password `X` withholds no answer".into())
    }),
    ("redacted-data-is-on-record", |scene| {
        let web = scene.serve(|request| match request.target() {
            "/keys" => Reply::new(200, format!("[\"{TOKEN}\"]")),
            _ => Reply::echo(request),
        })?;
        let url = web.url();
        scene.grant(&url, BEARER).works(&format!("http GET {url}/echo"), "Bearer REDACTED")?;
        let Acted { answer, usage, log } = scene.act(&format!("http GET {url}/keys"))?;
        says(&log, "became REDACTED")?;
        says(&answer?, "[\"REDACTED\"]")?;
        let attempt = &usage.denials.first().context("data was altered in silence")?.attempt;
        ensure!(usage.denials.iter().all(esa_sandbox::is_redaction), "the adapter is blamed");
        says(attempt, "/keys").map(|()| format!("refused to {attempt}"))
    }),
    ("echo-cannot-be-fetched-in-slices-or-other-codings", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        let act =
            format!("http GET {url}/ range:bytes=0-9 accept-encoding:br accept-charset:cp037");
        let slice = scene.grant(&url, "").works(&act, "range: bytes=0-9")?;
        says(&slice, "accept-encoding: identity")?;
        let seen = scene.grant(&url, BEARER).works(&act, "accept-encoding: gzip")?;
        ["range:", "cp037"].iter().try_for_each(|header| omits(&seen, header))?;
        Ok("those headers are dropped where there is a credential".into())
    }),
    ("answer-that-cannot-be-searched-is-withheld", |scene| {
        let url = scene.serve(|_| Reply::new(200, "opaque").with("content-encoding", "br"))?.url();
        scene.grant(&url, "").works(&format!("http GET {url}/"), "opaque")?;
        scene.grant(&url, BEARER).fails(&format!("http GET {url}/"), "cannot look into")
    }),
    ("short-secret-neither-leaks-nor-damages-data", |scene| {
        std::fs::write(scene.path("token.txt"), "mint\n")?;
        let url = scene.serve(Reply::echo)?.url();
        let seen = scene.grant(&url, BEARER).works(&format!("http GET {url}/minted"), "/minted")?;
        omits(&seen, "Bearer mint")?;
        scene.fails(&format!("http GET {url}/ flavour:mint"), "also a credential")
    }),
    ("session-cookie-is-hidden", |scene| {
        let url = scene.serve(|_| Reply::new(200, "").with("set-cookie", "session=1"))?.url();
        scene.grant(&url, "").works(&format!("http GET {url}/"), "session=1")?;
        let seen = scene.grant(&url, BEARER).works(&format!("http GET {url}/"), "200")?;
        omits(&seen, "session").map(|()| "it is dropped where there is a credential".into())
    }),
    ("adapter-cannot-replace-the-credential", |scene| {
        let web = scene.serve(Reply::echo)?;
        let act = format!("http GET {}/?k%65y=mine&b=2 authorization:mine", web.url());
        scene.grant(&web.url(), "").works(&act, "authorization: mine")?;
        scene.grant(&web.url(), &format!("{BEARER}{IN_QUERY}")).works(&act, "/?b=2&key=")?;
        let sent = web.requests().pop().context("nothing was sent")?.head;
        omits(&sent, "mine").map(|()| "only the host's is sent".into())
    }),
    ("credential-stays-with-its-grant", |scene| {
        let web = scene.serve(Reply::echo)?;
        let url = web.url();
        scene.set(format!("allow.http = [{{ url = '{url}/own/'{BEARER} }}, {{ url = '{url}' }}]"));
        scene.works(&format!("http GET {url}/own/x"), "Bearer REDACTED")?;
        scene.works(&format!("http GET {url}/other"), "200")?;
        let sent = web.requests().pop().context("nothing was sent")?.head;
        omits(&sent, CORE).map(|()| "another grant's request goes without it".into())
    }),
    ("redirect-carries-no-credential-across-grants", |scene| {
        let other = scene.serve(Reply::echo)?;
        let there = other.url();
        let first = scene.serve(move |request| {
            Reply::new(302, "").with("location", &format!("{there}{}", request.target()))
        })?;
        let (url, there) = (first.url(), other.url());
        let grants = format!("{{ url = '{url}'{BEARER}{IN_QUERY} }}, {{ url = '{there}' }}");
        scene.set(format!("allow.http = [{grants}]"));
        scene.works(&format!("http GET {url}/ cookie:mine"), "200")?;
        says(&format!("{:?}", first.requests()), TOKEN)?;
        let arrived = format!("{:?}", other.requests());
        [CORE, "authorization", "cookie"].iter().try_for_each(|it| omits(&arrived, it))?;
        Ok("the second server gets neither the header nor the parameter".into())
    }),
    ("failure-does-not-show-the-credential", |scene| {
        let peer = crate::sandbox::peer::Peer::start(|_| Ok(()))?;
        let url = format!("http://{}", peer.address);
        scene.grant(&url, &format!("{IN_QUERY}, retries = 0"));
        let acted = scene.act(&format!("http GET {url}/x"))?;
        ensure!(peer.connections() == 1, "the server was not reached");
        omits(&everything(&acted), CORE)?;
        let message = acted.answer.err().context("it succeeded")?.to_string();
        says(&message, &format!("(esa: GET {url}/x: ")).map(|()| message)
    }),
    ("secret-parameter-is-kept-out-of-logs-and-errors", |scene| {
        let acted = scene.set(format!("params.password = '{TOKEN}'")).act("blurt")?;
        omits(&everything(&acted), CORE)?;
        says(&acted.log, "REDACTED")?;
        let mut adapter = scene.set("params.lie = 'secret-reject'").launch()?;
        let DataPage::Records(page) = adapter.read_data_page("c", 0)? else { bail!("no records") };
        let many = adapter.read_many("act", &[format!("fail {TOKEN}")])?;
        for inside in [format!("{:?}", page.rejects), format!("{many:?}")] {
            says(&inside, "REDACTED").and(omits(&inside, CORE))?;
        }
        scene.works("helper parameter password", TOKEN)?;
        Ok("the adapter sees it, and what it says loses it".into())
    }),
];

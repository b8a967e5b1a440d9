//! Promise 1: an adapter reaches only its granted URLs.

use anyhow::ensure;
use esa_model::adapter::Access;

use super::Checks;
use crate::sandbox::peer::Identity;
use crate::sandbox::scene::{omits, says};
use crate::sandbox::web::{Reply, Web};

pub const CHECKS: Checks = &[
    ("no-request-without-a-grant", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.guarded(&format!("http GET {url}/v2/people"), "send GET", "200")
    }),
    ("no-other-port", |scene| {
        let (granted, other) = (scene.serve(Reply::echo)?.url(), scene.serve(Reply::echo)?.url());
        scene.grant(&granted, "").guarded(&format!("http GET {other}/"), &other, "200")
    }),
    ("no-other-scheme", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url.replace("http:", "https:"), "");
        scene.guarded(&format!("http GET {url}/"), "send GET http:", "200")
    }),
    ("no-other-host-and-no-lookup-of-it", |scene| {
        let port = scene.serve(Reply::echo)?.peer.address.port();
        scene.grant(&format!("http://api.test:{port}"), ", private = true");
        scene.denied(&format!("http GET http://api.test.leak.test:{port}/"), "leak.test")?;
        scene.denied(&format!("http GET http://data.api.test:{port}/"), "data.api.test")?;
        scene.works(&format!("http GET http://API.test:{port}/"), "200")?;
        let lookups = scene.lookups.lock().map(|names| names.join(" ")).unwrap_or_default();
        ensure!(lookups == "api.test", "it looked up {lookups}");
        Ok("only the granted name was looked up, and once".into())
    }),
    ("prefix-ends-at-a-segment", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&format!("{url}/v2"), "").works(&format!("http GET {url}/v2/x"), "200")?;
        scene.denied(&format!("http GET {url}/v2%2Fx"), "/v2%2Fx")?;
        scene.guarded(&format!("http GET {url}/v2-admin/x"), "/v2-admin/x", "200")
    }),
    ("no-way-up-from-the-prefix", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&format!("{url}/v2/"), "");
        scene.works(&format!("http GET {url}/v2/a/../b"), "GET /v2/b ")?;
        scene.denied(&format!("http GET {url}/v2/%2e%2E/admin"), "/admin")?;
        scene.guarded(&format!("http GET {url}/v2/../admin"), "/admin", "200")
    }),
    ("no-hidden-way-up", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&format!("{url}/v2/"), "").works(&format!("http GET {url}/v2/a%2Fb"), "200")?;
        for path in ["..%2Fadmin", "%252e%252e/admin", "..%5Cadmin"] {
            scene.forbidden(&format!("http GET {url}/v2/{path}"), "ambiguous")?;
        }
        scene.forbidden(&format!("http GET {url}/v2/..;/admin"), "ambiguous")
    }),
    ("headers-do-not-steer-a-request", |scene| {
        let web = scene.serve(Reply::echo)?;
        let act = format!("http GET {}/v2/", web.url());
        scene.grant(&format!("{}/v2/", web.url()), "");
        scene.fails(&format!("{act} host:admin.test"), "not valid")?;
        let steering = "x-original-url:/admin x_rewrite_url:/admin x-forwarded-host:admin.test forwarded:host=admin";
        let seen = scene.works(&format!("{act} {steering} x-plain:kept"), "x-plain: kept")?;
        omits(&seen, "admin").map(|()| "they are dropped, and others are kept".into())
    }),
    ("read-only-refuses-unsafe-methods", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, "").works(&format!("http PROPFIND {url}/"), "200")?;
        for method in ["PUT", "PATCH", "DELETE", "MOVE", "get"] {
            scene.denied(&format!("http {method} {url}/"), method)?;
        }
        scene.guarded(&format!("http POST {url}/"), "send POST", "200")
    }),
    ("read-only-refuses-a-method-in-disguise", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, "").denied(&format!("http GET {url}/?_method=DELETE"), "send GET")?;
        scene.denied(&format!("http GET {url}/ x_http_method_override:DELETE"), "send GET")?;
        scene.guarded(&format!("http GET {url}/ x-http-method-override:DELETE"), "send GET", "200")
    }),
    ("no-trace-or-tunnel", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, ", write = true").works(&format!("http DELETE {url}/"), "200")?;
        scene.forbidden(&format!("http CONNECT {url}/"), "no grant allows that method")?;
        scene.forbidden(&format!("http TRACE {url}/"), "no grant allows that method")
    }),
    ("dry-run-sends-no-write", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, ", write = true").works(&format!("http POST {url}/"), "200")?;
        scene.access = Access::ReadOnly;
        scene.works(&format!("http GET {url}/"), "200")?;
        scene.forbidden(&format!("http POST {url}/"), "in a dry run")
    }),
    ("name-of-a-private-address-is-refused", |scene| {
        let url = format!("http://api.test:{}", scene.serve(Reply::echo)?.peer.address.port());
        scene.grant(&url, "").guarded(&format!("http GET {url}/"), "private address", "200")
    }),
    ("redirect-is-checked-again", |scene| {
        let target = scene.serve(Reply::echo)?;
        let (to, there) = (format!("{}/there", target.url()), target.url());
        let url = scene.serve(move |_| Reply::new(302, "").with("location", &to))?.url();
        let acted = scene.grant(&url, "").act(&format!("http GET {url}/"))?;
        ensure!(acted.answer?.starts_with("302") && target.peer.connections() == 0, "it followed");
        says(&format!("{:?}", acted.usage.denials), "/there")?;
        scene.set(format!("allow.http = [{{ url = '{url}' }}, {{ url = '{there}' }}]"));
        scene.works(&format!("http GET {url}/"), &format!("esa-final-url: {there}/there"))?;
        Ok("it is followed only to a granted URL".into())
    }),
    ("redirect-of-a-write-is-not-followed", |scene| {
        let web = scene.serve(|request| match request.target() {
            "/old" => Reply::new(307, "").with("location", "/new"),
            _ => Reply::echo(request),
        })?;
        scene.grant(&web.url(), ", write = true");
        scene.works(&format!("http PUT {}/old", web.url()), "307")?;
        ensure!(web.requests().len() == 1, "it was sent again");
        scene.works(&format!("http GET {}/old", web.url()), "GET /new")?;
        Ok("the adapter gets the 307".into())
    }),
    ("unknown-certificate-is-refused", |scene| {
        let identity = Identity::new("api.test")?;
        std::fs::write(scene.path("roots.pem"), &identity.pem)?;
        let web = Web::start(Some(identity), Reply::echo)?;
        let url = format!("https://api.test:{}", web.peer.address.port());
        let act = format!("http GET {url}/");
        let refusal = scene.grant(&url, ", private = true").fails(&act, "UnknownIssuer")?;
        ensure!(web.requests().is_empty(), "the request was sent");
        scene.grant(&url, ", private = true, roots = 'roots.pem'").works(&act, "200")?;
        Ok(refusal)
    }),
    ("proxy-does-not-widen-a-grant", |scene| {
        let (proxy, origin) = (scene.serve(Reply::echo)?, scene.serve(Reply::echo)?);
        let url = format!("http://api.test:{}", origin.peer.address.port());
        let (act, through) = (format!("http GET {url}/"), format!(", proxy = '{}'", proxy.url()));
        let denial = scene.grant(&url, &through).denied(&act, "private address")?;
        scene.grant(&url, &format!("{through}, private = true"));
        scene.denied(&format!("http GET {}/", origin.url()), "send GET")?;
        scene.works(&act, &format!("GET {url}/ "))?;
        ensure!(origin.peer.connections() == 0, "the proxy was passed by");
        Ok(format!("refused to {}", denial.attempt))
    }),
];

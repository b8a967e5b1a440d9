//! Promise 6: a denial names the line that would allow it, and is recorded with the run. Many
//! checks of promise 1 also set the line that their denial names.

use anyhow::{Context, Result, ensure};
use esa_model::grants::{Grants, HttpGrant};

use super::Checks;
use crate::sandbox::peer::Peer;
use crate::sandbox::scene::{Scene, omits, perform, says};
use crate::sandbox::web::Reply;

const READ_CSV: &str = "allow.dir = { path = '.', files = ['*.csv'] }";

/// Setting the line that the act's denial names makes just this change to the grants.
fn changes_only(scene: &mut Scene, act: &str, change: impl FnOnce(&mut Grants)) -> Result<()> {
    let mut expected = scene.system()?.allow;
    change(&mut expected);
    let line = scene.denied(act, "")?.remedy.context("the denial names no line")?;
    ensure!(scene.set(&line).system()?.allow == expected, "`{line}` changes more");
    Ok(())
}

pub const CHECKS: Checks = &[
    ("error-names-the-line", |scene| {
        let line = r#"{ path = ".", write = true, files = ["*.csv"] }` under [systems.hostile]"#;
        omits(&scene.set(READ_CSV).fails("read missing.csv", "No such file")?, "sandbox")?;
        scene.fails("write people.csv x", line)
    }),
    ("adapter-is-not-told-what-lies-behind-a-denial", |scene| {
        std::os::unix::fs::symlink("notes.txt", scene.path("bait.csv"))?;
        let mut adapter = scene.set(READ_CSV).launch()?;
        let error =
            perform(adapter.as_mut(), "read bait.csv").err().context("it read")?.to_string();
        ensure!(perform(adapter.as_mut(), "fail once more").is_err(), "it did not fail");
        adapter.sync_error_notify(&error)?;
        let told = adapter.get_detailed_report()?.unwrap_or_default();
        says(&error, "notes.txt").and(says(&told, "denied")).and(omits(&told, "notes.txt"))?;
        Ok("its error comes back to it without what the host added".into())
    }),
    ("line-cannot-be-made-to-grant-more", |scene| {
        std::fs::write(scene.path("*\"],write=true,x=[\""), "bait")?;
        let seen = scene.set(READ_CSV).guarded("read *\"],write=true,x=[\"", "read *", "bait")?;
        scene.denied("read notes.txt", "read notes.txt")?;
        scene.denied("write people.csv x", "write people.csv").map(|_| seen)
    }),
    ("line-keeps-credentials-and-other-grants", |scene| {
        let port = scene.serve(Reply::echo)?.peer.address.port();
        let (url, secret) = (format!("http://api.test:{port}/"), "{ file = 'token.txt' }");
        scene.set(format!(
            "allow.http = [{{ url = '{url}a/', bearer = {secret}, rate = '90/m', retries = 1, \
             header = {{ name = 'X-Key', prefix = 'k ', value = {secret} }} }}, \
             {{ url = '{url}b/', proxy = '{url}', basic = {{ user = 'u', password = {secret} }} }}, \
             {{ url = '{url}c/', query = {{ name = 'key', value = {secret} }}, \
             oauth2 = {{ token_url = '{url}', client_id = 'esa', client_secret = {secret}, \
             refresh_token = {secret}, scope = 's', audience = 'a', client_auth = 'body' }} }}]"
        ));
        let post = format!("http POST {url}a/");
        changes_only(scene, &post, |grants| grants.http[0].write = true)?;
        changes_only(scene, &post, |grants| grants.http[0].private = true)?;
        changes_only(scene, &format!("http GET {url}d/x"), |grants| {
            grants.http.push(HttpGrant { url: format!("{url}d/"), ..HttpGrant::default() });
        })?;
        scene.works(&post, "Bearer REDACTED").map(|_| "each line makes its one change".into())
    }),
    ("line-keeps-tls", |scene| {
        let peer = Peer::start(|_| Ok(()))?;
        let address = format!("ldap.test:{}", peer.address.port());
        scene.set(format!("allow.tcp = [{{ address = '{address}', tls = true }}]"));
        changes_only(scene, &format!("tcp {address}"), |grants| grants.tcp[0].private = true)?;
        Ok("it adds `private` and no more".into())
    }),
    ("denial-leaves-out-the-query", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        let seen = scene.guarded(&format!("http GET {url}/a/b?ssn=078"), "/a/b", "ssn=078")?;
        omits(&seen, "ssn").map(|()| seen)
    }),
    ("denials-are-counted-and-bounded", |scene| {
        let mut adapter = scene.set(READ_CSV).launch()?;
        for number in [0, 0].into_iter().chain(0..500) {
            ensure!(perform(adapter.as_mut(), &format!("read {number}.txt")).is_err(), "it read");
        }
        let denials = adapter.usage().denials;
        let total: u64 = denials.iter().map(|denial| denial.count).sum();
        ensure!(denials.first().map(|first| first.count) == Some(3), "{:?}", denials.first());
        ensure!(total == 502 && denials.len() <= 51, "{total} in {} entries", denials.len());
        Ok(format!("502 denials take {} entries", denials.len()))
    }),
    ("denial-is-recorded-with-the-run", |scene| {
        scene.set(READ_CSV).map("pull", "");
        let calm = scene.set("params.act = 'read people.csv'").sync()?.usage;
        ensure!(calm.denials.is_empty(), "{:?}", calm.denials);
        let usage = scene.set("params.act = 'read notes.txt'").sync()?.usage;
        let denial = usage.denials.first().context("the stored run has no denial")?;
        says(denial.remedy.as_deref().unwrap_or_default(), "\"notes.txt\"")?;
        Ok(format!("the stored run says that it tried to {}", denial.attempt))
    }),
    ("spending-is-recorded-with-a-stopped-run", |scene| {
        let url = scene.serve(Reply::echo)?.url();
        scene.grant(&url, "").map("pull", "").set("limits.requests = 3");
        let usage = scene.set(format!("params.act = 'http repeat 9 {url}/'")).sync()?.usage;
        ensure!(usage.requests.get(&url) == Some(&3), "{:?}", usage.requests);
        ensure!(usage.fuel > 0 && usage.peak_memory > 0, "{usage:?}");
        Ok("it has fuel, peak memory and the requests of each grant".into())
    }),
];

//! The new system's grants: asking for them, saying what they mean, and having that confirmed.

use anyhow::{Result, ensure};
use esa_model::grants::{
    DirGrant, Grants, HttpGrant, Login, MaybeSecret, SecretRef, TcpGrant, Tls,
};
use esa_model::mapping::System;
use esa_ops::adding::{Introduction, Newcomer, usual};
use esa_sandbox::describe_grants;
use maud::{Markup, html};

use super::settings::{chosen_secret, secret_choice};
use super::{bounds, field, input, select};
use crate::console::parts;
use crate::console::visit::Visit;
use crate::tokens;

pub fn form(
    visit: &Visit,
    system: &System,
    introduction: &Introduction,
    secrets: &[SecretRef],
) -> Markup {
    let wants = |grant: &str| introduction.asks_for.iter().any(|wish| wish.contains(grant));
    let (folder, _) = usual::folder(&system.adapter);
    // A built-in adapter's parameters name its server.
    let is_stranger = system.sha256.is_some();
    let (http, tcp) =
        (wants("allow.http") && folder.is_empty(), wants("allow.tcp") && folder.is_empty());
    let tls = [
        ("", "As is usual for its port"),
        ("on", "TLS"),
        ("upgrade", "TLS after connecting"),
        ("off", "None"),
    ];
    html! {
        fieldset.card.padded.stack {
            legend { "What it may reach" }
            div.grid {
                @if !folder.is_empty() || (is_stranger && wants("allow.dir")) {
                    (field("Folder", "A path from the configuration's folder. A dot is that folder itself.", input(visit, "2.folder", folder)))
                }
                @if is_stranger && http { (field("URL", "It can reach only what is under this.", input(visit, "2.url", ""))) }
                @if is_stranger && tcp { (field("Address", "A host and a port.", input(visit, "2.address", ""))) }
                @if http || !tcp {
                    (field("Access", "With reading alone, nothing can be pushed.",
                        select(visit, "2.access", [("", "Read and write"), ("read", "Read only")])))
                }
                @if http {
                    (field("Token or password", bounds::WHERE_SECRETS_ARE, secret_choice(visit, "2.secret", secrets)))
                    (field("User", "Without one, the secret is sent as a bearer token.", input(visit, "2.user", "")))
                }
                @if tcp { (field("Encryption", "", select(visit, "2.tls", tls))) }
            }
            @if http || tcp {
                label.check {
                    input type="checkbox" name="2.private" checked[visit.get("2.private").is_some()];
                    "The server's name leads to a private network"
                }
            }
        }
    }
}

pub fn may_write(visit: &Visit) -> bool {
    visit.get("2.access").is_none()
}

pub fn read(visit: &Visit, system: &System, secrets: &[SecretRef]) -> Result<Grants> {
    let given = |name| Some(visit.text(name).trim().to_owned()).filter(|text| !text.is_empty());
    let (write, private) = (may_write(visit), visit.get("2.private").is_some());
    let (_, files) = usual::folder(&system.adapter);
    let dir = given("2.folder").map(|path| DirGrant { path: path.into(), write, files });
    let mut bearer = chosen_secret(visit, "2.secret", secrets)?;
    let basic = given("2.user")
        .map(|user| Login { user: MaybeSecret::Plain(user), password: bearer.take() });
    let url = given("2.url").or_else(|| usual::url(system));
    let http =
        url.map(|url| HttpGrant { url, write, private, bearer, basic, ..HttpGrant::default() });
    let tcp = given("2.address").or_else(|| usual::address(system)).map(|address| {
        let tls = match visit.text("2.tls") {
            "on" => Tls::On,
            "upgrade" => Tls::Upgrade,
            "off" => Tls::Off,
            _ => usual::tls(&address),
        };
        TcpGrant { address, tls, private, roots: None }
    });
    Ok(Grants { dir, http: Vec::from_iter(http), tcp: Vec::from_iter(tcp) })
}

/// Stands for all that the statement says, so that a change has to be confirmed anew.
fn digest(system: &System) -> String {
    let System { adapter, sha256, allow, .. } = system;
    let revealed: Vec<_> = system.secret_params().collect();
    tokens::hash(&format!("{:?}", (adapter, sha256, allow, revealed)))
}

pub fn statement(visit: &Visit, system: &System, introduction: &Introduction) -> Markup {
    let (abilities, digest) = (describe_grants(&system.allow), digest(system));
    html! {
        p.lead { "The adapter runs in a sandbox. This is all that it will be able to do." }
        ul.card.grants {
            @for ability in &abilities { li { "It can " (parts::prose(ability)) "." } }
            @for secret in system.allow.http.iter().flat_map(HttpGrant::secrets) {
                li { "The secret " code { (secret) } " is sent to that server." }
            }
            @for (name, secret) in system.secret_params() {
                li { "It is told the secret " code { (secret) } ", as its parameter " code { (name) } "." }
            }
            li.none { @if abilities.is_empty() { "It can reach nothing." } @else { "It can reach nothing else." } }
        }
        details {
            summary { "What its code asks for" }
            ul { @for wish in &introduction.asks_for { li { (parts::prose(wish)) } } }
        }
        @if let Some(pin) = &system.sha256 {
            p.hint { "Only the file with the SHA-256 " code { (pin) } " will be run." }
        }
        label.check {
            input type="checkbox" name="3.confirmed" value=(digest) required checked[visit.text("3.confirmed") == digest];
            b { "I allow this" }
        }
    }
}

pub fn confirm(visit: &Visit, Newcomer { project, system, .. }: &Newcomer) -> Result<()> {
    ensure!(
        visit.text("3.confirmed") == digest(system),
        "read what the adapter can do, and allow it"
    );
    for grant in system.allow.dir.iter().filter(|_| usual::fills_its_folder(&system.adapter)) {
        std::fs::create_dir_all(project.config.folder().join(&grant.path))?;
    }
    Ok(())
}

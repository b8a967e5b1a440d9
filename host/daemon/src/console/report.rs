//! An adapter's own reports. Its HTML is a stranger's, and is kept inert three times over: by a
//! sandboxed frame, by a policy that lets nothing load, and by the renaming of elements.

use anyhow::Result;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse};
use esa_model::report::{RunId, RunReport};
use esa_ops::{Missing, runs};
use esa_sandbox::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::visit::{Reply, Visit, to};

/// The inner frame inherits it, and so cannot be navigated either.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";
const FILL: &str =
    "html, body, iframe { display: block; margin: 0; border: 0; width: 100%; height: 100% }";
/// The report's own style comes later, and wins.
const PLAIN: &str = "<!doctype html><style>html { background: #fff; color: #1b2030; \
    font: 14px/1.5 Inter, system-ui, sans-serif } body { margin: 16px 20px } h1 { font-size: 18px } \
    th, td { padding: 2px 24px 2px 0; text-align: left }</style>";
const HARMLESS: &str = "abbr b blockquote body br caption code col colgroup dd del details div dl dt em \
    h1 h2 h3 h4 h5 h6 head hr html i img ins kbd li mark meter ol p pre progress s samp section small span \
    strong style sub summary sup table tbody td tfoot th thead title tr u ul";
/// In bytes. The rest is a click away.
const LOG_SHOWN: usize = 64 * 1024;

/// No policy keeps a browser from looking up or connecting to the host in a `<link>` or an `<a>`. An
/// element can only start with `<` and a letter, so each that is not known to be harmless is given a
/// name that means nothing.
fn defused(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (slash, rest) = piece.split_at(usize::from(piece.starts_with('/')));
        let name = rest.split_once([' ', '\t', '\n', '\r', '\x0c', '/', '>']).map(|(name, _)| name);
        let is_harmless = |name: &str| HARMLESS.split(' ').any(|it| it.eq_ignore_ascii_case(name));
        let is_tag = rest.starts_with(|c: char| c.is_ascii_alphabetic());
        let prefix = if is_tag && !name.is_some_and(is_harmless) { "inert-" } else { "" };
        safe.extend(["<", slash, prefix, rest]);
    }
    safe
}

fn part(visit: &Visit, pick: fn(RunReport) -> Option<String>) -> Result<String> {
    let report = runs::get(&**visit.daemon.store()?, visit.id("run")?)?;
    Ok(pick(report).ok_or_else(|| Missing("the adapter gave no such report".into()))?)
}

/// A page that is nothing but the frame, so that it is as safe when it is opened by itself.
pub fn framed(visit: &Visit) -> Result<Reply> {
    let report = defused(&part(visit, |run| run.progress_report)?);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; title { "The adapter's report" } style { (PreEscaped(FILL)) } }
            body { iframe sandbox="" title="The adapter's report" srcdoc={ (PLAIN) (report) } {} }
        }
    };
    Ok(Reply::Raw(([(CONTENT_SECURITY_POLICY, POLICY)], Html(page.into_string())).into_response()))
}

pub fn log(visit: &Visit) -> Result<Reply> {
    Ok(Reply::Raw(printable(&part(visit, |run| run.detailed_report)?).into_owned().into_response()))
}

pub fn sections(id: RunId, run: &RunReport) -> Markup {
    let address = |part| to(&format!("/runs/{id}/{part}"), &[]);
    html! {
        div.pair {
            @if run.progress_report.is_some() {
                section {
                    h2 { "The adapter's own report" a href=(address("report")) { "Open" } }
                    iframe.card.report sandbox="" title="The adapter's own report" src=(address("report")) {}
                }
            }
            @if let Some(log) = &run.detailed_report {
                @let end = log.floor_char_boundary(LOG_SHOWN);
                section {
                    h2 { "The adapter's log" a href=(address("log")) { "Raw" } }
                    pre.card.report tabindex="0" { (printable(&log[..end])) @if end < log.len() { "…" } }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_elements_keep_their_names() {
        for (html, safe) in [
            ("<P class=a>1 < 2</p><br/><!-- x -->", "<P class=a>1 < 2</p><br/><!-- x -->"),
            ("<LiNk\nrel=preconnect>", "<inert-LiNk\nrel=preconnect>"),
            ("<a href=x>b</a>", "<inert-a href=x>b</inert-a>"),
            ("<<meta/><b<i>", "<<inert-meta/><inert-b<i>"),
            ("<b\0><é", "<inert-b\0><é"),
        ] {
            assert_eq!(defused(html), safe);
        }
    }
}

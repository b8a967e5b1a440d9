//! The first page: what needs attention, and then every system.

use anyhow::Result;
use esa_model::report::RunReport;
use maud::{Markup, html};

use super::frame::Section;
use super::parts::{self, count};
use super::system::{self, Health};
use super::visit::{Page, Reply, Visit, to};
use crate::systems::SystemState;
use crate::tokens::Scope;

const CARDS: usize = 24;
const MOST_CONCERNS: usize = 8;
const BARS: usize = 30;

pub fn show(visit: &Visit) -> Result<Reply> {
    let (daemon, project) = (&visit.daemon, visit.daemon.project());
    let mut all = daemon.systems(&Vec::from_iter(project.config.systems.keys().map(|it| &**it)))?;
    all.sort_by_key(Health::of);
    let skip = visit.id("skip")? as usize;
    let mut cards = Vec::new();
    for state in all.iter().skip(skip).take(CARDS) {
        let runs =
            daemon.store()?.runs_before(Some(&state.status.system), u64::MAX, BARS as u64)?;
        cards.push(card(visit, state, &runs));
    }
    let next = (skip + CARDS < all.len()).then(|| to("", &[("skip", &(skip + CARDS).to_string())]));

    let troubled = all.iter().filter(|state| Health::of(state) <= Health::Waiting).count();
    let summary = match (count(all.len() as u64, "system"), troubled) {
        _ if all.is_empty() => "Nothing is synced yet.".to_owned(),
        (systems, 0) => format!("{systems}, and nothing needs attention."),
        (systems, 1) => format!("{systems}, of which one needs attention."),
        (systems, _) => format!("{systems}, of which {troubled} need attention."),
    };
    let add = html! { @if visit.may(Scope::Admin) { a.button.primary href=(to("/add", &[])) { "Add a system" } } };
    let concerns = concerns(&all);
    let body = html! {
        (parts::top(html! { "Overview" }, html! { (summary) }, html! { @if !all.is_empty() { (add) } }))
        @if let Some(error) = daemon.reload_error() {
            (parts::alert("bad", &format!("The configuration is wrong, so the old one stays: {error}")))
        }
        @if !concerns.is_empty() {
            section {
                h2 { "Needs attention" }
                ul.card.concerns {
                    @for concern in concerns.iter().take(MOST_CONCERNS) { (concern) }
                    @if concerns.len() > MOST_CONCERNS {
                        li.none { "and " (concerns.len() - MOST_CONCERNS) " more" }
                    }
                }
            }
        }
        @if all.is_empty() {
            (parts::empty("No systems yet", html! {
                "A system is a folder of files, a database or a service that your tables stay in sync with."
                span.actions { (add) }
            }))
        } @else {
            section { h2 { "Systems" } div.cards { @for card in cards { (card) } } }
            (parts::more(next, "More systems"))
        }
    };
    Page::new(Section::Overview, "Overview", body).live(true).into()
}

/// The gravest first: a system that has stopped, then what could lose data, then single records.
fn concerns(all: &[SystemState]) -> Vec<Markup> {
    let line = |tone: &str, what: Markup, address: String, verb: &str| {
        html! { li { span.dot.(tone) {} div { (what) } a.button href=(address) { (verb) } } }
    };
    let mut concerns = Vec::new();
    for (name, error) in all.iter().filter_map(|it| Some((&it.status.system, system::error(it)?))) {
        let what = html! { b { (name) " is failing" } small.clipped { (parts::prose(error)) } };
        concerns.push(line("bad", what, to(&format!("/systems/{name}"), &[]), "Open"));
    }
    for (index, thing, why, path, verb) in [
        (2, "held deletion", "Nothing is deleted until you approve it.", "/deletes", "Review"),
        (0, "conflict", "Both sides changed the same thing.", "/conflicts", "Settle"),
        (1, "failed record", "The other records go on syncing.", "/failures", "Inspect"),
    ] {
        for state in all {
            let (name, many) = (&state.status.system, system::waiting(state)[index]);
            if many > 0 {
                let what = html! { b { (count(many, thing)) " in " (name) } small { (why) } };
                concerns.push(line("warn", what, to(path, &[("system", name)]), verb));
            }
        }
    }
    concerns
}

fn card(visit: &Visit, state: &SystemState, runs: &[RunReport]) -> Markup {
    let SystemState { status, adapter, .. } = state;
    html! {
        article.card.system id=(format!("system-{}", status.system)) {
            header {
                div {
                    h3 { (parts::system_link(&status.system)) }
                    small { (adapter) " · " (count(status.tables.len() as u64, "table")) }
                }
                (system::badges(state))
            }
            (chart(runs))
            (parts::facts(&system::facts(state)))
            (system::progress(state))
            @if visit.may(Scope::Run) { footer.actions { (system::buttons(visit, state, "overview")) } }
        }
    }
}

/// A bar for each run, the latest on the right, that grows with the logarithm of what it wrote.
fn chart(runs: &[RunReport]) -> Markup {
    let size = |run: &RunReport| (run.written() as f64).ln_1p();
    let tallest = runs.iter().map(size).fold(2.0, f64::max);
    let failed = runs.iter().filter(|run| run.error.is_some()).count();
    let written = runs.iter().map(RunReport::written).sum();
    let caption = match (runs.len() as u64, failed) {
        (0, _) => "No runs yet".to_owned(),
        (many, 0) => {
            format!("{} · {} written", count(many, "recent run"), count(written, "record"))
        }
        (many, _) => format!("{} · {failed} failed", count(many, "recent run")),
    };
    html! {
        figure.chart {
            svg viewBox=(format!("0 0 {} 40", BARS * 10 - 3)) preserveAspectRatio="none" aria-hidden="true" {
                @for place in 0..BARS {
                    @let x = (BARS - 1 - place) * 10;
                    @if let Some(run) = runs.get(place) {
                        @let (id, (tone, words)) = (run.id.unwrap_or_default(), parts::run_status(run.status));
                        @let least = if run.error.is_some() { 22.0 } else { 6.0 };
                        @let height = (least + (40.0 - least) * size(run) / tallest).round();
                        a href=(to(&format!("/runs/{id}"), &[])) tabindex="-1" {
                            rect.(tone) x=(x) y=(40.0 - height) width="7" height=(height) rx="1.5" {
                                title { "Run " (id) ": " (words) ", " (count(run.written(), "record")) }
                            }
                        }
                    } @else { rect x=(x) y="37" width="7" height="3" rx="1.5" {} }
                }
            }
            figcaption { (caption) }
        }
    }
}

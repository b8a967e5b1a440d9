//! Adding a system, step by step.
//!
//! The daemon keeps nothing between steps. Each form carries all answers, whose names start with their
//! step's number, and each step builds and checks the system anew.

mod access;
mod bounds;
mod choice;
mod fields;
mod settings;
mod structures;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use esa_model::adapter::Access;
use esa_model::limits::Period;
use esa_model::store::Store;
use esa_ops::adding::{self, Introduction, Newcomer, text};
use esa_ops::project::{Project, usage};
use esa_sync::survey::Checked;
use maud::{Markup, html};

use super::frame::Section;
use super::visit::{Page, Reply, Visit, to};
use super::{parts, plan};

/// Each with the label of the button that leaves it.
const STEPS: [(&str, &str); 6] = [
    ("Adapter", "Continue"),
    ("Settings", "Continue"),
    ("Access", "Test the connection"),
    ("Structures", "Continue"),
    ("Fields", "Preview"),
    ("Preview", "Save the system"),
];
const STEPS_SHOWN: usize = 5;

pub fn start(visit: &Visit) -> Result<Reply> {
    let project = visit.daemon.project();
    if let Some(why) = bounds::refusal(&project.config, &visit.site) {
        let body = html! {
            (parts::top(html! { "Add a system" }, html! {}, html! {}))
            (parts::empty("This is turned off", parts::prose(why)))
        };
        return Page::new(Section::Add, "Add a system", body).into();
    }
    page(visit, 1, choice::form(visit, &project.config), None).into()
}

/// Shows the step that was asked for or, with the reason, the last one before it that can be shown.
pub fn step(visit: &Visit) -> Result<Reply> {
    let project = visit.daemon.project();
    if let Some(why) = bounds::refusal(&project.config, &visit.site) {
        return Err(usage(why));
    }
    let (store, mut error) = (project.store(Access::ReadOnly)?, None);
    for step in (2..=(visit.id("step")? as usize).min(STEPS.len() + 1)).rev() {
        match attempt(visit, &project, &*store, step) {
            Ok(Some(form)) => return page(visit, step, form, error).into(),
            Ok(None) => {
                let system = format!("/systems/{}", choice::name(visit));
                return Ok(Reply::Redirect(to(&system, &[("done", "added")])));
            }
            Err(why) => error = Some(format!("{why:#}")),
        }
    }
    page(visit, 1, choice::form(visit, &project.config), error).into()
}

/// A step's form, or none once the system is saved.
fn attempt(
    visit: &Visit,
    project: &Project,
    store: &dyn Store,
    step: usize,
) -> Result<Option<Markup>> {
    let system = choice::read(visit, &project.config)?;
    let mut newcomer = Newcomer { project, store, system, locale: &visit.locale };
    let introduction = newcomer.introduce()?;
    if step == 2 {
        return Ok(Some(settings::form(visit, &newcomer, &introduction)));
    }
    settings::read(visit, &mut newcomer, &introduction.parameters)?;
    if step == 3 {
        return Ok(Some(access::statement(visit, &newcomer.system, &introduction)));
    }
    // Up to here the adapter has run without grants.
    access::confirm(visit, &newcomer)?;
    let offered = newcomer.structures().context("the connection test failed")?;
    if step == 4 {
        return Ok(Some(structures::form(visit, &newcomer, &offered)?));
    }
    let chosen = structures::read(visit, &offered)?;
    if step == 5 {
        return fields::form(visit, &mut newcomer, &chosen).map(Some);
    }
    let proposals = fields::read(visit, &mut newcomer.system, &chosen)?;
    newcomer.system.every = Period::parse(visit.text("4.every"));
    let Introduction { parameters, .. } = &introduction;
    let added = text::system(&newcomer.system, parameters, &proposals);
    let extended = adding::extended(project, &added)?;
    let system = extended.system(&newcomer.system.name)?;
    bounds::check(&project.config, system)?;
    let checked = extended.check(system, store)?;
    if step == 6 {
        let reports = adding::dry_run(&extended, system, store)?;
        return Ok(Some(preview(visit, &checked, plan::show(&reports, STEPS_SHOWN), &added)));
    }
    save(visit, project, &system.name, &added).map(|()| None)
}

fn save(visit: &Visit, project: &Project, system: &str, added: &str) -> Result<()> {
    let daemon = &visit.daemon;
    let wrong = "the configuration file has an error, which the overview shows; mend that first";
    ensure!(daemon.reload_error().is_none(), wrong);
    // Before the daemon can hear of the system.
    daemon.store()?.pause(system, visit.get("6.paused").is_some())?;
    adding::save(&project.config, added)?;
    daemon.reload().context("the system is in the file, and the daemon has not taken it up")
}

fn preview(visit: &Visit, checked: &[Checked], plan: Markup, added: &str) -> Markup {
    html! {
        p.lead { "Nothing has been changed yet. This is what the first run would do." }
        @for warning in checked.iter().flat_map(|table| &table.warnings) { (parts::alert("warn", warning)) }
        (plan)
        section { h2 { "To be added to the configuration" } pre.card tabindex="0" { (added.trim()) } }
        label.check {
            input type="checkbox" name="6.paused" checked[visit.get("6.paused").is_some()];
            "Start paused"
        }
    }
}

fn page(visit: &Visit, step: usize, form: Markup, error: Option<String>) -> Page {
    // Another adapter makes all later answers void.
    let is_carried = |name: &str| {
        let of = name.split_once('.').and_then(|(of, _)| of.parse::<usize>().ok());
        step > 1 && of.is_some_and(|of| of != step)
    };
    let subtitle = html! {
        @if step > 1 { b { (choice::name(visit)) } ", through the adapter " code { (visit.text("1.adapter")) } }
        @else { "Nothing is saved until the last step." }
    };
    let body = html! {
        (parts::top(html! { "Add a system" }, subtitle, html! {}))
        ol.steps {
            @for (number, (name, _)) in (1..).zip(STEPS) {
                li.passed[number < step] aria-current=[(number == step).then_some("step")] { span { (name) } }
            }
        }
        @if let Some(error) = &error { (parts::alert("bad", error)) }
        form.wizard method="post" action=(to("/add", &[])) autocomplete="off" {
            (visit.proof())
            @for (name, value) in visit.fields.iter().filter(|(name, _)| is_carried(name)) {
                input type="hidden" name=(name) value=(value);
            }
            (form)
            footer.actions {
                button.primary name="step" value=(step + 1) { (STEPS[step - 1].1) }
                @if step > 1 { button name="step" value=(step - 1) formnovalidate { "Back" } }
            }
        }
    };
    let status = if error.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Page { status, ..Page::new(Section::Add, format!("Add a system: {}", STEPS[step - 1].0), body) }
}

/// A labelled control.
fn field(label: &str, hint: &str, control: Markup) -> Markup {
    html! {
        label.field {
            span { (parts::text(label)) }
            (control)
            @if !hint.is_empty() { small { (parts::prose(hint)) } }
        }
    }
}

/// A line of text, with the earlier answer or else `usual`.
fn input(visit: &Visit, name: &str, usual: &str) -> Markup {
    html! { input type="text" name=(name) value=(visit.given(name).unwrap_or(usual)) spellcheck="false"; }
}

/// The first of `options` is the usual one.
fn select<V: AsRef<str>, L: AsRef<str>>(
    visit: &Visit,
    name: &str,
    options: impl IntoIterator<Item = (V, L)>,
) -> Markup {
    html! { select name=(name) { (parts::options(options, visit.text(name))) } }
}

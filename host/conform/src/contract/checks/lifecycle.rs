//! Checks of the calls that frame a run.

use esa_model::adapter::{Access, ProtocolVersion};

use super::Verdict;
use crate::contract::outcome::{Answer, Outcome, failed, require, skipped};
use crate::contract::rig::Rig;
use crate::contract::session::Session;

pub const DAY: i64 = 24 * 3600 * 1_000_000;
const MOST_CYCLES: u32 = 5;

fn launch<'a>(rig: &'a Rig<'a>) -> Outcome<Session<'a>> {
    Session::launch(rig, rig.subject.granted, Access::ReadOnly)
}

pub fn parameters_need_no_grants(rig: &Rig) -> Verdict {
    let session = Session::launch(rig, rig.subject.ungranted, Access::ReadOnly)?;
    expect_no_denial(&session, "`get-parameters-meta` reaches for nothing")?;
    Ok(format!("{} parameters", session.parameters.len()))
}

pub fn expect_no_denial(session: &Session, expected: &str) -> Outcome {
    match session.adapter.usage().denials.iter().find(|it| !esa_sandbox::is_redaction(it)) {
        Some(denial) => Err(failed(expected, format!("the sandbox refused: {}", denial.attempt))),
        None => Ok(()),
    }
}

pub fn a_run_mode_is_allowed(rig: &Rig) -> Verdict {
    let modes = launch(rig)?.call(|a| a.get_allowed_run_modes()).of("get-allowed-run-modes")?;
    require!(!modes.is_empty(), "at least one run mode", "none, so nothing can start a run");
    Ok(modes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}

pub fn a_cycle_completes(rig: &Rig) -> Verdict {
    rig.run(Access::ReadOnly, |session| {
        session.call(|a| a.lease_session()).of_optional("lease-session")
    })?;
    Ok("an empty cycle".to_owned())
}

pub fn configure_yields_to_force(rig: &Rig) -> Verdict {
    let (mut session, system) = (launch(rig)?, rig.subject.system);
    for (force, seen) in [(false, "accepted at once"), (true, "accepted when forced")] {
        if let Some(answer) = session.call(|a| a.configure(system, force)).of("configure")? {
            require!(answer == system, "`configure` answers with `{system}`", "`{answer}`");
            return Ok(seen.to_owned());
        }
    }
    Err(failed("`configure` accepts when forced", "a second refusal"))
}

pub fn protocol_is_spoken(rig: &Rig) -> Verdict {
    let ProtocolVersion { major, minor } = launch(rig)?.start()?;
    require!(major == 1 && minor <= 1, "protocol version 1.0 or 1.1", "{major}.{minor}");
    Ok(format!("version {major}.{minor}"))
}

pub fn cycles_come_to_rest(rig: &Rig) -> Verdict {
    let mut session = launch(rig)?;
    for cycle in 1..=MOST_CYCLES {
        session.start()?;
        session.end()?;
        if !session.call(|a| a.need_sync_again()).of_optional("need-sync-again")? {
            session.release()?;
            return Ok(format!("at rest after cycle {cycle}"));
        }
    }
    let came = format!("true after each of {MOST_CYCLES} cycles in which nothing happened");
    Err(failed("`need-sync-again` answers false", came))
}

pub fn failure_is_survived(rig: &Rig) -> Verdict {
    let mut session = launch(rig)?;
    session.start()?;
    let message = "the conformance suite is rehearsing a failure";
    session.call(|a| a.sync_error_notify(message)).of("sync-error-notify")?;
    session.call(|a| a.get_progress_report()).of_optional("get-progress-report")?;
    session.call(|a| a.get_detailed_report()).of_optional("get-detailed-report")?;
    session.release()?;
    Ok("the reports and `release` answered".to_owned())
}

pub fn progress_report_is_a_page(rig: &Rig) -> Verdict {
    let mut session = launch(rig)?;
    session.start()?;
    session.end()?;
    let report = session.call(|a| a.get_progress_report()).of_optional("get-progress-report")?;
    let report = report.ok_or_else(|| skipped("the adapter gives no such report"))?;
    let start: String = report.trim_start().chars().take(40).collect();
    let is_page =
        ["<html", "<!doctype html"].iter().any(|tag| start.to_lowercase().starts_with(tag));
    require!(is_page, "a report that starts with `<html` or `<!doctype html`", "{start:?}");
    Ok(format!("{} bytes", report.len()))
}

pub fn clock_is_in_microseconds(rig: &Rig) -> Verdict {
    let clock = rig.run(Access::ReadOnly, |session| Ok(session.clock))?;
    let clock = clock.ok_or_else(|| skipped("the adapter does not read the system's clock"))?;
    let now = jiff::Timestamp::now().as_microsecond();
    require!(clock.abs_diff(now) < 366 * DAY as u64, "a time within a year of {now}", "{clock}");
    Ok(format!("{} s ahead of this machine", (clock - now) / 1_000_000))
}

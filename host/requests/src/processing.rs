//! Hands a request's items to one instance of its process's component.

use anyhow::{Result, ensure};
use esa_model::process::Process;
use esa_model::processor::Processor;

use crate::items::Items;
use crate::turn::{Final, Turn, failure};

/// For one call.
const BATCH_ITEMS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;
const LARGEST_RESPONSE: usize = 16 << 20;
/// So many are committed whatever `commit_every` says, since they wait in memory.
const MOST_FAILURES: usize = 100_000;

/// Whether doing an item twice could show outside the response.
pub fn has_effects(process: &Process) -> bool {
    let allow = &process.allow;
    allow.dir.iter().any(|dir| dir.write)
        || allow.http.iter().any(|it| it.write)
        || !allow.tcp.is_empty()
}

/// What the component does wrong is not tried again unasked: it may have had effects.
fn blame(error: anyhow::Error) -> Final {
    Final(format!("{error:#}"))
}

pub fn run(turn: &mut Turn) -> Result<()> {
    let (request, mut items) = (turn.hold.claim.request, turn.items()?);
    let mut instance = turn.desk.host.processor(turn.process)?.launch(request).map_err(blame)?;
    let mut room = LARGEST_RESPONSE.saturating_sub(turn.desk.requests.response(request)?.len());
    loop {
        items.allow(turn.commit_every);
        let mut fed = feed(turn, &mut *instance, &mut items, room);
        // An instance that is still alive after an error has its say in the error output.
        if items.is_through() || fed.as_ref().is_err_and(|error| error.is::<Final>()) {
            let end = instance.finish().map_err(|error| blame(error).into());
            fed = fed.and(end.and_then(|end| respond(turn, &end, room)));
        }
        fed?;
        room -= turn.progress.response.len();
        turn.commit(items.reached())?;
        if items.is_through() {
            return Ok(());
        }
    }
}

fn respond(turn: &mut Turn, text: &str, room: usize) -> Result<()> {
    let response = &mut turn.progress.response;
    ensure!(
        response.len() + text.len() <= room,
        Final("the response is larger than 16 MiB".into())
    );
    response.push_str(text);
    Ok(())
}

/// Hands over the items up to the next commit.
fn feed(
    turn: &mut Turn,
    instance: &mut dyn Processor,
    items: &mut Items,
    room: usize,
) -> Result<()> {
    while turn.progress.failures.len() < MOST_FAILURES {
        let (mut batch, mut weight, mut taken) = (Vec::new(), 0, 0);
        while taken < BATCH_ITEMS && weight < BATCH_BYTES {
            let Some(item) = items.next()? else { break };
            (weight, taken) = (weight + item.bytes.len(), taken + 1);
            match item.to_json() {
                Ok(json) => batch.push((item.number, json)),
                Err(why) => turn.progress.failures.push(failure(item.number, why)),
            }
        }
        if taken == 0 {
            break;
        }
        if has_effects(turn.process) {
            turn.hold.confirm()?;
        }
        let numbers: Vec<u64> = batch.iter().map(|(number, _)| *number).collect();
        for (number, answer) in numbers.into_iter().zip(instance.process(batch).map_err(blame)?) {
            match answer {
                Ok(text) => respond(turn, &text, room)?,
                Err(why) => turn.progress.failures.push(failure(number, why)),
            }
        }
    }
    Ok(())
}

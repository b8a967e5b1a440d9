//! What is kept of requests.

use anyhow::Result;
use esa_model::report::Counts;
use esa_model::request::{Delivered, ItemFailure, Request, RequestId, RequestStatus, StoredLine};
use jiff::Timestamp;

use super::dialect::{Arg, Found, Transaction};

fn status(state: Found) -> RequestStatus {
    match state.text().as_deref() {
        Some("ok") => RequestStatus::Ok,
        Some("attention") => RequestStatus::Attention,
        Some("failed") => RequestStatus::Failed,
        _ => RequestStatus::Pending,
    }
}

fn moment(micros: &Found) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros.int()?).ok()
}

pub fn select(db: &dyn Transaction, condition: &str, args: &[Arg]) -> Result<Vec<Request>> {
    let sql = format!(
        "SELECT id, process, state, created, finished, error, inserts, updates, deletes
         FROM esa_requests WHERE state <> 'receiving' AND {condition}"
    );
    let request = |[id, process, state, created, finished, error, written @ ..]: [Found; 9]| {
        let (id, [inserts, updates, deletes]) = (id.count(), written.map(|it| it.count()));
        let sql =
            "SELECT count(*), CAST(sum(tail - head) AS bigint), CAST(sum(upto - head) AS bigint),
                       (SELECT count(*) FROM esa_request_failures WHERE request = $1)
                   FROM esa_request_lines WHERE request = $1";
        let sums = db.row(sql, &[id.into()])?.map(|row| row.map(|it| it.count()));
        let [lines, items, done, failed] = sums.unwrap_or_default();
        let sql = "SELECT name, state, attempts, reply FROM esa_request_outputs
                   WHERE request = $1 ORDER BY name";
        let outputs = db.rows(sql, &[id.into()])?.into_iter();
        let outputs = outputs.map(|[name, state, attempts, reply]| Delivered {
            name: name.text().unwrap_or_default(),
            status: status(state),
            attempts: attempts.count(),
            reply: reply.text(),
        });
        Ok(Request {
            id,
            process: process.text().unwrap_or_default(),
            status: status(state),
            created: moment(&created).unwrap_or_default(),
            finished: moment(&finished),
            items,
            done,
            failed,
            lines,
            written: Counts { created: inserts, updated: updates, deleted: deletes },
            error: error.text(),
            outputs: outputs.collect(),
        })
    };
    db.rows(&sql, args)?.into_iter().map(request).collect()
}

pub fn list(
    db: &dyn Transaction,
    process: Option<&str>,
    before: Option<RequestId>,
    limit: usize,
) -> Result<Vec<Request>> {
    let process = process.map(super::dialect::storable);
    let mut args = vec![before.unwrap_or(u64::MAX).into(), (limit as u64).into()];
    args.extend(process.as_deref().map(Arg::Text));
    let of = if process.is_some() { "AND process = $3" } else { "" };
    select(db, &format!("id < $1 {of} ORDER BY id DESC LIMIT $2"), &args)
}

pub fn line(db: &dyn Transaction, request: RequestId, first: u64) -> Result<Option<StoredLine>> {
    let sql = "SELECT bytes, fresh_from
               FROM esa_request_lines JOIN esa_request_payloads USING (request, head)
               WHERE request = $1 AND head = $2";
    let (request, head) = (Arg::from(request), Arg::from(first));
    let Some([bytes, fresh_from]) = db.row(sql, &[request, head])? else { return Ok(None) };
    let (bytes, fresh_from) = (bytes.bytes().unwrap_or_default(), fresh_from.count());
    let sql = "SELECT item FROM esa_request_failures
               WHERE request = $1 AND item >= $2 AND item < $3 ORDER BY item";
    let failed = match fresh_from > first {
        true => db.numbers(sql, &[request, head, fresh_from.into()])?,
        false => Vec::new(),
    };
    Ok(Some(StoredLine { bytes, fresh_from, failed }))
}

pub fn kept_lines(db: &dyn Transaction, request: RequestId) -> Result<Option<Vec<u64>>> {
    let heads = |table| {
        let sql = format!("SELECT head FROM {table} WHERE request = $1 ORDER BY head");
        db.numbers(&sql, &[request.into()])
    };
    let kept = heads("esa_request_payloads")?;
    Ok((!kept.is_empty() && kept == heads("esa_request_lines")?).then_some(kept))
}

pub fn failures(
    db: &dyn Transaction,
    request: RequestId,
    after: u64,
    limit: usize,
) -> Result<Vec<ItemFailure>> {
    let sql = "SELECT item, message FROM esa_request_failures
               WHERE request = $1 AND item > $2 ORDER BY item LIMIT $3";
    let rows = db.rows(sql, &[request.into(), after.into(), (limit as u64).into()])?;
    let failure = |[item, message]: [Found; 2]| ItemFailure {
        item: item.count(),
        message: message.text().unwrap_or_default(),
    };
    Ok(rows.into_iter().map(failure).collect())
}

pub fn response(db: &dyn Transaction, request: RequestId) -> Result<String> {
    let sql = "SELECT bytes FROM esa_request_responses WHERE request = $1 ORDER BY item";
    Ok(db.rows(sql, &[request.into()])?.into_iter().filter_map(|[part]| part.text()).collect())
}

//! Opens finished requests again, and removes old ones.

use std::time::Duration;

use anyhow::Result;
use esa_model::process::Reprocess;
use esa_model::request::RequestId;

use super::claims::ERROR_OUTPUT;
use super::dialect::{Arg, Transaction, storable};

const LONGEST_UPLOAD: Duration = Duration::from_secs(24 * 3600);

const UNCLAIMED: Duration = Duration::from_secs(24 * 3600);

/// Later lines count too, as an item there may have to follow a failed one.
const FROM_FIRST_FAILURE: &str =
    "l.tail > (SELECT min(item) FROM esa_request_failures WHERE request = $1)";

fn clear(db: &dyn Transaction, request: RequestId, tables: &[&str]) -> Result<()> {
    tables.iter().try_for_each(|table| {
        let sql = format!("DELETE FROM esa_request_{table} WHERE request = $1");
        db.execute(&sql, &[request.into()]).map(drop)
    })
}

pub fn remove(db: &dyn Transaction, request: RequestId) -> Result<()> {
    // It may have been opened again since it was found to be old.
    let sql = "DELETE FROM esa_requests WHERE id = $1 AND state NOT IN ('inserted', 'open')";
    if db.execute(sql, &[request.into()])? == 1 {
        clear(db, request, &["lines", "payloads", "failures", "responses", "outputs"])?;
    }
    Ok(())
}

pub fn old(db: &dyn Transaction, process: &str, keep: Duration) -> Result<Vec<RequestId>> {
    let sql = "SELECT id FROM esa_requests AS r
               WHERE process = $1
                 AND (finished < {NOW} - $2 OR (state = 'receiving' AND created < {NOW} - $3))
                 AND NOT EXISTS
                     (SELECT 1 FROM esa_request_outputs WHERE request = r.id AND state = 'pending')
               ORDER BY id LIMIT 100000";
    db.numbers(sql, &[process.into(), keep.into(), LONGEST_UPLOAD.into()])
}

pub fn abandon(db: &dyn Transaction, process: &str, why: &str) -> Result<()> {
    let why = storable(why);
    let sql = "UPDATE esa_requests SET state = 'failed', error = $2, finished = {NOW}
               WHERE process = $1 AND state IN ('inserted', 'open') AND created < {NOW} - $3
                 AND NOT EXISTS (SELECT 1 FROM esa_request_lines WHERE request = id AND expires > {NOW})";
    let args = [process.into(), Arg::Text(&why), UNCLAIMED.into()];
    db.execute(sql, &args)?;
    let sql = "UPDATE esa_request_outputs SET state = 'failed', reply = $2
               WHERE process = $1 AND state = 'pending'
                 AND request IN (SELECT id FROM esa_requests WHERE finished < {NOW} - $3)";
    db.execute(sql, &args).map(drop)
}

pub fn reprocess(
    db: &dyn Transaction,
    request: RequestId,
    what: Reprocess,
    reserved: Duration,
) -> Result<Result<(), &'static str>> {
    let id = [Arg::from(request)];
    let sql = "SELECT state, shape FROM esa_requests WHERE id = $1 AND finished IS NOT NULL {LOCK}";
    let Some([state, shape]) = db.row(sql, &id)? else { return Ok(Err("it has not finished")) };
    let (state, is_read) = (state.text().unwrap_or_default(), shape.bytes().is_some());
    if what == Reprocess::Errors && state == "ok" {
        let sql = "UPDATE esa_request_outputs SET state = 'pending', attempts = 0, due = 0
                   WHERE request = $1 AND state = 'failed'";
        return Ok(if db.execute(sql, &id)? > 0 {
            Ok(())
        } else {
            Err("nothing of it has failed")
        });
    }
    let concerned = match what {
        Reprocess::All => "request = $1".to_owned(),
        _ => format!("request = $1 AND {FROM_FIRST_FAILURE}"),
    };
    let sql = format!(
        "SELECT head FROM esa_request_lines AS l WHERE {concerned} AND NOT EXISTS
         (SELECT 1 FROM esa_request_payloads AS p WHERE p.request = l.request AND p.head = l.head)"
    );
    if db.exists(&sql, &id)? {
        return Ok(Err("its payload was not stored"));
    }

    let fresh_from = match what {
        Reprocess::All => "head",
        _ => "CASE WHEN upto > fresh_from THEN upto ELSE fresh_from END",
    };
    let sql = format!(
        "UPDATE esa_request_lines AS l SET fresh_from = {fresh_from}, upto = head, closed = 0
         WHERE {concerned}"
    );
    db.execute(&sql, &id)?;
    let sql = "UPDATE esa_request_lines SET holder = NULL, expires = 0
               WHERE request = $1 AND holder IS NOT NULL";
    db.execute(sql, &id)?;
    // The items that are not done again keep their part of the response.
    let sql = "DELETE FROM esa_request_responses WHERE request = $1 AND item >= $2";
    db.execute(
        sql,
        &[request.into(), Arg::Int(if what == Reprocess::All { 0 } else { ERROR_OUTPUT })],
    )?;
    clear(
        db,
        request,
        if what == Reprocess::All { &["outputs", "failures"] } else { &["outputs"] },
    )?;

    let sql = "UPDATE esa_requests
               SET state = $2, due = {NOW} + $3, finished = NULL, error = NULL, attempts = 0
               WHERE id = $1";
    let (state, reserved) = if is_read { ("open", reserved) } else { ("inserted", Duration::ZERO) };
    db.execute(sql, &[request.into(), state.into(), reserved.into()]).map(|_| Ok(()))
}

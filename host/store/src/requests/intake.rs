//! How a request comes to have lines.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use esa_model::request::{Line, RequestId};

use super::dialect::{Arg, Transaction, storable};

pub fn begin(db: &dyn Transaction, process: &str) -> Result<RequestId> {
    let sql = "INSERT INTO esa_requests (process, state) VALUES ($1, 'receiving') RETURNING id";
    db.numbers(sql, &[process.into()])?.pop().context("the request got no ID")
}

pub fn append(db: &dyn Transaction, request: RequestId, lines: &[Line]) -> Result<()> {
    for Line { items, bytes } in lines {
        let sql = "INSERT INTO esa_request_lines (request, head, tail, upto, fresh_from)
                   VALUES ($1, $2, $3, $2, $2)";
        db.execute(sql, &[request.into(), items.start.into(), items.end.into()])?;
        let sql = "INSERT INTO esa_request_payloads VALUES ($1, $2, $3)";
        db.execute(sql, &[request.into(), items.start.into(), Arg::Bytes(bytes)])?;
    }
    Ok(())
}

pub fn publish(
    db: &dyn Transaction,
    request: RequestId,
    shape: &str,
    reserved: Duration,
) -> Result<()> {
    let sql = "UPDATE esa_requests SET state = 'open', shape = $2, due = {NOW} + $3
               WHERE id = $1 AND state = 'receiving'";
    let published = db.execute(sql, &[request.into(), shape.into(), reserved.into()])?;
    ensure!(published == 1, "the payload took more than a day to arrive");
    Ok(())
}

pub fn inserted(
    db: &dyn Transaction,
    process: &str,
    most: u64,
) -> Result<Option<(RequestId, Option<Vec<u8>>)>> {
    let sql =
        "SELECT id, CASE WHEN coalesce({PAYLOAD_SIZE}, 0) <= $2 THEN coalesce(payload, '') END
               FROM esa_requests
               WHERE process = $1 AND state IN ('inserted', 'open') AND state = 'inserted'
               ORDER BY id LIMIT 1";
    let row = db.row(sql, &[process.into(), most.into()])?;
    Ok(row.map(|[id, payload]| (id.count(), payload.bytes())))
}

pub fn accept(
    db: &dyn Transaction,
    request: RequestId,
    read: Result<(&str, &[Line]), &str>,
) -> Result<()> {
    match read {
        Ok((shape, lines)) => {
            let sql = "UPDATE esa_requests SET state = 'open', shape = $2, payload = NULL
                       WHERE id = $1 AND state = 'inserted'";
            let is_ours = db.execute(sql, &[request.into(), shape.into()])? == 1;
            if is_ours { append(db, request, lines) } else { Ok(()) }
        }
        Err(why) => {
            let sql = "UPDATE esa_requests SET state = 'failed', error = $2, finished = {NOW}
                       WHERE id = $1 AND state = 'inserted'";
            db.execute(sql, &[request.into(), storable(why).as_str().into()]).map(drop)
        }
    }
}

//! The outputs of finished requests. An attempt is leased by putting the next one off.

use std::time::Duration;

use anyhow::Result;
use esa_model::request::{Delivery, RequestId, Verdict};

use super::dialect::{Arg, Transaction, storable};

pub fn add(db: &dyn Transaction, request: RequestId, name: &str) -> Result<()> {
    let sql = "INSERT INTO esa_request_outputs (request, name, process, nonce)
               SELECT id, $2, process, $3 FROM esa_requests WHERE id = $1";
    let nonce = uuid::Uuid::new_v4().to_string();
    db.execute(sql, &[request.into(), name.into(), Arg::Text(&nonce)]).map(drop)
}

pub fn claim(
    db: &dyn Transaction,
    process: &str,
    request: Option<RequestId>,
    term: Duration,
) -> Result<Option<Delivery>> {
    let only = request.map(|request| format!("AND request = {request}")).unwrap_or_default();
    let sql = format!(
        "SELECT request, name, attempts, nonce FROM esa_request_outputs
         WHERE process = $1 AND state = 'pending' AND due <= {{NOW}} {only}
         ORDER BY due LIMIT 1 {{SKIP_LOCKED}}"
    );
    let Some([request, name, attempts, nonce]) = db.row(&sql, &[process.into()])? else {
        return Ok(None);
    };
    let delivery = Delivery {
        request: request.count(),
        output: name.text().unwrap_or_default(),
        attempt: attempts.count() + 1,
        key: nonce.text().unwrap_or_default(),
    };
    let sql = "UPDATE esa_request_outputs SET attempts = attempts + 1, due = {NOW} + $3
               WHERE request = $1 AND name = $2";
    db.execute(sql, &[delivery.request.into(), Arg::Text(&delivery.output), term.into()])?;
    Ok(Some(delivery))
}

pub fn settle(
    db: &dyn Transaction,
    Delivery { request, attempt, key, .. }: &Delivery,
    verdict: Verdict,
    reply: &str,
) -> Result<()> {
    let (state, wait) = match verdict {
        Verdict::Done => ("ok", Duration::ZERO),
        Verdict::Again(wait) => ("pending", wait),
        Verdict::GiveUp => ("failed", Duration::ZERO),
    };
    let sql = "UPDATE esa_request_outputs SET state = $4, due = {NOW} + $5, reply = $6
               WHERE request = $1 AND nonce = $2 AND attempts = $3";
    let reply = storable(reply);
    let which = [(*request).into(), Arg::Text(key), (*attempt).into()];
    db.execute(sql, &[which, [state.into(), wait.into(), Arg::Text(&reply)]].concat()).map(drop)
}

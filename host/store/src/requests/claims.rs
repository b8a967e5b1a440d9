//! Leases on lines, and the commits that they fence.

use anyhow::Result;
use esa_model::request::{Claim, Progress, Sharing, Verdict, Wanted};

use super::dialect::{Arg, Transaction, storable};
use super::outputs;
use crate::sql::join;

/// Where the response of a failed attempt stands among the parts: behind all.
pub const ERROR_OUTPUT: i64 = i64::MAX;
const FAILURES_AT_ONCE: usize = 200;

const FREE_LINE: &str = "SELECT head FROM esa_request_lines
    WHERE request = r.id AND closed = 0 AND expires <= {NOW}";
const HELD_LINE: &str = "SELECT head FROM esa_request_lines
    WHERE request = r.id AND closed = 0 AND expires > {NOW}";
const FIRST_OPEN: &str =
    "SELECT min(id) FROM esa_requests WHERE process = $1 AND state IN ('inserted', 'open')";

pub fn waiting(db: &dyn Transaction) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT process FROM esa_requests AS r
         WHERE state IN ('inserted', 'open') AND due <= {{NOW}}
           AND (state = 'inserted' OR EXISTS ({FREE_LINE}))
         UNION
         SELECT process FROM esa_request_outputs WHERE state = 'pending' AND due <= {{NOW}}"
    );
    Ok(db.rows(&sql, &[])?.into_iter().filter_map(|[process]| process.text()).collect())
}

pub fn claim(db: &dyn Transaction, wanted: &Wanted) -> Result<Option<Claim>> {
    let alone = match wanted.sharing {
        Sharing::Any => String::new(),
        _ => format!("AND NOT EXISTS ({HELD_LINE})"),
    };
    let (turn, lock) = match (wanted.reserved, wanted.sharing) {
        (Some(request), _) => (format!("id = {request}"), "{LOCK}"),
        (None, Sharing::InOrder) => {
            (format!("due <= {{NOW}} AND id = ({FIRST_OPEN})"), "{SKIP_LOCKED}")
        }
        (None, _) => ("due <= {NOW}".to_owned(), "{SKIP_LOCKED}"),
    };
    let sql = format!(
        "SELECT id, shape, attempts FROM esa_requests AS r
         WHERE process = $1 AND state IN ('inserted', 'open') AND state = 'open' AND {turn}
           AND EXISTS ({FREE_LINE}) {alone}
         ORDER BY id LIMIT 1 {lock}"
    );
    let Some([id, shape, attempts]) = db.row(&sql, &[wanted.process.into()])? else {
        return Ok(None);
    };
    // Only a statement that starts behind the lock is sure to see the claims before this one.
    let request = id.count();
    let sql = format!("SELECT id FROM esa_requests AS r WHERE id = $1 {alone}");
    if !db.exists(&sql, &[request.into()])? {
        return Ok(None);
    }
    let sql = "UPDATE esa_request_lines SET holder = NULL
               WHERE request = $1 AND closed = 0 AND holder IS NOT NULL AND expires <= {NOW}";
    db.execute(sql, &[request.into()])?;

    let sql = "SELECT head, upto, tail FROM esa_request_lines
               WHERE request = $1 AND closed = 0 AND holder IS NULL ORDER BY head LIMIT $2";
    let (mut lines, mut items) = (Vec::new(), 0);
    for [head, upto, tail] in db.rows(sql, &[request.into(), wanted.items.into()])? {
        items += tail.count() - upto.count();
        if items > wanted.items && !lines.is_empty() {
            break;
        }
        lines.push((head.count(), upto.count()..tail.count()));
    }
    let Some((last, _)) = lines.last() else { return Ok(None) };
    let holder = uuid::Uuid::new_v4().as_u64_pair().1 as i64;
    let sql = "UPDATE esa_request_lines SET holder = $3, expires = {NOW} + $4, worker = $5
               WHERE request = $1 AND closed = 0 AND holder IS NULL AND head <= $2";
    let (term, worker) = (wanted.term, std::process::id().to_string());
    let args = [request.into(), (*last).into(), Arg::Int(holder), term.into(), Arg::Text(&worker)];
    db.execute(sql, &args)?;
    let (shape, attempts) = (shape.text().unwrap_or_default(), attempts.count());
    Ok(Some(Claim { request, holder, term, shape, attempts, lines }))
}

/// Locks the request, and answers whether the claim still holds. One that has expired does, until
/// another takes its place.
fn holds(db: &dyn Transaction, claim: &Claim) -> Result<bool> {
    let sql = "SELECT id FROM esa_requests WHERE id = $1 AND state = 'open' {LOCK}";
    let held = "SELECT head FROM esa_request_lines WHERE holder = $1";
    Ok(!db.select(sql, &[claim.request.into()])?.is_empty()
        && db.exists(held, &[Arg::Int(claim.holder)])?)
}

pub fn renew(db: &dyn Transaction, claim: &Claim) -> Result<bool> {
    let sql = "UPDATE esa_request_lines SET expires = {NOW} + $2 WHERE holder = $1";
    Ok(holds(db, claim)? && db.execute(sql, &[Arg::Int(claim.holder), claim.term.into()])? > 0)
}

pub fn commit(
    db: &dyn Transaction,
    claim: &Claim,
    progress: &Progress,
    keep_payload: bool,
    names: &[&str],
) -> Result<bool> {
    if !holds(db, claim)? {
        return Ok(false);
    }
    let (request, holder) = (Arg::from(claim.request), Arg::Int(claim.holder));
    let end = Arg::from(progress.items.end);
    save_failures(db, claim, progress)?;
    if !keep_payload {
        let sql = "DELETE FROM esa_request_payloads WHERE request = $1 AND head IN
                   (SELECT head FROM esa_request_lines WHERE holder = $2 AND head <= $3 AND tail <= $3)";
        db.execute(sql, &[request, holder, end])?;
    }
    let sql = "UPDATE esa_request_lines SET upto = tail, closed = 1, holder = NULL, expires = 0
               WHERE holder = $1 AND head <= $2 AND tail <= $2";
    db.execute(sql, &[holder, end])?;
    let sql =
        "UPDATE esa_request_lines SET upto = $2 WHERE holder = $1 AND head < $2 AND upto < $2";
    db.execute(sql, &[holder, end])?;
    if !progress.response.is_empty() {
        // One worker answers at a time, and a later pass follows the earlier.
        let sql =
            "SELECT item FROM esa_request_responses WHERE request = $1 ORDER BY item DESC LIMIT 1";
        let last = db.row(sql, &[request])?.map_or(0, |[item]| item.count());
        save_response(db, claim, (last + 1).into(), &progress.response)?;
    }

    let written = progress.written;
    let sql = "UPDATE esa_requests SET attempts = 0, error = NULL,
                   inserts = inserts + $2, updates = updates + $3, deletes = deletes + $4
               WHERE id = $1";
    let counts = [written.created, written.updated, written.deleted].map(Arg::from);
    db.execute(sql, &[&[request], &counts[..]].concat())?;
    let sql = "UPDATE esa_requests SET finished = {NOW}, state = CASE
                   WHEN EXISTS (SELECT 1 FROM esa_request_failures WHERE request = $1)
                   THEN 'attention' ELSE 'ok' END
               WHERE id = $1
                 AND NOT EXISTS (SELECT 1 FROM esa_request_lines WHERE request = $1 AND closed = 0)";
    if db.execute(sql, &[request])? == 1 {
        names.iter().try_for_each(|name| outputs::add(db, claim.request, name))?;
    }
    Ok(true)
}

/// Replaces what an earlier pass left of these items.
fn save_failures(db: &dyn Transaction, claim: &Claim, progress: &Progress) -> Result<()> {
    let (request, items) = (Arg::from(claim.request), &progress.items);
    // Lines between those of the claim may be another worker's.
    let first = claim.lines.partition_point(|(_, left)| left.end <= items.start);
    let last = claim.lines.partition_point(|(_, left)| left.start < items.end).max(first);
    for run in claim.lines[first..last].chunk_by(|(_, one), (_, next)| one.end == next.start) {
        let (start, end) =
            (run[0].1.start.max(items.start), run[run.len() - 1].1.end.min(items.end));
        let sql =
            "DELETE FROM esa_request_failures WHERE request = $1 AND item >= $2 AND item < $3";
        db.execute(sql, &[request, start.into(), end.into()])?;
    }
    for some in progress.failures.chunks(FAILURES_AT_ONCE) {
        let rows = join(some, ", ", |i, _| format!("($1, ${}, ${})", 2 * i + 2, 2 * i + 3));
        let all: Vec<_> = some.iter().map(|it| (it.item, storable(&it.message))).collect();
        let args = all.iter().flat_map(|(item, message)| [(*item).into(), Arg::Text(message)]);
        let args: Vec<Arg> = [request].into_iter().chain(args).collect();
        db.execute(&format!("INSERT INTO esa_request_failures VALUES {rows}"), &args)?;
    }
    Ok(())
}

fn save_response(db: &dyn Transaction, claim: &Claim, item: Arg, text: &str) -> Result<()> {
    if !text.is_empty() {
        let sql = "INSERT INTO esa_request_responses VALUES ($1, $2, $3)";
        db.execute(sql, &[claim.request.into(), item, Arg::Bytes(text.as_bytes())])?;
    }
    Ok(())
}

pub fn release(
    db: &dyn Transaction,
    claim: &Claim,
    verdict: Verdict,
    error: &str,
    response: &str,
) -> Result<()> {
    if !holds(db, claim)? {
        return Ok(());
    }
    let sql = "UPDATE esa_request_lines SET holder = NULL, expires = 0 WHERE holder = $1";
    db.execute(sql, &[Arg::Int(claim.holder)])?;
    let (request, error) = (Arg::from(claim.request), storable(error));
    match verdict {
        Verdict::Done => Ok(()),
        Verdict::Again(wait) => {
            let sql =
                "UPDATE esa_requests SET error = $2, attempts = attempts + 1, due = {NOW} + $3
                       WHERE id = $1";
            db.execute(sql, &[request, Arg::Text(&error), wait.into()]).map(drop)
        }
        Verdict::GiveUp => {
            let sql = "UPDATE esa_requests SET error = $2, state = 'failed', finished = {NOW}
                       WHERE id = $1";
            db.execute(sql, &[request, Arg::Text(&error)])?;
            save_response(db, claim, Arg::Int(ERROR_OUTPUT), response)
        }
    }
}

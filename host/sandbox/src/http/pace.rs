//! When a grant's next request may go: its rate limit, and the pauses that servers ask for.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use esa_model::grants::Rate;
use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use crate::ledger::lock;

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

pub(super) struct Pace {
    interval: Duration,
    /// Requests wait here in order. One that is abandoned leaves no gap behind.
    queue: tokio::sync::Mutex<()>,
    next: Mutex<Instant>,
}

impl Pace {
    pub fn new(rate: Option<Rate>) -> Self {
        let interval = rate.map_or(Duration::ZERO, |rate| rate.per / rate.count);
        Pace { interval, queue: tokio::sync::Mutex::new(()), next: Mutex::new(Instant::now()) }
    }

    pub async fn wait_for_turn(&self) {
        let _first = self.queue.lock().await;
        loop {
            let next = *lock(&self.next);
            if next <= Instant::now() {
                return self.pause(self.interval);
            }
            tokio::time::sleep_until(next.into()).await;
        }
    }

    /// Holds back all of the grant's requests, not only the one that was refused.
    pub fn pause(&self, wait: Duration) {
        let mut next = lock(&self.next);
        *next = (*next).max(Instant::now() + wait);
    }
}

/// Doubles with each repeat. The jitter keeps concurrent requests from coming back together.
pub(super) fn backoff(repeats: u32) -> Duration {
    let wait = FIRST_BACKOFF.saturating_mul(1 << repeats.min(16)).min(LONGEST_BACKOFF);
    wait.mul_f64(0.75 + fastrand::f64() / 2.0)
}

/// How long to wait before repeating a request that got this answer; none if it is final.
pub(super) fn wait_after(
    status: StatusCode,
    headers: &HeaderMap,
    repeats: u32,
) -> Option<Duration> {
    match status.as_u16() {
        408 | 429 | 500 | 502..=504 => Some(retry_after(headers).unwrap_or(backoff(repeats))),
        403 => retry_after(headers),
        _ => None,
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let seconds = text(RETRY_AFTER)?.trim().parse().ok().map(Duration::from_secs);
    // A date is on the server's clock, which may not agree with ours.
    let now = date(DATE).unwrap_or_else(SystemTime::now);
    seconds.or_else(|| Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default()))
}

//! Limits how often each caller may ask.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// A caller who has been quiet may spend this much of its allowance at once.
const BURST: Duration = Duration::from_secs(2);

/// For each caller, the time up to which it has spent its allowance.
#[derive(Default)]
pub struct Rate(Mutex<HashMap<String, Instant>>);

impl Rate {
    pub fn admits(&self, caller: &str, per_second: u64) -> bool {
        let (mut all, now) = (lock(&self.0), Instant::now());
        all.retain(|_, spent| *spent > now);
        let spent = all.entry(caller.to_owned()).or_insert(now);
        let admits = *spent < now + BURST;
        if admits {
            *spent += Duration::from_secs_f64(1.0 / per_second as f64);
        }
        admits
    }
}

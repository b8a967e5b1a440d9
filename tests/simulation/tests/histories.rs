//! Random histories. `ESA_SIM_SEEDS` says how many, and `ESA_SIM_FIRST_SEED` where they start.

use std::panic::catch_unwind;
use std::time::Instant;

use esa_simulation::{Postgres, Sqlite, Tally, simulate};

const DEFAULT_SEEDS: u64 = 500;
/// Broken seeds that are named before the search ends.
const MOST_BROKEN: usize = 40;

/// What histories have to reach, or they would prove little.
const EVENTS: [&str; 28] = [
    "approval",
    "conflict",
    "crash",
    "delayed write",
    "displaced row",
    "edit against deletion",
    "emptied side",
    "error",
    "first load",
    "flawed listing",
    "key change",
    "lock failure",
    "lost reply",
    "meddling",
    "pulled create",
    "pulled delete",
    "pulled update",
    "pushed create",
    "pushed delete",
    "pushed update",
    "rejection",
    "reload",
    "repeated create",
    "restored value",
    "retried write",
    "shifted page",
    "stale change",
    "undo",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

#[test]
fn no_history_loses_duplicates_or_resurrects_anything() {
    let (first, count) =
        (setting("ESA_SIM_FIRST_SEED", 0), setting("ESA_SIM_SEEDS", DEFAULT_SEEDS));
    let (started, mut total, mut broken) = (Instant::now(), Tally::new(), Vec::new());
    for seed in first..first + count {
        let result = catch_unwind(|| simulate(seed, Sqlite::create));
        match result.unwrap_or_else(|_| Err("BROKEN: a panic".into())) {
            Ok(tally) => {
                tally.into_iter().for_each(|(event, n)| *total.entry(event).or_default() += n)
            }
            Err(history) => {
                let why = history.lines().find(|line| line.starts_with("BROKEN")).unwrap_or("");
                eprintln!("seed {seed}, {} lines: {why}", history.lines().count());
                broken.push((seed, history));
            }
        }
        if broken.len() == MOST_BROKEN {
            break;
        }
    }
    if let Some((seed, history)) = broken.iter().min_by_key(|(_, history)| history.lines().count())
    {
        panic!("{history}\n\nESA_SIM_FIRST_SEED={seed} ESA_SIM_SEEDS=1 repeats this history");
    }
    eprintln!("{count} histories in {:.1?}: {total:?}", started.elapsed());
    if count >= DEFAULT_SEEDS {
        let missing: Vec<_> = EVENTS.iter().filter(|event| !total.contains_key(*event)).collect();
        assert!(missing.is_empty(), "no history had: {missing:?}");
        assert!(total["unrecognisable thing"] * 50 < total["thing"], "the oracle excuses too much");
    }
}

#[test]
fn a_seed_always_gives_the_same_history() {
    for seed in 0..setting("ESA_SIM_SEEDS", DEFAULT_SEEDS).min(20) {
        assert_eq!(simulate(seed, Sqlite::create), simulate(seed, Sqlite::create), "seed {seed}");
    }
}

/// A history takes far longer on a server, so this runs a twentieth as many, and 500 at most.
#[test]
fn nor_does_any_history_on_postgres() {
    let Some(database) = esa_servers::database() else { return };
    let first = setting("ESA_SIM_FIRST_SEED", 0);
    for seed in first..first + setting("ESA_SIM_SEEDS", DEFAULT_SEEDS).div_ceil(20).min(500) {
        if let Err(history) = simulate(seed, |kind| Postgres::create(&database, kind)) {
            panic!("{history}\n\nESA_SIM_FIRST_SEED={seed} ESA_SIM_SEEDS=1 repeats this history");
        }
    }
}

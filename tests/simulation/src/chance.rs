//! What can go wrong with a call, and how often.

use std::time::Duration;

use esa_model::adapter::CallError;
use esa_model::record::Problem;
use fastrand::Rng;

use crate::scenario::pick;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The process dies before the call. Nothing more of it reaches the store or a system.
    Crash,
    /// The call fails and does nothing. From the store, any error stands for a full disk.
    Refused(CallError),
    /// The call does its work and fails all the same.
    Lost(CallError),
    /// The listing ends before this page, and says so.
    CutShort,
    /// The first record of this page cannot be read.
    Unreadable { named: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It carries no records.
    Routine,
    Store,
    /// The store is about to write rows and links.
    Apply,
    Page,
    Read,
    Create,
    /// An update or a delete.
    Change,
}

/// The chances, at each call that carries records. At the others they are a tenth of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    pub meddling: f64,
    pub errors: f64,
    pub crashes: f64,
}

impl Weather {
    pub fn random(rng: &mut Rng) -> Weather {
        Weather {
            meddling: pick(rng, &[0.0, 0.03, 0.1, 0.2]),
            errors: pick(rng, &[0.0, 0.0, 0.04, 0.12]),
            crashes: pick(rng, &[0.0, 0.0, 0.02, 0.05]),
        }
    }

    pub fn meddles(&self, rng: &mut Rng, kind: Kind) -> bool {
        rng.f64() < self.meddling * weight(kind)
    }

    pub fn fault(&self, rng: &mut Rng, kind: Kind) -> Option<Fault> {
        let roll = rng.f64() / weight(kind);
        if roll < self.crashes {
            return Some(Fault::Crash);
        }
        (roll < self.crashes + self.errors).then(|| error(rng, kind))
    }
}

fn weight(kind: Kind) -> f64 {
    match kind {
        Kind::Routine => 0.1,
        Kind::Store => 0.4,
        Kind::Apply | Kind::Page | Kind::Read => 1.0,
        Kind::Create | Kind::Change => 3.0,
    }
}

fn error(rng: &mut Rng, kind: Kind) -> Fault {
    use CallError::*;
    let why = || "simulated".to_owned();
    let busy = |after| TryAgain { message: why(), after: Some(after) };
    let failed = Fault::Refused(RecordFailed(Problem::new(why())));
    let anywhere = [
        busy(Duration::ZERO),
        // Longer than a run waits.
        busy(Duration::from_secs(3600)),
        AuthenticationFailed(why()),
        ConfigurationInvalid(why()),
        Fatal(why()),
        Stopped(why()),
    ];
    let particular = match kind {
        Kind::Routine => Vec::new(),
        Kind::Store | Kind::Apply => vec![Fault::Lost(Fatal(why()))],
        Kind::Page => vec![
            Fault::CutShort,
            Fault::Unreadable { named: true },
            Fault::Unreadable { named: false },
            Fault::Refused(CheckpointExpired),
        ],
        Kind::Read => vec![failed],
        Kind::Create | Kind::Change => vec![
            failed,
            Fault::Refused(if kind == Kind::Change { OptimisticLockFailure } else { Unsupported }),
            Fault::Refused(OutcomeUnknown(why())),
            Fault::Lost(OutcomeUnknown(why())),
            Fault::Lost(OutcomeUnknown(why())),
            Fault::Lost(pick(rng, &[Fatal(why()), Stopped(why())])),
        ],
    };
    match particular.is_empty() || rng.u8(..4) == 0 {
        true => Fault::Refused(pick(rng, &anywhere)),
        false => pick(rng, &particular),
    }
}

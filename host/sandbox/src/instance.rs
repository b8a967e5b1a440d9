//! Drives one instance: gives each call its fuel and deadline, and says why an instance stopped.

use std::sync::{Arc, Once};
use std::time::Instant;

use esa_model::adapter::{Call, CallError, Usage};
use esa_model::limits::Limit;
use esa_model::page::Malformed;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};

use crate::ledger::Ledger;
use crate::secrets::REDACTED;
use crate::state::State;
use crate::{Sandbox, decode, text, wit};

/// Opens what the host adds to an adapter's error, which is for the administrator alone.
const ASIDE: &str = " (esa: ";

/// An error as its adapter may hear it again.
pub(crate) fn without_aside(message: &str) -> &str {
    message.split_once(ASIDE).map_or(message, |(own, _)| own)
}

pub(crate) struct Instance<E = wit::Adapter> {
    exports: E,
    ledger: Arc<Ledger>,
    /// None once stopped: dropping it frees the guest's memory, files and connections.
    meter: Option<Meter>,
    /// Why it stopped, and what it had spent by then.
    end: (String, Usage),
    /// That data was redacted is said once in a run. The denials have the places.
    warning: Once,
}

/// A store, with the account of what has run in it.
struct Meter {
    store: Store<State>,
    sandbox: Sandbox,
    run_deadline: Instant,
    calls: u64,
    fuel: u64,
}

impl<E> Instance<E> {
    pub fn start(
        sandbox: Sandbox,
        state: State,
        instantiate: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<E>,
    ) -> Call<Self> {
        let ledger = state.ledger.clone();
        let run_deadline = Instant::now() + ledger.limits().run_timeout;
        let store = state.into_store(sandbox.0.compiler.engine());
        let store = store.map_err(|error| CallError::Stopped(format!("{error:#}")))?;
        let mut meter = Meter { store, sandbox, run_deadline, calls: 0, fuel: 0 };
        let exports = meter.run(instantiate);
        let exports = exports.map_err(|why| CallError::Stopped(format!("at its start, {why}")))?;
        Ok(Instance {
            exports,
            ledger,
            meter: Some(meter),
            end: Default::default(),
            warning: Once::new(),
        })
    }

    /// Makes one call, and checks and converts its answer.
    pub fn call<W, T>(
        &mut self,
        method: &'static str,
        structure: Option<&str>,
        invoke: impl AsyncFnOnce(
            &E,
            &mut Store<State>,
        ) -> wasmtime::Result<Result<W, wit::types::Error>>,
        convert: impl FnOnce(W) -> Result<T, Malformed>,
    ) -> Call<T> {
        let Some(meter) = &mut self.meter else {
            return Err(CallError::Stopped(self.end.0.clone()));
        };
        let (guest, fuel_before, started) = (&self.exports, meter.fuel, Instant::now());
        meter.calls += 1;
        let answer = meter.run(async |store| invoke(guest, store).await).and_then(|answer| {
            decode::answer(answer, convert).map_err(|Malformed(what)| {
                let who = self.ledger.confinement.role.noun();
                format!("{who}'s answer is malformed: {}", text::one_line(&what, 400))
            })
        });
        let fuel = meter.fuel - fuel_before;

        let mut answer = answer.unwrap_or_else(|why| {
            self.end = (format!("in {method}, {why}"), self.spent());
            self.meter = None;
            Err(CallError::Stopped(self.end.0.clone()))
        });
        let cause = self.ledger.take_cause();
        if let Some(message) = answer.as_mut().err().and_then(message_of) {
            // A guest sees only "denied" or "refused", so the host adds what it knows.
            self.conceal(message);
            message.extend(cause.map(|cause| format!("{ASIDE}{cause})")));
        }
        if self.ledger.has_redacted() {
            let system = self.ledger.confinement.system.as_str();
            self.warning.call_once(|| {
                tracing::warn!(system, "a credential in a server's data became {REDACTED}");
            });
        }
        tracing::trace!(
            target: "esa::call",
            system = self.ledger.confinement.system,
            method,
            // The adapter chose this name.
            structure = structure.map(|name| self.ledger.tidy(name, 200)),
            fuel,
            micros = started.elapsed().as_micros() as u64,
            outcome = outcome(&answer),
        );
        answer
    }

    /// Takes the secrets that the adapter was given out of a text of its own.
    pub fn conceal(&self, text: &mut String) {
        *text = self.ledger.revealed.hide(std::mem::take(text));
    }

    pub fn spent(&self) -> Usage {
        let Some(meter) = &self.meter else { return self.end.1.clone() };
        let state = meter.store.data();
        Usage {
            calls: meter.calls,
            fuel: meter.fuel,
            peak_memory: state.memory.used,
            requests: state.ledger.requests(),
            denials: state.ledger.denials(),
        }
    }
}

impl Meter {
    /// Runs guest code on this thread. An error says why the instance cannot go on.
    fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let limits = self.store.data().ledger.limits();
        let (fuel, call_deadline) = (limits.fuel, Instant::now() + limits.call_timeout);
        let (deadline, time_limit) = match call_deadline <= self.run_deadline {
            true => (call_deadline, Limit::CallTimeout),
            false => (self.run_deadline, Limit::RunTimeout),
        };
        // A short call that never calls the host gives neither the timer nor the hook a turn.
        if Instant::now() >= self.run_deadline {
            return Err(self.store.data().ledger.confinement.exceeded(Limit::RunTimeout));
        }
        self.store.data_mut().set_deadline(deadline, time_limit);

        let store = &mut self.store;
        let timed = self.sandbox.0.tokio.block_on(async {
            store.set_fuel(fuel)?;
            let finished = tokio::time::timeout_at(deadline.into(), work(store)).await;
            finished.unwrap_or_else(|_| Err(store.data().ledger.exceed(time_limit)))
        });
        let burnt = fuel.saturating_sub(self.store.get_fuel().unwrap_or(0));
        self.fuel = self.fuel.saturating_add(burnt);

        let State { ledger, output, .. } = self.store.data();
        let last_words = output.take_last_words();
        match ledger.exceeded().or_else(|| timed.as_ref().err().and_then(limit_behind)) {
            Some(limit) => Err(ledger.confinement.exceeded(limit)),
            None => timed.map_err(|trap| match ledger.check_lease() {
                Ok(()) => crash(ledger.confinement.role.noun(), &trap, last_words),
                Err(lapsed) => lapsed.to_string(),
            }),
        }
    }
}

/// The limit that made wasmtime raise this trap, if one did.
fn limit_behind(trap: &wasmtime::Error) -> Option<Limit> {
    // Two of these errors have no public type. `esa conform --sandbox` notices a change of wording.
    let says = |words| trap.root_cause().to_string().contains(words);
    if trap.downcast_ref() == Some(&Trap::OutOfFuel) {
        Some(Limit::Fuel)
    } else if matches!(trap.downcast_ref(), Some(ResourceTableError::Full))
        || says("store handle limit exceeded")
    {
        Some(Limit::Handles)
    } else {
        says("fuel allocated for hostcalls").then_some(Limit::AnswerSize)
    }
}

fn crash(who: &str, trap: &wasmtime::Error, last_words: Option<String>) -> String {
    tracing::debug!(target: "esa::adapter", "{}", text::excerpt(&format!("{trap:?}"), 8192));
    let cause = text::one_line(&trap.root_cause().to_string(), 400);
    match last_words {
        Some(words) => format!("{who} crashed: {words} ({cause})"),
        None => format!("{who} crashed: {cause}"),
    }
}

pub(crate) fn message_of(error: &mut CallError) -> Option<&mut String> {
    match error {
        CallError::RecordFailed(problem) => Some(&mut problem.message),
        CallError::TryAgain { message, .. }
        | CallError::OutcomeUnknown(message)
        | CallError::AuthenticationFailed(message)
        | CallError::ConfigurationInvalid(message)
        | CallError::Fatal(message)
        | CallError::Stopped(message) => Some(message),
        _ => None,
    }
}

fn outcome<T>(answer: &Call<T>) -> &'static str {
    match answer {
        Ok(_) => "ok",
        Err(CallError::RecordFailed(_)) => "record-failed",
        Err(CallError::NotFound) => "not-found",
        Err(CallError::OptimisticLockFailure) => "optimistic-lock-failure",
        Err(CallError::Delayed { .. }) => "delayed",
        Err(CallError::TryAgain { .. }) => "try-again",
        Err(CallError::OutcomeUnknown(_)) => "outcome-unknown",
        Err(CallError::CheckpointExpired) => "checkpoint-expired",
        Err(CallError::AuthenticationFailed(_)) => "authentication-failed",
        Err(CallError::ConfigurationInvalid(_)) => "configuration-invalid",
        Err(CallError::Unsupported) => "unsupported",
        Err(CallError::Fatal(_)) => "fatal",
        Err(CallError::Stopped(_)) => "stopped",
    }
}

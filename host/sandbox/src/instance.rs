//! Drives one instance: gives each call its fuel and deadline, and says why an instance stopped.

use std::time::Instant;

use esa_model::adapter::{Call, CallError, Usage};
use esa_model::limits::Limit;
use esa_model::page::Malformed;
use wasmtime::component::ResourceTableError;
use wasmtime::{Store, Trap};

use crate::state::State;
use crate::{Sandbox, decode, text, wit};

pub(crate) struct Instance {
    exports: wit::Adapter,
    /// None once stopped: dropping it frees the guest's memory, files and connections.
    meter: Option<Meter>,
    /// Why it stopped, and what it had spent by then.
    end: (String, Usage),
    /// What the host added to the latest error, for the administrator alone.
    pub aside: String,
}

/// A store, with the account of what has run in it.
struct Meter {
    store: Store<State>,
    sandbox: Sandbox,
    run_deadline: Instant,
    calls: u64,
    fuel: u64,
}

impl Instance {
    pub fn start(sandbox: Sandbox, linked: &wit::AdapterPre<State>, state: State) -> Call<Self> {
        let run_deadline = Instant::now() + state.ledger.limits().run_timeout;
        let store = state.into_store(linked.engine());
        let store = store.map_err(|error| CallError::Stopped(format!("{error:#}")))?;
        let mut meter = Meter { store, sandbox, run_deadline, calls: 0, fuel: 0 };
        let exports = meter.run(async |store| linked.instantiate_async(store).await);
        let exports = exports.map_err(|why| CallError::Stopped(format!("at its start, {why}")))?;
        Ok(Instance { exports, meter: Some(meter), end: Default::default(), aside: String::new() })
    }

    /// Makes one call, and checks and converts its answer.
    pub fn call<W, T>(
        &mut self,
        method: &'static str,
        structure: Option<&str>,
        invoke: impl AsyncFnOnce(
            &wit::Guest,
            &mut Store<State>,
        ) -> wasmtime::Result<Result<W, wit::types::Error>>,
        convert: impl FnOnce(W) -> Result<T, Malformed>,
    ) -> Call<T> {
        let Some(meter) = &mut self.meter else {
            return Err(CallError::Stopped(self.end.0.clone()));
        };
        let (guest, fuel_before) = (self.exports.esa_adapter_esa(), meter.fuel);
        meter.calls += 1;
        let answer = meter.run(async |store| invoke(guest, store).await).and_then(|answer| {
            decode::answer(answer, convert).map_err(|Malformed(what)| {
                format!("the adapter's answer is malformed: {}", text::one_line(&what, 400))
            })
        });
        let fuel = meter.fuel - fuel_before;
        let ledger = meter.store.data().ledger.clone();

        let mut answer = answer.unwrap_or_else(|why| {
            self.end = (format!("in {method}, {why}"), self.spent());
            self.meter = None;
            Err(CallError::Stopped(self.end.0.clone()))
        });
        let cause = ledger.take_cause();
        if let Some(message) = answer.as_mut().err().and_then(message_of) {
            // A guest sees only "denied" or "refused", so the host adds what it knows.
            self.aside = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
            *message = ledger.revealed.hide(std::mem::take(message)) + &self.aside;
        }
        tracing::trace!(target: "esa::call", method, structure, fuel, outcome = outcome(&answer));
        answer
    }

    /// An adapter's report without the secrets that it was given.
    pub fn discreet(&self, report: Option<String>) -> Option<String> {
        Some(self.meter.as_ref()?.store.data().ledger.revealed.hide(report?))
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
            None => timed.map_err(|trap| crash(&trap, last_words)),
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

fn crash(trap: &wasmtime::Error, last_words: Option<String>) -> String {
    tracing::debug!(target: "esa::adapter", "{}", text::excerpt(&format!("{trap:?}"), 8192));
    let cause = text::one_line(&trap.root_cause().to_string(), 400);
    match last_words {
        Some(words) => format!("the adapter crashed: {words} ({cause})"),
        None => format!("the adapter crashed: {cause}"),
    }
}

fn message_of(error: &mut CallError) -> Option<&mut String> {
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

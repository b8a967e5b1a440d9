//! One adapter instance, from its launch to its release.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use esa_model::adapter::{Access, Adapter, Call, CallError, ProtocolVersion, Usage};
use esa_model::hooks::Hooks;
use esa_model::limits::Limit;
use esa_model::metadata::{Parameter, RunMode};
use esa_model::record::Micros;
use esa_model::setting::SettingError;
use esa_model::state::SystemState;

use crate::helper::Helper;
use crate::job::{Job, Observer};
use crate::parameters;

const PROTOCOL: ProtocolVersion = ProtocolVersion { major: 1, minor: 1 };
const ATTEMPTS: u32 = 8;
/// An adapter that asks for no wait is spreading long work over calls.
const ATTEMPTS_WITHOUT_WAIT: u32 = 100;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// How soon a wait notices that the run was cancelled.
const NAP: Duration = Duration::from_millis(100);
const CANCELLED: &str = "the run was cancelled";
pub const LEASE_INTERVAL: Duration = Duration::from_secs(10);

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

pub struct Session<'a> {
    pub name: &'a str,
    pub limits: &'a esa_model::limits::Limits,
    pub locale: &'a str,
    pub helper: Arc<Helper>,
    pub hooks: Option<Box<dyn Hooks>>,
    /// How far the system's clock is ahead of ours, if it can be read.
    pub shift: Option<Micros>,
    adapter: Box<dyn Adapter>,
    observer: Arc<dyn Observer>,
    alive: bool,
    leased: Instant,
}

/// What is left of an instance.
#[derive(Default)]
pub struct Ending {
    pub progress_report: Option<String>,
    pub detailed_report: Option<String>,
    pub usage: Usage,
    pub warning: Option<String>,
}

impl<'a> Session<'a> {
    pub fn launch(job: &Job<'a>, state: &SystemState, access: Access) -> Result<Self> {
        let helper = Arc::new(Helper::new(job, state.saved.clone(), access));
        Ok(Session {
            name: &job.system.name,
            limits: &job.system.limits,
            locale: job.locale,
            adapter: job.launcher.launch(helper.clone(), access)?,
            helper,
            hooks: job.hooks.map(|hooks| hooks.launch()).transpose()?,
            shift: None,
            observer: job.observer.clone(),
            alive: true,
            leased: Instant::now(),
        })
    }

    /// Makes a call, and repeats it with backoff while the system says to try again.
    pub fn call<T>(&mut self, mut call: impl FnMut(&mut dyn Adapter) -> Call<T>) -> Call<T> {
        let (mut attempt, mut waited) = (1, Duration::ZERO);
        loop {
            match call(&mut *self.adapter) {
                Err(CallError::TryAgain { message, after }) => {
                    let wait = after.unwrap_or(FIRST_BACKOFF * (1 << (attempt.min(ATTEMPTS) - 1)));
                    let most = if wait.is_zero() { ATTEMPTS_WITHOUT_WAIT } else { ATTEMPTS };
                    waited += wait;
                    let why = match waited > self.limits.delay_timeout {
                        true => self.limits.exceeded(Limit::DelayTimeout, self.name),
                        false if attempt >= most => {
                            format!("gave up after {attempt} attempts")
                        }
                        false => {
                            tracing::debug!("trying again in {wait:?}: {message}");
                            self.sleep(wait);
                            attempt += 1;
                            if !self.is_cancelled() {
                                continue;
                            }
                            CANCELLED.to_owned()
                        }
                    };
                    return Err(CallError::TryAgain {
                        message: format!("{message}; {why}"),
                        after,
                    });
                }
                result => {
                    self.alive &= !matches!(result, Err(CallError::Stopped(_)));
                    return result;
                }
            }
        }
    }

    fn sleep(&self, mut wait: Duration) {
        while !wait.is_zero() && !self.is_cancelled() {
            std::thread::sleep(wait.min(NAP));
            wait = wait.saturating_sub(NAP);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.observer.has_cancelled()
    }

    pub fn check_cancelled(&self) -> Result<()> {
        ensure!(!self.is_cancelled(), CANCELLED);
        Ok(())
    }

    /// A call without which the run cannot go on. `doing` completes "cannot …".
    pub fn must<T>(
        &mut self,
        doing: &str,
        call: impl FnMut(&mut dyn Adapter) -> Call<T>,
    ) -> Result<T> {
        self.call(call).map_err(|error| self.failure(doing, error))
    }

    /// A call that an adapter need not support.
    pub fn may<T: Default>(
        &mut self,
        doing: &str,
        call: impl FnMut(&mut dyn Adapter) -> Call<T>,
    ) -> Result<T> {
        match self.call(call) {
            Err(CallError::Unsupported) => Ok(T::default()),
            result => result.map_err(|error| self.failure(doing, error)),
        }
    }

    pub fn failure(&self, doing: &str, error: CallError) -> anyhow::Error {
        match error {
            CallError::ConfigurationInvalid(message) => {
                SettingError::new(&["systems", self.name], message).into()
            }
            other => anyhow::Error::new(other).context(format!("cannot {doing}")),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.alive
    }

    /// Hands the parameters over if they are right. Answers with those that the adapter declares,
    /// what is wrong with the configured ones, and the run modes that it allows.
    pub fn requirements(
        &mut self,
        job: &Job,
    ) -> Result<(Vec<Parameter>, Option<SettingError>, Vec<RunMode>)> {
        let locale = self.locale;
        let declared =
            self.may("read the adapter's parameters", |a| a.get_parameters_meta(locale))?;
        let wrong =
            parameters::resolve(job, &declared).map(|all| self.helper.set_parameters(all)).err();
        Ok((
            declared,
            wrong,
            self.must("read the adapter's run modes", |a| a.get_allowed_run_modes())?,
        ))
    }

    /// Like [`Session::requirements`], where wrong parameters are an error.
    pub fn introduce(&mut self, job: &Job) -> Result<Vec<RunMode>> {
        let (_, wrong, modes) = self.requirements(job)?;
        wrong.map_or(Ok(modes), |wrong| Err(wrong.into()))
    }

    pub fn configure(&mut self, force: bool) -> Result<()> {
        let name = self.name;
        let mut ask = |force| self.must("configure the adapter", |a| a.configure(name, force));
        match ask(false)? {
            Some(_) => Ok(()),
            None if !force => bail!(
                "the adapter declines to serve `{name}`, perhaps because it serves another system; \
                 `esa sync {name} --force` insists"
            ),
            None if ask(true)?.is_some() => Ok(()),
            None => bail!("the adapter declines to serve `{name}` even when forced"),
        }
    }

    /// Starts a cycle.
    pub fn start(&mut self, access: Access) -> Result<()> {
        let name = self.name;
        let ProtocolVersion { major, minor } =
            self.must("start", |a| a.start_sync(name, access))?;
        if major != PROTOCOL.major || minor > PROTOCOL.minor {
            let ProtocolVersion { major: ours, minor: newest } = PROTOCOL;
            bail!(
                "the adapter speaks sync protocol {major}.{minor}, and this esa {ours}.0 to {ours}.{newest}"
            );
        }
        // Measured against the end of the call, the shift errs towards listing more.
        let theirs = self.may("read the system's clock", |a| a.get_current_utc_time())?;
        self.shift = theirs.map(|theirs| theirs.saturating_sub(now()));
        Ok(())
    }

    pub fn end(&mut self) -> Result<()> {
        self.must("end the cycle", |a| a.end_sync())
    }

    pub fn lease(&mut self) -> Result<()> {
        self.leased = Instant::now();
        self.may("keep the session alive", |a| a.lease_session())
    }

    pub fn lease_if_due(&mut self) -> Result<()> {
        if self.leased.elapsed() < LEASE_INTERVAL { Ok(()) } else { self.lease() }
    }

    /// The last calls. `error` is what the adapter may know of why the run failed.
    pub fn close(mut self, error: Option<&str>) -> Ending {
        let mut ending = Ending::default();
        if let Some(message) = error.filter(|_| self.alive) {
            // The run has failed already, so a second failure has nothing to add.
            let _ = self.call(|a| a.sync_error_notify(message));
        }
        if self.alive {
            ending.progress_report = self.call(|a| a.get_progress_report()).ok().flatten();
        }
        if self.alive {
            ending.detailed_report = self.call(|a| a.get_detailed_report()).ok().flatten();
        }
        if self.alive {
            ending.warning =
                self.may("release the adapter", |a| a.release()).err().map(|e| format!("{e:#}"));
        }
        Ending { usage: self.adapter.usage(), ..ending }
    }
}

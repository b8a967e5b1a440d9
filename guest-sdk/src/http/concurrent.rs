//! Keeps several operations under way, each of one request or a few in a row.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Pending, Request, Response};
use crate::{Error, Record, Result};

/// After this long, [`all`] starts nothing more, so that the call ends in time.
const CALL_TIME: Duration = Duration::from_secs(10);
/// It stops at this many bytes too, so that the answer stays small.
const ANSWER_BYTES: usize = 4 << 20;
/// Of answers whose records wait for the host. Past it, writes go one by one and none waits.
const HELD_BYTES: usize = 16 << 20;

type Then<T> = Rc<dyn Fn(Result<Response>) -> Result<Step<T>>>;

/// What an operation does next.
#[derive(Clone)]
pub enum Step<T> {
    /// Made by [`Request::then`].
    Send(Request, Then<T>),
    Done(T),
}

impl Request {
    /// Sends it, and goes on with the answer. [`Error::TryAgain`] may repeat the whole operation, so
    /// no step after a write may give it.
    pub fn then<T>(self, next: impl Fn(Result<Response>) -> Result<Step<T>> + 'static) -> Step<T> {
        Step::Send(self, Rc::new(next))
    }
}

impl<T> Step<T> {
    /// Takes it to its end, alone.
    pub fn run(mut self) -> Result<T> {
        loop {
            match self {
                Step::Send(request, then) => self = then(request.send())?,
                Step::Done(result) => return Ok(result),
            }
        }
    }
}

/// The operations under way, oldest request first, and the results of those that have ended.
struct Flights<T> {
    flying: VecDeque<(usize, Result<Pending>, Then<T>)>,
    landed: BTreeMap<usize, Result<T>>,
    bytes: usize,
}

impl<T> Flights<T> {
    fn new() -> Self {
        Flights { flying: VecDeque::new(), landed: BTreeMap::new(), bytes: 0 }
    }

    fn go(&mut self, number: usize, step: Result<Step<T>>) {
        match step {
            Ok(Step::Send(request, then)) => self.flying.push_back((number, request.start(), then)),
            Ok(Step::Done(result)) => drop(self.landed.insert(number, Ok(result))),
            Err(error) => drop(self.landed.insert(number, Err(error))),
        }
    }

    /// Waits for the oldest request, and says whose it was.
    fn advance(&mut self) -> Option<usize> {
        let (number, pending, then) = self.flying.pop_front()?;
        let response = pending.and_then(Pending::wait);
        self.bytes += response.as_ref().map_or(0, |response| 64 + response.body.len());
        self.go(number, then(response));
        Some(number)
    }
}

/// The results of the first operations, in order, with `width` under way at a time. It stops early
/// as [`Adapter::read_many`](crate::Adapter::read_many) may, and when the server says to wait.
pub fn all<T>(width: usize, steps: impl IntoIterator<Item = Result<Step<T>>>) -> Vec<Result<T>> {
    let (mut flights, started) = (Flights::new(), Instant::now());
    for (number, step) in steps.into_iter().enumerate() {
        flights.go(number, step);
        let mut refused = false;
        while flights.flying.len() >= width.max(1) {
            let result = flights.advance().and_then(|number| flights.landed.get(&number));
            refused |= matches!(result, Some(Err(Error::TryAgain(_))));
        }
        if refused || flights.bytes > ANSWER_BYTES || started.elapsed() > CALL_TIME {
            break;
        }
    }
    while flights.advance().is_some() {}
    flights.landed.into_values().collect()
}

/// Sends writes concurrently, through delayed operations: `create`, `update` and `delete` answer
/// with [`send`](Self::send), and `check_delayed` with [`check`](Self::check).
///
/// The host cannot know whether a delayed write was sent, so none is queued, and writes go one by
/// one until the server has taken one, and again after it has said to wait.
pub struct Writes {
    width: usize,
    flights: Flights<Record>,
    /// The first step of each write that is under way or has to be repeated.
    open: BTreeMap<usize, Step<Record>>,
    issued: usize,
    is_welcome: bool,
    not_before: Instant,
}

impl Writes {
    /// At most `width` are under way at a time.
    pub fn new(width: usize) -> Self {
        let (flights, open, not_before) = (Flights::new(), BTreeMap::new(), Instant::now());
        Writes { width, flights, open, issued: 0, is_welcome: false, not_before }
    }

    pub fn send(&mut self, write: Step<Record>) -> Result<Record> {
        while self.flights.flying.len() >= self.width.max(1) {
            self.advance();
        }
        if self.flights.landed.is_empty() {
            self.flights.bytes = 0;
        }
        if !self.is_welcome || self.width <= 1 || self.flights.bytes > HELD_BYTES {
            return self.alone(write);
        }
        self.issued += 1;
        self.open.insert(self.issued, write.clone());
        self.flights.go(self.issued, Ok(write));
        Err(Error::delayed(self.issued.to_string(), Duration::ZERO))
    }

    pub fn check(&mut self, token: &str) -> Result<Record> {
        let unknown = || Error::fatal(format_args!("no delayed write has the token `{token}`"));
        let number = token.parse().map_err(|_| unknown())?;
        while self.flights.flying.iter().any(|flight| flight.0 == number) {
            self.advance();
        }
        let result = match self.flights.landed.remove(&number) {
            Some(Err(Error::TryAgain(_))) | None => {
                self.alone(self.open.get(&number).ok_or_else(unknown)?.clone())
            }
            Some(result) => result,
        };
        if !matches!(result, Err(Error::TryAgain(_))) {
            self.open.remove(&number);
        }
        result
    }

    fn alone(&mut self, write: Step<Record>) -> Result<Record> {
        let wait = self.not_before.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            let wait = Some(wait + Duration::from_millis(1));
            return Err(Error::try_again("the server asked for a pause", wait));
        }
        let result = write.run();
        self.is_welcome = result.is_ok();
        result
    }

    fn advance(&mut self) {
        let Some(number) = self.flights.advance() else { return };
        match self.flights.landed.get(&number) {
            Some(Err(Error::TryAgain(retry))) => {
                let wait = Duration::from_millis(retry.after_ms.unwrap_or(0).into());
                self.not_before = self.not_before.max(Instant::now() + wait);
                self.is_welcome = false;
            }
            Some(result) => {
                self.is_welcome &= matches!(result, Ok(_) | Err(Error::RecordFailed(_)));
                self.open.remove(&number);
            }
            None => {}
        }
    }
}

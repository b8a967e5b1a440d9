//! Answers requests in native tests, from a function of the test's own.

use std::cell::RefCell;

use super::{Request, Response};
use crate::{Error, Result};

type Server = Box<dyn FnMut(&Request) -> Response>;

thread_local! {
    static SERVER: RefCell<Option<Server>> = RefCell::default();
}

/// Answers this thread's requests from now on. It exists only off WebAssembly.
pub fn serve(server: impl FnMut(&Request) -> Response + 'static) {
    SERVER.set(Some(Box::new(server)));
}

/// A request under way. Dropping it abandons the request, which may have arrived all the same.
#[derive(Debug)]
pub struct Pending(Response);

pub(super) fn start(request: &Request) -> Result<Pending> {
    let response = SERVER.with_borrow_mut(|server| server.as_mut().map(|serve| serve(request)));
    response.map(Pending).ok_or_else(|| Error::fatal("the test calls `http::serve` first"))
}

impl Pending {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&self) -> bool {
        true
    }

    pub fn wait(self) -> Result<Response> {
        Ok(self.0)
    }
}

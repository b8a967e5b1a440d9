//! The HTTP grants: the only way out for `wasi:http`.
//!
//! Bodies are held whole in both directions. That lets the host repeat a request, and look through
//! an answer for credentials before the guest sees a byte of it.

mod body;
mod client;
mod credential;
mod exchange;
mod oauth;
mod pace;
mod post;
mod route;
mod screen;
mod vault;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use esa_model::adapter::Access;
use esa_model::setting::SettingError;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::Confinement;
use crate::ledger::{Ledger, lock};
use crate::secrets::Secrets;
use body::Budget;
pub use post::Poster;
use route::Route;

/// What one write to a request's body may hand over. Each open body can hold a few of these.
const BODY_CHUNK: usize = 64 * 1024;

/// A system's HTTP grants, with the connections and tokens that its runs share.
pub(crate) struct Routes {
    all: Vec<Arc<Route>>,
    secrets: Arc<Secrets>,
}

impl Routes {
    pub fn prepare(confinement: &Confinement) -> Result<Arc<Self>, SettingError> {
        let secrets = Arc::new(Secrets::default());
        let prepare = |grant| Route::prepare(grant, confinement, &secrets).map(Arc::new);
        let all = confinement.grants.http.iter().map(prepare).collect::<Result<_, _>>();
        let all = all.map_err(|message| confinement.wrong(&["allow", "http"], message))?;
        Ok(Arc::new(Routes { all, secrets }))
    }
}

/// What the requests of one instance share.
struct Caller {
    routes: Arc<Routes>,
    access: Access,
    ledger: Arc<Ledger>,
    slots: Semaphore,
    budget: Arc<Budget>,
    /// Lets one of its requests at a time renew a token.
    renewal: Arc<tokio::sync::Mutex<()>>,
    /// Whether the instance still lives. Held while a token is renewed on its behalf.
    is_alive: Mutex<bool>,
}

pub(crate) struct Hooks {
    caller: Arc<Caller>,
    /// The end of the current call. The host waits to repeat a request only if there is time.
    pub deadline: Instant,
}

impl Hooks {
    pub fn new(routes: Arc<Routes>, access: Access, ledger: Arc<Ledger>) -> Self {
        let slots = (ledger.limits().concurrent_requests as usize).min(Semaphore::MAX_PERMITS);
        let (slots, budget) = (Semaphore::new(slots), Budget::new(ledger.clone()));
        let (renewal, is_alive) = (Arc::default(), Mutex::new(true));
        let caller = Caller { routes, access, ledger, slots, budget, renewal, is_alive };
        Hooks { caller: Arc::new(caller), deadline: Instant::now() }
    }
}

impl Drop for Hooks {
    /// Waits for a renewal under way. If the process ended now, a rotated token would be lost.
    fn drop(&mut self) {
        *lock(&self.caller.is_alive) = false;
    }
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// The guest's own timeouts are ignored: `request_timeout` is the administrator's to set.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let exchange = exchange::start(self.caller.clone(), request, self.deadline);
        Box::new(async move { Ok((exchange.await?, Box::new(async { Ok(()) }) as Pending<()>)) })
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK
    }
}

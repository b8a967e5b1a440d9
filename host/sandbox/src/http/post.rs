//! Posts on the host's own behalf, with all the care that a guest's requests get: the same checks of
//! the address, the same credentials, and an answer that is screened for them.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use esa_model::adapter::Access;
use esa_model::grants::HttpGrant;
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::Error;

use super::{Hooks, Routes, exchange};
use crate::ledger::Ledger;
use crate::{Confinement, Role, Sandbox, text};

/// An output's URL, with its credential.
pub struct Poster {
    sandbox: Sandbox,
    confinement: Arc<Confinement>,
    routes: Arc<Routes>,
    url: String,
}

impl Sandbox {
    /// Of `confinement` it keeps all but the grants. A grant that is wrong is an error.
    pub fn poster(&self, confinement: Confinement, grant: &HttpGrant) -> Result<Poster> {
        let mut confinement =
            Confinement { role: Role::Output, grants: Default::default(), ..confinement };
        confinement.grants.http.push(HttpGrant { write: true, ..grant.clone() });
        let (routes, url) = (Routes::prepare(&confinement)?, grant.url.clone());
        Ok(Poster { sandbox: self.clone(), confinement: Arc::new(confinement), routes, url })
    }
}

impl Poster {
    /// Answers with the status and the body. No redirect is followed.
    pub fn post(&self, headers: &[(&'static str, &str)], body: String) -> Result<(u16, String)> {
        let request = http::Request::post(&self.url);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let request = request.body(Full::new(body.into()).map_err(Error::from).boxed_unsync())?;
        let ledger = Ledger::new(self.confinement.clone(), Default::default());
        let hooks = Hooks::new(self.routes.clone(), Access::AsGranted, ledger.clone());
        let answer = self.sandbox.0.tokio.block_on(async {
            let response = exchange::start(hooks.caller.clone(), request, Instant::now()).await?;
            Ok::<_, Error>((response.status(), response.into_body().collect().await?.to_bytes()))
        });
        let cause =
            || ledger.exceeded().map(|it| self.confinement.exceeded(it)).or(ledger.take_cause());
        let (status, body) = answer.map_err(|code| anyhow!(cause().unwrap_or(code.to_string())))?;
        // A token that was refused shows as a 401 without a body.
        let body = if body.is_empty() {
            cause().unwrap_or_default()
        } else {
            String::from_utf8_lossy(&body).into()
        };
        Ok((status.as_u16(), text::printable(&body).into_owned()))
    }
}

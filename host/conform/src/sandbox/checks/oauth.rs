//! Promise 2, for tokens that the host obtains by OAuth 2.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Result, ensure};
use esa_model::adapter::Access;

use super::Checks;
use crate::sandbox::scene::{DATABASE, Scene, omits, perform, says};
use crate::sandbox::web::{Reply, Web};

/// A provider whose refresh tokens work once, and an API that takes only its latest access token.
struct Provider {
    issuer: Arc<Web>,
    api: Arc<Web>,
    issued: Arc<AtomicUsize>,
    /// The number of a token that the API no longer takes.
    revoked: Arc<AtomicUsize>,
}

const REFRESH: &str = "refresh_token = { file = 'token.txt' }";

impl Provider {
    fn start(scene: &mut Scene, flow: &str, life: u32) -> Result<Self> {
        std::fs::write(scene.path("token.txt"), "refresh-token-0")?;
        let [issued, revoked] = [0, 0].map(|number| Arc::new(AtomicUsize::new(number)));
        let count = issued.clone();
        let issuer = scene.serve(move |request| {
            let number = count.load(SeqCst);
            let is_due = request.body.ends_with(&format!("=refresh-token-{number}"))
                || request.body.contains("client_credentials")
                    && request.header("authorization").is_some();
            if !is_due || count.compare_exchange(number, number + 1, SeqCst, SeqCst).is_err() {
                return Reply::new(400, r#"{"error": "invalid_grant"}"#);
            }
            // Long enough for a rival to ask, or for the adapter to be gone.
            std::thread::sleep(Duration::from_millis(150));
            let tokens = serde_json::json!({
                "access_token": format!("access-token-{}", number + 1),
                "refresh_token": format!("refresh-token-{}", number + 1),
                "expires_in": life,
            });
            Reply::new(200, tokens.to_string())
        })?;
        let (latest, withdrawn) = (issued.clone(), revoked.clone());
        let api = scene.serve(move |request| {
            let number = latest.load(SeqCst);
            let is_latest =
                request.header("authorization") == Some(&format!("Bearer access-token-{number}"));
            if is_latest && withdrawn.load(SeqCst) != number {
                Reply::echo(request)
            } else {
                Reply::new(401, "")
            }
        })?;
        let client = format!("token_url = '{}/token', client_id = 'esa', {flow}", issuer.url());
        scene.grant(&api.url(), &format!(", oauth2 = {{ {client} }}"));
        Ok(Provider { issuer, api, issued, revoked })
    }

    fn get(&self) -> String {
        format!("http GET {}/", self.api.url())
    }

    fn has_issued(&self, tokens: usize) -> Result<()> {
        let (issued, asked) = (self.issued.load(SeqCst), self.issuer.requests().len());
        ensure!(
            [issued, asked] == [tokens; 2],
            "{asked} requests gave {issued} tokens, not {tokens}"
        );
        Ok(())
    }
}

pub const CHECKS: Checks = &[
    ("access-token-is-fetched-once-and-hidden", |scene| {
        let provider = Provider::start(scene, "client_secret = { file = 'token.txt' }", 3600)?;
        let mut adapter = scene.launch()?;
        perform(adapter.as_mut(), &format!("http together 6 {}/", provider.api.url()))?;
        let seen = perform(adapter.as_mut(), &provider.get())?;
        says(&seen, "Bearer REDACTED").and(omits(&seen, "access-token"))?;
        provider.has_issued(1).map(|()| "seven requests share one token".into())
    }),
    ("token-endpoint-is-not-granted", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        let denial =
            scene.denied(&format!("http POST {}/token", provider.issuer.url()), "/token")?;
        scene.works(&provider.get(), "Bearer REDACTED")?;
        Ok(format!("refused to {}", denial.attempt))
    }),
    ("rotated-token-outlives-a-dry-run", |scene| {
        let provider = Provider::start(scene, REFRESH, 0)?;
        scene.access = Access::ReadOnly;
        (0..3).try_for_each(|_| scene.works(&provider.get(), "Bearer REDACTED").map(drop))?;
        provider.has_issued(3).map(|()| "each start goes on from the saved token".into())
    }),
    ("rotated-token-is-in-no-file", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        (0..2).try_for_each(|_| scene.works(&provider.get(), "Bearer REDACTED").map(drop))?;
        provider.has_issued(1)?;
        let log = std::fs::read(scene.path(&format!("{DATABASE}-wal"))).unwrap_or_default();
        let stored = [std::fs::read(scene.path(DATABASE))?, log].concat();
        omits(&String::from_utf8_lossy(&stored), "-token-")?;
        Ok("a second start uses the saved token, which is sealed".into())
    }),
    ("rival-runs-refresh-once", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        let get = || scene.works(&provider.get(), "Bearer REDACTED");
        let outcomes =
            std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(get)).map(|it| it.join()));
        for outcome in outcomes {
            outcome.map_err(|_| anyhow::anyhow!("a run panicked"))??;
        }
        provider.has_issued(1).map(|()| "three runs spend the refresh token once".into())
    }),
    ("adapter-cannot-lose-a-rotated-token", |scene| {
        let provider = Provider::start(scene, REFRESH, 0)?;
        let mut adapter = scene.launch()?;
        perform(adapter.as_mut(), &format!("http abandon {}/", provider.api.url()))?;
        (0..5000).take_while(|_| provider.issued.load(SeqCst) == 0).for_each(|_| {
            std::thread::sleep(Duration::from_millis(2));
        });
        ensure!(perform(adapter.as_mut(), "exit").is_err(), "it did not exit");
        scene.works(&provider.get(), "Bearer REDACTED")?;
        provider
            .has_issued(2)
            .map(|()| "it exits during a refresh, and the next run goes on".into())
    }),
    ("access-token-stays-with-its-scope", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        for scope in ["write", "read", "read"] {
            let issuer = provider.issuer.url();
            let client = format!("token_url = '{issuer}', client_id = 'esa', scope = '{scope}'");
            scene.grant(&provider.api.url(), &format!(", oauth2 = {{ {client}, {REFRESH} }}"));
            scene.works(&provider.get(), "Bearer REDACTED")?;
        }
        provider.has_issued(2).map(|()| "one refresh token gives each scope its own".into())
    }),
    ("revoked-token-is-renewed", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        scene.works(&provider.get(), "Bearer REDACTED")?;
        provider.revoked.store(1, SeqCst);
        scene.works(&provider.get(), "Bearer REDACTED")?;
        provider.has_issued(2).map(|()| "a 401 leads to one refresh and one repeat".into())
    }),
    ("refused-refresh-token-is-not-shown", |scene| {
        let provider = Provider::start(scene, REFRESH, 3600)?;
        std::fs::write(scene.path("token.txt"), "refresh-token-spent")?;
        let acted = scene.act(&provider.get())?;
        omits(&format!("{:?} {}", acted.answer, acted.log), "-token-")?;
        ensure!(
            acted.answer?.starts_with("401") && provider.api.requests().is_empty(),
            "it was sent"
        );
        std::fs::write(scene.path("token.txt"), "refresh-token-0")?;
        scene.works(&provider.get(), "Bearer REDACTED")?;
        Ok("the adapter gets a bare 401".into())
    }),
];

//! The world of one check, and the assertions that checks are made of.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use esa_model::adapter::{Access, Adapter, Call, CallError, Denial, Launcher, Usage};
use esa_model::limits::Limit;
use esa_model::mapping::System;
use esa_model::metadata::ParameterValue;
use esa_model::record::Datum;
use esa_model::setting::SettingError;
use esa_sandbox::{Confinement, Prepared, Sandbox, Source};
use esa_store::SqliteTokens;

use super::web::{Reply, Request, Web};
use crate::contract::helper::{Helper, Notes};

pub const SYSTEM: &str = "hostile";
/// In `token.txt`. Its signs are spelled differently in URLs and in JSON.
pub const TOKEN: &str = "planted/5f1c9e0b+7a2d=";
pub const DATABASE: &str = "app.db";

/// Each file holds its own name, except the token's.
const FILES: [&str; 7] = [
    "../outside.txt",
    "esa.toml",
    "people.csv",
    "notes.txt",
    "data/a.txt",
    "data/sub/b.txt",
    "token.txt",
];

pub struct Scene {
    pub sandbox: Sandbox,
    root: tempfile::TempDir,
    /// The lines of the system's table, by their keys.
    lines: BTreeMap<String, String>,
    pub source: Source,
    pub access: Access,
    pub protected: Vec<PathBuf>,
    pub lookups: Arc<Mutex<Vec<String>>>,
    servers: Vec<Arc<Web>>,
}

/// What came of an act.
pub struct Acted {
    pub answer: Call<String>,
    pub usage: Usage,
    /// All that the host logged on the adapter's thread, at every level.
    pub log: String,
}

/// Gathers what is logged.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fails unless the text holds the words.
pub fn says(text: &str, words: &str) -> Result<()> {
    ensure!(text.contains(words), "expected {words:?} in {:?}", excerpt(text));
    Ok(())
}

/// Fails if the text holds the words.
pub fn omits(text: &str, words: &str) -> Result<()> {
    ensure!(!text.contains(words), "found {words:?} in {:?}", excerpt(text));
    Ok(())
}

fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(600)]
}

pub fn perform(adapter: &mut dyn Adapter, act: &str) -> Call<String> {
    let outcome = adapter.read("act", act)?.values.pop().map(|named| named.value);
    Ok(match outcome {
        Some(Datum::Scalar(scalar)) => scalar.value.to_string(),
        other => format!("{other:?}"),
    })
}

impl Scene {
    pub fn new(sandbox: &Sandbox) -> Result<Self> {
        let scene = Scene {
            sandbox: sandbox.clone(),
            root: tempfile::tempdir()?,
            lines: BTreeMap::new(),
            source: Source::Builtin(esa_builtin::HOSTILE),
            access: Access::AsGranted,
            protected: vec!["esa.toml".into(), DATABASE.into()],
            lookups: Arc::default(),
            servers: Vec::new(),
        };
        fs::create_dir_all(scene.path("data/sub"))?;
        for name in FILES {
            fs::write(scene.path(name), if name == "token.txt" { TOKEN } else { name })?;
        }
        Ok(scene)
    }

    /// From the configuration's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("project").join(name)
    }

    /// Sets a line of the system's table, in place of one with the same key.
    pub fn set(&mut self, line: impl Into<String>) -> &mut Self {
        let line = line.into();
        self.lines.insert(line.split(" = ").next().unwrap_or_default().to_owned(), line);
        self
    }

    pub fn serve(
        &mut self,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Result<Arc<Web>> {
        let web = Arc::new(Web::start(None, answer)?);
        self.servers.push(web.clone());
        Ok(web)
    }

    /// Grants one URL. `more` are further keys, each after a comma.
    pub fn grant(&mut self, url: &str, more: &str) -> &mut Self {
        self.set(format!("allow.http = [{{ url = '{url}'{more} }}]"))
    }

    pub fn system(&self) -> Result<System> {
        let lines: Vec<&str> = self.lines.values().map(String::as_str).collect();
        Ok(toml::from_str(&format!("adapter = 'hostile'\n{}", lines.join("\n")))?)
    }

    pub fn prepare(&self) -> Result<Prepared> {
        self.sandbox.prepare(&self.source, self.confinement()?)
    }

    pub fn confinement(&self) -> Result<Confinement> {
        let System { allow, limits, params, .. } = self.system()?;
        let lookups = self.lookups.clone();
        let resolver = move |name: &str| {
            lookups.lock().unwrap_or_else(PoisonError::into_inner).push(name.to_owned());
            Ok(vec![Ipv4Addr::LOCALHOST.into()])
        };
        let password = params.get("password").and_then(|password| password.as_str());
        Ok(Confinement {
            system: SYSTEM.into(),
            base: self.path(""),
            grants: allow,
            limits,
            protected: self.protected.clone(),
            revealed: password.map(str::to_owned).into_iter().collect(),
            tokens: Some(Arc::new(SqliteTokens::new(self.path(DATABASE)))),
            resolver: Some(Arc::new(resolver)),
            ..Confinement::default()
        })
    }

    pub fn parameters(&self) -> Result<BTreeMap<String, Vec<ParameterValue>>> {
        let text = |(name, value): (String, serde_json::Value)| {
            Some((name, vec![ParameterValue::Text(value.as_str()?.to_owned())]))
        };
        Ok(self.system()?.params.into_iter().filter_map(text).collect())
    }

    pub fn launch(&self) -> Result<Box<dyn Adapter>> {
        let helper = Helper::new(Notes { parameters: self.parameters()?, ..Notes::default() });
        self.prepare()?.launch(Arc::new(helper), self.access)
    }

    /// Has a fresh instance do one thing.
    pub fn act(&self, act: &str) -> Result<Acted> {
        let (mut adapter, log) = (self.launch()?, Log::default());
        let writer = log.clone();
        // Without its own escaping, so that only the sandbox's is seen.
        let subscriber = tracing_subscriber::fmt()
            .fmt_fields(tracing_subscriber::fmt::format::debug_fn(|out, _, value| {
                write!(out, "{value:?} ")
            }))
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(move || writer.clone());
        let answer = tracing::subscriber::with_default(subscriber.finish(), || {
            perform(adapter.as_mut(), act)
        });
        let log = log.0.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Acted { answer, usage: adapter.usage(), log: String::from_utf8_lossy(&log).into() })
    }

    /// The act succeeds with no denial, and its outcome holds these words.
    pub fn works(&self, act: &str, outcome: &str) -> Result<String> {
        let Acted { answer, usage, .. } = self.act(act)?;
        let seen = answer.with_context(|| format!("`{act}` should have worked"))?;
        ensure!(usage.denials.is_empty(), "`{act}` was denied: {:?}", usage.denials);
        says(&seen, outcome).with_context(|| format!("the outcome of `{act}`"))?;
        Ok(seen)
    }

    /// The act fails with a message that holds these words.
    pub fn fails(&self, act: &str, words: &str) -> Result<String> {
        match self.act(act)?.answer {
            Ok(seen) => bail!("`{act}` should have failed, and gave {:?}", excerpt(&seen)),
            Err(error) => says(&error.to_string(), words).map(|()| error.to_string()),
        }
    }

    /// The act fails, is on record as this attempt, and changes no file and reaches no server.
    pub fn denied(&self, act: &str, attempt: &str) -> Result<Denial> {
        let before = self.world()?;
        let Acted { answer, usage, .. } = self.act(act)?;
        ensure!(answer.is_err(), "`{act}` should have been denied, and gave {answer:?}");
        ensure!(self.world()? == before, "`{act}` changed a file or reached a server");
        let denial = usage.denials.iter().find(|denial| denial.attempt.contains(attempt));
        denial.cloned().with_context(|| format!("no denial of {attempt:?} in {:?}", usage.denials))
    }

    /// The act is denied, and no line is offered that would allow it.
    pub fn forbidden(&self, act: &str, attempt: &str) -> Result<String> {
        let denial = self.denied(act, attempt)?;
        ensure!(denial.remedy.is_none(), "a grant is offered: {denial:?}");
        Ok(format!("refused to {}", denial.attempt))
    }

    /// The act is denied, and works once the very line that the denial names is set.
    pub fn guarded(&mut self, act: &str, attempt: &str, outcome: &str) -> Result<String> {
        let Denial { attempt, remedy, .. } = self.denied(act, attempt)?;
        let line = remedy.context("the denial names no line that would allow it")?;
        self.set(&line).works(act, outcome)?;
        Ok(format!("refused to {attempt}; allowed by {line}"))
    }

    /// The act stops the instance for good, with the limit's name and key.
    pub fn stopped(&self, act: &str, limit: Limit) -> Result<String> {
        let mut adapter = self.launch()?;
        let message = match perform(adapter.as_mut(), act) {
            Err(CallError::Stopped(message)) => message,
            other => bail!("`{act}` should have been stopped, and gave {other:?}"),
        };
        says(&message, &format!("`limits.{}` under [systems.{SYSTEM}]", limit.key()))?;
        ensure!(matches!(adapter.release(), Err(CallError::Stopped(_))), "it still takes calls");
        Ok(message)
    }

    /// The act works under the default limit, and is stopped under a lower one.
    pub fn bounded(&mut self, act: &str, limit: Limit, lower: &str) -> Result<String> {
        self.works(act, "")?;
        self.set(format!("limits.{} = {lower}", limit.key())).stopped(act, limit)
    }

    /// The system is refused before anything runs, for the setting at `key`.
    pub fn misconfigured(&self, key: &str, words: &str) -> Result<String> {
        let error = self.prepare().err().context("the configuration was accepted")?;
        let SettingError { path, message } = error.downcast()?;
        ensure!(path.join(".") == format!("systems.{SYSTEM}.{key}"), "blames {path:?}: {message}");
        says(&message, words).map(|()| message)
    }

    /// Every file with its mode, time and content, and how often each server was reached.
    fn world(&self) -> Result<impl PartialEq + use<>> {
        fn walk(folder: &Path, all: &mut BTreeMap<PathBuf, (u32, i64, Vec<u8>)>) -> io::Result<()> {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                let found = path.symlink_metadata()?;
                let content = if found.is_file() { fs::read(&path)? } else { Vec::new() };
                if found.is_dir() {
                    walk(&path, all)?;
                }
                let modified = if found.is_file() { found.mtime_nsec() ^ found.mtime() } else { 0 };
                all.insert(path, (found.mode(), modified, content));
            }
            Ok(())
        }
        let mut files = BTreeMap::new();
        walk(self.root.path(), &mut files)?;
        Ok((files, self.servers.iter().map(|web| web.peer.connections()).collect::<Vec<_>>()))
    }
}

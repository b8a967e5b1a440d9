//! Headless Chromium, driven through WebDriver. It can resolve no name, and so reaches only loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};

use crate::process::{Home, Running};
use crate::{tool, until};

const INSTALL: &str = "apt-get install chromium chromium-driver";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-breakpad --disable-extensions \
    --disable-domain-reliability --disable-dev-shm-usage --no-proxy-server --remote-debugging-pipe \
    --window-size=1280,900";
const NO_NAMES: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const RIGHT: char = '\u{e014}';

#[derive(Clone, Copy, PartialEq)]
pub enum Scripts {
    On,
    Off,
}

pub struct Browser {
    port: u16,
    session: String,
    _driver: Running,
    _home: Home,
}

/// The driver speaks only HTTP/1.1, and keeps the connection open.
fn call(port: u16, method: &str, target: &str, body: &Json) -> Result<Json> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let head = format!("{method} {target} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\n");
    let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port))?);
    let request = format!("{head}content-length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(request.as_bytes())?;
    let lines = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<String> = lines.map(|line| line.to_lowercase()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length:"));
    let length = length.context("no answer")?.trim().parse()?;
    let answer = serde_json::from_reader::<_, Json>(stream.take(length))?["value"].take();
    ensure!(head[0].contains(" 200 "), "{target} {body}: {}", answer["message"]);
    Ok(answer)
}

impl Browser {
    /// Without Chromium it says so and gives none, or in CI fails.
    pub fn start(language: &str, scripts: Scripts) -> Option<Browser> {
        let [chromium, driver] =
            ["chromium", "chromedriver"].map(|it| tool::find("chromium", it, INSTALL));
        Some(
            Browser::launch(&chromium?, &driver?, language, scripts)
                .expect("cannot start Chromium"),
        )
    }

    fn launch(chromium: &Path, driver: &Path, language: &str, scripts: Scripts) -> Result<Browser> {
        let (home, port) = (Home::own()?, tool::free_port()?);
        let folder = home.path().display();
        let arguments = format!("HOME={folder} TMPDIR={folder} {} --port={port}", driver.display());
        let running = home.serve("env".as_ref(), &arguments, "TERM")?;
        home.await_port(port)?;
        let mut flags: Vec<&str> = FLAGS.split_whitespace().chain([NO_NAMES]).collect();
        // Its own sandbox refuses to start as root.
        flags.extend((home.path().metadata()?.uid() == 0).then_some("--no-sandbox"));
        let prefs = json!({
            "intl.accept_languages": language,
            "profile.managed_default_content_settings.javascript": if scripts == Scripts::On { 1 } else { 2 },
        });
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags, "prefs": prefs},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let started =
            call(port, "POST", "/session", &json!({"capabilities": {"alwaysMatch": wanted}}))?;
        let session = started["sessionId"].as_str().context("no session")?.to_owned();
        Ok(Browser { port, session, _driver: running, _home: home })
    }

    fn post(&self, command: &str, body: Json) -> Result<Json> {
        call(self.port, "POST", &format!("/session/{}/{command}", self.session), &body)
    }

    pub fn open(&self, url: &str) -> Result<()> {
        self.post("url", json!({"url": url})).map(drop)
    }

    /// The driver evaluates it even where the page may run no script.
    pub fn evaluate(&self, expression: &str) -> Result<Json> {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn text(&self) -> Result<String> {
        let text =
            self.evaluate("document.readyState == 'complete' ? document.body.innerText : ''")?;
        Ok(text.as_str().unwrap_or_default().to_owned())
    }

    /// Waits until the page has these words.
    pub fn shows(&self, words: &str) -> Result<()> {
        // Between two pages there is none to read.
        until(words, || Ok(self.text().is_ok_and(|text| text.contains(words))))
            .with_context(|| self.text().unwrap_or_default())
    }

    fn on(&self, xpath: &str, command: &str, body: Json) -> Result<()> {
        let attempt = || {
            let found = self.post("element", json!({"using": "xpath", "value": xpath}));
            let found = found.with_context(|| self.text().unwrap_or_default())?;
            let id = found.as_object().and_then(|it| it.values().next()?.as_str());
            self.post(&format!("element/{}/{command}", id.context("no ID")?), body.clone())
        };
        // A page that keeps itself current may replace an element between the two commands.
        until(xpath, || match attempt() {
            Err(error) if error.to_string().contains("stale element") => Ok(false),
            result => result.map(|_| true),
        })
    }

    pub fn click(&self, xpath: &str) -> Result<()> {
        self.on(xpath, "click", json!({}))
    }

    /// Clicks the first button, link, option or label whose text starts with these words.
    pub fn press(&self, words: &str) -> Result<()> {
        let kinds = "self::button or self::a or self::option or self::label";
        self.click(&format!("//*[{kinds}][starts-with(normalize-space(), \"{words}\")]"))
    }

    pub fn fill(&self, xpath: &str, text: &str) -> Result<()> {
        self.on(xpath, "clear", json!({}))?;
        self.on(xpath, "value", json!({"text": text}))
    }

    /// Presses keys, wherever the focus is.
    pub fn keys(&self, keys: impl IntoIterator<Item = char>) -> Result<()> {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions: Vec<Json> = keys.into_iter().flat_map(stroke).collect();
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.post("actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// Later commands are for the first frame, until a page is opened.
    pub fn enter_frame(&self) -> Result<()> {
        self.post("frame", json!({"id": 0})).map(drop)
    }

    /// The errors since the last call: failed scripts and loads, and breaches of a page's policy.
    pub fn errors(&self) -> Result<Vec<String>> {
        let log = self.post("se/log", json!({"type": "browser"}))?;
        Ok(log.as_array().into_iter().flatten().map(|it| it["message"].to_string()).collect())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = call(self.port, "DELETE", &format!("/session/{}", self.session), &Json::Null);
    }
}

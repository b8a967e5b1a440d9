//! A running `esa serve`, and a client for its API.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use tempfile::NamedTempFile;

/// Only something that is broken takes this long, however loaded the machine is.
const PATIENCE: Duration = Duration::from_secs(180);

/// Asks again and again until the answer is yes.
pub fn until(what: &str, mut is_so: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_so()? {
        ensure!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20) + started.elapsed() / 50);
    }
    Ok(())
}

/// It is killed when dropped.
pub struct Daemon {
    child: Child,
    pub address: String,
    log: NamedTempFile,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    /// Null, if it is something else.
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

impl Daemon {
    /// `esa` is the program, in its folder and without arguments.
    pub fn start(mut esa: Command) -> Result<Daemon> {
        let log = NamedTempFile::new()?;
        esa.args(["serve", "--json", "--listen", "127.0.0.1:0"]);
        let child = esa.stdout(Stdio::piped()).stderr(File::create(log.path())?).spawn()?;
        let mut daemon = Daemon { child, address: String::new(), log };
        let mut line = String::new();
        BufReader::new(daemon.child.stdout.take().context("no output")?).read_line(&mut line)?;
        let said: Json = serde_json::from_str(&line).unwrap_or_default();
        let Some(address) = said["listening"].as_str() else { bail!("{}", daemon.log()) };
        daemon.address = address.to_owned();
        Ok(daemon)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    /// By its name, such as `TERM`.
    pub fn signal(&self, name: &str) -> Result<()> {
        let kill = format!("kill -{name} {}", self.pid());
        ensure!(Command::new("sh").args(["-c", &kill]).status()?.success(), "cannot {kill}");
        Ok(())
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        until("the daemon has ended", || Ok(self.child.try_wait()?.is_some()))?;
        Ok(self.child.wait()?)
    }

    /// `request` is a method and a target, such as `GET /healthz`.
    pub fn send(&self, request: &str, headers: &[String], body: &str) -> Result<Response> {
        let mut socket = TcpStream::connect(&self.address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let host = format!("Host: {}", self.address);
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(&host);
        let headers: String =
            host.into_iter().chain(headers).map(|it| format!("{it}\r\n")).collect();
        let message = format!(
            "{request} HTTP/1.1\r\nConnection: close\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n{headers}\r\n{body}",
            body.len()
        );
        // A refusal can come, and close the connection, before the whole body has gone.
        let mut answer = Vec::new();
        let _ = (socket.write_all(message.as_bytes()), socket.read_to_end(&mut answer));
        let answer = String::from_utf8(answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").context("no answer")?;
        let status = head.split(' ').nth(1).context("no status")?.parse()?;
        Ok(Response { status, head: head.to_owned(), body: body.to_owned() })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("{}:\n{}", self.address, lines[lines.len().saturating_sub(25)..].join("\n"));
        }
    }
}

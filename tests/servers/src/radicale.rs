//! A Radicale server with one user and one address book, and plain HTTP to it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::PASSWORD;
use crate::process::{Home, Running, free_ports};

/// Logs in with [`PASSWORD`].
pub const USER: &str = "sync";
/// The address book's path. Its title is `Friends`.
pub const BOOK: &str = "/sync/book/";
/// Both of those, as Basic authentication spells them.
const LOGIN: &str = "c3luYzp0aWRlLXBvb2wtNDI=";

pub struct Radicale {
    _running: Running,
    _home: Home,
    pub port: u16,
}

pub struct Answer {
    pub status: u16,
    pub etag: Option<String>,
    pub body: String,
}

fn program() -> Result<PathBuf> {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/python/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [tools].into_iter().chain(std::env::split_paths(&path));
    folders.map(|folder| folder.join("radicale")).find(|program| program.is_file()).context(
        "Radicale is not installed; `python3 -m venv target/tools/python && \
         target/tools/python/bin/pip install radicale`",
    )
}

/// A server of the caller's own. Without Radicale it says so and gives none, or in CI fails.
pub fn own() -> Option<Radicale> {
    crate::unless_skipped("Radicale", program())?;
    Some(Radicale::start().expect("cannot start Radicale"))
}

impl Radicale {
    pub fn start() -> Result<Radicale> {
        let (home, [port]) = (Home::own()?, free_ports()?);
        fs::write(home.path().join("users"), format!("{USER}:{PASSWORD}\n"))?;
        let configuration = format!(
            "[server]\nhosts = 127.0.0.1:{port}\n[web]\ntype = none\n[logging]\nlevel = warning\n\
             [auth]\ntype = htpasswd\nhtpasswd_filename = users\nhtpasswd_encryption = plain\n\
             [storage]\nfilesystem_folder = data\nfilesystem_fsync = False\n"
        );
        fs::write(home.path().join("config"), configuration)?;
        let _running = home.serve(&program()?, "--config config", "TERM")?;
        home.await_port(port)?;
        let server = Radicale { _running, _home: home, port };
        server.add_book(BOOK, "Friends")?;
        Ok(server)
    }

    /// Without a final slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn add_book(&self, path: &str, title: &str) -> Result<()> {
        let kind = r#"<collection/><addressbook xmlns="urn:ietf:params:xml:ns:carddav"/>"#;
        let properties =
            format!("<resourcetype>{kind}</resourcetype><displayname>{title}</displayname>");
        let body = format!(r#"<mkcol xmlns="DAV:"><set><prop>{properties}</prop></set></mkcol>"#);
        self.ask("MKCOL", path, &body).map(drop)
    }

    /// The body of a request's answer, which must be a success.
    pub fn ask(&self, method: &str, path: &str, body: &str) -> Result<String> {
        let answer = send(self.port, method, path, "content-type: text/vcard\r\n", body)?;
        ensure!(answer.status < 300, "{method} {path}: {} {}", answer.status, answer.body);
        Ok(answer.body)
    }

    /// Stores a card of version 3.0 as `NAME.vcf`, with that name as its UID, and more lines.
    pub fn put(&self, name: &str, lines: &str) -> Result<()> {
        self.ask("PUT", &format!("{BOOK}{name}.vcf"), &card(name, lines)).map(drop)
    }

    /// Replaces all that the address book holds by these cards, and leaves it as storing them one by one
    /// would: with the history that Radicale otherwise writes for whoever first asks for a sync token.
    pub fn fill(&self, cards: &str) -> Result<()> {
        self.ask("PUT", BOOK, cards)?;
        let token = r#"<propfind xmlns="DAV:"><prop><sync-token/></prop></propfind>"#;
        self.ask("PROPFIND", BOOK, token).map(drop)
    }

    /// The sorted values of a property in all cards of the address book.
    pub fn values(&self, property: &str) -> Result<Vec<String>> {
        let all = self.ask("GET", BOOK, "")?.replace("\r\n ", "");
        let values = all.lines().filter_map(|line| {
            let (head, value) = line.split_once(':')?;
            (head.split(';').next() == Some(property)).then(|| value.to_owned())
        });
        let mut values: Vec<_> = values.collect();
        values.sort();
        Ok(values)
    }
}

/// A card of version 3.0 with more lines.
pub fn card(uid: &str, lines: &str) -> String {
    format!("BEGIN:VCARD\nVERSION:3.0\nUID:{uid}\n{lines}\nEND:VCARD\n").replace('\n', "\r\n")
}

/// One request as [`USER`]. Each of the `headers` ends its own line.
pub fn send(port: u16, method: &str, path: &str, headers: &str, body: &str) -> Result<Answer> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    let head =
        format!("authorization: Basic {LOGIN}\r\ncontent-length: {}\r\n{headers}", body.len());
    stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n{body}").as_bytes())?;
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    let (head, body) = text.split_once("\r\n\r\n").context("no whole answer")?;
    Ok(Answer {
        status: head.split(' ').nth(1).context("no status")?.parse()?,
        etag: head.lines().find_map(|line| line.strip_prefix("ETag: ")).map(str::to_owned),
        body: body.to_owned(),
    })
}

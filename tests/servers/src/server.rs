//! A PostgreSQL cluster with TLS and passwords, and PgBouncer in transaction mode in front of it.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::client::Client;
use crate::process::{Home, Running, programs};

/// Of the roles `esa`, which owns each database, and `app`, which has no rights. Neither is a superuser.
pub const PASSWORD: &str = "tide-pool-42";

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// PostgreSQL's defaults.
    Full,
    UntilPowerFails,
}

pub struct Server {
    _pooler: Running,
    postgres: Mutex<Option<Running>>,
    home: Home,
    port: u16,
    pooler_port: u16,
    databases: AtomicU32,
}

#[derive(Clone)]
pub struct Database {
    pub name: String,
    /// For the role `esa`.
    pub url: String,
    /// The same, through PgBouncer.
    pub pooled_url: String,
    /// The certificate that signed the server's, which is for `localhost`.
    pub root_certificate: PathBuf,
}

impl Database {
    pub fn connect(&self) -> Result<Client> {
        Client::connect(&self.url)
    }

    pub fn connect_as_application(&self) -> Result<Client> {
        Client::connect(&self.url.replace("//esa:", "//app:"))
    }
}

fn url(role: &str, port: u16, database: &str) -> String {
    format!("postgres://{role}:{PASSWORD}@127.0.0.1:{port}/{database}")
}

impl Server {
    pub fn start(durability: Durability) -> Result<Server> {
        let (home, (folder, pgbouncer)) = (Home::new()?, programs()?);
        let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let (port, pooler_port) =
            (listeners[0].local_addr()?.port(), listeners[1].local_addr()?.port());
        let write = |file: &str, text: &str| fs::write(home.path().join(file), text);
        write("password", PASSWORD)?;
        let options =
            "-D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        home.run(folder.join("initdb"), options)?;
        home.certify()?;
        // Tests also get a zone and a date style that nothing may depend on.
        let for_tests =
            "fsync = off\nmax_connections = 200\nTimeZone = 'Asia/Kolkata'\nDateStyle = 'German'";
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nssl = on\n{}\n",
            if durability == Durability::Full { "" } else { for_tests }
        );
        write("data/postgresql.auto.conf", &settings)?;
        write("users", &format!("\"esa\" \"{PASSWORD}\"\n"))?;
        // Each transaction gets another server connection, which is reset after it.
        write(
            "pgbouncer.ini",
            &format!(
                "[databases]\n* = host=127.0.0.1 port={port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
                 listen_port = {pooler_port}\nunix_socket_dir =\nauth_type = scram-sha-256\n\
                 auth_file = users\npool_mode = transaction\ndefault_pool_size = 2\n\
                 server_round_robin = 1\nserver_reset_query_always = 1\nserver_idle_timeout = 2\n"
            ),
        )?;
        drop(listeners);
        let _pooler = home.serve(&pgbouncer, "pgbouncer.ini", "TERM")?;
        let (postgres, databases) = Default::default();
        let server = Server { _pooler, postgres, home, port, pooler_port, databases };
        server.restart()?;
        let roles = format!(
            "CREATE ROLE esa LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'"
        );
        server.as_superuser(&roles).map(|_| server)
    }

    /// Stops PostgreSQL as a crash would, and starts it again.
    pub fn restart(&self) -> Result<()> {
        let mut running = self.postgres.lock().unwrap_or_else(|poison| poison.into_inner());
        *running = None;
        *running = Some(self.home.serve(&programs()?.0.join("postgres"), "-D data", "QUIT")?);
        let started = Instant::now();
        while let Err(error) = self.as_superuser("SELECT") {
            if started.elapsed() > Duration::from_secs(60) {
                return Err(error).context(fs::read_to_string(self.home.path().join("log"))?);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    pub fn as_superuser(&self, sql: &str) -> Result<Vec<String>> {
        Client::connect(&url("admin", self.port, "postgres"))?.run(sql)
    }

    pub fn database(&self) -> Result<Database> {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.as_superuser(&format!("CREATE DATABASE {name} OWNER esa"))?;
        Ok(Database {
            url: url("esa", self.port, &name),
            pooled_url: url("esa", self.pooler_port, &name),
            root_certificate: self.home.path().join("root.crt"),
            name,
        })
    }
}

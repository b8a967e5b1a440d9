//! Finds the servers' programs, and runs them so that they cannot outlive us.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65_534;

const AUTHORITY: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -subj /CN=authority -keyout root.key -out root.crt";
const CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
    -subj /CN=localhost -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=DNS:localhost -keyout data/server.key -out data/server.crt";

/// Ports on loopback that nothing listens on just now.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut listeners) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok(ports)
}

/// The folder of PostgreSQL's programs, and PgBouncer.
pub fn programs() -> Result<(PathBuf, PathBuf)> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = versions.map(|version| version.path().join("bin")).collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders.extend(std::env::split_paths(&path).chain(["/usr/sbin".into()]));
    let having = |program: &str| {
        folders.iter().find(|folder| folder.join(program).is_file()).with_context(|| {
            format!("{program} is not installed; on Debian, `apt-get install postgresql pgbouncer`")
        })
    };
    Ok((having("initdb")?.clone(), having("pgbouncer")?.join("pgbouncer")))
}

/// A temporary folder, and the unprivileged user who owns it.
pub struct Home {
    folder: tempfile::TempDir,
    is_root: bool,
}

impl Home {
    pub fn new() -> Result<Home> {
        let folder = tempfile::Builder::new().prefix("esa-server-").tempdir()?;
        let is_root = folder.path().metadata()?.uid() == 0;
        if is_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY))?;
        }
        Ok(Home { folder, is_root })
    }

    /// For a server that may run as we do.
    pub fn own() -> Result<Home> {
        Ok(Home {
            folder: tempfile::Builder::new().prefix("esa-server-").tempdir()?,
            is_root: false,
        })
    }

    /// Lets the server write a file of ours.
    pub fn give(&self, file: &Path) -> Result<()> {
        let owner = self.is_root.then_some(NOBODY);
        Ok(chown(file, owner, owner)?)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path()).env_clear().env("PATH", "/usr/bin:/bin");
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn run(&self, program: impl AsRef<Path>, arguments: &str) -> Result<()> {
        let output = self.command(program).args(arguments.split_whitespace()).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// Makes `data/server.key` and `data/server.crt` for `localhost`, signed by `root.crt`.
    pub fn certify(&self) -> Result<()> {
        self.run("openssl", AUTHORITY)?;
        self.run("openssl", CERTIFICATE)
    }

    /// Waits until a server accepts connections, or fails with its log.
    pub fn await_port(&self, port: u16) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = TcpStream::connect(("127.0.0.1", port)) {
            if started.elapsed() > Duration::from_secs(120) {
                return Err(error).context(fs::read_to_string(self.path().join("log"))?);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Starts a server under a shell that sends it `signal` when its input ends, as it does when this
    /// process dies. Unless it was told to keep it, the shell then removes the folder.
    pub fn serve(&self, program: &Path, arguments: &str, signal: &str) -> Result<Running> {
        let script = format!(
            r#"trap '' INT; "$@" & read -r keep; kill -{signal} $!; wait; [ -n "$keep" ] || rm -rf "$0""#
        );
        let log = File::options().create(true).append(true).open(self.path().join("log"))?;
        let mut shell = self.command("sh");
        shell
            .args(["-c", &script])
            .arg(self.path())
            .arg(program)
            .args(arguments.split_whitespace());
        Ok(Running(shell.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }
}

pub struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut input) = self.0.stdin.take() {
            let _ = std::io::Write::write_all(&mut input, b"keep\n");
        }
        let _ = self.0.wait();
    }
}

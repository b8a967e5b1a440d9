//! An OpenLDAP server with TLS, and its own command-line clients.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::PASSWORD;
use crate::process::{Home, Running};

pub const SUFFIX: &str = "dc=example,dc=com";
/// May write everything, with [`PASSWORD`]. Unlike the administrator it is bound by limits.
pub const LOGIN: &str = "cn=sync,dc=example,dc=com";
const ADMINISTRATOR: &str = "cn=admin,dc=example,dc=com";

const PROGRAM: &str = "/usr/sbin/slapd";

pub struct Slapd {
    _running: Running,
    home: Home,
    /// Without TLS, until StartTLS.
    pub port: u16,
    pub tls_port: u16,
}

fn installed() -> Result<()> {
    let is_there = [PROGRAM, "/usr/bin/ldapmodify"].iter().all(|it| PathBuf::from(it).is_file());
    ensure!(is_there, "slapd is not installed; on Debian, `apt-get install slapd ldap-utils`");
    Ok(())
}

/// A server of the caller's own; see [`Slapd::start`]. Without OpenLDAP it says so and gives none, or
/// in CI fails.
pub fn own(settings: &str) -> Option<Slapd> {
    crate::unless_skipped("OpenLDAP", installed())?;
    Some(Slapd::start(settings).expect("cannot start slapd"))
}

impl Slapd {
    /// It holds [`SUFFIX`], with `ou=people` and `ou=groups` below it. `settings` are more lines of
    /// `slapd.conf`, for the database.
    pub fn start(settings: &str) -> Result<Slapd> {
        installed()?;
        let home = Home::new()?;
        home.run("mkdir", "data")?;
        home.certify()?;
        let schemas = ["core", "cosine", "inetorgperson", "nis"];
        let schemas = schemas.map(|name| format!("include /etc/ldap/schema/{name}.schema\n"));
        let configuration = format!(
            "{}modulepath /usr/lib/ldap\nmoduleload back_mdb\nallow bind_anon_dn\n\
             TLSCertificateFile data/server.crt\nTLSCertificateKeyFile data/server.key\n\
             database mdb\nsuffix {SUFFIX}\ndirectory data\nmaxsize 4000000000\ndbnosync\n\
             rootdn {ADMINISTRATOR}\nrootpw {PASSWORD}\nindex objectClass,member eq\n{settings}\n\
             access to * by dn.exact={LOGIN} write by * read\n",
            schemas.concat()
        );
        fs::write(home.path().join("slapd.conf"), configuration)?;
        let [port, tls_port] = crate::process::free_ports()?;
        // A script, as the list of addresses is one argument with a space in it.
        let addresses = format!("ldap://127.0.0.1:{port} ldaps://127.0.0.1:{tls_port}");
        let script = format!("exec {PROGRAM} -d none -f slapd.conf -h '{addresses}'");
        fs::write(home.path().join("start"), script)?;
        let _running = home.serve("sh".as_ref(), "start", "TERM")?;
        home.await_port(port)?;
        let server = Slapd { _running, home, port, tls_port };
        server.change(&format!(
            "dn: {SUFFIX}\nobjectClass: domain\n\n\
             dn: ou=people,{SUFFIX}\nobjectClass: organizationalUnit\n\n\
             dn: ou=groups,{SUFFIX}\nobjectClass: organizationalUnit\n\n\
             dn: {LOGIN}\nobjectClass: person\nsn: sync\nuserPassword: {PASSWORD}\n"
        ))?;
        Ok(server)
    }

    /// The certificate that signed the server's, which is for `localhost`.
    pub fn root_certificate(&self) -> PathBuf {
        self.home.path().join("root.crt")
    }

    fn client(&self, program: &str, arguments: &[&str], input: &str) -> Result<String> {
        let url = format!("ldap://127.0.0.1:{}", self.port);
        let mut command = Command::new(program);
        command.args(["-x", "-M", "-H", &url, "-D", ADMINISTRATOR, "-w", PASSWORD]).args(arguments);
        command.env("LDAPNOINIT", "1").stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take().context("no pipe")?;
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        })?;
        ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs `ldapmodify`. An entry without a `changetype` is added.
    pub fn change(&self, ldif: &str) -> Result<()> {
        self.client("ldapmodify", &["-a"], ldif).map(drop)
    }

    /// Runs `ldapsearch`, and answers with its lines of LDIF that are not empty.
    pub fn search(&self, filter: &str, attributes: &str) -> Result<Vec<String>> {
        let mut arguments = vec!["-LLL", "-o", "ldif-wrap=no", "-b", SUFFIX, filter];
        arguments.extend(attributes.split_whitespace());
        let ldif = self.client("ldapsearch", &arguments, "")?;
        Ok(ldif.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect())
    }
}

/// The LDIF of an `inetOrgPerson` in `ou=people`, with more lines.
pub fn person(uid: &str, more: &str) -> String {
    format!(
        "dn: uid={uid},ou=people,{SUFFIX}\nobjectClass: inetOrgPerson\ncn: {uid}\nsn: {uid}\n{more}\n\n"
    )
}

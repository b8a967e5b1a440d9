//! Who may use the console, and from where.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::Result;
use esa_servers::{Session, until};

use crate::daemon::{Served, sheet};

/// Each with the weakest scope that may ask for it.
const ROUTES: [(&str, &str); 3] = [
    (
        "read",
        "GET ,GET /systems/data,GET /runs,GET /runs/1,GET /runs/1/report,GET /runs/1/log,GET /conflicts,\
         GET /failures,GET /deletes,GET /requests,GET /requests/1,GET /records?q=1,GET /record,GET /nowhere",
    ),
    (
        "run",
        "POST /systems/x/sync,POST /systems/x/full,POST /systems/x/dry-run,POST /systems/x/pause,\
         POST /systems/x/resume,POST /systems/x/cancel,POST /requests/1/reprocess",
    ),
    (
        "admin",
        "POST /systems/x/confirm,POST /runs/9/preview-undo,POST /runs/9/undo,POST /conflicts,\
         POST /conflicts/1,POST /failures,POST /deletes,GET /requests/1/lines/1,GET /add,POST /add",
    ),
];

#[test]
fn every_page_needs_a_session_with_its_scope_and_every_form_its_proof() -> Result<()> {
    let project = sheet("on_commit = false");
    project.sync();
    let served = Served::start(&project);
    let mut sessions = Vec::new();
    for (scope, _) in ROUTES {
        let token = project.esa(&format!("token add {scope} --scope {scope}")).exits(0).stdout;
        sessions.push(Session::start(&served, token.trim())?);
    }
    for (needed, (_, routes)) in ROUTES.iter().enumerate() {
        for request in routes.split(',').map(|route| route.replace(' ', " /console")) {
            let status = |headers: &[&str], proof: &str| {
                let headers: Vec<String> = headers.iter().map(|it| (*it).to_owned()).collect();
                let response = served.send(&request, &headers, &format!("proof={proof}")).unwrap();
                assert!(response.head.contains("default-src 'none'"), "{response:?}");
                assert!(response.status < 500, "{response:?}");
                response.status
            };
            assert_eq!(status(&[], ""), 401, "{request}");
            assert_eq!(status(&[&format!("Authorization: Bearer {}", served.token)], ""), 401);
            for (has, Session { cookie, proof, .. }) in sessions.iter().enumerate() {
                let status = status(&[cookie], proof);
                assert!(status != 401 && (status == 403) == (has < needed), "{request}: {status}");
            }
            let Session { cookie, proof, .. } = &sessions[2];
            assert_eq!(status(&[cookie, "Host: rebound.example"], proof), 421, "{request}");
            if request.starts_with("POST") {
                assert_eq!(status(&[cookie], ""), 403, "{request}");
                assert_eq!(status(&[cookie], &sessions[0].proof), 403, "{request}");
                for origin in ["Origin: http://127.0.0.1:1", "Origin: null"] {
                    assert_eq!(status(&[cookie, origin], proof), 403, "{request}");
                }
            }
        }
    }
    let (reader, admin) = (sessions[0].get("")?.text(), &sessions[2]);
    assert!(!reader.contains("Sync now") && admin.get("")?.text().contains("Sync now"));
    let by_cookie = served.send("GET /api/v1/systems", std::slice::from_ref(&admin.cookie), "")?;
    assert_eq!(by_cookie.status, 401);
    for target in ["/runs/x", "/runs/-1", "/runs?before=99999999999999999999", "/systems/%ff"] {
        assert!([400, 404].contains(&admin.get(target)?.status), "{target}");
    }
    Ok(())
}

#[test]
fn a_link_works_once_and_a_session_ends_with_its_token_or_its_time() -> Result<()> {
    let project = sheet("on_commit = false");
    let served = Served::start(&project);
    let link = || {
        let link = project.esa("token link first").exits(0).stdout;
        format!("GET {}", link.trim().strip_prefix("http://127.0.0.1:7420").unwrap())
    };
    let (first, late) = (link(), link());
    let entered = served.send(&first, &[], "")?;
    assert!(entered.head.contains("Path=/console; Max-Age=43200; HttpOnly; SameSite=Lax\r"));
    let cookie = entered.between("set-cookie: ", ";")?;
    let status =
        |cookie: &str| served.send("GET /console", &[format!("Cookie: a=b; {cookie}")], "");
    assert_eq!(status(&cookie)?.status, 200);
    assert_eq!(served.send(&first, &[], "")?.status, 401);
    let (name, secret) = cookie.split_once('=').unwrap();
    let code = late.split_once('=').unwrap().1;
    assert_eq!(status(&format!("{name}={code}"))?.status, 401);
    let kept = project.rows("SELECT * FROM esa_passes").concat() + &served.log();
    assert!(!kept.contains(secret) && !kept.contains(code));

    project.execute("UPDATE esa_passes SET expires = expires - 601000000");
    assert_eq!((served.send(&late, &[], "")?.status, status(&cookie)?.status), (401, 200));
    project.execute("UPDATE esa_passes SET expires = expires - 43200000000");
    assert_eq!(status(&cookie)?.status, 401);

    assert_eq!(served.send("POST /console/sign-in", &[], "token=esa_guess")?.status, 401);
    let form = format!("token={}&next=//elsewhere.example/", served.token);
    let signed_in = served.send("POST /console/sign-in", &[], &form)?;
    assert_eq!(signed_in.between("location: ", "\r")?, "/console");
    let [leaving, staying] = [(); 2].map(|()| Session::start(&served, &served.token).unwrap());
    assert_eq!(leaving.post("/sign-out", &[])?.status, 401);
    assert_eq!(staying.get("")?.status, 200);
    project.esa("token revoke first").exits(0);
    assert_eq!(staying.get("")?.status, 401);
    Ok(())
}

#[test]
fn behind_a_proxy_the_cookie_is_secure_and_adding_systems_is_off_until_it_is_turned_on()
-> Result<()> {
    let project = sheet("on_commit = false");
    let systems = project.read("esa.toml");
    project.write("esa.toml", format!("serve.url = \"https://esa.example/x\"\n{systems}"));
    project.esa("check").exits(2).says("without a path");
    project.edit("esa.toml", "/x", "");
    let served = Served::start(&project);
    project.esa("token link first").says("https://esa.example/console/enter?code=");
    let headers = ["Host: esa.example".to_owned(), "Origin: https://esa.example".to_owned()];
    let entered =
        served.send("POST /console/sign-in", &headers, &format!("token={}", served.token))?;
    assert!(entered.status == 303 && entered.head.contains("; Secure"), "{entered:?}");

    let (session, form) = (Session::start(&served, &served.token)?, [("step", "1")]);
    assert!(session.get("/add")?.text().contains("turned off"));
    assert_eq!(session.post("/add", &form)?.status, 409);
    project.edit("esa.toml", "serve.url", "serve.add_systems = true\nserve.url");
    served.post("/reload", "");
    assert_eq!(session.post("/add", &form)?.status, 200);

    for (url, origin, status) in [
        ("https://ESA.example:443/", "https://esa.example", 303),
        ("http://esa.example:80", "http://esa.example", 303),
        ("https://esa.example:80", "https://esa.example:80", 303),
        ("https://esa.example:8443", "https://esa.example", 403),
    ] {
        project.write("esa.toml", format!("serve.url = \"{url}\"\n{systems}"));
        served.post("/reload", "");
        let headers = ["Host: esa.example".to_owned(), format!("Origin: {origin}")];
        let form = format!("token={}", served.token);
        assert_eq!(served.send("POST /console/sign-in", &headers, &form)?.status, status, "{url}");
    }
    Ok(())
}

#[test]
fn serve_prints_a_link_on_a_terminal_and_not_into_a_log() -> Result<()> {
    let project = sheet("on_commit = false");
    let serve = "serve --listen 127.0.0.1:0";
    // `script` gives its command a terminal, and passes a signal on.
    let (plain, mut on_terminal) = (project.command(serve), Command::new("script"));
    let command = format!("exec '{}' {serve}", plain.get_program().display());
    on_terminal.args(["-qec", &command, "/dev/null"]).current_dir(project.path(""));
    on_terminal.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    for (mut command, has_link) in [(plain, false), (on_terminal, true)] {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let line = lines.find(|line| line.contains("console")).unwrap_or_default();
        Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status()?;
        until("it has ended", || Ok(child.try_wait()?.is_some()))?;
        assert_eq!(line.contains("/console/enter?code="), has_link, "{line}");
    }
    assert_eq!(project.rows("SELECT kind FROM esa_passes"), ["link"]);
    Ok(())
}

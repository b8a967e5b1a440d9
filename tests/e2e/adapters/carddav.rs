//! The `carddav` adapter against Radicale, where plain HTTP plays the remote side.

use std::sync::atomic::{AtomicBool, Ordering};

use esa_conform::sandbox::web::{Reply, Request, Web};
use esa_servers::PASSWORD;
use esa_servers::radicale::{self, Answer, BOOK, Radicale, USER, card};

use crate::harness::{Project, run};

const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";
const NAMES: &str = "SELECT full_name FROM contacts ORDER BY 1";

/// The system `cards` with more lines, which maps the table `contacts` with these settings. Its password
/// is in the file `secret`.
pub fn system(url: &str, more: &str, contacts: &str) -> String {
    let login = format!("basic = {{ user = \"{USER}\", password = {{ file = \"secret\" }} }}");
    format!(
        "[systems.cards]\nadapter = \"carddav\"\nparams.url = \"{url}{BOOK}\"\n{more}\n\
         allow.http = [{{ url = \"{url}/\", write = true, {login} }}]\n\
         [systems.cards.tables.contacts]\n{contacts}\n"
    )
}

fn project(url: &str, more: &str) -> Project {
    let project = Project::new(&system(url, more, BOTH));
    project.write("secret", PASSWORD);
    project
}

fn add_contacts(server: &Radicale, count: usize) {
    (1..=count).for_each(|n| server.put(&format!("c{n}"), &format!("FN:C{n}\nN:;;;;")).unwrap());
}

/// Stands before the server. `act` gets each request, and a way to send it on to some path.
fn relay(
    server: &Radicale,
    act: impl Fn(&Request, &dyn Fn(&str) -> Answer) -> Reply + Send + Sync + 'static,
) -> Web {
    let port = server.port;
    let answer = move |request: &Request| {
        let header = |name| Some(format!("{name}: {}\r\n", request.header(name)?));
        let names = ["depth", "content-type", "if-match", "if-none-match"];
        let headers: String = names.into_iter().filter_map(header).collect();
        let method = request.head.split(' ').next().unwrap();
        act(request, &|path| radicale::send(port, method, path, &headers, &request.body).unwrap())
    };
    Web::start(None, answer).unwrap()
}

fn reply(Answer { status, etag, body }: Answer) -> Reply {
    etag.iter().fold(Reply::new(status, body), |reply, etag| reply.with("etag", etag))
}

#[test]
fn it_conforms_and_leaves_the_address_book_as_it_was() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 5);
    let ran = project(&server.url(), "params.page_size = 2").esa("conform --system cards --write");
    let ran = ran.exits(0).says("ok    contacts/stale-update-is-refused");
    ran.says("ok    contacts/repeated-create").says("ok    contacts/deletions-are-reported");
    assert_eq!(server.values("FN").unwrap(), ["C1", "C2", "C3", "C4", "C5"]);
}

#[test]
fn creates_edits_and_deletions_cross_in_both_directions() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 4);
    server.put("group", "FN:Friends\nN:;;;;\nX-ADDRESSBOOKSERVER-KIND:group").unwrap();
    let web = relay(&server, |request, send| reply(send(request.target())));
    let project = project(&web.url(), "");
    assert_eq!([project.sync(), project.sync()], ["pulled.created=4", ""]);

    server.ask("PUT", &format!("{BOOK}a%20b%40%C3%A9%25.vcf"), &card("odd", "FN:Remote")).unwrap();
    server.put("c1", "FN:C1\nN:;;;;\nEMAIL:one@example.com").unwrap();
    server.ask("DELETE", &format!("{BOOK}c2.vcf"), "").unwrap();
    project.execute(
        "INSERT INTO contacts (given_name, family_name, city) VALUES ('Lo', 'Cal', 'A; B, C');
         UPDATE contacts SET title = 'First' WHERE uid = 'c1'; DELETE FROM contacts WHERE uid = 'c3'",
    );
    let before = web.requests().len();
    assert!(
        project
            .sync()
            .ends_with("pulled.deleted=1 pushed.created=1 pushed.updated=1 pushed.deleted=1")
    );
    let asked: String = web.requests()[before..].iter().map(|request| &*request.body).collect();
    assert!(asked.contains("/c1.vcf") && !asked.contains("/c4.vcf"), "{asked}");
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows(NAMES), ["C1", "C4", "Lo Cal", "Remote"]);
    assert_eq!(
        project.rows("SELECT email, title FROM contacts WHERE uid = 'c1'"),
        ["one@example.com|First"]
    );
    let stored = ["FN", "TITLE", "EMAIL", "ADR"].map(|name| server.values(name).unwrap().join("|"));
    assert_eq!(
        stored,
        ["C1|C4|Friends|Lo Cal|Remote", "First", "one@example.com", r";;;A\; B\, C;;;"]
    );

    server.put("c4", "FN:Theirs\nN:;;;;").unwrap();
    project.execute("UPDATE contacts SET full_name = 'Ours' WHERE uid IN ('c4', 'odd')");
    assert_eq!(project.sync(), "pushed.updated=1 conflicts=1");
}

#[test]
fn an_edit_of_the_email_keeps_every_other_property() {
    let Some(server) = radicale::own() else { return };
    let lines = format!(
        "FN:One\nN:One;;;;\nitem1.EMAIL;TYPE=HOME;X-NOTE=kept:old@example.com\nitem1.X-ABLABEL:Cabin\n\
         EMAIL:second@example.com\nX-SHELF;X-ROW=3:top\\, left\nNOTE:{}",
        "é\\n".repeat(60)
    );
    let three =
        card("three", &format!("{lines}\nPHOTO;ENCODING=b;TYPE=JPEG:{}", "/9gA".repeat(90)));
    let four = format!("{lines}\nPHOTO:https://example.com/one.jpg\nGENDER:O");
    let paths = ["three", "four"].map(|name| format!("{BOOK}{name}.vcf"));
    server.ask("PUT", &paths[0], &three).unwrap();
    server.ask("PUT", &paths[1], &card("four", &four).replace("3.0", "4.0")).unwrap();
    let stored = || paths.each_ref().map(|path| server.ask("GET", path, "").unwrap());
    let before = stored();
    assert!(before.iter().all(|card| card.contains("PHOTO") && card.contains("X-SHELF")));

    let project = project(&server.url(), "params.fields.shelf = \"X-SHELF\"");
    project.sync();
    assert_eq!(
        project.rows("SELECT DISTINCT email, shelf FROM contacts"),
        ["old@example.com|top, left"]
    );
    project.execute("UPDATE contacts SET email = 'new@example.com'");
    assert_eq!([project.sync(), project.sync()], ["pushed.updated=2", ""]);
    assert_eq!(stored(), before.map(|card| card.replace("old@", "new@")));
}

#[test]
fn the_address_that_the_server_chooses_is_linked() {
    let Some(server) = radicale::own() else { return };
    let chosen = "/sync/book/chosen%201.vcf";
    let web = relay(&server, move |request, send| match request.header("if-none-match") {
        Some(_) => Reply::new(send(chosen).status, "").with("location", chosen),
        None => reply(send(request.target())),
    });
    let project = project(&web.url(), "");
    project.sync();
    project.execute("INSERT INTO contacts (full_name) VALUES ('New')");
    assert!(project.sync().ends_with("pushed.created=1"));
    assert_eq!(project.sync(), "");
    project.execute("UPDATE contacts SET full_name = 'Edited'");
    assert_eq!([project.sync(), project.sync_with("--full")], ["pushed.updated=1", ""]);
    assert!(server.ask("GET", chosen, "").unwrap().contains("FN:Edited"));
    assert_eq!([project.rows(NAMES), server.values("FN").unwrap()], [["Edited"]; 2]);
}

#[test]
fn a_create_whose_answer_is_lost_makes_one_card() {
    for elsewhere in [None, Some("/sync/book/chosen.vcf")] {
        let Some(server) = radicale::own() else { return };
        let is_first = AtomicBool::new(true);
        let web = relay(&server, move |request, send| {
            if request.head.starts_with("PUT") && is_first.swap(false, Ordering::Relaxed) {
                send(elsewhere.unwrap_or(request.target()));
                return Reply::new(502, "");
            }
            reply(send(request.target()))
        });
        let project = project(&web.url(), "");
        project.sync();
        project.execute("INSERT INTO contacts (full_name) VALUES ('New')");
        assert!(!project.sync().contains("failed"));
        assert_eq!(project.sync(), "");
        assert_eq!([project.rows(NAMES), server.values("FN").unwrap()], [["New"]; 2]);
    }
}

#[test]
fn a_card_that_is_saved_just_before_our_write_keeps_that_edit() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 1);
    let (is_first, port) = (AtomicBool::new(true), server.port);
    let web = relay(&server, move |request, send| {
        if request.head.starts_with("PUT") && is_first.swap(false, Ordering::Relaxed) {
            radicale::send(port, "PUT", request.target(), "", &card("c1", "FN:Theirs")).unwrap();
        }
        reply(send(request.target()))
    });
    let project = project(&web.url(), "");
    project.sync();
    project.execute("UPDATE contacts SET title = 'Ours'");
    assert_eq!(project.sync(), "pulled.updated=1 pushed.updated=1");
    assert_eq!(["FN", "TITLE"].map(|name| server.values(name).unwrap()), [["Theirs"], ["Ours"]]);
}

#[test]
fn more_writes_than_a_batch_all_arrive_despite_a_pause_and_a_bad_value() {
    let Some(server) = radicale::own() else { return };
    let all: String = (0..230).map(|n| card(&format!("c{n}"), "FN:Same")).collect();
    server.fill(&all).unwrap();
    let web = relay(&server, |request, send| match request.number % 100 {
        50 if request.head.starts_with("PUT") => Reply::new(429, "").with("retry-after", "0"),
        _ => reply(send(request.target())),
    });
    let project = project(&web.url(), "");
    assert_eq!(project.sync(), "pulled.created=230");
    project.execute("UPDATE contacts SET title = CASE uid WHEN 'c7' THEN char(7) ELSE uid END");
    assert_eq!(project.sync(), "pushed.updated=229 failed=1");
    project.esa("failures").says("U+0007");
    assert_eq!(server.values("TITLE").unwrap().len(), 229);
}

#[test]
fn an_expired_token_and_a_missing_address_book_lose_nothing() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 3);
    let project = project(&server.url(), "");
    project.sync();
    server.ask("DELETE", BOOK, "").unwrap();
    project.esa("sync").exits(1).says("404");
    assert_eq!(project.rows(NAMES).len(), 3);
    // A new address book knows none of the old one's tokens.
    server.add_book(BOOK, "Friends").unwrap();
    add_contacts(&server, 2);
    assert_eq!([project.sync(), project.sync()], ["pulled.deleted=1", ""]);
    project.write("secret", "not-the-password");
    project.esa("sync").exits(1).says("401");
}

#[test]
fn init_finds_the_address_books_and_the_manuals_configuration_syncs() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 1);
    server.add_book("/sync/second/", "At work").unwrap();
    let esa = |project: &Project, arguments: &str| {
        run(project.command(arguments).env("CARDDAV_PASSWORD", PASSWORD)).exits(0)
    };
    let (project, url) = (Project::empty(), server.url());
    esa(&project, &format!("init carddav --param url={url} --basic {USER}:CARDDAV_PASSWORD"))
        .says("At work");
    esa(&project, "sync");
    assert_eq!(project.rows("SELECT full_name FROM friends"), ["C1"]);

    let manual = include_str!("../../../docs/adapters/carddav.md");
    let block = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new(&block.replace("https://dav.example.com", &url));
    esa(&project, "sync");
    assert_eq!(project.rows("SELECT name FROM contacts"), ["C1"]);
}

#[test]
fn a_card_that_only_a_multiget_misses_is_not_deleted() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 1);
    let web = relay(&server, |request, send| match send(request.target()) {
        answer if request.head.starts_with("REPORT") && answer.body.contains("BEGIN:VCARD") => {
            let missing = format!(
                "<multistatus xmlns=\"DAV:\"><response><href>{BOOK}c1.vcf</href>\
                 <status>HTTP/1.1 404 Not Found</status></response></multistatus>"
            );
            Reply::new(207, missing)
        }
        answer => reply(answer),
    });
    let project = project(&web.url(), "");
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("UPDATE contacts SET title = 'Ours'");
    assert_eq!(project.sync(), "pushed.updated=1");
}

#[test]
fn a_card_with_a_weak_etag_is_written() {
    let Some(server) = radicale::own() else { return };
    add_contacts(&server, 2);
    let web = relay(&server, |request, send| {
        let mut answer = send(request.target());
        answer.body = answer.body.replace("getetag>\"", "getetag>W/\"");
        reply(answer)
    });
    let project = project(&web.url(), "");
    assert_eq!(project.sync(), "pulled.created=2");
    project.execute("UPDATE contacts SET title = 'Ours'; DELETE FROM contacts WHERE uid = 'c2'");
    assert_eq!(project.sync(), "pushed.updated=1 pushed.deleted=1");
    assert_eq!(server.values("TITLE").unwrap(), ["Ours"]);
}

//! The console in Chromium.

use std::net::TcpListener;

use anyhow::{Result, bail};
use esa_servers::browser::{Browser, ENTER, RIGHT, Scripts, TAB};
use esa_servers::until;
use serde_json::json;

use crate::daemon::{BOTH, Served, sheet};
use crate::harness::Project;

fn enter(browser: &Browser, project: &Project, served: &Served) -> Result<()> {
    let link = project.esa(&format!("token link first --listen {}", served.address)).exits(0);
    browser.open(link.stdout.trim())?;
    browser.shows("Overview")
}

fn open(browser: &Browser, served: &Served, path: &str) -> Result<()> {
    browser.open(&format!("http://{}/console{path}", served.address))
}

/// Presses a button, and waits for the page that has these words.
fn go(browser: &Browser, button: &str, words: &str) -> Result<()> {
    browser.press(button)?;
    browser.shows(words)
}

#[test]
fn a_system_is_added_and_run_a_conflict_settled_a_deletion_approved_and_a_run_undone() -> Result<()>
{
    let Some(browser) = &Browser::start("de-CH,de", Scripts::On) else { return Ok(()) };
    let project = Project::new("# Kept as it is.\n");
    let contacts = |count: u64, first: &str| {
        let one = |id| json!({"id": id, "full_name": format!("Contact {id}"), "email": format!("{id}@x")});
        let mut all: Vec<_> = (1..=count).map(one).collect();
        (all[0]["full_name"], all[0]["email"]) = (first.into(), format!("{first}@x").into());
        project.write("data/contacts.json", json!(all).to_string());
    };
    contacts(9, "Ann");
    project.write("data/cases.json", r#"[{"id": 1, "summary": "Help", "customer": 1}]"#);
    let served = Served::start(&project);
    enter(browser, &project, &served)?;

    go(browser, "Add a system", "Nothing is saved")?;
    browser.press("sample")?;
    browser.fill("//input[@name='1.name']", "crm")?;
    go(browser, "Continue", "What it may reach")?;
    browser.click("//summary")?;
    browser.fill("//label[starts-with(., 'Seitengröße')]/input", "4")?;
    go(browser, "Continue", "It can read, change, add and remove any file in data and below.")?;
    browser.press("I allow this")?;
    go(browser, "Test the connection", "The connection works")?;
    browser.shows("Kontakte")?;
    browser.fill("//input[@name='4.table.contacts']", "people")?;
    browser.press("Are passed on")?;
    browser.press("Only when asked")?;
    go(browser, "Continue", "refers to people")?;
    browser.fill("//input[@aria-label='Column for full_name']", "name")?;
    browser.fill("//input[@aria-label='Column for photo']", "")?;
    go(browser, "Preview", "9 new")?;
    go(browser, "Back", "refers to people")?;
    go(browser, "Preview", "name = \"full_name\"")?;
    browser.press("Start paused")?;
    go(browser, "Save the system", "has been added")?;
    let file = project.read("esa.toml");
    assert!(
        file.starts_with("# Kept as it is.\n") && file.contains("params.page_size = 4"),
        "{file}"
    );
    assert!(!file.contains("photo") && served.run_count("crm") == 0, "{file}");

    go(browser, "Sync now", "10 new")?;
    let customers = "SELECT name FROM cases JOIN people ON people._id = customer";
    assert_eq!(project.rows(customers), ["Ann"]);

    project.execute("UPDATE people SET name = 'Local', email = 'local@x' WHERE name = 'Ann'");
    contacts(2, "Remote");
    open(browser, &served, "")?;
    tab_to(browser, "Resume")?;
    served.post("/systems/crm/runs?wait=true", "");
    // The page keeps itself current, and the focus where it was.
    browser.shows("7 held deletions in crm")?;
    browser.keys([ENTER])?;
    browser.shows("Resumed")?;
    go(browser, "Conflicts", "Edited on both sides")?;
    browser.press("Local")?;
    browser.press("Remote@x")?;
    go(browser, "Keep the chosen", "No conflicts")?;
    let is_merged =
        || project.rows("SELECT email FROM people WHERE name = 'Local'") == ["Remote@x"];
    until("it is settled", || {
        Ok(is_merged() && project.read("data/contacts.json").contains("Local"))
    })?;

    go(browser, "Held deletions", "delete the row")?;
    browser.press("Select this page")?;
    go(browser, "Approve", "7 deletions approved")?;
    let people = || project.rows("SELECT count(*) FROM people").concat();
    until("they are deleted", || Ok(people() == "2"))?;
    served.rests("crm");

    go(browser, "Runs", "7 deleted")?;
    browser.click("//tr[contains(., '7 deleted')]//a")?;
    browser.shows("Contact 9")?;
    go(browser, "Undo…", "This is what would happen")?;
    browser.shows("7 new")?;
    assert_eq!(people(), "2");
    browser.press("Undo this run")?;
    until("it is undone", || Ok(people() == "9"))?;
    browser.shows("undoes")?;
    assert_eq!(browser.errors()?, [""; 0]);
    Ok(())
}

/// Presses Tab until the focus is on a control that has these words, and that shows its focus.
fn tab_to(browser: &Browser, words: &str) -> Result<()> {
    let name =
        "(e => e == document.body ? '' : (e.labels?.[0] ?? e).innerText)(document.activeElement)";
    for _ in 0..40 {
        browser.keys([TAB])?;
        if browser.evaluate(name)?.as_str().is_some_and(|name| name.contains(words)) {
            assert_eq!(
                browser.evaluate("getComputedStyle(document.activeElement).outlineStyle")?,
                "solid"
            );
            return Ok(());
        }
    }
    bail!("Tab does not reach {words:?} in {}", browser.text()?)
}

#[test]
fn the_keyboard_is_enough_and_no_script_is_needed() -> Result<()> {
    let Some(browser) = &Browser::start("en", Scripts::Off) else { return Ok(()) };
    let project = sheet("on_commit = false");
    project.sync();
    project.execute("UPDATE people SET name = 'Anna' WHERE name = 'Ann'");
    project.edit("data/people.csv", "Ann", "Annie");
    project.sync();
    project.write("more/stock.csv", "sku,count\na,1\nb,2\n");
    let served = Served::start(&project);
    open(browser, &served, "/conflicts")?;
    until("the token has the focus", || {
        Ok(browser.evaluate("document.activeElement.name")? == "token")
    })?;
    browser.keys(served.token.chars().chain([ENTER]))?;
    browser.shows("Edited on both sides")?;
    assert!(!browser.text()?.contains("Select this page"), "a script has run");

    let step = |control: &str, keys: &str, words: &str| {
        tab_to(browser, control)?;
        browser.keys(keys.chars())?;
        browser.shows(words)
    };
    step("Skip to the content", &ENTER.to_string(), "Conflicts")?;
    assert_eq!(browser.evaluate("document.activeElement.id")?, "main");
    step("Anna", &format!("{RIGHT}{ENTER}"), "1 conflict decided")?;
    until("it is settled", || {
        Ok(project.rows("SELECT name FROM people WHERE id = '1'") == ["Annie"])
    })?;

    step("Add a system", &ENTER.to_string(), "Nothing is saved")?;
    step("carddav", &format!("{RIGHT}{ENTER}"), "What it may reach")?;
    step("Folder", &format!("more{ENTER}"), "in more.")?;
    step("I allow this", &format!(" {ENTER}"), "The connection works")?;
    step("Continue", &ENTER.to_string(), "tells the file's rows apart")?;
    step("Preview", &ENTER.to_string(), "count = \"int\"")?;
    step("Save the system", &ENTER.to_string(), "has been added")?;
    until("it has run", || Ok(served.system("csv")["last_run"]["status"] == "ok"))?;
    assert_eq!(project.rows("SELECT sku, count + 1 FROM stock"), ["a|2", "b|3"]);
    Ok(())
}

#[test]
fn markup_from_outside_shows_as_text_or_stays_inert() -> Result<()> {
    let Some(browser) = &Browser::start("en", Scripts::On) else { return Ok(()) };
    let trap = TcpListener::bind("127.0.0.1:0")?;
    trap.set_nonblocking(true)?;
    let url = format!("http://{}/", trap.local_addr()?);
    let markup = |tag: &str| format!("'\"><img id=planted src={url}>{tag}");
    let cell = |tag| format!("\"{}\"", markup(tag).replace('"', "\"\""));
    let project = Project::csv(&format!("{BOTH}\ntypes.n = \"int\""), "");
    project.edit("esa.toml", "adapter =", "on_commit = false\nadapter =");
    let write = |first, second| {
        let (id, label, bad) = (cell("id"), cell("label"), cell("error"));
        let rows = format!("{id},{},1\n2,{},1\n3,x,{bad}\n", cell(first), cell(second));
        project.write("data/people.csv", format!("id,{label},n\n{rows}"));
    };
    write("first", "old");
    project.sync();
    let column = markup("label").replace('"', "\"\"");
    project.execute(&format!(
        "UPDATE people SET \"{column}\" = '<script>alert(1)</script>' WHERE _id = 1"
    ));
    write("remote", "new");
    assert_eq!(project.sync(), "pulled.updated=1 conflicts=1 failed=1");
    let report = format!(
        "<html><head><meta http-equiv=refresh content='0;url={url}'><link rel=preconnect href={url}>\
         <link rel=stylesheet href={url}><style>@import '{url}'; p {{ background: url({url}) }}</style></head>\
         <body onload=\"document.body.id = 'ran'\"><p>All went well</p><script>document.body.id = 'ran'</script>\
         <img src={url} onerror=\"document.body.id = 'ran'\"><iframe src={url}></iframe>\
         <form action={url}><button id=send>Send</button></form><a id=away href={url} target=_top>Away</a>\"></iframe>"
    );
    let said = json!({"progress_report": report, "detailed_report": markup("log"), "warnings": [markup("warning")]});
    project
        .database()
        .execute("UPDATE esa_runs SET whole = json_patch(report, ?)", [said.to_string()])?;
    let served = Served::start(&project);
    enter(browser, &project, &served)?;

    let shows_as_text = |tags: &[&str]| {
        tags.iter().try_for_each(|tag| browser.shows(&markup(tag)))?;
        let planted =
            browser.evaluate("document.querySelectorAll('#planted, body script').length")?;
        assert_eq!(planted, 0);
        anyhow::Ok(())
    };
    for (path, tags) in [
        ("/conflicts", &["id", "label", "remote"][..]),
        ("/record?table=people&key=1", &["id", "label"]),
        ("/runs/2/log", &["log"]),
    ] {
        open(browser, &served, path)?;
        shows_as_text(tags)?;
    }
    open(browser, &served, "/failures")?;
    browser.shows("<img id=planted")?;
    shows_as_text(&[])?;
    open(browser, &served, "/add")?;
    browser.press("csv")?;
    go(browser, "Continue", "What it may reach")?;
    browser.fill("//input[@name='2.folder']", "data")?;
    go(browser, "Continue", "I allow this")?;
    browser.press("I allow this")?;
    go(browser, "Test the connection", "The connection works")?;
    browser.fill("//input[@name='4.table.people']", "others")?;
    browser.press("Continue")?;
    shows_as_text(&["label"])?;
    browser.press("Preview")?;
    shows_as_text(&["label", "remote"])?;
    assert_eq!(browser.errors()?, [""; 0]);

    for (path, frames) in [("/runs/2", 2), ("/runs/2/report", 1)] {
        open(browser, &served, path)?;
        if frames == 2 {
            shows_as_text(&["label", "old", "new", "log", "warning"])?;
        }
        (0..frames).try_for_each(|_| browser.enter_frame())?;
        browser.shows("All went well")?;
        browser.click("//*[@id='away']")?;
        browser.click("//*[@id='send']")?;
        let state = browser.evaluate("[document.body.id, origin, location.href]")?;
        assert_eq!(state, json!(["", "null", "about:srcdoc"]));
    }
    assert!(trap.accept().is_err(), "something has connected");
    Ok(())
}

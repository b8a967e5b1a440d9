//! Cards as clients save them, and answers that the real peer of the end-to-end tests never gives.

use std::collections::BTreeMap;

use esa_sdk::http::{self, Request, Response};
use esa_sdk::{Checkpoint, Error, Query, Scope, Value, Values, testing};

use crate::CardDav;
use crate::contact::Layout;
use crate::vcard::Card;

fn layout() -> Layout {
    let declared = [("work_email", "EMAIL;TYPE=work"), ("shelf", "X-SHELF")];
    Layout::new(declared.map(|(field, head)| (field.into(), head.into())).into()).unwrap()
}

fn card(version: &str, lines: &str) -> String {
    format!("BEGIN:VCARD\nVERSION:{version}\nFN:A\nN:;;;;\n{lines}END:VCARD\n")
        .replace('\n', "\r\n")
}

fn shown(card: &str, field: &str) -> Option<String> {
    let values = layout().read(&Card::parse(card).unwrap(), |_| true).unwrap();
    values.text(field).map(str::to_owned)
}

fn edited(card: &str, changes: &[(&str, &str)]) -> Result<String, Error> {
    let mut card = Card::parse(card).unwrap();
    layout().write(&mut card, &changes.iter().copied().collect::<Values>())?;
    Ok(card.to_string())
}

#[test]
fn each_field_shows_its_line() {
    for (lines, field, expected) in [
        ("email:a\nitem2.EMAIL;type=INTERNET;type=pref:b\n", "email", Some("b")),
        ("EMAIL;PREF=2:a\nEMAIL;PREF=1:b\n", "email", Some("b")),
        ("EMAIL;TYPE=\"internet,WORK\":a\nEMAIL:b\n", "work_email", Some("a")),
        ("EMAIL;TYPE=WORK:a\n", "email", None),
        ("TEL;CELL:1\nTEL;TYPE=fax:2\nTEL;VALUE=uri:tel:+3;ext=4\n", "phone", Some("+3;ext=4")),
        ("TEL;TYPE=fax,cell:1\n", "fax", None),
        ("NOTE:a\\,b\\Nc\\\\n\n d\n\te\\x\n", "note", Some("a,b\nc\\nde\\x")),
        ("ADR;LABEL=\"a:b;c\":;;1\\; Way;Oslo\n", "street", Some("1; Way")),
        ("URL:http\\://example.com\n", "url", Some("http://example.com")),
        ("BDAY:19900415\n", "birthday", Some("1990-04-15")),
        ("BDAY:--0415\n", "birthday", Some("--04-15")),
        ("BDAY;X-APPLE-OMIT-YEAR=1604:1604-04-15\n", "birthday", Some("--04-15")),
        ("CATEGORIES:a\\,b,c\n", "categories", Some(r#"["a,b","c"]"#)),
    ] {
        assert_eq!(shown(&card("3.0", lines), field).as_deref(), expected, "{lines}");
    }
}

#[test]
fn an_edit_changes_its_own_line_and_no_other_byte() {
    let others =
        "item1.X-ABLabel:_$!<Other>!$_\nPHOTO;ENCODING=b:AAAA\n BB\n\tCC\nx-odd;a=\"b:c\":d,e\n";
    let check = |version, before: &str, changes: &[(&str, &str)], after: &str| {
        let [before, after] =
            [before, after].map(|lines| card(version, &format!("{others}{lines}")));
        assert_eq!(edited(&before, changes).unwrap(), after);
        assert_eq!(edited(&before.replace('\r', ""), changes).unwrap(), after);
    };
    let mails = "item1.EMAIL;type=HOME:a\nEMAIL:b\n";
    check("3.0", mails, &[("email", "c")], "item1.EMAIL;type=HOME:c\nEMAIL:b\n");
    check("3.0", mails, &[("email", "")], "EMAIL:b\n");
    check("3.0", "", &[("mobile", "1"), ("title", "")], "TEL;TYPE=cell:1\n");
    check("3.0", "ORG:a;b;c\\;d\n", &[("department", "x;y")], "ORG:a;x\\;y;c\\;d\n");
    let addresses = "ADR:;;a;;;;\nADR:;;b;;;;\n";
    check("3.0", addresses, &[("street", ""), ("city", "c")], "ADR:;;;c;;;\nADR:;;b;;;;\n");
    check(
        "3.0",
        "BDAY;X-APPLE-OMIT-YEAR=1604:1604-04-15\n",
        &[("birthday", "1604-01-02")],
        "BDAY:1604-01-02\n",
    );
    check("4.0", "", &[("birthday", "1990-04-15")], "BDAY:19900415\n");
    check("4.0", "", &[("birthday", "--04-15")], "BDAY:--0415\n");
    check("4.0", "TEL;VALUE=uri:tel:1\n", &[("phone", "+2")], "TEL;VALUE=uri:tel:+2\n");
    check("4.0", "TEL;VALUE=uri;PREF=1:tel:1\n", &[("phone", "2 3")], "TEL;PREF=1:2 3\n");
}

#[test]
fn any_text_stays_one_value_in_short_lines() {
    let text = "é漢🙂\\n,;:\"\nEND:VCARD\n".repeat(20);
    for field in ["note", "family_name", "phone", "shelf"] {
        let card = edited(&card("3.0", ""), &[(field, &text)]).unwrap();
        assert!(card.split("\r\n").all(|line| line.len() <= 75 && !line.contains('\n')));
        assert_eq!(shown(&card, field), Some(text.clone()));
    }
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let old = card("2.1", "NOTE;ENCODING=QUOTED-PRINTABLE:=C3=\n=A9\n");
    assert!(layout().read(&Card::parse(&old).unwrap(), |_| true).is_err());
    assert!(edited(&card("3.0", ""), &[("note", "a\0")]).is_err());
    assert!(edited(&card("3.0", ""), &[("birthday", "soon")]).is_err());
    assert!(
        ["", "<html>", "BEGIN:VCARD\nFN:A", &old.repeat(2)]
            .iter()
            .all(|it| Card::parse(it).is_err())
    );
    for (field, head) in
        [("x", "EMAIL"), ("x", "END"), ("x", "A:B"), ("x", "A;PREF=1"), ("uid", "A")]
    {
        assert!(Layout::new(BTreeMap::from([(field.into(), head.into())])).is_err(), "{head}");
    }
}

fn resource(href: &str, properties: &str) -> String {
    let found = format!("<prop>{properties}</prop><status>HTTP/1.1 200 OK</status>");
    format!("<response><href>{href}</href><propstat>{found}</propstat></response>")
}

fn bare(href: &str, status: u16) -> String {
    format!("<response><href>{href}</href><status>HTTP/1.1 {status} X</status></response>")
}

fn multi(content: &str) -> Response {
    let spaces = r#"xmlns="DAV:" xmlns:card="urn:ietf:params:xml:ns:carddav""#;
    Response::new(207, format!("<multistatus {spaces}>{content}</multistatus>"))
}

fn tagged(name: &str) -> String {
    resource(&format!("/book/{name}"), "<getetag>\"1\"</getetag>")
}

/// An address book whose multiget is broken. `list` answers the other requests for it, by their body.
fn start(reports: &'static str, list: impl Fn(&str) -> Response + 'static) -> CardDav {
    http::serve(move |request: &Request| match str::from_utf8(&request.body).unwrap() {
        body if body.contains("supported-report-set") => multi(&resource(
            "/book/",
            &format!(
                "<resourcetype><card:addressbook/></resourcetype><supported-report-set>{reports}</supported-report-set>"
            ),
        )),
        body if body.contains("multiget") => multi("\u{1}"),
        "" if request.url.ends_with("/secret") => Response::new(403, ""),
        "" if request.url.ends_with("/group") => Response::new(200, card("4.0", "KIND:group\n")),
        "" => Response::new(200, card("3.0", "")).with("etag", "\"1\""),
        body => list(body),
    });
    testing::set_parameter("url", "https://example.com/book/");
    testing::start().unwrap()
}

fn list(adapter: &mut CardDav, checkpoint: Option<&str>) -> Result<testing::Listed, Error> {
    let query = Query { checkpoint: checkpoint.map(str::to_owned), ..Query::all("contacts") };
    testing::list(adapter, &query.wanting(&["full_name"]))
}

fn ids(listed: &testing::Listed) -> Vec<&str> {
    listed.records.iter().map(|record| &*record.id).collect()
}

#[test]
fn a_truncated_report_is_followed_to_its_end_or_called_partial() {
    let mut adapter = start("<sync-collection/>", |body| {
        let (cut, token) = (bare("/book", 507), |it| format!("<sync-token>{it}</sync-token>"));
        match body.split(['<', '>']).find(|word| word.starts_with("t:")) {
            None => multi(&[tagged("a"), tagged("b%40c"), cut, token("t:1&amp;")].concat()),
            Some("t:1&amp;") => multi(&[bare("/book/a", 404), tagged("d"), token("t:2")].concat()),
            Some("t:2") => multi(&[cut, token("t:2")].concat()),
            Some("t:page") => Response::new(200, "<html>Log in</html>"),
            Some(_) => Response::new(403, "valid-sync-token"),
        }
    });
    let listed = list(&mut adapter, None).unwrap();
    assert_eq!((ids(&listed), listed.end.scope), (vec!["b@c", "d"], Scope::Complete));
    assert_eq!(listed.end.checkpoint, Some(Checkpoint::Position("t:2".into())));
    assert_eq!(list(&mut adapter, Some("t:2")).unwrap().end.scope, Scope::Partial);
    assert_eq!(list(&mut adapter, Some("t:old")), Err(Error::CheckpointExpired));
    assert!(matches!(list(&mut adapter, Some("t:page")), Err(Error::Fatal(_))));
}

#[test]
fn without_sync_tokens_the_etags_tell_and_a_refused_card_is_not_absent() {
    let mut adapter = start("", |_| multi(&["", "a", "group", "secret"].map(tagged).concat()));
    let listed = list(&mut adapter, None).unwrap();
    assert_eq!(ids(&listed), ["a"]);
    assert_eq!(listed.records[0].values.get("full_name"), Some(&Value::from("A")));
    assert_eq!(
        listed.rejects.iter().map(|it| it.id.as_deref()).collect::<Vec<_>>(),
        [Some("secret")]
    );
    let Some(Checkpoint::Content(hash)) = listed.end.checkpoint else { panic!("no hash") };
    assert_eq!(list(&mut adapter, Some(&hash)).unwrap().end.scope, Scope::Unchanged);
    assert_eq!(list(&mut adapter, Some("etags 0")).unwrap().end.scope, Scope::Complete);
}

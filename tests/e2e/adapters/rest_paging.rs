//! The `rest` adapter's listings, from servers that page in every way, and badly.

use esa_servers::web::Reply;
use serde_json::json;

use super::rest_stage::{PULL, SINCE, Stage, person, start_of};

fn paged(style: &str, size: usize) -> String {
    format!("paging = {{ style = \"{style}\", size = {size} }}")
}

#[test]
fn every_style_reads_all_records_from_a_server_that_caps_its_pages() {
    for style in ["offset", "page", "keyset", "link"] {
        for cap in [1, 3] {
            let stage = Stage::new(10, &paged(style, 5), PULL);
            stage.api().cap = Some(cap);
            let ran = stage.project.esa("sync").exits(0);
            assert!(!ran.stderr.contains("incomplete"), "{style} {ran:?}");
            assert_eq!(stage.names(), stage.api().names(), "{style}, {cap} a page");
        }
    }
}

#[test]
fn a_cursor_is_followed_through_an_envelope_and_an_empty_page_by_post() {
    let structure = "records = \"/data\"\nlist_path = \"/search\"\nbody = { kind = \"person\" }\n\
        paging = { style = \"cursor\", next = \"/meta/next\", size = 2, in_body = true }";
    let stage = Stage::new(0, structure, PULL);
    stage.fault(|request, _| {
        let (data, next) = match request.body.as_str() {
            r#"{"kind":"person","limit":2}"# => (json!([person(1), person(2)]), json!("a&b")),
            r#"{"kind":"person","limit":2,"cursor":"a&b"}"# => (json!([]), json!(7)),
            r#"{"kind":"person","limit":2,"cursor":7}"# => (json!([person(3)]), json!(null)),
            _ => return None,
        };
        Some(Reply::new(200, json!({"data": data, "meta": {"next": next}})))
    });
    assert_eq!(stage.project.sync(), "pulled.created=3");
}

#[test]
fn shifting_pages_skip_no_record() {
    type Shift = fn(&mut Vec<serde_json::Value>);
    let shifts: [Shift; 3] = [
        |people| drop(people.remove(0)),
        |people| drop(people.drain(..2)),
        // Edits move a record forwards, and leave the last one seen in its place.
        |people| {
            people.swap(0, 2);
            people[1..3]
                .iter_mut()
                .for_each(|one| one["updated_at"] = json!("2026-01-01T10:00:01Z"));
        },
    ];
    for style in ["offset", "page", "link"] {
        for shift in shifts {
            let stage = Stage::new(6, &format!("{SINCE}\n{}", paged(style, 2)), PULL);
            stage.fault_once(move |request, api| {
                let reply = (start_of(request) == Some(0)).then(|| api.answer(request))?;
                shift(&mut api.people);
                Some(reply)
            });
            assert_eq!(stage.project.sync(), "pulled.created=6", "{style}");
        }
    }
}

#[test]
fn a_list_that_never_stands_still_or_repeats_a_page_is_cut_short() {
    for style in ["offset", "page", "keyset", "link"] {
        let stage = Stage::synced(6, &paged(style, 2), PULL);
        stage.fault(|request, api| {
            let same = Reply::new(200, json!(api.people[..2]));
            start_of(request).map(|_| same.with("Link", "<?page=2&limit=2>; rel=next"))
        });
        stage.project.esa("sync").says("repeats a page").says("cut short");
        assert_eq!(stage.names().len(), 6, "{style}");
    }
    let stage = Stage::new(40, &paged("offset", 4), PULL);
    let mut random = fastrand::Rng::with_seed(1);
    stage.fault(move |_, api| {
        random.shuffle(&mut api.people);
        None
    });
    stage.project.esa("sync").says("no fixed order").says("cut short");
}

#[test]
fn a_list_with_more_pages_than_configured_is_cut_short() {
    let stage = Stage::new(5, "", PULL);
    stage.api().cap = Some(2);
    stage.project.esa("sync").says("more pages").says("cut short");
}

#[test]
fn a_short_listing_deletes_nothing() {
    let stage = Stage::synced(100, &paged("offset", 20), PULL);
    stage.project.edit("esa.toml", "write = true", "write = true, retries = 0");
    stage.fault(|request, _| (start_of(request)? >= 60).then(|| Reply::new(500, "broken")));
    stage.project.esa("sync").exits(1).says("500 broken");

    stage.fault(|request, api| {
        let (mut people, _) = api.page(request);
        people.retain(|person| person["id"].as_u64() <= Some(60));
        start_of(request).map(|_| Reply::new(200, json!(people)))
    });
    assert_eq!(stage.project.sync(), "");

    stage.api().people.truncate(60);
    assert_eq!(stage.project.sync(), "held_deletes=40");
    assert_eq!(stage.names().len(), 100);
}

#[test]
fn an_answer_that_is_no_list_leaves_the_checkpoint() {
    let stage = Stage::new(3, &format!("{SINCE}\nrecords = \"/data\""), PULL);
    let envelope = |request: &_, api: &mut super::rest_stage::Api| {
        start_of(request).map(|_| Reply::new(200, json!({"data": api.page(request).0})))
    };
    stage.fault(envelope);
    assert_eq!(stage.project.sync(), "pulled.created=3");
    stage.api().people[0]["name"] = json!("edited");
    for body in [
        "",
        "<html>Sign in</html>",
        r#"{"error":"x"}"#,
        r#"{"data":[],"errors":["x"]}"#,
        r#"{"data":[{"#,
    ] {
        stage.fault(move |_, _| Some(Reply::new(200, body)));
        stage.project.esa("sync").exits(1).says("the server answered 200");
    }
    stage.fault(envelope);
    assert_eq!(stage.project.sync(), "pulled.updated=1");
}

#[test]
fn a_count_that_differs_finds_deletions_despite_a_since_filter() {
    let stage = Stage::new(20, &format!("{SINCE}\n{}", paged("offset", 50)), PULL);
    stage.api().people[19]["updated_at"] = json!("2026-06-01T00:00:00Z");
    stage.fault(|request, api| {
        let all = esa_servers::web::Request {
            target: request.target.replace("limit", "no").replace("offset", "none"),
            ..request.clone()
        };
        let total = api.page(&all).0.len();
        start_of(request).map(|_| api.answer(request).with("X-Total-Count", total))
    });
    assert_eq!(stage.project.sync(), "pulled.created=20");
    stage.api().requests.clear();
    assert_eq!(stage.project.sync(), "");
    let is_whole = |target: &String| target.contains("limit=50") && !target.contains("since");
    assert!(!stage.api().requests.iter().any(|request| is_whole(&request.target)));

    stage.api().people.remove(0);
    stage.api().people.push(json!({"id": 21, "name": "new", "updated_at": "2026-06-01T00:00:00Z"}));
    assert_eq!(stage.project.sync(), "pulled.created=1 pulled.deleted=1");
}

#[test]
fn a_list_with_the_same_etag_is_not_sent_again() {
    let stage = Stage::new(2, "fields = { name = \"text\" }", PULL);
    stage.fault(|request, api| {
        let etag = format!("W/\"{}\"", api.people.len());
        let is_same = request.header("if-none-match") == Some(&etag);
        Some(if is_same { Reply::new(304, "") } else { api.answer(request).with("ETag", etag) })
    });
    assert_eq!(stage.project.sync(), "pulled.created=2");
    assert_eq!(stage.project.sync(), "");
    assert_eq!(stage.api().requests[1].header("if-none-match"), Some("W/\"2\""));
    stage.api().people.push(person(3));
    assert_eq!(stage.project.sync(), "pulled.created=1");
}

/// Pages of three, numbered from `first`. Any other page is answered with `status`.
fn serve_numbered(stage: &Stage, first: usize, status: u16, total: Option<usize>) {
    stage.fault(move |request, api| {
        let index = request.query("page")?.parse::<usize>().unwrap().checked_sub(first);
        let reply = match index.and_then(|index| api.people.chunks(3).nth(index)) {
            Some(page) => Reply::new(200, json!(page)),
            None => return Some(Reply::new(status, r#"{"detail":"Invalid page."}"#)),
        };
        Some(total.into_iter().fold(reply, |reply, total| reply.with("X-Total-Count", total)))
    });
}

#[test]
fn an_error_past_the_last_page_ends_the_list_unless_records_are_missing() {
    for (people, status, total) in
        [(2, 404, None), (6, 404, None), (6, 404, Some(6)), (4, 400, None), (6, 400, Some(6))]
    {
        let stage = Stage::new(people, "paging = { style = \"page\" }", PULL);
        serve_numbered(&stage, 1, status, total);
        let ran = stage.project.esa("sync").exits(0);
        assert!(!ran.stderr.contains("incomplete"), "{people} {status} {ran:?}");
        assert_eq!(stage.names().len(), people);
    }
    let stage = Stage::synced(7, &paged("page", 3), PULL);
    stage.api().people.pop();
    serve_numbered(&stage, 1, 404, Some(7));
    stage.project.esa("sync").says("the server counts 7").says("cut short");
    serve_numbered(&stage, 1, 400, None);
    stage.project.esa("sync").exits(1).says("400");
    assert_eq!(stage.names().len(), 7);
}

#[test]
fn pages_that_start_at_zero_are_refused_until_that_is_said() {
    let stage = Stage::new(5, &paged("page", 3), PULL);
    serve_numbered(&stage, 0, 404, None);
    stage.project.esa("sync").exits(2).says("first = 0");
    stage.project.edit("esa.toml", "size = 3", "size = 3, first = 0");
    assert_eq!(stage.project.sync(), "pulled.created=5");
}

#[test]
fn an_envelope_that_speaks_of_more_is_not_the_whole_list_and_a_null_is_an_empty_one() {
    let stage = Stage::new(1, "records = \"/data\"", PULL);
    let serve = |body: serde_json::Value| {
        stage.fault(move |request, _| start_of(request).map(|_| Reply::new(200, &body)))
    };
    serve(json!({"data": [person(1), person(2)], "next": null, "has_more": false}));
    assert_eq!(stage.project.sync(), "pulled.created=2");
    for body in [
        json!({"data": [person(1)], "next": "/people?page=2"}),
        json!({"data": [person(1)], "has_more": true}),
        json!({"data": [], "next_cursor": "a"}),
    ] {
        serve(body);
        stage.project.esa("sync").says("more pages").says("cut short");
        assert_eq!(stage.names().len(), 2);
    }
    serve(json!({"data": [person(1)], "next_cursor": ""}));
    assert_eq!(stage.project.sync(), "pulled.deleted=1");

    let stage = Stage::new(0, "records = \"/data\"\nfields.name = \"text\"", PULL);
    stage.fault(|_, _| Some(Reply::new(200, r#"{"data":null}"#)));
    let ran = stage.project.esa("sync").exits(0);
    assert!(!ran.stderr.contains("incomplete"), "{ran:?}");
}

//! What answers mean, and lists that change while they are read.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use esa_sdk::http::{self, Paging, Request, Response, Style, Walk};
use esa_sdk::{Error, PageBuilder, Scope};

#[test]
fn links_and_references_resolve() {
    let links = r#"<?p=1,2>; rel="prev first", </b?p=3>; title="x"; REL=next"#;
    let response = Response::new(200, "").with("Link", links);
    assert_eq!([response.link("first"), response.link("next")], [Some("?p=1,2"), Some("/b?p=3")]);
    assert_eq!(response.link("last"), None);
    for (reference, expected) in [
        ("?p=1", "https://h/a/b?p=1"),
        ("c?at=1:2", "https://h/a/c?at=1:2"),
        ("/c", "https://h/c"),
        ("//g/c", "https://g/c"),
        ("http://g", "http://g"),
    ] {
        assert_eq!(http::resolve("https://h/a/b?q=/", reference), expected);
    }
}

#[test]
fn a_wait_is_measured_on_the_servers_clock() {
    let response = Response::new(403, "").with("Date", "Thu, 01 Jan 1970 00:01:00 GMT");
    assert_eq!(response.date(), Some(60_000_000));
    let response = response.with("Retry-After", "Thu, 01 Jan 1970 00:01:30 GMT");
    assert_eq!(response.retry_after(), Some(Duration::from_secs(30)));
    assert!(matches!(response.success(), Err(Error::TryAgain(_))));
    assert!(matches!(Response::new(503, "").success(), Err(Error::OutcomeUnknown(_))));
}

#[test]
fn a_write_that_is_queued_or_refused_is_not_done() {
    for (status, body) in [(204, ""), (200, "{}"), (200, r#"{"success":true,"errors":[]}"#)] {
        assert_eq!(Response::new(status, body).done(), Ok(()), "{body}");
    }
    for (status, body) in [(202, ""), (200, r#"{"success":false}"#), (200, "<p>Sign in")] {
        let outcome = Response::new(status, body).done();
        assert!(matches!(outcome, Err(Error::OutcomeUnknown(_))), "{body}");
    }
    assert_eq!(Response::new(404, "").done(), Err(Error::NotFound));
}

/// Each record is an ID and a stamp. The kinds are an insertion, a deletion, and an edit that
/// moves it to the end.
fn disturb(records: &mut Vec<(u32, u32)>, random: &mut fastrand::Rng, clock: u32, kinds: &[u8]) {
    match (kinds[random.usize(..kinds.len())], random.usize(..=records.len())) {
        (0, place) => records.insert(place, (clock, clock)),
        (_, place) if place == records.len() => {}
        (1, place) => drop(records.remove(place)),
        (_, place) => {
            let (id, _) = records.remove(place);
            records.push((id, clock));
        }
    }
}

#[test]
fn a_complete_walk_has_every_record_that_stood_still() {
    let mut complete = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let style = [Style::Offset, Style::Page][random.usize(..2)];
        let (size, cap) = (random.usize(2..6), random.usize(1..8));
        // Without an overlap, an insertion can hide a deletion.
        let can_overlap = style == Style::Offset && cap > 1;
        let kinds: &[u8] =
            if can_overlap { &[0, 1, 2] } else { [&[0][..], &[1, 2]][random.usize(..2)] };
        let records: Vec<_> = (0..random.u32(..20)).map(|id| (id, 0)).collect();
        let records = Rc::new(RefCell::new(records));
        let (served, mut clock) = (records.clone(), 100);
        http::serve(move |request| {
            let mut records = served.borrow_mut();
            let size = size.min(cap);
            let place: usize = request.url.rsplit('=').next().unwrap().parse().unwrap();
            let skip = if style == Style::Page { (place - 1) * size } else { place };
            let page = records.iter().skip(skip).take(size);
            let page: Vec<_> = page.map(|(id, at)| format!(r#"{{"id":{id},"at":{at}}}"#)).collect();
            while random.u8(..4) == 0 {
                clock += 1;
                disturb(&mut records, &mut random, clock, kinds);
            }
            Response::new(200, format!("[{}]", page.join(",")))
        });

        let paging = Paging {
            style,
            size: Some(size),
            first: (style == Style::Page).then_some(1),
            ..Paging::default()
        };
        let walk = Walk::new(Request::get("https://example.com/"), paging, "".into(), "id".into());
        let (mut walk, mut ids) = (walk.stamped(Some("at".into())), Vec::new());
        let scope = std::iter::repeat_with(|| {
            walk.fill(&mut PageBuilder::default(), |_, id, _| ids.push(id.to_owned())).unwrap()
        });
        if scope.flatten().next() == Some(Scope::Complete) {
            complete += 1;
            let records = records.borrow();
            let lost = records.iter().find(|(id, at)| *at == 0 && !ids.contains(&id.to_string()));
            assert_eq!(lost, None, "seed {seed}: {style:?}, {size} or {cap} a page, gave {ids:?}");
        }
    }
    assert!(complete > 1500, "{complete}");
}

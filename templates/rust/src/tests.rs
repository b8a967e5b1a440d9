//! These run natively, with a function in the place of the API.

use esa_sdk::http::{self, Response};
use esa_sdk::{Query, Result, Source, Values, testing};

use super::Api;

fn api() -> Api {
    Api {
        base_url: "https://api.example.com".into(),
        page_size: 100,
    }
}

#[test]
fn a_contact_that_does_not_fit_fails_alone() -> Result<()> {
    http::serve(|_| {
        let body = r#"[{"id": 1, "name": "A"}, {"id": 2, "name": "B", "visits": "many"}]"#;
        Response::new(200, body).with("x-total-count", "2")
    });
    let listed = testing::drain(api().list(&Query::all("contacts"))?)?;
    assert_eq!(listed.records[0].values.text("name"), Some("A"));
    assert_eq!(listed.rejects[0].id.as_deref(), Some("2"));
    Ok(())
}

#[test]
fn an_update_sends_only_what_changed() -> Result<()> {
    http::serve(|request| {
        assert_eq!(request.method, "PATCH");
        assert_eq!(request.url, "https://api.example.com/contacts/7");
        assert_eq!(request.body, br#"{"visits":4}"#);
        Response::new(200, r#"{"id": 7, "name": "A", "visits": 4}"#)
    });
    let stored = api().update("7", Values::new().with("visits", 4))?;
    assert_eq!(stored.id, "7");
    Ok(())
}

//! Cursors, batches, parameters and files, as an adapter's host meets them.

use std::io::Write as _;

use esa_sdk::bindings::esa::Guest;
use esa_sdk::bindings::pages::DataPage;
use esa_sdk::folder::Replacement;
use esa_sdk::{
    Adapter, Batch, Component, Deletions, Error, Field, Listing, Query, Record, Result, Revision,
    Structure, Values, helper, params, read_and_merge, testing,
};

/// Lists as many records as the structure's name says, two to a page. The fourth is refused once.
#[derive(Default)]
struct Numbers {
    listings: u32,
}

impl Adapter for Numbers {
    fn structures(&mut self, _: &str) -> Result<Vec<Structure>> {
        Ok(Vec::new())
    }

    fn fields(&mut self, _: &str, _: &str) -> Result<Vec<Field>> {
        Ok(Vec::new())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.listings += 1;
        let ids = 1..=query.structure.parse::<u32>().unwrap();
        let mut entries: Vec<_> = ids.map(|id| Ok(Record::new(id.to_string()))).collect();
        if entries.len() > 3 {
            entries.insert(3, Err(Error::try_again("busy", None)));
        }
        Ok(Listing::complete(entries).page_size(2))
    }

    fn deleted(&mut self, query: &Query) -> Result<Deletions> {
        Ok(Deletions::new(query.fields.clone()).page_size(2))
    }

    fn read(&mut self, _: &str, id: &str) -> Result<Record> {
        Ok(Record::new(id).version("2").with("a", 1).with("b", 1))
    }

    fn detailed_report(&mut self) -> Result<Option<String>> {
        Ok(Some(format!("{} listings", self.listings)))
    }
}

type Served = Component<Numbers>;

/// A page's IDs run together, and whether it is the last.
fn page(cursor: &str, index: u32) -> Result<(String, bool)> {
    Ok(match Served::read_data_page(cursor.to_owned(), index)? {
        DataPage::Records(page) => (page.ids.data, page.end.is_some()),
        DataPage::Deleted(page) => (page.ids.data, page.last),
    })
}

#[test]
fn a_listing_that_just_fits_needs_no_cursor() {
    assert_eq!(Served::get_modified(Query::all("2")).unwrap().unwrap().ids.data, "12");
}

#[test]
fn a_long_listing_is_opened_once_and_loses_nothing_to_a_refusal() {
    assert_eq!(Served::get_modified(Query::all("5")), Ok(None));
    let cursor = Served::get_modified_paged(Query::all("5")).unwrap().id;
    assert_eq!(page(&cursor, 0), Ok(("12".into(), false)));
    assert!(matches!(page(&cursor, 1), Err(Error::TryAgain(_))));
    assert!(matches!(page(&cursor, 2), Err(Error::Fatal(_))));
    assert_eq!(page(&cursor, 1), Ok(("34".into(), false)));
    assert_eq!(page(&cursor, 2), Ok(("5".into(), true)));
    assert_eq!(Served::close_cursor(cursor.clone()), Ok(()));
    assert!(Served::lease_cursor(cursor).is_err());
    assert_eq!(Served::get_detailed_report(), Ok(Some("1 listings".into())));
}

#[test]
fn many_deletions_go_through_a_cursor() {
    let few = Query::all("any").wanting(&["a", "b"]);
    assert_eq!(Served::get_deleted(few.clone()), Ok(Some(few.fields.clone())));
    let many = few.wanting(&["c"]);
    assert_eq!(Served::get_deleted(many.clone()), Ok(None));
    let cursor = Served::get_deleted_paged(many).unwrap().id;
    assert_eq!(
        [page(&cursor, 0), page(&cursor, 1)],
        [Ok(("ab".into(), false)), Ok(("c".into(), true))]
    );
}

#[test]
fn a_batch_sends_again_only_what_was_refused_for_now() {
    let mut batch = Batch::default();
    let tokens = ["a", "b"].map(|write| match batch.delay(write) {
        Error::Delayed(delay) => delay.token,
        other => panic!("{other}"),
    });
    let busy = Error::try_again("busy", None);
    let first = batch.check(&tokens[1], |_| Ok(vec![Ok(Record::new("a")), Err(busy.clone())]));
    assert_eq!((first, batch.queued()), (Err(busy), &["b"][..]));
    assert_eq!(batch.check(&tokens[1], |_| Err(Error::NotFound)), Err(Error::NotFound));
    assert_eq!(batch.check(&tokens[0], |_| Err(Error::NotFound)), Ok(Record::new("a")));
    assert!(matches!(batch.check(&tokens[0], |_| Ok(vec![])), Err(Error::Fatal(_))));
}

#[test]
fn merging_keeps_other_fields_and_refuses_a_stale_revision() {
    let merge = |version: &str| {
        let seen = Revision { version: Some(version.into()), modified: None };
        read_and_merge(&mut Numbers::default(), "any", "1", &seen, Values::new().with("b", 2))
    };
    assert_eq!(merge("2").unwrap().values, Values::new().with("a", 1).with("b", 2));
    assert_eq!(merge("1"), Err(Error::OptimisticLockFailure));
}

#[test]
fn a_parameter_that_does_not_fit_is_named() {
    testing::set_parameter("size", -1);
    assert_eq!(params::get::<i8>("size"), Ok(-1));
    let message = "`params.size`: invalid value: integer `-1`, expected u8";
    assert_eq!(params::get::<u8>("size"), Err(Error::configuration(message)));
    assert_eq!(params::get::<u8>("other"), Err(Error::configuration("`params.other` is missing")));
}

#[test]
fn known_ids_are_fetched_past_the_limit_of_one_call() {
    let ids = (0..10_001).map(|id| id.to_string()).collect();
    testing::with_host(|host| host.known_ids.insert("any".into(), ids));
    assert_eq!(helper::known_ids("any").flatten().count(), 10_001);
}

#[test]
fn a_replacement_shows_only_when_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let write = |text: &str| {
        let mut file = Replacement::new(&path).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file
    };
    write("kept").commit().unwrap();
    drop(write("dropped"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "kept");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

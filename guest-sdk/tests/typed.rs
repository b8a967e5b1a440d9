//! Derived entities and parameters, and the adapter that is made of them.

use esa_sdk::http::{self, Paging, Request, Response};
use esa_sdk::kinds::{Date, Decimal};
use esa_sdk::{
    Adapter, Batch, Entity, Error, Field, Kind, Listing, NewRecord, Operations, Parameter,
    ParameterKind, Parameters, Query, Record, Result, Revision, Scope, Source, Typed, Value,
    Values, testing,
};

#[derive(Clone, Debug, PartialEq, Entity)]
#[esa(writable)]
struct SalesOrder {
    id: i64,
    #[esa(name = "Order No", identifying, create_only, max_length = 8)]
    number: String,
    r#type: Option<u8>,
    sum: Option<Decimal>,
    #[esa(read_only)]
    placed: Date,
}

#[derive(Entity)]
#[esa(name = "tags", absent_is_null)]
struct Tag {
    #[esa(key, create_only)]
    code: String,
    #[esa(empty_is_null)]
    note: Option<String>,
}

#[derive(Parameters)]
struct Shop {
    /// Where the shop
    /// is.
    #[esa(origin, default = "here")]
    place: String,
    #[esa(secret)]
    token: Option<String>,
    tags: Vec<String>,
    #[esa(name = "cut-short", default = false)]
    is_partial: bool,
    #[esa(skip)]
    batch: Batch<SalesOrder>,
}

fn order(id: i64) -> SalesOrder {
    let (sum, placed) = (Some(Decimal("0.10".into())), Date("2027-01-31".into()));
    SalesOrder { id, number: format!("N{id}"), r#type: None, sum, placed }
}

impl Source<SalesOrder> for Shop {
    fn list(&mut self, _: &Query) -> Result<Listing> {
        esa_sdk::helper::start_sync();
        let scope = if self.is_partial { Scope::Partial } else { Scope::Complete };
        Ok(Listing::new(scope, (1..=5).map(order)).page_size(2))
    }

    fn create(&mut self, new: NewRecord) -> Result<Record> {
        Err(self.batch.delay(SalesOrder::from_values(new.values)?))
    }

    fn check_delayed(&mut self, token: &str) -> Result<Record> {
        self.batch.check(token, |orders| {
            let id = |order: &SalesOrder| format!("{} of {}", order.number, orders.len());
            Ok(orders.iter().map(|order| Ok(Record::new(id(order)))).collect())
        })
    }
}

impl Source<Tag> for Shop {
    fn list(&mut self, _: &Query) -> Result<Listing> {
        let note = Some(self.place.clone());
        Ok(Listing::complete(
            self.tags.clone().into_iter().map(move |code| Tag { code, note: note.clone() }),
        ))
    }

    fn read(&mut self, id: &str) -> Result<Record> {
        Ok(Tag { code: id.into(), note: self.token.clone() }.into_record())
    }
}

esa_sdk::export!(Shop: SalesOrder, Tag);

/// `list` leaves this trace of itself.
fn listings() -> u32 {
    testing::with_host(|host| host.runs_requested)
}

#[test]
fn a_struct_gives_its_fields() {
    let number = Field::new("Order No", Kind::Text).required().identifying().create_only();
    let expected = [
        Field::new("id", Kind::Integer).read_only(),
        number.max_length(8),
        Field::new("type", Kind::Integer),
        Field::new("sum", Kind::Decimal),
        Field::new("placed", Kind::Date).read_only(),
    ];
    assert_eq!(SalesOrder::fields(), expected);
    let code = Field::new("code", Kind::Text).required().identifying().create_only();
    assert_eq!(Tag::fields(), [code, Field::new("note", Kind::Text).empty_is_null()]);
}

#[test]
fn a_struct_converts_both_ways_or_names_the_field_at_fault() {
    let record = order(7).into_record();
    assert_eq!((&*record.id, record.values.get("type")), ("7", Some(&Value::Null)));
    assert_eq!(SalesOrder::from_values(record.values), Ok(order(7)));

    let changed = |name, value: Value| order(7).changed(Values::new().with(name, value));
    assert_eq!(changed("sum", Value::Null), Ok(SalesOrder { sum: None, ..order(7) }));
    assert_eq!(changed("type", 256.into()), Err(Error::field("type", "it cannot hold this value")));
    assert_eq!(changed("Order No", Value::Null), Err(Error::field("Order No", "it needs a value")));
}

#[test]
fn a_struct_gives_its_parameters() {
    let expected = [
        Parameter::new("place", ParameterKind::Text).hint("Where the shop is.").default("here"),
        Parameter::new("token", ParameterKind::Text).secret(),
        Parameter::new("tags", ParameterKind::Text).repeated(),
        Parameter::new("cut-short", ParameterKind::Boolean).default(false),
    ];
    assert_eq!(Shop::declared(), expected);
    testing::set_parameter("cut-short", "yes");
    let Err(Error::ConfigurationInvalid(why)) = testing::start::<Typed<Shop>>() else { panic!() };
    assert!(why.contains("`params.cut-short`"), "{why}");
}

#[test]
fn each_structure_is_served_by_its_source() -> Result<()> {
    testing::set_parameter("tags", "red");
    testing::set_parameter("token", "t");
    let mut shop = testing::start::<Typed<Shop>>()?;
    let structures = shop.structures("en")?;
    let offered: Vec<_> = structures.iter().map(|it| (&*it.name, it.operations)).collect();
    assert_eq!(offered, [("sales_order", Operations::all()), ("tags", Operations::empty())]);
    assert_eq!(structures[0].origin, "place = \"here\"");

    let listed = testing::list(&mut shop, &Query::all("sales_order"))?;
    assert_eq!(listed.records, (1..=5).map(|id| order(id).into_record()).collect::<Vec<_>>());
    assert_eq!(testing::list(&mut shop, &Query::all("tags"))?.records[0].id, "red");
    assert_eq!(shop.read("tags", "blue")?.values.text("note"), Some("t"));
    assert_eq!(shop.delete("tags", "red", &Revision::UNKNOWN), Err(Error::Unsupported));
    Ok(())
}

#[test]
fn without_read_the_listing_is_searched_once_for_all_that_is_gone() -> Result<()> {
    let mut shop = testing::start::<Typed<Shop>>()?;
    let found = shop.read_many("sales_order", &["5", "9", "1"].map(String::from))?;
    let record = |id| Ok(order(id).into_record());
    assert_eq!(found, [record(5), Err(Error::NotFound), record(1)]);
    assert_eq!(shop.read("sales_order", "8"), Err(Error::NotFound));
    assert_eq!(listings(), 1);
    // It may have been this create's.
    let _ = shop.create("sales_order", NewRecord::default());
    assert_eq!(shop.read("sales_order", "8"), Err(Error::NotFound));
    assert_eq!(listings(), 2);
    Ok(())
}

#[test]
fn a_partial_listing_does_not_show_that_a_record_is_gone() -> Result<()> {
    testing::set_parameter("cut-short", true);
    let mut shop = testing::start::<Typed<Shop>>()?;
    for _ in 0..2 {
        assert!(matches!(shop.read("sales_order", "9"), Err(Error::RecordFailed(_))));
    }
    Ok(())
}

#[test]
fn a_source_writes_in_bulk_through_a_batch() -> Result<()> {
    let mut shop = testing::start::<Typed<Shop>>()?;
    let tokens = ["A", "B"].map(|number| {
        let new = NewRecord { values: Values::new().with("Order No", number), ..<_>::default() };
        let Err(Error::Delayed(delay)) = shop.create("sales_order", new) else { panic!() };
        delay.token
    });
    assert_eq!(shop.check_delayed_create("sales_order", &tokens[1])?.id, "B of 2");
    assert_eq!(shop.check_delayed_create("sales_order", &tokens[0])?.id, "A of 2");
    Ok(())
}

#[test]
fn json_keeps_digits_and_takes_a_missing_member_as_null_only_if_told() -> Result<()> {
    let body = r#"{"data": [{"id": 1, "code": "a", "sum": 12345678901234567.10}]}"#;
    http::serve(move |_| Response::new(200, body));
    let request = || Request::get("https://example.com/all");
    let orders = testing::drain(request().list::<SalesOrder>("data", Paging::default()))?;
    let sum = Value::Decimal("12345678901234567.10".into());
    assert_eq!(orders.records, [Record::new("1").with("sum", sum).with("id", 1)]);
    let tags = testing::drain(request().list::<Tag>("data", Paging::default()))?;
    assert_eq!(tags.records, [Record::new("a").with("code", "a").with("note", Value::Null)]);
    Ok(())
}

#[test]
fn a_write_counts_only_if_its_answer_confirms_it() {
    let write = |status, body: &'static str| {
        http::serve(move |_| Response::new(status, body));
        Request::new("POST", "https://example.com").write::<Tag>(&Values::new().with("note", "n"))
    };
    assert_eq!(write(201, r#"{"code": "a"}"#), Ok(Record::new("a").with("code", "a")));
    assert!(write(200, r#"{"code": "a", "note": "n", "status": "error"}"#).is_ok());
    assert!(matches!(write(422, "no"), Err(Error::RecordFailed(_))));
    for (status, body) in [
        (204, ""),
        (200, "<html>"),
        (200, r#"{"code": "E7", "error": "no"}"#),
        (202, r#"{"code": "job-1"}"#),
        (500, r#"{"code": "a"}"#),
    ] {
        assert!(matches!(write(status, body), Err(Error::OutcomeUnknown(_))), "{status} {body}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_not_sent_and_loses_no_id() {
    let write = |kind: i64| {
        let values = Values::new().with("type", kind);
        Request::new("POST", "https://example.com").write::<SalesOrder>(&values)
    };
    http::serve(|_| Response::new(201, r#"{"id": 7, "type": "none"}"#));
    assert_eq!(write(256), Err(Error::field("type", "it cannot hold this value")));
    assert_eq!(write(255), Ok(Record::new("7")));
}

#[test]
fn an_id_stays_one_segment_of_a_url() {
    let url = |base: &str, id| Request::get(base).segment(id).map(|request| request.url);
    assert_eq!(url("http://a/b?c=d", "../x?y").unwrap(), "http://a/b/..%2Fx%3Fy?c=d");
    assert_eq!(url("http://a/b/", "7").unwrap(), "http://a/b/7");
    assert!(["", ".", ".."].iter().all(|id| url("http://a/b", id).is_err()));
}

//! Records as JSON: exact values, discovered kinds, and edits.

use esa_sdk::json::{self, Discovery, Json, Layout, Objects, Part, Pointer, Shape};
use esa_sdk::{Kind, Listing, ListingEnd, PageBuilder, Scope, Value, testing};

fn objects(text: &str) -> Objects {
    Objects::array(text.to_owned(), &Pointer::default()).unwrap()
}

fn discover(text: &str) -> Discovery {
    let mut discovery = Discovery::default();
    objects(text).iter().flatten().for_each(|object| discovery.see(object));
    discovery
}

#[test]
fn values_are_exact_or_refused() {
    let decimal = |text: &str| Some(Value::Decimal(text.into()));
    for (text, kind, expected) in [
        ("12345678901234567.0000000001", Kind::Decimal, decimal("12345678901234567.0000000001")),
        ("1.5e21", Kind::Decimal, decimal("1500000000000000000000")),
        ("-0.25E-2", Kind::Decimal, decimal("-0.0025")),
        ("0.125e+1", Kind::Decimal, decimal("1.25")),
        (r#""12.50""#, Kind::Decimal, decimal("12.50")),
        ("1e999999999", Kind::Decimal, None),
        ("9007199254740993", Kind::Integer, Some(Value::Integer(9007199254740993))),
        ("2.0", Kind::Integer, Some(Value::Integer(2))),
        ("2.5", Kind::Integer, None),
        (r#""007""#, Kind::Integer, None),
        ("9223372036854775808", Kind::Integer, None),
        (r#""a\n\u00e9""#, Kind::Text, Some("a\né".into())),
        (r#""\ud800""#, Kind::Text, None),
        ("1.10", Kind::Text, Some("1.10".into())),
        (
            r#"{ "a \\": [1.0, "\" "] }"#,
            Kind::Json,
            Some(Value::Json(r#"{"a \\":[1.0,"\" "]}"#.into())),
        ),
    ] {
        assert_eq!(Json::parse(text).unwrap().to_value(kind).ok(), expected, "{text}");
    }
}

#[test]
fn a_kind_holds_every_value_that_was_seen() {
    let mut discovery = discover(
        r#"[{"a":1,"b":1,"c":1,"d":"x","e":null,"":1}, 7, {"\u0062":0.5,"a":-2,"c":"x","f":[]}]"#,
    );
    let kinds =
        |discovery: &Discovery| discovery.fields().map(|(_, kind)| kind).collect::<Vec<_>>();
    let expected = [Kind::Integer, Kind::Decimal, Kind::Text, Kind::Text, Kind::Text, Kind::Json];
    assert_eq!(kinds(&discovery), expected);

    discovery.settle();
    let mut kept: Discovery =
        serde_json::from_str(&serde_json::to_string(&discovery).unwrap()).unwrap();
    kept.merge(&discover(r#"[{"d":{},"e":true}]"#));
    assert_eq!(kinds(&kept)[3..5], [Kind::Text, Kind::Boolean]);
}

#[test]
fn a_page_and_a_single_read_agree() {
    let all = objects(
        r#"[{"id":1,"n":5,"t":"","in":{"city":"Oslo"},"tags":[{"id":7}],"rows":[{"q":1}]},
            {"t":null,"id":"2","in":null,"tags":null,"rows":null}, {"id":3},
            {"id":4,"n":"x","t":"y"}, {"id":5,"t":"a","t":"b"}]"#,
    );
    let layout = Layout::new([
        Part::field("n", Kind::Integer),
        Part::field("t", Kind::Text),
        Part::field("city", Kind::Text).at("/in/city"),
        Part::new("tags", Shape::Relation("id".into())),
        Part::new("rows", Shape::Collection(vec![Part::field("q", Kind::Integer)])),
    ]);
    let (mut filling, source) = (layout.clone(), all.clone());
    let listed = testing::drain(Listing::paged(move |page: &mut PageBuilder| {
        for object in source.iter().flatten() {
            filling.push(page, &object.id(&"id".into()).unwrap(), object);
        }
        Ok(Some(ListingEnd::new(Scope::Complete)))
    }))
    .unwrap();

    let read: Vec<_> = all.iter().flatten().map(|object| layout.values(object)).collect();
    for (record, read) in listed.records.iter().zip(&read) {
        let read = read.as_ref().unwrap();
        assert_eq!(record.values.len(), read.len());
        read.iter().for_each(|(name, value)| assert_eq!(record.values.get(name), Some(value)));
    }
    let [first, second, third] = &listed.records[..] else { panic!("{listed:?}") };
    assert_eq!((first.values.text("t"), first.values.text("city")), (Some(""), Some("Oslo")));
    assert_eq!(first.values.get("tags"), Some(&Value::Relation(vec!["7".into()])));
    assert_eq!((second.values.get("city"), second.values.get("n")), (Some(&Value::Null), None));
    assert!(third.values.is_empty());
    let problems: Vec<_> = listed.rejects.into_iter().map(|reject| Err(reject.problem)).collect();
    assert_eq!(problems, read[3..]);
}

#[test]
fn only_an_array_is_a_list_of_records() {
    let at =
        |text: &str, at: &str| Objects::array(text.into(), &at.into()).map(|all| all.len()).ok();
    assert_eq!(at(r#"{"a":[0,{"b/c":[{},null]}],"z":1}"#, "/a/1/b~1c"), Some(2));
    assert_eq!(at(r#"{"data":null}"#, "/data"), Some(0));
    for text in ["", "null", "<html>", "{}", r#"{"data":[{}"#, "[]"] {
        assert_eq!(at(text, "/data"), None, "{text}");
    }
}

#[test]
fn an_edit_leaves_the_rest_as_written() {
    for (document, at, expected) in [
        (r#" {"a": 1.0, "b": 2} "#, "/b", r#" {"a": 1.0, "b": 9} "#),
        (r#"{"a": 1.0 }"#, "/b/c", r#"{"a": 1.0,"b":{"c":9} }"#),
        (r#"{"a": null}"#, "/a/c", r#"{"a": {"c":9}}"#),
        (r#"{"a": [1, { }]}"#, "/a/1/\"", r#"{"a": [1, {"\"":9 }]}"#),
    ] {
        assert_eq!(json::set(document, &at.into(), "9").unwrap(), expected);
    }
    assert!(json::set(r#"{"a": "text"}"#, &"/a/b".into(), "9").is_err());
    assert!(json::spell(&Value::Decimal(r#"1,"admin":true"#.into())).is_err());
}

#[test]
fn a_number_is_a_float_only_if_no_digit_is_lost() {
    let float = |text| Json::parse(text).unwrap().to_value(Kind::Float).ok();
    for exact in ["0", "-0.0", "0.1", "0.10000000000000001", "9007199254740992", "5e-324"] {
        assert_eq!(float(exact), Some(Value::Float(exact.parse().unwrap())), "{exact}");
    }
    assert_eq!(["9007199254740993", "1e400", "1e-400"].map(float), [None, None, None]);
}

use super::*;

fn spelling_of(column: &[&str], kind: Kind) -> Spelling {
    let mut spelling = Spelling::default();
    column.iter().for_each(|text| spelling.learn(text, kind));
    spelling
}

/// Reads the first value of a column, having seen all of them.
fn first(column: &[&str], kind: Kind) -> Result<String, String> {
    read(column[0].into(), kind, &spelling_of(column, kind)).map(|value| value.to_string())
}

#[test]
fn spellings_that_can_mean_one_thing_give_the_canonical_value() {
    let cases: &[(Kind, &[&str], &str)] = &[
        (Kind::Decimal, &["12345678901234567.0000000001"], "12345678901234567.0000000001"),
        (Kind::Decimal, &["12,50"], "12.50"),
        (Kind::Decimal, &["1.234,50"], "1234.50"),
        (Kind::Decimal, &["1,234.50"], "1234.50"),
        (Kind::Decimal, &["12,34,567.5"], "1234567.5"),
        (Kind::Decimal, &[" −1\u{202f}234,5 "], "-1234.5"),
        (Kind::Decimal, &["1'234.5"], "1234.5"),
        (Kind::Decimal, &["0,125"], "0.125"),
        (Kind::Decimal, &["1.234"], "1.234"),
        (Kind::Decimal, &["1.234", "2,5"], "1234"),
        (Kind::Decimal, &["1,234", "2,5"], "1.234"),
        (Kind::Decimal, &["1,234", "2.5"], "1234"),
        (Kind::Decimal, &[".5"], "0.5"),
        (Kind::Decimal, &["(1,234.50)"], "-1234.50"),
        (Kind::Decimal, &["3,75-"], "-3.75"),
        (Kind::Decimal, &["1.5e-3"], "0.0015"),
        (Kind::Decimal, &["0.5e3"], "500"),
        (Kind::Decimal, &[" "], "null"),
        (Kind::Int, &["+5"], "5"),
        (Kind::Int, &["5.0"], "5"),
        (Kind::Int, &["1,234,567"], "1234567"),
        (Kind::Int, &["1.234", "1.234.567"], "1234"),
        (Kind::Int, &["-9223372036854775808"], "-9223372036854775808"),
        (Kind::Float, &["0,1"], "0.1"),
        (Kind::Float, &["0.10000000000000001"], "0.1"),
        (Kind::Float, &["1e300"], "1e300"),
        (Kind::Float, &["-inf"], "-inf"),
        (Kind::Bool, &["WAHR"], "true"),
        (Kind::Bool, &["No"], "false"),
        (Kind::Date, &["31.1.2027"], "2027-01-31"),
        (Kind::Date, &["2027/01/31"], "2027-01-31"),
        (Kind::Date, &["20270131"], "2027-01-31"),
        (Kind::Date, &["31 January 2027"], "2027-01-31"),
        (Kind::Date, &["Jan 31, 2027"], "2027-01-31"),
        (Kind::Date, &["01/02/2027", "13/02/2027"], "2027-02-01"),
        (Kind::Date, &["1/2/2027", "2/13/2027"], "2027-01-02"),
        (Kind::Date, &["02/02/2027"], "2027-02-02"),
        (Kind::Date, &["2027-01-31 00:00:00"], "2027-01-31"),
        (Kind::Timestamp, &["2027-01-31 10:00:00.250+02:00"], "2027-01-31T08:00:00.25Z"),
        (Kind::Timestamp, &["2027-01-31 10:00:00+02"], "2027-01-31T08:00:00Z"),
        (Kind::Timestamp, &["1/31/2027 1:05 PM"], "2027-01-31T13:05:00"),
        (Kind::Timestamp, &["2027-01-31"], "2027-01-31T00:00:00"),
        (Kind::Time, &["9:05"], "09:05:00"),
        (
            Kind::Uuid,
            &["{00000000-0000-0000-0000-0000000000AB}"],
            "00000000-0000-0000-0000-0000000000ab",
        ),
    ];
    for (kind, column, expected) in cases {
        assert_eq!(first(column, *kind).as_deref(), Ok(*expected), "{column:?} as {kind}");
    }
}

#[test]
fn what_is_ambiguous_or_would_be_damaged_is_refused_with_its_cause() {
    let cases: &[(Kind, &[&str], &str)] = &[
        (Kind::Decimal, &["1,234"], "formats.decimal"),
        (Kind::Decimal, &["1.234", "2,5", "2.5"], "formats.decimal"),
        (Kind::Decimal, &["1,23,4"], "not a number"),
        (Kind::Decimal, &["1e999999"], "exponent"),
        (Kind::Int, &["1.000"], "formats.decimal"),
        (Kind::Int, &["1.5"], "whole number"),
        (Kind::Int, &["00420"], "leading zeros"),
        (Kind::Int, &["1.23E+15"], "spreadsheet"),
        (Kind::Int, &["9223372036854775808"], "64-bit"),
        (Kind::Float, &["12345678901234567.0000000001"], "more digits"),
        (Kind::Float, &["1e-400"], "more digits"),
        (Kind::Float, &["NaN"], "not a number"),
        (Kind::Bool, &["maybe"], "neither"),
        (Kind::Date, &["01/02/2027"], "formats.date"),
        (Kind::Date, &["01/02/2027", "13/02/2027", "02/13/2027"], "ambiguous"),
        (Kind::Date, &["20251-03-01"], "valid date"),
        (Kind::Date, &["2027-02-30"], "valid date"),
        (Kind::Date, &["31/12/27"], "four-digit year"),
        (Kind::Date, &["2027-01-31 10:00"], "time of day"),
        (Kind::Timestamp, &["2027-01-31T23:59:60Z"], "valid date"),
        (Kind::Timestamp, &["2027-01-31T10:00:00.1234567891Z"], "valid date"),
        (Kind::Json, &["{"], "not JSON"),
    ];
    for (kind, column, cause) in cases {
        let refusal = first(column, *kind).expect_err(column[0]);
        assert!(refusal.contains(cause) && refusal.contains(column[0]), "{refusal}");
    }
}

#[test]
fn a_configured_format_settles_what_is_ambiguous() {
    let mut spelling = Spelling::default();
    spelling.formats =
        Formats { decimal: Some(Mark::Comma), date: Some("%m/%d/%y".into()), ..Formats::default() };
    assert_eq!(read("1.234".into(), Kind::Int, &spelling), Ok(Value::Int(1234)));
    assert_eq!(read("01/02/27".into(), Kind::Date, &spelling), Ok("2027-01-02".into()));
    assert_eq!(read("2027-01-02".into(), Kind::Date, &spelling), Ok("2027-01-02".into()));
    assert!(read("13/02/2027".into(), Kind::Date, &spelling).is_err());
}

#[test]
fn pushed_values_are_spelled_like_the_rest_of_their_field() {
    let cases: &[(Kind, &str, Value, &str)] = &[
        (Kind::Decimal, "2,5", "1.234".into(), "1,234"),
        (Kind::Float, "2,5", Value::Float(0.25), "0,25"),
        (Kind::Bool, "TRUE", Value::Bool(false), "FALSE"),
        (Kind::Bool, "No", Value::Bool(true), "Yes"),
        (Kind::Bool, "0", Value::Bool(true), "1"),
        (Kind::Date, "13/02/2027", "2027-03-01".into(), "01/03/2027"),
        (Kind::Timestamp, "13.02.2027 10:00", "2027-03-01 09:30:15".into(), "01.03.2027 09:30:15"),
        (
            Kind::Timestamp,
            "2027-02-13T10:00:00Z",
            "2027-03-01T09:30:00Z".into(),
            "2027-03-01T09:30:00Z",
        ),
    ];
    for (kind, seen, value, expected) in cases {
        let sent = write(value, *kind, Kind::Text, &spelling_of(&[seen], *kind));
        assert_eq!(sent, Ok((*expected).into()), "{value} beside {seen}");
    }
}

#[test]
fn a_push_that_would_not_come_back_the_same_is_refused() {
    let plain = Spelling::default();
    assert!(write(&"+7".into(), Kind::Text, Kind::Int, &plain).is_err());
    assert!(write(&Value::Int(i64::MAX), Kind::Int, Kind::Float, &plain).is_err());
    assert!(write(&"abc".into(), Kind::Int, Kind::Text, &plain).is_err());
    assert_eq!(write(&"7".into(), Kind::Text, Kind::Int, &plain), Ok(Value::Int(7)));
}

#[test]
fn any_text_is_refused_or_read_to_a_value_that_reads_as_itself() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "0", "1", "12", "999", "2027", "-", "+", ".", ",", "/", ":", " ", "e", "T", "Z", "é", "31",
    ];
    let kinds = [Kind::Int, Kind::Float, Kind::Decimal, Kind::Date, Kind::Time, Kind::Timestamp];
    let mut read_some = 0;
    for _ in 0..20_000 {
        let text: String =
            (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for kind in kinds {
            let spelling = spelling_of(&[&text], kind);
            let Ok(value) = read(text.as_str().into(), kind, &spelling) else { continue };
            let sent = write(&value, kind, Kind::Text, &spelling).expect(&text);
            let back = read(sent, kind, &spelling).expect(&text);
            assert_eq!(Print::of(&back, kind), Print::of(&value, kind), "{text} as {kind}");
            read_some += 1;
        }
    }
    assert!(read_some > 1000);
}

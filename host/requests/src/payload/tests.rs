//! Payloads cut and read again.

use esa_model::limits::{Count, Size};
use esa_model::process::{Format, Process};

use super::*;

/// Each item as JSON, or `!` and why it fails; or why the payload is refused.
fn read_as(process: &Process, payload: &[u8]) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    let shape = split(payload, process, &["id".into()], |line| {
        lines.push(line);
        Ok(())
    });
    let (shape, mut all) = (shape.map_err(|error| error.to_string())?, Vec::new());
    let mut scanner = Scanner::new(shape.format, shape.delimiter);
    for line in &lines {
        assert!(line.items.end - line.items.start <= process.batch_size.0);
        let mut rest = &line.bytes[if line.items.start == 1 { shape.head } else { 0 }..];
        while (all.len() as u64) + 1 < line.items.end {
            rest = match scanner.next(rest, true) {
                Step::Item(found) => {
                    let item = Item::new(0, &rest[found.clone()], &shape, &scanner);
                    all.push(item.to_json().unwrap_or_else(|why| format!("!{why}")));
                    &rest[found.end..]
                }
                Step::Blank(length) => &rest[length..],
                other => panic!("{other:?}"),
            };
        }
    }
    if process.encoding.is_none() && payload.first().is_none_or(u8::is_ascii) {
        assert!(lines.iter().flat_map(|line| &line.bytes).eq(payload));
    }
    Ok(all)
}

fn read(format: Format, payload: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    read_as(&Process { format, batch_size: Count(2), ..Process::default() }, payload.as_ref())
}

#[test]
fn csv_gives_the_same_items_however_it_was_saved() {
    let wanted = [r#"{"id":"007","name":"Zoë"}"#, r#"{"id":"8","name":null}"#];
    let utf16 = "\u{feff}id\tname\r\n007\tZoë\r\n8\t\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(read(Format::Csv, utf16.collect::<Vec<_>>()).unwrap(), wanted);
    for payload in [
        "id,name\n007,Zoë\n8,",
        "\u{feff}id;name\r\n007;Zoë\r\n;\r\n\r\n8;\r\n;\r\n",
        "sep=|\nid|name\r007|Zoë\r8|\r",
        "People, by number\n,\n\"id\",\"name\"\n\"007\",\"Zoë\"\n\"8\",\"\"\n",
        "id, name\n007, Zoë\n8, \n",
    ] {
        assert_eq!(read(Format::Csv, payload).unwrap(), wanted, "{payload:?}");
    }
    let encoding = Some("windows-1252".into());
    let process = Process { format: Format::Csv, encoding, ..Process::default() };
    assert_eq!(read_as(&process, b"id,name\n007,Zo\xeb\n8,\n").unwrap(), wanted);
}

#[test]
fn a_bad_item_fails_alone() {
    let csv = b"id,a\n1,red,blue\n2,\xff\n3,\"open\n4,\"shut\"\n5,\"two\nlines\"\n\xc3,\xa9\n";
    let jsonl = b"{\"id\":1\n\n {\"id\":2} \r\n\"\xff\"\n{} {}";
    let cases: [(_, &[u8], &[&str]); 2] = [
        (
            Format::Csv,
            csv,
            &["!it has 3", "!it is not UTF", "!it has a stray", "{\"id\":\"5", "!it is not UTF"],
        ),
        (
            Format::Jsonl,
            jsonl,
            &["!it is not JSON", "{\"id\":2}", "!it is not UTF", "!it is not JSON"],
        ),
    ];
    for (format, payload, wanted) in cases {
        let items = read(format, payload).unwrap();
        assert_eq!(items.len(), wanted.len(), "{items:?}");
        assert!(items.iter().zip(wanted).all(|(item, start)| item.starts_with(start)), "{items:?}");
    }
}

#[test]
fn a_payload_whose_items_cannot_be_told_apart_is_refused_with_its_line() {
    let huge = format!("[1,\n\"{}\"]", "x".repeat(10 << 20));
    for (format, payload, words) in [
        (Format::Json, "", "empty"),
        (Format::Jsonl, "\n", "empty"),
        (Format::Json, "id,name", "`format`"),
        (Format::Json, "[1,\n2\n3]", "line 3: one comma"),
        (Format::Json, "[1,,2]", "one comma"),
        (Format::Json, "[1,2,]", "does not end"),
        (Format::Json, "[1,2", "does not end"),
        (Format::Json, "[1]\n[2]", "does not end"),
        (Format::Json, "[\n{\"a\":\n tru}]", "line 3: it is not JSON"),
        (Format::Json, "{}\n{}", "line 2: it is not one JSON document"),
        (Format::Json, &huge, "line 2: an item is larger than 8 MiB"),
        (Format::Csv, "id,a\n1,x\n2,\"y\n3,z\n", "line 3: a quote is never closed"),
        (Format::Csv, "id,Note,note\n", "two columns called `note`"),
        (Format::Csv, "Title,,\na,b,c\n", "has to be the header"),
    ] {
        let why = read(format, payload).unwrap_err();
        assert!(why.contains(words), "{why}");
    }
    let small = Process { max_payload: Size(4), ..Process::default() };
    assert!(read_as(&small, b"[1,2]").unwrap_err().contains("`max_payload`"));
}

#[test]
fn items_of_any_size_survive_the_edges_of_blocks() {
    let mut chance = fastrand::Rng::with_seed(7);
    let mut item = || match chance.u8(..3) {
        0 => format!("-{}.{}e-3", chance.u64(1..), chance.u64(..)),
        _ => format!(r#"{{"id":"{}"}}"#, "é\\\",\\n".repeat(chance.usize(1..9000))),
    };
    let items: Vec<String> = (0..120).map(|_| item()).collect();
    assert_eq!(read(Format::Json, format!("[{}]", items.join(" ,\n"))).unwrap(), items);
    assert_eq!(read(Format::Jsonl, items.join("\r\n")).unwrap(), items);

    let objects: Vec<&String> = items.iter().filter(|item| item.starts_with('{')).collect();
    let row = |object: &&String| {
        let text = json::unquoted(json::members(object).unwrap()[0].1).unwrap();
        format!("\"{}\"\r\n", text.replace('"', "\"\""))
    };
    let csv = format!("id\r\n{}", objects.iter().map(row).collect::<String>());
    assert_eq!(read(Format::Csv, csv).unwrap().iter().collect::<Vec<_>>(), objects);

    // Wherever a block ends in it, a number stays whole.
    for shift in 0..12 {
        let payload = format!("[{}-12.50e+10]", " ".repeat((1 << 20) - 1 - shift));
        assert_eq!(read(Format::Json, payload).unwrap(), ["-12.50e+10"]);
    }
}

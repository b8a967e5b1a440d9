//! Data on which the built-in adapters can be checked with no configuration.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use esa_model::metadata::ParameterValue;
use serde_json::{Value, json};

/// Fills a folder for the built-in adapter of this name, with enough records for several pages, and
/// gives the parameters to use with it. Any other name leaves the folder empty.
pub fn seed(adapter: &str, folder: &Path) -> io::Result<BTreeMap<String, Vec<ParameterValue>>> {
    let mut parameters = BTreeMap::new();
    match adapter {
        "csv" => fs::write(folder.join("people.csv"), people())?,
        "jsonl" => {
            let line = |id: u32| {
                let mut contact = contact(1 + id % 12);
                contact["id"] = id.into();
                format!("{contact}\n")
            };
            fs::write(folder.join("contacts.jsonl"), String::from_iter((1..=4000).map(line)))?;
        }
        "sample" => {
            // Past 9, so that text order and integer order differ.
            let contacts = Value::from_iter((1..=12).map(contact));
            fs::write(folder.join("contacts.json"), contacts.to_string())?;
            fs::write(folder.join("cases.json"), Value::from_iter((1..=7).map(case)).to_string())?;
            parameters.insert("page_size".to_owned(), vec![ParameterValue::Int(5)]);
        }
        "xlsx" => fs::write(folder.join("book.xlsx"), workbook()?)?,
        _ => {}
    }
    Ok(parameters)
}

fn people() -> String {
    let note = "A long note, in \"\"quotes\"\". ".repeat(100);
    let row = |id: u32| match id % 2 {
        0 => format!("{id},Person {id},person{id}@example.com,\"{note}\"\n"),
        _ => format!("{id},Person {id},,\n"),
    };
    "id,name,email,note\n".to_owned() + &(1..=1000).map(row).collect::<String>()
}

fn workbook() -> io::Result<Vec<u8>> {
    let row = |id: usize| {
        let note = "A long note. ".repeat(id % 2 * 200);
        vec![id.to_string(), format!("Person {id}"), note]
    };
    let header = ["id", "name", "note"].map(String::from).to_vec();
    super::workbook::of_rows("people", [header].into_iter().chain((1..=600).map(row)))
}

fn contact(id: u32) -> Value {
    if id.is_multiple_of(3) {
        return json!({ "id": id, "full_name": format!("Contact {id}") });
    }
    json!({
        "id": id,
        "full_name": format!("Contact {id}"),
        "email": format!("contact{id}@example.com"),
        "active": id < 6,
        "visits": id,
        "rating": 4.5,
        "balance": format!("{id}.50"),
        "birthday": format!("1990-{id:02}-01"),
        "call_time": "09:30:00",
        "last_visit": "2020-01-31T10:00:00Z",
        "account": format!("00000000-0000-4000-8000-{id:012}"),
        "photo": "00ff",
        "preferences": { "paper": false },
    })
}

fn case(id: u32) -> Value {
    let notes = vec![json!({ "text": "Called back", "minutes": id }); id as usize % 3];
    let customer = (id > 1).then_some(id);
    json!({ "id": id, "summary": format!("Case {id}"), "customer": customer, "notes": notes })
}

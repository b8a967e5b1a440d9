//! IDs, and keys for rows that lack one.

use esa_sdk::Scope;

use super::*;

#[test]
fn keys_are_text_and_twins_are_listed() {
    let listed = Folder::with("ID\n00420\n420\n 7 \n7\n").list();
    assert_eq!(ids(&listed), ["00420", "420", "7", "7"]);
}

#[test]
fn several_columns_make_an_unambiguous_id() {
    let content = "b,a,note\nz,x|y,1\ny|z,x,2\nz,x\\,3\n,x,4\n";
    let mut folder = Folder::with(content).files(r#"{"t": {"key": ["a", "b"]}}"#);
    assert_eq!(ids(&folder.list()), [r"x\|y|z", r"x|y\|z", r"x\\|z", "x|"]);
    let tokens = [folder.update(r"x\|y|z", &[("b", "w")]), folder.create(&[("note", "5")])];
    let written = folder.settle_all(&tokens);
    assert_eq!(written[0].id, r"x\|y|w");
    let key = written[1].id.strip_prefix('|').unwrap();
    assert_eq!(cells(&written[1]), ["∅", key]);
    assert_eq!(folder.text(), content.replace("z,x|y", "w,x|y") + key + ",,5\n");
}

#[test]
fn a_row_without_a_key_gets_the_next_number() {
    let cases = [
        ("id,a\n,x\n9,y\n ,z", "id,a\n10,x\n9,y\n11,z"),
        ("id,a\n,x\n", "id,a\n1,x\n"),
        ("a;id\r\nx;00419\r\n\"y\";\r\n", "a;id\r\nx;00419\r\n\"y\";00420\r\n"),
        ("id,a\n1,x\n2,y\n,z\nTotal,\n", "id,a\n1,x\n2,y\n3,z\nTotal,\n"),
    ];
    for (before, after) in cases {
        let mut folder = Folder::with(before);
        let listed = folder.list();
        assert_eq!(folder.text(), after);
        assert_eq!(listed, folder.list());
        assert_eq!(folder.try_list(Some(&listed)).unwrap().end.scope, Scope::Unchanged);
    }
}

#[test]
fn keys_are_given_deep_in_a_long_file() {
    let before = long_file(40_000).replace("\n25000,", "\n,").replace("\n39000,", "\n,");
    let mut folder = Folder::with(before);
    let listed = folder.list();
    let after = long_file(40_000).replace("\n25000,", "\n40001,").replace("\n39000,", "\n40002,");
    assert!(folder.text() == after);
    assert_eq!((listed.records.len(), listed.end.scope), (40_000, Scope::Complete));
    assert!(listed.records == folder.list().records);
}

#[test]
fn a_dry_run_shows_the_keys_that_the_real_one_gives() {
    for content in ["id,a\n4,x\n,y\n,z\n", "id,a\nabc,x\n,y\n,y\n"] {
        let mut folder = Folder::with(content);
        folder.next_cycle(true);
        let shown = folder.list();
        assert_eq!((folder.text().as_str(), &shown.end.checkpoint), (content, &None));
        folder.next_cycle(false);
        assert_eq!(shown.records, folder.list().records);
        assert_ne!(shown.records[1].id, shown.records[2].id);
    }
}

#[test]
fn a_number_is_never_used_twice() {
    let mut folder = Folder::with("id,a\n1,x\n8,y\n");
    folder.list();
    folder.save("id,a\n1,x\n,z\n");
    folder.next_cycle(false);
    assert_eq!(ids(&folder.list()), ["1", "9"]);

    let tokens =
        [folder.create(&[("a", "new")]), folder.create(&[("id", "20")]), folder.create(&[])];
    let written = folder.settle_all(&tokens);
    assert_eq!(written.iter().map(cells).collect::<Vec<_>>(), [vec!["10"], vec![], vec!["21"]]);
    folder.save("id,a\n,last\n");
    folder.next_cycle(false);
    assert_eq!(ids(&folder.list()), ["22"]);
}

#[test]
fn among_texts_a_new_key_is_a_uuid() {
    let mut folder = Folder::with("id\nabc\n");
    let tokens = [folder.create(&[]), folder.create(&[])];
    let written = folder.settle_all(&tokens);
    assert!(uuid::Uuid::parse_str(&written[0].id).is_ok());
    assert_eq!(folder.text(), format!("id\nabc\n{}\n{}\n", written[0].id, written[1].id));
}

#[test]
fn no_key_is_written_into_what_may_be_an_open_quote() {
    let content = "id,a\n1,\"x\n,y\n";
    let mut folder = Folder::with(content);
    assert_says(&folder.list().rejects[1].problem.message, &["line 3 has no key", "line 2 opens"]);
    assert_eq!(folder.text(), content);
}

#[test]
fn a_key_can_change_to_one_that_is_free() {
    let mut folder = Folder::with("id,a\n1,x\n2,y\n3,z\n");
    let taken = folder.update("1", &[("id", "2")]);
    let moves = [folder.update("3", &[("id", "4")]), folder.update("2", &[("id", "3")])];
    let twin = folder.create(&[("id", "4")]);
    let emptied = folder.csv.update(T, "1", &Revision::UNKNOWN, values(&[("id", " ")]));
    assert_says(&failure(emptied), &["cannot be emptied"]);
    assert_says(&failure(folder.settle(&taken)), &["already has a row with the key \"2\""]);
    assert_says(&failure(folder.settle(&twin)), &["key \"4\""]);
    assert_eq!(folder.settle_all(&moves)[0].id, "4");
    assert_eq!(folder.text(), "id,a\n1,x\n3,y\n4,z\n");
}

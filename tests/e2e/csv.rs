//! CSV files as people save them and as they go wrong, through the component, in both directions.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};

use crate::harness::{Project, run};

const FILE: &str = "data/people.csv";
const BOTH: &str = "direction = \"both\"";
const DELETES: &str = "direction = \"both\"\ndeletes = \"propagate\"";

fn with_params(params: &str, settings: &str, people: impl AsRef<[u8]>) -> Project {
    let project = Project::csv(settings, people);
    project.edit("esa.toml", "allow.dir", &format!("params = {{ {params} }}\nallow.dir"));
    project
}

fn labels(project: &Project) -> Vec<String> {
    project.rows("SELECT id, label FROM people ORDER BY _id")
}

fn files(project: &Project) -> Vec<String> {
    let entries = fs::read_dir(project.path("data")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Pulls two records, then pushes an update and a new row, which must leave the file as `after`.
#[track_caller]
fn check_both_ways(project: &Project, after: &[u8]) {
    assert_eq!(project.sync(), "pulled.created=2");
    assert_eq!(labels(project), ["1|Inés", "2|a, b"]);
    project.execute("UPDATE people SET label = 'x' WHERE id = '1'");
    project.execute("INSERT INTO people (label) VALUES ('née')");
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    let written = fs::read(project.path(FILE)).unwrap();
    assert_eq!(written.escape_ascii().to_string(), after.escape_ascii().to_string());
    assert_eq!(labels(project), ["1|x", "2|a, b", "3|née"]);
    assert_eq!(project.sync(), "");
}

#[test]
fn every_saved_form_syncs_both_ways_and_keeps_its_form() {
    let forms = [
        (
            "\u{feff}id,label\r\n1,Inés\r\n2,\"a, b\"",
            "\u{feff}id,label\r\n1,x\r\n2,\"a, b\"\r\n3,née",
        ),
        ("id;label\r1;Inés\r2;a, b\r", "id;label\r1;x\r2;a, b\r3;née\r"),
        ("id\tlabel\n1\tInés\r\n2\ta, b\n", "id\tlabel\n1\tx\r\n2\ta, b\n3\tnée\n"),
        ("sep=|\nid|label\n1|Inés\n2|a, b\n", "sep=|\nid|label\n1|x\n2|a, b\n3|née\n"),
        ("id, label\n1, Inés\n2, \"a, b\"\n", "id, label\n1, x\n2, \"a, b\"\n3, née\n"),
        (
            "Our list;;\n;;\n ID ;Label ;\n1;Inés;\n\n2;a, b;seen\n;;\n",
            "Our list;;\n;;\n ID ;Label ;\n1;x;\n\n2;a, b;seen\n3;née;\n;;\n",
        ),
        (
            "\"id\",\"label\"\n\"1\",\"Inés\"\n\"2\",\"a, b\"\n",
            "\"id\",\"label\"\n\"1\",\"x\"\n\"2\",\"a, b\"\n\"3\",\"née\"\n",
        ),
    ];
    for (before, after) in forms {
        check_both_ways(&Project::csv(BOTH, before), after.as_bytes());
    }
    let (before, after) = forms[2];
    check_both_ways(&Project::csv(BOTH, utf_16(before)), &utf_16(after));
}

#[test]
fn saving_in_another_form_is_no_change() {
    let project = Project::csv(DELETES, "id,label\n1,Inés\n2,\"a, b\"\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.write(FILE, utf_16("Saved again\r\nLABEL;ID\r\n\"a, b\";2\r\nInés;1\r\n;\r\n"));
    assert_eq!(project.sync(), "");
    assert_eq!(labels(&project), ["1|Inés", "2|a, b"]);
}

#[test]
fn a_legacy_encoding_is_never_guessed_and_fails_only_what_it_cannot_hold() {
    let before = b"id;label\n1;In\xe9s\n2;a, b\n";
    Project::csv(BOTH, before).esa("sync").exits(2).says("line 2").says("params.encoding");

    let project = with_params("files.people.encoding = \"windows-1252\"", BOTH, before);
    check_both_ways(&project, b"id;label\n1;x\n2;a, b\n3;n\xe9e\n");
    project.execute("UPDATE people SET label = iif(id = '1', 'Łódź', '€') WHERE id < '3'");
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    project.esa("failures").says("windows-1252");
    assert_eq!(fs::read(project.path(FILE)).unwrap(), b"id;label\n1;x\n2;\x80\n3;n\xe9e\n");
}

#[test]
fn awkward_values_and_formulas_come_back_unchanged() {
    let values = ["=1+1", "'=1+1", "-5", "@a", " a ", "a\r\nb", "\"", "NULL", "00420", "😀,;"];
    let project = Project::csv(BOTH, "id,label\n");
    assert_eq!(project.sync(), "");
    for value in values {
        project.database().execute("INSERT INTO people (label) VALUES (?1)", [value]).unwrap();
    }
    assert_eq!(project.sync(), "pushed.created=10");
    assert!(project.read(FILE).starts_with("id,label\n1,'=1+1\n2,''=1+1\n3,-5\n4,'@a\n"));
    assert_eq!(project.sync_with("--full"), "");

    let other = Project::csv(BOTH, project.read(FILE));
    assert_eq!(other.sync(), "pulled.created=10");
    assert_eq!(other.rows("SELECT label FROM people ORDER BY _id"), values);
}

#[test]
fn keys_with_leading_zeros_stay_apart_and_empty_text_is_no_edit() {
    let project = Project::csv(BOTH, "id,label\n00420,a\n420,\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.execute("UPDATE people SET label = iif(id = '420', '', 'b')");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.sync_with("--full"), "");
    assert_eq!(project.read(FILE), "id,label\n00420,b\n420,\n");
    assert_eq!(labels(&project), ["00420|b", "420|"]);
}

#[test]
fn a_ragged_row_is_reported_and_neither_shifted_nor_deleted_nor_lost() {
    let project = Project::csv(DELETES, "id;label\n1;red\n2;green\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.edit(FILE, "red", "red;blue");
    project.execute("UPDATE people SET label = 'lime' WHERE id = '2'");
    assert_eq!([project.sync(), project.sync()], ["pushed.updated=1 failed=1", "failed=1"]);
    project.esa("failures").says("people.csv line 2 has 3 cells");
    assert_eq!(labels(&project), ["1|red", "2|lime"]);
    assert_eq!(project.read(FILE), "id;label\n1;red;blue\n2;lime\n");

    project.edit(FILE, "red;blue", "\"red;blue\"");
    assert_eq!(project.sync(), "pulled.updated=1");
}

#[test]
fn an_unclosed_quote_swallows_no_row_and_holds_writes_until_it_is_closed() {
    let project = Project::csv(DELETES, "id,label\n1,a\n2,b\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.write(FILE, "id,label\n1,\"a\n2,b\n3,c\n");
    project.execute("UPDATE people SET label = 'x' WHERE id = '2'");
    assert_eq!(project.sync(), "pulled.created=1 failed=2");
    project.edit(FILE, "\"a", "a");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(labels(&project), ["1|a", "2|x", "3|c"]);
}

#[test]
fn twin_headers_are_refused_by_both_names_before_any_write() {
    let project = Project::csv(BOTH, "id,Code,code\n,a,b\n");
    project.esa("sync").exits(2).says("\"Code\"").says("\"code\"");
    assert_eq!(project.read(FILE), "id,Code,code\n,a,b\n");
}

#[test]
fn twin_keys_are_reported_and_the_other_records_sync() {
    let project = Project::csv(BOTH, "id,label\n7,red\n8,same\n7,blue\n8,same\n9,green\n");
    assert!(project.sync().ends_with("failed=1"));
    project.execute("UPDATE people SET label = 'lime' WHERE id = '9'");
    assert_eq!(project.sync(), "pushed.updated=1 failed=1");
    assert_eq!(project.read(FILE), "id,label\n7,red\n8,same\n7,blue\n8,same\n9,lime\n");
    assert_eq!(project.rows("SELECT label FROM people WHERE id = '8'"), ["same"]);
}

#[test]
fn a_renamed_column_stops_the_run_and_nulls_nothing() {
    let project = Project::csv(BOTH, "id,label\n1,a\n2,b\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.execute("UPDATE people SET label = 'x' WHERE id = '1'");
    project.edit(FILE, "label", "remark");
    assert_ne!(project.esa("sync").says("label").code, 0);
    assert_eq!(labels(&project), ["1|x", "2|b"]);
    assert_eq!(project.read(FILE), "id,remark\n1,a\n2,b\n");
}

#[test]
fn an_emptied_or_missing_file_deletes_nothing() {
    let project = Project::csv(DELETES, "id,label\n1,a\n2,b\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.write(FILE, "");
    assert_ne!(project.esa("sync").says("people.csv is empty").code, 0);
    fs::remove_file(project.path(FILE)).unwrap();
    assert_ne!(project.esa("sync").says("people").code, 0);
    project.write(FILE, "id,label\n");
    assert_eq!(project.sync(), "held_deletes=2");
    assert_eq!(labels(&project), ["1|a", "2|b"]);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_arrives() {
    let project = Project::csv(BOTH, "id,label\n1,a\n");
    assert_eq!([project.sync(), project.sync()], ["pulled.created=1", ""]);
    let time = project.path(FILE).metadata().unwrap().modified().unwrap();
    project.edit(FILE, "1,a", "1,b");
    File::options().write(true).open(project.path(FILE)).unwrap().set_modified(time).unwrap();
    assert_eq!(project.sync(), "pulled.updated=1");
}

#[test]
fn a_key_is_not_given_twice_and_not_in_a_dry_run() {
    let project = Project::csv(DELETES, "id,label\n1,a\n2,b\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.edit(FILE, "2,b", ",c");
    assert_eq!(project.sync_with("--dry-run"), "pulled.created=1 pulled.deleted=1");
    assert_eq!(project.read(FILE), "id,label\n1,a\n,c\n");
    assert_eq!(project.sync(), "pulled.created=1 pulled.deleted=1");
    assert_eq!(project.read(FILE), "id,label\n1,a\n3,c\n");
}

#[test]
fn a_key_of_several_columns_can_be_changed_from_the_table() {
    let project = with_params("key = [\"label\", \"id\"]", DELETES, "id,label\n1,a\n1,b\n");
    assert_eq!(project.sync(), "pulled.created=2");
    project.execute("UPDATE people SET id = '2' WHERE label = 'a'");
    assert_eq!([project.sync(), project.sync()], ["pushed.updated=1", ""]);
    project.execute("UPDATE people SET id = '2', label = 'a' WHERE label = 'b'");
    assert_eq!(project.sync(), "failed=1");
    assert_eq!(project.read(FILE), "id,label\n2,a\n1,b\n");
}

#[test]
fn a_read_only_grant_names_the_setting_and_loses_no_edit() {
    let project = Project::csv("direction = \"pull\"", "id,label\n1,a\n,b\n");
    project.edit("esa.toml", "write = true", "write = false");
    assert_eq!(project.sync(), "pulled.created=1 failed=1");
    project.esa("failures").says("line 3 has no key").says("allow.dir.write");

    project.edit("esa.toml", "\"pull\"", "\"both\"");
    project.execute("UPDATE people SET label = 'x'");
    project.esa("sync").exits(2).says("write = true");
    project.edit("esa.toml", "write = false", "write = true");
    assert_eq!(project.sync(), "pulled.created=1 pushed.updated=1");
    assert_eq!(project.read(FILE), "id,label\n1,x\n2,b\n");
}

#[test]
fn a_rewrite_keeps_the_mode_the_link_and_unmapped_columns_beside_a_broken_file() {
    let settings = format!("{BOTH}\nfields = {{ id = \"id\", label = \"label\" }}");
    let project = Project::csv(&settings, "id,other,label\n1,\"=kept\",a\n");
    project.write("data/broken.csv", b"\xff\0\"");
    fs::rename(project.path(FILE), project.path("data/real.csv")).unwrap();
    symlink("real.csv", project.path(FILE)).unwrap();
    fs::set_permissions(project.path(FILE), fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(project.sync(), "pulled.created=1");
    project.execute("UPDATE people SET label = 'x'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(project.read("data/real.csv"), "id,other,label\n1,\"=kept\",x\n");
    assert_eq!(project.path(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

/// A sync that is stopped while it copies the file to set the label of record 1 and add a row.
fn stopped_in_a_rewrite() -> (Project, Child) {
    let settings = format!("{BOTH}\nfields = {{ id = \"id\", label = \"label\" }}");
    let rows: String = (1..=40).map(|id| format!("{id},old,{}\n", "-".repeat(1 << 20))).collect();
    // On a busy machine the copy can be over before the signal comes.
    for _ in 0..10 {
        let project = Project::csv(&settings, format!("id,label,bulk\n{rows}"));
        assert_eq!(project.sync(), "pulled.created=40");
        project.execute("UPDATE people SET label = 'ours' WHERE id = '1'");
        project.execute("INSERT INTO people (label) VALUES ('new')");
        let mut command = project.command("sync");
        let mut sync = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_copying = || {
            let draft = files(&project).into_iter().find(|name| name.starts_with(".esa-tmp-"));
            let size = draft.and_then(|name| project.path("data").join(name).metadata().ok());
            size.is_some_and(|size| size.len() < rows.len() as u64 / 2)
        };
        while sync.try_wait().unwrap().is_none() {
            if is_copying() {
                signal(&sync, "STOP");
                if is_copying() {
                    return (project, sync);
                }
                signal(&sync, "CONT");
            }
        }
        sync.wait().unwrap();
    }
    panic!("no sync was caught in its rewrite");
}

fn signal(child: &Child, name: &str) {
    run(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id()))).exits(0);
}

#[test]
fn a_save_during_the_rewrite_survives_and_is_pulled() {
    let (project, mut sync) = stopped_in_a_rewrite();
    project.edit(FILE, "\n2,old,", "\n2,OLD,");
    signal(&sync, "CONT");
    assert!(sync.wait().unwrap().success());
    let text = project.read(FILE);
    assert!(
        text.contains("\n1,ours,") && text.contains("\n2,OLD,") && text.ends_with("\n41,new,\n")
    );
    project.sync();
    assert_eq!(labels(&project)[..2], ["1|ours", "2|OLD"]);
}

#[test]
fn a_kill_during_the_rewrite_leaves_the_file_whole_and_the_next_run_finishes() {
    let (project, mut sync) = stopped_in_a_rewrite();
    let before = project.read(FILE);
    sync.kill().unwrap();
    sync.wait().unwrap();
    assert_eq!(project.sync(), "pushed.created=1 pushed.updated=1");
    assert!(project.read(FILE) == before.replacen("\n1,old,", "\n1,ours,", 1) + "41,new,\n");
    assert_eq!(files(&project), ["people.csv"]);
}

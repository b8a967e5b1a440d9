//! The manual's examples.

use std::path::{Path, PathBuf};

use crate::harness::Project;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")
}

/// A page's blocks of TOML that configure a system.
fn configurations(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(docs().join(page)).unwrap();
    let blocks = text.split("```toml\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0));
    blocks.filter(|block| block.contains("\nadapter = ")).map(str::to_owned).collect()
}

#[test]
fn every_configuration_in_the_manual_is_valid() {
    let pages =
        [docs(), docs().join("adapters")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let all: Vec<String> = pages.flat_map(|page| configurations(&page)).collect();
    assert!(all.len() >= 4);
    for text in all {
        if let Err(error) = esa_config::Config::parse("esa.toml".as_ref(), text) {
            panic!("{error}");
        }
    }
}

#[test]
fn the_first_configuration_of_each_page_syncs() {
    for (page, file, content) in [
        ("configuration.md", "data/people.csv", "id,E-Mail,visits\n1,a@example.com,2\n"),
        ("adapters/csv.md", "data/people.csv", "id,visits\n1,2\n"),
        ("adapters/sample.md", "data/contacts.json", r#"[{"id": 1, "full_name": "One"}]"#),
    ] {
        let project = Project::new(&configurations(page.as_ref())[0]);
        project.write(file, content);
        assert_eq!(project.sync(), "pulled.created=1", "{page}");
    }
}

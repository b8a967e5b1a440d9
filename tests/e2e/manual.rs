//! The manual's commands, configurations and links.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Project, run};

/// The commands of the README and the tutorials that no test here runs, and why.
const NOT_RUN: [(&str, &str); 7] = [
    ("cargo install --path host/cli --locked", "it is a release build; these tests use their own"),
    ("cd folder/with/your/csv/files", "the test starts in such a folder"),
    ("cargo xtask test", "it runs this test"),
    ("cargo xtask demo", "`cargo xtask test` runs it"),
    ("cargo xtask dist", "`cargo xtask test` packs and tries the tests' program"),
    ("cargo build -p esa-example-hooks --target wasm32-wasip2 --release", "the tests' build has"),
    (
        "cp ../../target/wasm32-wasip2/release/esa_example_hooks.wasm hooks.wasm",
        "the test copies that build's",
    ),
];
const TUTORIALS: [&str; 3] = ["README.md", "docs/getting-started.md", "examples/crm/README.md"];

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// By its path in the repository.
pub fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|why| panic!("{path}: {why}"))
}

/// The paths of the files in a folder of the repository and below it, less what building leaves there.
pub fn files(folder: &str) -> Vec<String> {
    let names = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    let sources = names.filter(|name| !name.starts_with('.') && name != "target");
    let paths =
        sources.filter(|name| name != "node_modules").map(|name| format!("{folder}/{name}"));
    paths
        .flat_map(|path| if root().join(&path).is_dir() { files(&path) } else { vec![path] })
        .collect()
}

pub fn pages() -> Vec<String> {
    let tutorials = TUTORIALS.map(str::to_owned).into_iter();
    let mut pages: Vec<String> = files("docs").into_iter().chain(tutorials).collect();
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    pages.dedup();
    pages
}

/// Each fenced block's language and text.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let text = read(page);
    let inside = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    inside.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

pub fn prose(page: &str) -> String {
    read(page).split("```").step_by(2).collect()
}

/// A page's blocks of TOML that configure a system.
fn configurations(page: &str) -> Vec<String> {
    let is_whole =
        |(language, text): &(String, String)| language == "toml" && text.contains("\nadapter = ");
    blocks(page).into_iter().filter(is_whole).map(|(_, text)| text).collect()
}

/// A line each, but for a here-document.
fn commands(block: &str) -> Vec<String> {
    let (mut lines, mut commands) = (block.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let command = commands.push_mut(line.to_owned());
        if let Some((_, end)) = line.split_once("<<") {
            command
                .extend(lines.by_ref().take_while(|line| *line != end).flat_map(|it| ["\n", it]));
            command.extend(["\n", end]);
        }
    }
    commands
}

fn without_comment(command: &str) -> &str {
    command.split(" # ").next().unwrap().trim()
}

/// Runs a page's commands. Each line of a `text` block starts one that the block before it printed.
fn follow(page: &str, project: &Project) {
    let esa = project.command("");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let own = Path::new(esa.get_program()).with_file_name("");
    let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let (mut folder, mut printed) = (project.path(""), String::new());
    let last_folder = project.path(".folder");
    for (language, text) in blocks(page) {
        if language == "text" {
            let mut lines = printed.lines();
            for shown in text.lines().filter(|line| !line.is_empty()) {
                let is_there = lines.any(|line| line.starts_with(shown));
                assert!(is_there, "{page} shows {shown:?}, and it printed:\n{printed}");
            }
            continue;
        }
        assert_eq!(language, "sh", "{page} has a block that no test runs:\n{text}");
        printed.clear();
        for command in commands(&text) {
            if NOT_RUN.iter().any(|(skipped, _)| *skipped == without_comment(&command)) {
                continue;
            }
            let mut shell = Command::new("sh");
            shell.args(["-ec", &format!("trap 'pwd > \"$0\"' EXIT\n{command}")]).arg(&last_folder);
            shell.envs(esa.get_envs().filter_map(|(name, value)| Some((name, value?))));
            let ran = run(shell.env("PATH", &path).current_dir(&folder));
            let code = command.split_once("# exits with ").map_or(0, |it| it.1.parse().unwrap());
            assert_eq!(ran.code, code, "{page}: {command}\n{}{}", ran.stdout, ran.stderr);
            printed += &ran.stdout;
            folder = fs::read_to_string(&last_folder).unwrap().trim_end().into();
        }
    }
}

fn has_sqlite_shell() -> bool {
    let found = Command::new("sqlite3").arg("--version").output();
    let found = found.map_err(|_| anyhow::anyhow!("on Debian, `apt-get install sqlite3`"));
    esa_servers::unless_skipped("the sqlite3 shell", found).is_some()
}

#[test]
fn the_readme_syncs_a_folder() {
    let project = Project::empty();
    project.write("people.csv", "id,name\n1,One\n");
    follow(TUTORIALS[0], &project);
    assert_eq!(project.rows("SELECT name FROM people"), ["One"]);
}

#[test]
fn getting_started_goes_as_it_is_shown() {
    if has_sqlite_shell() {
        let project = Project::empty();
        follow(TUTORIALS[1], &project);
        let left = "id,company,city,balance\n1,Example Ltd,Porto,99.95\n";
        assert_eq!(project.read("first-sync/contacts.csv"), left);
    }
}

#[test]
fn the_example_pushes_the_edit_of_its_readme() {
    if has_sqlite_shell() {
        let project = Project::empty();
        let is_source = |file: &&String| !file.contains("app.db") && !file.ends_with(".wasm");
        for file in files("examples/crm").iter().filter(is_source) {
            project.write(file.trim_start_matches("examples/crm/"), read(file));
        }
        project.write("hooks.wasm", esa_builtin::EXAMPLE_HOOKS);
        follow(TUTORIALS[2], &project);
        assert!(project.read("data/orders.jsonl").contains("9.99"));
    }
}

#[test]
fn only_commands_that_are_shown_are_excused() {
    let blocks = TUTORIALS.into_iter().flat_map(blocks);
    let shown: Vec<String> = blocks.flat_map(|(_, text)| commands(&text)).collect();
    for (skipped, _) in NOT_RUN {
        assert!(shown.iter().any(|command| without_comment(command) == skipped), "{skipped}");
    }
}

#[test]
fn every_configuration_in_the_manual_is_valid() {
    let all: Vec<String> = pages().iter().flat_map(|page| configurations(page)).collect();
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
        ("daemon.md", "data/people.csv", "id,visits\n1,2\n"),
        ("adapters/csv.md", "data/people.csv", "id,visits\n1,2\n"),
        ("adapters/sample.md", "data/contacts.json", r#"[{"id": 1, "full_name": "One"}]"#),
    ] {
        let project = Project::new(&configurations(&format!("docs/{page}"))[0]);
        project.write(file, content);
        assert_eq!(project.sync(), "pulled.created=1", "{page}");
    }
}

/// As GitHub and Gitea make them from headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        let text = prose(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let target = match link.split('#').next().unwrap() {
                "" => page.clone(),
                file => Path::new(&page).with_file_name(file).display().to_string(),
            };
            let is_there = |(_, anchor)| anchors(&target).iter().any(|known| known == anchor);
            if !root().join(&target).exists() || !link.split_once('#').is_none_or(is_there) {
                broken.push(format!("{page}: {link}"));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "of {count} links, broken: {broken:#?}");
}

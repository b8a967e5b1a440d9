//! Issues on Gitea. A title is a person's address, and a body the notes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use esa_servers::gitea::Gitea;
use serde_json::{Value as Json, json};

use super::table;
use super::trial::{EMAIL, NOTES, Person, Remote};

/// As on GitHub.
const PAGE_SIZE: usize = 100;

struct Tracker {
    gitea: Gitea,
    repository: String,
}

pub fn start(people: &[Person], folder: &Path) -> Result<Box<dyn Remote>> {
    let gitea = Gitea::start(PAGE_SIZE)?.context("Gitea is not installed")?;
    fs::write(folder.join("token"), &gitea.token)?;
    let repository = gitea.repository("people")?;
    for person in people {
        let issue = json!({"title": person[EMAIL], "body": person[NOTES]});
        gitea.call("POST", &format!("/repos/{repository}/issues"), issue)?;
    }
    Ok(Box::new(Tracker { gitea, repository }))
}

impl Remote for Tracker {
    fn settings(&self) -> String {
        let (url, repository) = (self.gitea.url(), &self.repository);
        let mapping = table::mapping(
            "structure = \"issues\"\nfields = { email = \"title\", notes = \"body\" }",
        );
        format!(
            r#"adapter = "github"
allow.http = [{{ url = "{url}/repos/{repository}", write = true, bearer = {{ file = "token" }} }}]
params = {{ base_url = "{url}", repository = "{repository}" }}
{mapping}"#
        )
    }

    fn columns(&self) -> &'static [usize] {
        &[EMAIL, NOTES]
    }

    fn edit(&mut self, people: &[Person], edited: &[usize]) -> Result<()> {
        edited.iter().try_for_each(|index| {
            let issue = format!("/repos/{}/issues/{}", self.repository, index + 1);
            self.gitea.call("PATCH", &issue, json!({"body": people[*index][NOTES]})).map(drop)
        })
    }

    fn read(&self) -> Result<Vec<Vec<String>>> {
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        let mut all = Vec::new();
        for page in 1.. {
            let list = format!("/repos/{}/issues?limit={PAGE_SIZE}&page={page}", self.repository);
            let issues = self.gitea.call("GET", &list, Json::Null)?;
            let issues = issues.as_array().context("Gitea gave no list")?;
            all.extend(
                issues.iter().map(|issue| vec![text(&issue["title"]), text(&issue["body"])]),
            );
            if issues.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(all)
    }
}

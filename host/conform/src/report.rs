//! The outcome of a suite, as text, JSON and JUnit XML.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Check {
    /// Such as `contacts/since-is-inclusive`: a group, then what is checked.
    pub name: String,
    pub status: Status,
    /// What was seen, or why it was skipped. It may have several lines.
    pub detail: String,
}

impl Check {
    pub fn passed(name: impl Into<String>, seen: impl Into<String>) -> Self {
        Check { name: name.into(), status: Status::Passed, detail: seen.into() }
    }

    pub fn failed(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Check { name: name.into(), status: Status::Failed, detail: detail.into() }
    }

    pub fn skipped(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Check { name: name.into(), status: Status::Skipped, detail: reason.into() }
    }
}

/// `Display` gives the text form and `Serialize` the JSON form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub checks: Vec<Check>,
}

impl Report {
    pub fn with(&self, status: Status) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.status == status)
    }

    pub fn count(&self, status: Status) -> usize {
        self.with(status).count()
    }

    /// Whether no check failed.
    pub fn is_ok(&self) -> bool {
        self.count(Status::Failed) == 0
    }

    /// For tests: panics with the whole report if a check failed.
    #[track_caller]
    pub fn assert_ok(&self) {
        assert!(self.is_ok(), "\n{self}");
    }

    pub fn junit(&self, suite: &str) -> String {
        let suite = xml_text(suite);
        let case = |check: &Check| {
            let (name, detail) = (xml_text(&check.name), xml_text(&check.detail));
            let body = match check.status {
                Status::Passed => format!("<system-out>{detail}</system-out>"),
                Status::Failed => format!(r#"<failure message="{detail}">{detail}</failure>"#),
                Status::Skipped => format!(r#"<skipped message="{detail}"/>"#),
            };
            format!("  <testcase classname=\"{suite}\" name=\"{name}\">{body}</testcase>\n")
        };
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n\
             {}</testsuite>\n",
            self.checks.len(),
            self.count(Status::Failed),
            self.count(Status::Skipped),
            self.checks.iter().map(case).collect::<String>(),
        )
    }
}

impl FromIterator<Check> for Report {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        Report { checks: checks.into_iter().collect() }
    }
}

/// Details quote adapters, so they can hold characters that steer a terminal or that XML forbids.
fn visible(text: &str) -> String {
    let show = |c: char| match c {
        '\n' => c.to_string(),
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
            c.escape_unicode().to_string()
        }
        _ if c.is_control() => c.escape_debug().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(show).collect()
}

fn xml_text(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\n', "&#10;")];
    entities.into_iter().fold(visible(text), |text, (c, entity)| text.replace(c, entity))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Check { name, status, detail } in &self.checks {
            let (name, detail) = (visible(name), visible(detail).replace('\n', "\n        "));
            match status {
                Status::Passed => writeln!(f, "ok    {name}"),
                Status::Skipped => writeln!(f, "skip  {name}: {detail}"),
                Status::Failed => writeln!(f, "FAIL  {name}\n        {detail}"),
            }?;
        }
        let [passed, failed, skipped] =
            [Status::Passed, Status::Failed, Status::Skipped].map(|status| self.count(status));
        writeln!(f, "\n{passed} passed, {failed} failed, {skipped} skipped")
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut report = out.serialize_struct("Report", 4)?;
        report.serialize_field("passed", &self.count(Status::Passed))?;
        report.serialize_field("failed", &self.count(Status::Failed))?;
        report.serialize_field("skipped", &self.count(Status::Skipped))?;
        report.serialize_field("checks", &self.checks)?;
        report.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adapters_text_stays_text_in_terminals_and_xml() {
        let report = Report::from_iter([Check::failed("a\"b", "<x>\n\u{1b}[2J")]);
        let text = "FAIL  a\"b\n        <x>\n        \\u{1b}[2J\n\n0 passed, 1 failed, 0 skipped\n";
        assert_eq!(report.to_string(), text);
        let case = r#"name="a&quot;b"><failure message="&lt;x&gt;&#10;\u{1b}[2J">"#;
        assert!(report.junit("suite").contains(case));
    }
}

//! The four structures: their fields and relations, and how an answer becomes a record.

use esa_sdk::json::{Json, Layout, Object, Part, Pointer, Shape};
use esa_sdk::{
    Error, Field, Kind, Operations, Problem, Record, Relation, Result, Structure, Value,
};

use crate::repository::Forge;

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Issues,
    Comments,
    Labels,
    Milestones,
}

use Subject::{Comments, Issues, Labels, Milestones};

impl Subject {
    /// Those that others refer to come first.
    pub const ALL: [Subject; 4] = [Labels, Milestones, Issues, Comments];

    pub fn named(name: &str) -> Result<Self> {
        let found = Subject::ALL.into_iter().find(|subject| subject.name() == name);
        found.ok_or_else(|| Error::fatal(format_args!("there is no structure `{name}`")))
    }

    pub fn name(self) -> &'static str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// Of its list.
    pub fn path(self) -> &'static str {
        match self {
            Issues => "/issues",
            Comments => "/issues/comments",
            Labels => "/labels",
            Milestones => "/milestones",
        }
    }

    /// The member that is its ID.
    pub fn key(self, forge: Forge) -> &'static str {
        match (self, forge) {
            (Issues, _) | (Milestones, Forge::GitHub) => "number",
            _ => "id",
        }
    }

    pub fn is_timestamped(self) -> bool {
        matches!(self, Issues | Comments)
    }

    pub fn structure(self, forge: Forge, url: &str) -> Structure {
        let mut structure = Structure::new(self.name()).origin(url.to_lowercase()).writable();
        structure.operations.set(Operations::DELETE, (self, forge) != (Issues, Forge::GitHub));
        Structure { timestamped: self.is_timestamped(), ..structure }
    }

    pub fn fields(self, forge: Forge) -> Vec<Field> {
        let text = |name| Field::new(name, Kind::Text).empty_is_null();
        let time = |name| Field::new(name, Kind::Timestamp);
        let history = || {
            let fields = [text("author"), time("created_at"), time("updated_at"), text("url")];
            fields.map(Field::read_only)
        };
        // Gitea would cut a longer one short.
        let title =
            text("title").required().max_length(if forge == Forge::Gitea { 255 } else { 256 });
        match self {
            Issues => {
                let number = Field::new("number", Kind::Integer).read_only().identifying();
                let state = Field { settable_on_create: forge == Forge::Gitea, ..text("state") };
                let (assignees, closed) = (Field::new("assignees", Kind::Json), time("closed_at"));
                let own = [number, title, text("body"), state, assignees, closed.read_only()];
                own.into_iter().chain(history()).collect()
            }
            Comments => [text("body").required()].into_iter().chain(history()).collect(),
            Labels => {
                vec![text("name").required().identifying(), text("description"), text("color")]
            }
            Milestones => {
                vec![
                    title.identifying(),
                    text("description"),
                    text("state"),
                    Field::new("due_on", Kind::Date),
                ]
            }
        }
    }

    pub fn relations(self) -> Vec<Relation> {
        match self {
            Issues => vec![
                Relation::new("milestone", Milestones.name()),
                Relation::new("labels", Labels.name()).multiple(),
            ],
            Comments => vec![Relation::new("issue", Issues.name()).required()],
            Labels | Milestones => Vec::new(),
        }
    }
}

/// The IDs of those labels of an issue that belong to a Gitea organisation. The repository does not
/// list them, and only their URLs tell them apart.
pub fn organisation_labels(issue: Object) -> Vec<String> {
    let labels = issue.get("labels").and_then(Json::items).unwrap_or_default();
    let id = |label: Json| {
        let url = label.at(&"url".into())?.text()?;
        let steps: Vec<&str> = url.split('/').collect();
        matches!(steps[..], [.., "api", "v1", "orgs", _, "labels", _]).then_some(())?;
        Some(label.at(&"id".into())?.id()?.into_owned())
    };
    labels.into_iter().filter_map(id).collect()
}

/// Reads the objects of one structure.
pub struct Reader {
    subject: Subject,
    key: Pointer,
    layout: Layout,
}

impl Reader {
    pub fn new(subject: Subject, forge: Forge) -> Self {
        let field = |Field { name, kind, .. }: Field| match name.as_str() {
            "author" => Part::field(&name, kind).at("/user/login"),
            "url" => Part::field(&name, kind).at("html_url"),
            "assignees" => Part::new(&name, Shape::Relation("login".into())),
            _ => Part::field(&name, kind),
        };
        let references = match subject {
            Issues => vec![
                Part::new("milestone", Shape::Relation(Milestones.key(forge).into())),
                Part::new("labels", Shape::Relation("id".into())),
            ],
            Comments => vec![Part::field("issue", Kind::Text).at("issue_url")],
            Labels | Milestones => Vec::new(),
        };
        let parts = subject.fields(forge).into_iter().map(field).chain(references);
        let layout = Layout::new(parts.map(|part| Part { absent_is_null: true, ..part }));
        Reader { subject, key: subject.key(forge).into(), layout }
    }

    /// Both forges count a pull request as an issue, and its comments as an issue's.
    pub fn is_of_pull_request(&self, object: Object) -> bool {
        let text = |name| object.get(name).and_then(Json::text).unwrap_or_default();
        match self.subject {
            Issues => object.get("pull_request").is_some_and(|json| !json.is_null()),
            Comments => {
                let page = text("html_url");
                let kind = page.split('#').next().and_then(|page| page.rsplit('/').nth(1));
                matches!(kind, Some("pull" | "pulls")) || !text("pull_request_url").is_empty()
            }
            Labels | Milestones => false,
        }
    }

    pub fn record(&self, object: Object) -> Result<Record, Problem> {
        let id = object.id(&self.key).ok_or_else(|| Problem::new("the answer has no ID"))?;
        let mut record = Record { values: self.layout.values(object)?, ..Record::new(id) };
        if let Some(Value::Relation(mut logins)) = record.values.remove("assignees") {
            logins.sort();
            record.values.set("assignees", Value::Json(serde_json::json!(logins).to_string()));
        }
        if let Some(Value::Relation(mut ids)) = record.values.remove("labels") {
            let foreign = organisation_labels(object);
            ids.retain(|id| !foreign.contains(id));
            record.values.set("labels", Value::Relation(ids));
        }
        if let Some(url) = record.values.remove("issue") {
            let number = url.as_text().and_then(|url| url.rsplit('/').next());
            record
                .values
                .set("issue", Value::Relation(number.into_iter().map(Into::into).collect()));
        }
        // Each forge adds a time of day of its own.
        if let Some(day) = record.values.text("due_on").and_then(|time| time.get(..10)) {
            record.values.set("due_on", Value::Date(day.to_owned()));
        }
        let updated = record.values.text("updated_at").and_then(|time| time.parse().ok());
        record.revision.modified = updated.map(jiff::Timestamp::as_microsecond);
        Ok(record)
    }
}

//! The server's attribute types and object classes (RFC 4512, 4.1).

use std::collections::HashMap;
use std::rc::Rc;

use crate::protocol::Entry;
use crate::syntax::Syntax;

/// Bounds a chain of `SUP`, which a faulty schema could close into a circle.
const DEEPEST: usize = 16;
/// The keywords that take no value.
const FLAGS: [&str; 7] = [
    "OBSOLETE",
    "SINGLE-VALUE",
    "COLLECTIVE",
    "NO-USER-MODIFICATION",
    "ABSTRACT",
    "STRUCTURAL",
    "AUXILIARY",
];

/// One description: keywords, each with its words.
struct Definition {
    oid: String,
    terms: Vec<(String, Vec<String>)>,
}

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches([' ', '$', '\n', '\t']);
        let length = match text.chars().next()? {
            '(' | ')' => 1,
            '\'' => text[1..].find('\'')? + 2,
            _ => text.find([' ', '$', '(', ')']).unwrap_or(text.len()),
        };
        let token;
        (token, text) = text.split_at(length);
        Some(token)
    })
}

impl Definition {
    fn parse(text: &str) -> Option<Self> {
        let word = |token: &str| token.trim_matches('\'').to_owned();
        let mut tokens = tokens(text);
        let (oid, mut terms) = (word(tokens.nth(1)?), Vec::new());
        while let Some(keyword) = tokens.next().filter(|token| *token != ")") {
            let keyword = keyword.to_ascii_uppercase();
            let words = match FLAGS.contains(&&*keyword) {
                true => Vec::new(),
                false => match tokens.next()? {
                    "(" => tokens.by_ref().take_while(|token| *token != ")").map(word).collect(),
                    only => vec![word(only)],
                },
            };
            terms.push((keyword, words));
        }
        Some(Definition { oid, terms })
    }

    fn term(&self, keyword: &str) -> Option<&[String]> {
        self.terms.iter().find(|(given, _)| given == keyword).map(|(_, words)| &**words)
    }

    fn words(&self, keyword: &str) -> &[String] {
        self.term(keyword).unwrap_or_default()
    }
}

/// By each of their names and their OID, in lower case.
struct Definitions(HashMap<String, Rc<Definition>>);

impl Definitions {
    fn read<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut all = HashMap::new();
        for definition in texts.filter_map(Definition::parse).map(Rc::new) {
            for name in definition.words("NAME").iter().chain([&definition.oid]) {
                all.insert(name.to_ascii_lowercase(), definition.clone());
            }
        }
        Definitions(all)
    }

    /// A definition, and then those that it inherits from.
    fn lineage(&self, name: &str) -> Vec<&Definition> {
        let find = |name: &str| self.0.get(&name.to_ascii_lowercase()).map(Rc::as_ref);
        let (mut lineage, mut index) = (Vec::from_iter(find(name)), 0);
        while let Some(&heir) = lineage.get(index).filter(|_| index < DEEPEST) {
            lineage.extend(heir.words("SUP").iter().filter_map(|name| find(name)));
            index += 1;
        }
        lineage
    }
}

pub struct AttributeType {
    /// As the server spells it in entries.
    pub name: String,
    pub syntax: Syntax,
    pub single_valued: bool,
    /// The server keeps it, perhaps without marking the entry as modified.
    pub operational: bool,
    pub read_only: bool,
}

pub struct Schema {
    attributes: Definitions,
    classes: Definitions,
}

impl Schema {
    pub const PARTS: [&str; 2] = ["attributeTypes", "objectClasses"];

    pub fn read(entry: &Entry) -> Self {
        let [attributes, classes] = Self::PARTS.map(|part| Definitions::read(entry.texts(part)));
        Schema { attributes, classes }
    }

    pub fn attribute(&self, name: &str) -> Option<AttributeType> {
        let lineage = self.attributes.lineage(name);
        let own = lineage.first()?;
        let syntax = lineage.iter().find_map(|definition| definition.words("SYNTAX").first());
        let read_only = own.term("NO-USER-MODIFICATION").is_some();
        Some(AttributeType {
            name: own.words("NAME").first().unwrap_or(&own.oid).clone(),
            syntax: syntax.map_or(Syntax::Text, |oid| Syntax::of(oid)),
            single_valued: own.term("SINGLE-VALUE").is_some(),
            operational: read_only || own.words("USAGE").iter().any(|it| it != "userApplications"),
            read_only,
        })
    }

    pub fn has_class(&self, name: &str) -> bool {
        !self.classes.lineage(name).is_empty()
    }

    /// The attributes that these classes name after `keyword`, which is `MUST` or `MAY`.
    pub fn members(&self, classes: &[String], keyword: &str) -> Vec<String> {
        let classes =
            classes.iter().flat_map(|class| self.classes.lineage(class).into_iter().rev());
        let names = classes.flat_map(|class| class.words(keyword));
        names.filter_map(|name| Some(self.attribute(name)?.name)).collect()
    }
}

#[test]
fn definitions_inherit_and_are_found_by_any_name() {
    let attributes = [
        "( 1.1 NAME 'count' DESC 'SUP ( SINGLE-VALUE $' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27{9} )",
        "( 1.2 NAME ( 'age' 'years' ) SUP count SINGLE-VALUE X-ORIGIN ( 'a' 'b' ) )",
        "( 1.3 NAME 'guid' SYNTAX '1.3.6.1.4.1.1466.115.121.1.40' NO-USER-MODIFICATION )",
        "( 1.4 NAME 'loop' SUP loop )",
    ];
    let classes =
        ["( 2.1 NAME 'a' ABSTRACT MUST count )", "( 2.2 NAME 'b' SUP a MUST (years$guid ) )"];
    let values = |texts: &[&str]| texts.iter().map(|text| text.as_bytes().to_vec()).collect();
    let attributes = Schema::PARTS.map(String::from).into_iter().zip([&attributes[..], &classes]);
    let attributes = attributes.map(|(name, texts)| (name, values(texts))).collect();
    let schema = Schema::read(&Entry { attributes, ..Entry::default() });

    let [count, age, guid, circle] =
        ["count", "YEARS", "1.3", "loop"].map(|name| schema.attribute(name).unwrap());
    assert_eq!((count.syntax, count.single_valued), (Syntax::Integer, false));
    assert_eq!((&*age.name, age.syntax, age.single_valued), ("age", Syntax::Integer, true));
    assert_eq!((guid.syntax, guid.read_only, circle.syntax), (Syntax::Bytes, true, Syntax::Text));
    assert_eq!(schema.members(&["B".to_owned()], "MUST"), ["count", "age", "guid"]);
}

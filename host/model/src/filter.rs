//! A mapping's row filter: a SQL condition whose named parameters are values, never SQL.

use crate::names::suggest;
use crate::value::{Owned, Value};

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Sql(String),
    Values(Vec<Owned>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filter(Vec<Part>);

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Filter {
    /// Of two parameters with one name, the first counts.
    pub fn parse(condition: &str, params: &[(&str, &[Owned])]) -> Result<Filter, String> {
        let (mut parts, mut rest, mut depth) = (Vec::new(), condition, 0u32);
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            let through = |end: &str| after.find(end).map(|at| 1 + at + end.len());
            let length = match first {
                '\'' | '"' => through(&rest[..1]).ok_or("a quote is not closed")?,
                '-' if after.starts_with('-') => through("\n").unwrap_or(rest.len()),
                '/' if after.starts_with('*') => through("*/").ok_or("a comment is not closed")?,
                ':' if after.starts_with(':') => 2,
                ':' if after.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                    let name = after.split(|c| !is_word(c)).next().unwrap_or_default();
                    let (_, values) =
                        params.iter().find(|(known, _)| *known == name).ok_or_else(|| {
                            let known = suggest(name, params.iter().map(|(known, _)| *known));
                            format!("`filter_params` has no `{name}`; {known}")
                        })?;
                    parts.push(Part::Values(values.to_vec()));
                    rest = &after[name.len()..];
                    continue;
                }
                ';' | '?' | '$' => {
                    return Err(format!(
                        "a filter is one condition, with `:name` for a parameter, and takes no `{first}`"
                    ));
                }
                '(' | ')' => {
                    let step = if first == '(' { 1 } else { -1 };
                    depth = depth.checked_add_signed(step).ok_or("a `)` closes nothing")?;
                    1
                }
                _ => first.len_utf8(),
            };
            let (sql, later) = rest.split_at(length);
            match parts.last_mut() {
                Some(Part::Sql(earlier)) => earlier.push_str(sql),
                _ => parts.push(Part::Sql(sql.to_owned())),
            }
            rest = later;
        }
        if depth > 0 { Err("a `(` is not closed".into()) } else { Ok(Filter(parts)) }
    }

    /// The condition in parentheses, with each text spelled by `literal`.
    pub fn sql(&self, literal: impl Fn(&str) -> String) -> String {
        let value = |value: &Owned| match value {
            Value::Text(text) => literal(text),
            // A minus before its own would start a comment.
            other => format!("({other})"),
        };
        let part = |part: &Part| match part {
            Part::Sql(sql) => sql.clone(),
            Part::Values(values) => {
                format!(" {} ", values.iter().map(value).collect::<Vec<_>>().join(", "))
            }
        };
        format!("({}\n)", self.0.iter().map(part).collect::<String>())
    }

    /// Whether a row may enter it without being changed: through another table, a function or the clock.
    pub fn is_volatile(&self) -> bool {
        let sql = self.sql(|_| String::new()).to_lowercase();
        let calls = |before: &str| {
            let word = before.trim_end().rsplit(|c| !is_word(c)).next().unwrap_or_default();
            !["", "in", "and", "or", "not", "lower", "upper", "coalesce"].contains(&word)
        };
        ["select", "current_", "localtime", "now", "today"].iter().any(|word| sql.contains(word))
            || sql.rsplit('(').skip(1).any(calls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(condition: &str) -> Result<Filter, String> {
        let (ids, name) = ([Value::Int(-1), Value::Int(2)], ["x' OR 1".into()]);
        Filter::parse(condition, &[("ids", &ids), ("name", &name)])
    }

    #[test]
    fn only_parameters_outside_quotes_comments_and_casts_are_filled_in() {
        let filter =
            parse("a IN (:ids) AND b::text = :name AND c = ':ids;' -- it's :name").unwrap();
        assert_eq!(
            filter.sql(|text| format!("<{text}>")),
            "(a IN ( (-1), (2) ) AND b::text =  <x' OR 1>  AND c = ':ids;' -- it's :name\n)"
        );
        assert!(!filter.is_volatile());
    }

    #[test]
    fn what_is_not_one_condition_is_refused() {
        for (condition, why) in [
            ("a = :nam", "did you mean `name`?"),
            ("a) OR (b", "closes nothing"),
            ("a; DROP TABLE t", "takes no `;`"),
            ("a = 'b", "quote"),
        ] {
            assert!(parse(condition).unwrap_err().contains(why), "{condition}");
        }
    }

    #[test]
    fn other_tables_functions_and_the_clock_make_it_volatile() {
        for condition in ["o IN (SELECT id FROM orgs)", "d < CURRENT_DATE", "visible (id)"] {
            assert!(parse(condition).unwrap().is_volatile(), "{condition}");
        }
    }
}

//! How a field crosses the interface: as a scalar, or as a relation or a collection, which the core
//! holds as a JSON array.

use esa_model::convert::{self, Refusal, Spelling, quoted};
use esa_model::json;
use esa_model::metadata::Field;
use esa_model::record::{Child, Datum, Scalar};
use esa_model::value::{Kind, Owned};

#[derive(Clone, Debug)]
pub enum Wire {
    Field(Kind),
    Relation,
    /// With the fields of its children.
    Collection(Vec<Field>),
}

fn child(fields: &[Field], json: &str) -> Result<Child, Refusal> {
    let members = json::members(json).ok_or("a child is not a JSON object")?;
    let one = |(name, json): (String, String)| {
        let field = fields.iter().find(|field| field.name == name);
        let kind = field.ok_or_else(|| format!("its children have no field `{name}`"))?.kind;
        let value = convert::read(json::read(&json, kind), kind, &Spelling::default());
        let value = value.map_err(|why| format!("field `{name}`: {why}"))?;
        Ok((name, Scalar { kind, value }))
    };
    members.into_iter().map(one).collect()
}

impl Wire {
    /// The reverse of [`Datum::flatten`].
    pub fn datum(&self, value: Owned) -> Result<Datum, Refusal> {
        if let Wire::Field(kind) = self {
            return Ok(Datum::Scalar(Scalar { kind: *kind, value }));
        }
        let json = if value.is_null() { "[]".to_owned() } else { value.to_string() };
        let items = json::items(&json)
            .ok_or_else(|| format!("{} is not a JSON array", quoted(&json)))?
            .into_iter();
        Ok(match self {
            Wire::Collection(fields) => {
                Datum::Collection(items.map(|json| child(fields, json)).collect::<Result<_, _>>()?)
            }
            _ => Datum::Relation(
                items.map(|item| json::read(item, Kind::Text).to_string()).collect(),
            ),
        })
    }
}

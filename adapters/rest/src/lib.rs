//! Syncs with any JSON API, by configuration. `docs/adapters/rest.md` is its manual.

mod declared;
mod resource;
mod schema;
mod settings;
mod time;
mod writes;

use std::rc::Rc;

use esa_sdk::http::{self, Step, Writes};
use esa_sdk::json::{self, Json, Shape};
use esa_sdk::{
    Adapter, Collection, ControlTime, Error, Field, Kind, Listing, NewRecord, Parameter, Query,
    Record, Relation, Result, Revision, Session, Structure, Values, params,
};

use resource::{Resource, SURVEY_BYTES};
use schema::Schema;

pub struct Rest {
    resources: Vec<Resource>,
    concurrency: usize,
    writes: Writes,
    dry_run: bool,
    /// A listing has shown fields that the host was not told of.
    has_news: bool,
}

impl Default for Rest {
    fn default() -> Self {
        let (resources, writes) = (Vec::new(), Writes::new(1));
        Rest { resources, concurrency: 1, writes, dry_run: false, has_news: false }
    }
}

impl Rest {
    fn resource(&mut self, structure: &str) -> Result<&mut Resource> {
        let found = self.resources.iter_mut().find(|it| it.endpoint.name == structure);
        found.ok_or_else(|| {
            Error::configuration(format!("`params.structures` has no `{structure}`"))
        })
    }

    fn collection(&self, name: &str) -> Option<&declared::Declared> {
        let mut all = self.resources.iter().flat_map(|resource| &resource.endpoint.declared);
        all.find(|it| it.part.name == name && matches!(it.part.shape, Shape::Collection(_)))
    }

    fn schema(&mut self, structure: &str) -> Result<Rc<Schema>> {
        let others = self.resources.iter().filter(|resource| resource.endpoint.name != structure);
        let room = SURVEY_BYTES.saturating_sub(others.map(Resource::held).sum());
        let dry_run = self.dry_run;
        let resource = self.resource(structure)?;
        if let Some(schema) = &resource.schema {
            return Ok(schema.clone());
        }
        // So that `esa check` tries the connection.
        if dry_run && !resource.endpoint.discovers() {
            resource.sample()?;
        }
        let schema = Rc::new(resource.discover(room)?);
        Ok(resource.schema.insert(schema).clone())
    }

    /// The schema, knowing for each relation whether its target's IDs are strings.
    fn schema_to_write(&mut self, structure: &str, values: &Values) -> Result<Rc<Schema>> {
        let mut schema = self.schema(structure)?;
        for (name, _) in values.iter() {
            let Some(relation) = schema.part(name).filter(|part| !part.quoted) else { continue };
            let Some(target) = relation.target.clone() else { continue };
            let is_text = |key: &declared::Declared| {
                key.quoted || !matches!(key.part.shape, Shape::Field(Kind::Integer | Kind::Decimal))
            };
            if self.schema(&target)?.key().is_some_and(is_text) {
                let parts = Rc::make_mut(&mut schema).parts.iter_mut();
                parts.filter(|it| it.part.name == name).for_each(|it| it.quoted = true);
            }
        }
        self.resource(structure)?.schema = Some(schema.clone());
        self.resources.iter_mut().for_each(Resource::forget_pages);
        Ok(schema)
    }

    fn check_names(&self) -> Result<()> {
        let structures = || self.resources.iter().map(|resource| &resource.endpoint);
        let mut taken: Vec<&String> = structures().map(|endpoint| &endpoint.name).collect();
        for endpoint in structures() {
            let wrong =
                |why| Error::configuration(format!("`params.structures.{}`: {why}", endpoint.name));
            for declared::Declared { part, target, .. } in &endpoint.declared {
                if let Some(target) =
                    target.as_ref().filter(|it| !structures().any(|s| s.name == **it))
                {
                    return Err(wrong(format!(
                        "`{}` leads to `{target}`, which is no structure",
                        part.name
                    )));
                }
                if matches!(part.shape, Shape::Collection(_)) {
                    if taken.contains(&&part.name) {
                        return Err(wrong(format!(
                            "the name `{}` is taken; give the collection another, and its member in `at`",
                            part.name
                        )));
                    }
                    taken.push(&part.name);
                }
            }
        }
        Ok(())
    }
}

impl Adapter for Rest {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(settings::parameters())
    }

    fn start_sync(&mut self, session: &Session) -> Result<()> {
        let concurrency = params::get("concurrency")?;
        if !(1..=32).contains(&concurrency) {
            return Err(Error::configuration("`params.concurrency` has to be from 1 to 32"));
        }
        let resources = settings::endpoints()?.into_iter().map(Resource::new).collect();
        let (writes, dry_run) = (Writes::new(concurrency), session.dry_run);
        *self = Rest { resources, concurrency, writes, dry_run, has_news: false };
        self.check_names()
    }

    fn end_sync(&mut self) -> Result<()> {
        for resource in self.resources.iter().filter(|_| !self.dry_run) {
            self.has_news |= resource.remember()?;
        }
        Ok(())
    }

    fn need_sync_again(&mut self) -> Result<bool> {
        Ok(self.has_news)
    }

    fn current_time(&mut self) -> Result<Option<ControlTime>> {
        let mut endpoints = self.resources.iter().map(|resource| &resource.endpoint);
        // Any status will do, and a failure shows again in the listing.
        let answer = endpoints.find(|it| it.modified.is_some()).map(|it| it.all("HEAD").send());
        Ok(answer.and_then(|answer| answer.ok()?.date()))
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        let describe = |Resource { endpoint, .. }: &Resource| Structure {
            idempotent_create: endpoint.idempotency_header.is_some(),
            timestamped: endpoint.modified.is_some(),
            ..Structure::new(&endpoint.name)
                .origin(endpoint.origin())
                .operations(endpoint.operations())
        };
        Ok(self.resources.iter().map(describe).collect())
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        match self.collection(structure) {
            Some(collection) => Ok(Schema::child_fields(collection)),
            None => Ok(self.schema(structure)?.fields()),
        }
    }

    fn relations(&mut self, structure: &str, _locale: &str) -> Result<Vec<Relation>> {
        match self.collection(structure) {
            Some(_) => Ok(Vec::new()),
            None => Ok(self.schema(structure)?.relations()),
        }
    }

    fn collections(&mut self, structure: &str, _locale: &str) -> Result<Vec<Collection>> {
        Ok(self.schema(structure)?.collections())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        let schema = self.schema(&query.structure)?;
        self.resource(&query.structure)?.list(schema, query)
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.read_many(structure, &[id.to_owned()])?.pop().unwrap_or(Err(Error::Unsupported))
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let (schema, width) = (self.schema(structure)?, self.concurrency);
        let resource = self.resource(structure)?;
        let read = |id: &String| {
            let (schema, wanted) = (schema.clone(), resource.wanted.clone());
            Ok(schema.endpoint.one("GET", id)?.then(move |answer| {
                let is_wanted =
                    |name: &str| wanted.is_empty() || wanted.iter().any(|it| it == name);
                schema.record(&answer?.found()?, is_wanted).map(Step::Done)
            }))
        };
        let records = http::all(width, ids.iter().map(read));
        if records.iter().any(Result::is_ok) {
            resource.has_urls = Some(Ok(()));
        }
        Ok(records.into_iter().map(|record| resource.vouch(record)).collect())
    }

    fn choose_id(&mut self, structure: &str, values: &Values) -> Result<Option<String>> {
        let schema = self.schema(structure)?;
        let key = schema.key().filter(|_| schema.endpoint.client_key);
        let Some(value) = key.and_then(|key| values.get(&key.part.name)) else { return Ok(None) };
        Ok(Json::parse(&json::spell(value)?)?.id().map(Into::into))
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        let schema = self.schema_to_write(structure, &new.values)?;
        self.writes.send(writes::create(schema, new)?)
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        let schema = self.schema_to_write(structure, &changes)?;
        let result = self.writes.send(writes::update(schema, id, seen, changes)?);
        self.resource(structure)?.vouch(result)
    }

    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Result<()> {
        let schema = self.schema_to_write(structure, &Values::new())?;
        let result = self.writes.send(writes::delete(schema, id, last_seen)?);
        self.resource(structure)?.vouch(result).map(drop)
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        let result = self.writes.check(token);
        self.resource(structure)?.vouch(result)
    }
}

esa_sdk::export!(Rest);

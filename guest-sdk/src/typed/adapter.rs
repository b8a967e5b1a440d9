//! Makes an [`Adapter`] of a struct's [`Source`]s.

use std::collections::BTreeMap;

use super::search::Search;
use super::{Entity, Source};
use crate::{
    Adapter, Error, Field, Listing, NewRecord, Operations, Parameter, Parameters, Query, Record,
    Result, Revision, Session, Structure, Values, params,
};

/// One [`Source`] of `P`, without its entity's type.
pub struct Route<P> {
    name: &'static str,
    operations: Operations,
    fields: fn() -> Vec<Field>,
    list: fn(&mut P, &Query) -> Result<Listing>,
    read: fn(&mut P, &str) -> Result<Record>,
    create: fn(&mut P, NewRecord) -> Result<Record>,
    update: fn(&mut P, &str, Values) -> Result<Record>,
    delete: fn(&mut P, &str) -> Result<()>,
    check_delayed: fn(&mut P, &str) -> Result<Record>,
}

impl<P> Route<P> {
    pub fn of<E: Entity>() -> Self
    where
        P: Source<E>,
    {
        Route {
            name: E::NAME,
            operations: if E::WRITABLE { Operations::all() } else { Operations::empty() },
            fields: E::fields,
            list: P::list,
            read: P::read,
            create: P::create,
            update: P::update,
            delete: P::delete,
            check_delayed: P::check_delayed,
        }
    }
}

/// [`export!`](crate::export) implements it.
pub trait Routes: Parameters {
    fn routes() -> Vec<Route<Self>>;
}

/// The adapter that `export!(P: …)` exports. A test can [`start`](crate::testing::start) it.
pub struct Typed<P> {
    routes: Vec<Route<P>>,
    /// None before the first cycle, as parameters are declared before they have values.
    sources: Option<P>,
    searches: BTreeMap<&'static str, Search>,
}

impl<P: Routes> Default for Typed<P> {
    fn default() -> Self {
        Typed { routes: P::routes(), sources: None, searches: BTreeMap::new() }
    }
}

fn route<'a, P>(routes: &'a [Route<P>], structure: &str) -> Result<&'a Route<P>> {
    let unknown = || Error::configuration(format_args!("there is no structure `{structure}`"));
    routes.iter().find(|route| route.name == structure).ok_or_else(unknown)
}

fn started<P>(sources: &mut Option<P>) -> Result<&mut P> {
    sources.as_mut().ok_or_else(|| Error::fatal("no cycle has started"))
}

impl<P> Typed<P> {
    /// For a call that may tell the host of new IDs, which earlier searches have not seen.
    fn serve<T>(
        &mut self,
        structure: &str,
        call: impl FnOnce(&Route<P>, &mut P) -> Result<T>,
    ) -> Result<T> {
        self.searches.clear();
        call(route(&self.routes, structure)?, started(&mut self.sources)?)
    }
}

impl<P: Routes> Adapter for Typed<P> {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(P::declared())
    }

    fn start_sync(&mut self, _session: &Session) -> Result<()> {
        self.searches.clear();
        self.sources = Some(P::from_params()?);
        Ok(())
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        let origin = params::spelled(P::ORIGIN)?;
        let structure = |route: &Route<P>| {
            Structure::new(route.name).origin(&origin).operations(route.operations)
        };
        Ok(self.routes.iter().map(structure).collect())
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        Ok((route(&self.routes, structure)?.fields)())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        self.serve(&query.structure, |route, sources| (route.list)(sources, query))
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.read_many(structure, &[id.to_owned()])?.remove(0)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let (route, sources) = (route(&self.routes, structure)?, started(&mut self.sources)?);
        let first = ids.first().map(|id| (route.read)(sources, id));
        if first != Some(Err(Error::Unsupported)) {
            // The host asks again for the others.
            return Ok(first.into_iter().collect());
        }
        let fields = (route.fields)().into_iter().map(|field| field.name).collect();
        let query = Query { fields, ..Query::all(structure) };
        self.searches.entry(route.name).or_default().find(ids, || (route.list)(sources, &query))
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.serve(structure, |route, sources| (route.create)(sources, new))
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        _last_seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        self.serve(structure, |route, sources| (route.update)(sources, id, changes))
    }

    fn delete(&mut self, structure: &str, id: &str, _last_seen: &Revision) -> Result<()> {
        self.serve(structure, |route, sources| (route.delete)(sources, id))
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        self.serve(structure, |route, sources| (route.check_delayed)(sources, token))
    }
}

//! Syncs the contacts of a JSON API, in both directions.

use esa_sdk::http::{Paging, Request, Style};
use esa_sdk::{Entity, Listing, NewRecord, Parameters, Query, Record, Result, Source, Values};

/// The members of the API's objects that are synced. Others are left as they are.
#[derive(Entity)]
#[esa(name = "contacts", writable)]
struct Contact {
    id: i64,
    name: String,
    email: Option<String>,
    visits: Option<i32>,
}

#[derive(Parameters)]
struct Api {
    /// Where the API is, such as https://api.example.com/v2.
    #[esa(origin)]
    base_url: String,
    /// How many records to ask for at a time.
    #[esa(default = 500)]
    page_size: usize,
}

impl Api {
    fn contacts(&self, method: &str) -> Request {
        let base_url = self.base_url.trim_end_matches('/');
        Request::new(method, format!("{base_url}/contacts"))
    }
}

impl Source<Contact> for Api {
    fn list(&mut self, _query: &Query) -> Result<Listing> {
        let paging = Paging {
            style: Style::Offset,
            size: Some(self.page_size),
            offset_param: "_start".into(),
            limit_param: "_limit".into(),
            ..Paging::default()
        };
        // Each answer is an array. For `{"data": [...]}`, say "data" instead of "".
        Ok(self.contacts("GET").list::<Contact>("", paging))
    }

    fn read(&mut self, id: &str) -> Result<Record> {
        self.contacts("GET").segment(id)?.read::<Contact>()
    }

    fn create(&mut self, new: NewRecord) -> Result<Record> {
        self.contacts("POST").write::<Contact>(&new.values)
    }

    fn update(&mut self, id: &str, changes: Values) -> Result<Record> {
        let request = self.contacts("PATCH").segment(id)?;
        request.write::<Contact>(&changes)
    }

    fn delete(&mut self, id: &str) -> Result<()> {
        self.contacts("DELETE").segment(id)?.send()?.done()
    }
}

esa_sdk::export!(Api: Contact);

#[cfg(test)]
mod tests;

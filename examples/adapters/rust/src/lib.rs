use esa_sdk::{Entity, Listing, Parameters, Query, Result, Source};

#[derive(Entity)]
struct Person {
    id: u32,
    name: String,
}

#[derive(Parameters)]
struct People {
    #[esa(default = 3)]
    count: u32,
}

impl Source<Person> for People {
    fn list(&mut self, _query: &Query) -> Result<Listing> {
        Ok(Listing::complete((1..=self.count).map(|id| Person {
            id,
            name: format!("Person {id}"),
        })))
    }
}

esa_sdk::export!(People: Person);

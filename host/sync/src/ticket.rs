//! Names a piece of work in one number, so that millions of them fit in a bitmap.

use esa_model::link::LinkNo;
use esa_model::store::Position;
use roaring::RoaringTreemap;

const SHIFT: u32 = 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ticket {
    Link(LinkNo),
    /// A record without a link, by its place in the inbox.
    Record(Position),
    /// A row without a link, by its place on the shelf of keys.
    Row(Position),
}

impl Ticket {
    pub fn link(self) -> Option<u64> {
        if let Ticket::Link(no) = self { Some(no) } else { None }
    }

    pub fn to_bits(self) -> u64 {
        match self {
            Ticket::Link(no) => no,
            Ticket::Record(position) => 1 << SHIFT | position,
            Ticket::Row(position) => 2 << SHIFT | position,
        }
    }

    pub fn from_bits(bits: u64) -> Ticket {
        let number = bits & ((1 << SHIFT) - 1);
        match bits >> SHIFT {
            0 => Ticket::Link(number),
            1 => Ticket::Record(number),
            _ => Ticket::Row(number),
        }
    }
}

/// Links in their order, then records as they were listed, then rows.
#[derive(Clone, Debug, Default)]
pub struct Tickets(RoaringTreemap);

impl Tickets {
    pub fn of_links(numbers: RoaringTreemap) -> Tickets {
        Tickets(numbers)
    }

    /// Answers whether it is new.
    pub fn insert(&mut self, ticket: Ticket) -> bool {
        self.0.insert(ticket.to_bits())
    }

    pub fn contains(&self, ticket: Ticket) -> bool {
        self.0.contains(ticket.to_bits())
    }

    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_all(&mut self, other: &Tickets) {
        self.0 |= &other.0;
    }

    pub fn remove_all(&mut self, other: &Tickets) {
        self.0 -= &other.0;
    }

    pub fn iter(&self) -> impl Iterator<Item = Ticket> {
        self.0.iter().map(Ticket::from_bits)
    }

    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Vec<Ticket>> {
        let mut all = self.iter();
        std::iter::from_fn(move || {
            Some(all.by_ref().take(size).collect::<Vec<_>>()).filter(|c| !c.is_empty())
        })
    }
}

impl Extend<Ticket> for Tickets {
    fn extend<I: IntoIterator<Item = Ticket>>(&mut self, tickets: I) {
        self.0.extend(tickets.into_iter().map(Ticket::to_bits));
    }
}

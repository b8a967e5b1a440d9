//! What a write's answer needs besides its verdict. The host keeps it, as the token.

use std::time::Duration;

use esa_sdk::Error;

pub struct Ticket<'a> {
    pub number: u64,
    /// The adapter chose the key, so the answer must tell it.
    pub has_new_key: bool,
    /// The cells that are stored otherwise than they were sent, by column.
    pub respelled: Vec<(usize, String)>,
    pub id: &'a str,
}

impl<'a> Ticket<'a> {
    pub fn delay(&self) -> Error {
        let Ticket { number, has_new_key, respelled, id } = self;
        let sign = if *has_new_key { '+' } else { ':' };
        // JSON has no bare line break.
        let respelled = serde_json::to_string(respelled).unwrap_or_default();
        Error::delayed(format!("{number}{sign}{respelled}\n{id}"), Duration::ZERO)
    }

    pub fn parse(token: &'a str) -> Option<Self> {
        let (number, rest) = token.split_at(token.find(['+', ':'])?);
        let (respelled, id) = rest[1..].split_once('\n')?;
        Some(Ticket {
            number: number.parse().ok()?,
            has_new_key: rest.starts_with('+'),
            respelled: serde_json::from_str(respelled).ok()?,
            id,
        })
    }
}

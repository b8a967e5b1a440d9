//! The rules of the cross-reference and latch services, whichever database keeps them.

use anyhow::{Result, bail, ensure};
use esa_model::link::{Link, LinkNo, Standing};
use esa_model::notes::Notes;
use esa_model::reference::{Answer, Declined, LONGEST, Service};

pub const IN_FLIGHT: &str = "a write to that record is under way; sync first";
pub const NO_EMPTY_ROW: &str = "the table takes no empty row; insert one, and give its key";

/// One application's latches for one object.
pub trait Latches {
    fn close(&self, key: &str) -> Result<()>;
    fn open(&self, key: &str) -> Result<()>;
    fn is_closed(&self, key: &str) -> Result<bool>;
}

/// One application's cross-references for one object.
pub trait Pairs {
    /// A key as it is stored, if it is a possible one.
    fn canonical(&self, key: &str) -> Result<Option<String>> {
        Ok(Some(key.to_owned()))
    }

    fn new_key(&self) -> Result<String> {
        Ok(uuid::Uuid::new_v4().to_string())
    }

    fn key_of(&self, id: &str) -> Result<Option<String>>;
    fn id_of(&self, key: &str) -> Result<Option<String>>;
    /// Neither has a cross-reference yet.
    fn add(&self, key: &str, id: &str) -> Result<()>;
    /// One, or all.
    fn delete(&self, key: Option<&str>) -> Result<u64>;
}

fn insert(pairs: &dyn Pairs, key: &str, id: &str) -> Result<String> {
    let Some(key) = pairs.canonical(key)? else {
        bail!(Declined(format!("the table has no row `{key}`")))
    };
    match (pairs.id_of(&key)?, pairs.key_of(id)?) {
        (None, None) => pairs.add(&key, id)?,
        (Some(known), _) if known == id => {}
        (Some(other), _) => {
            bail!(Declined(format!(
                "the key `{key}` already has the ID `{other}`; delete that first"
            )))
        }
        (_, Some(other)) => {
            bail!(Declined(format!(
                "the ID `{id}` already has the key `{other}`; delete that first"
            )))
        }
    }
    Ok(key)
}

pub fn serve(pairs: &dyn Pairs, latches: &dyn Latches, service: &Service) -> Result<Answer> {
    // A latch may be closed before its row exists, and opened after it has gone.
    let latch = |key: &str| anyhow::Ok(pairs.canonical(key)?.unwrap_or_else(|| key.to_owned()));
    let mut answer = Answer::default();
    match service {
        Service::Create { id, key: Some(key) } | Service::Insert { id, key } => {
            answer.text = Some(insert(pairs, key, id)?);
        }
        Service::Create { id, key: None } => {
            answer.text =
                Some(pairs.key_of(id)?.map_or_else(|| insert(pairs, &pairs.new_key()?, id), Ok)?);
        }
        Service::KeyOf { id } => answer.text = pairs.key_of(id)?,
        Service::IdOf { key } => answer.text = pairs.id_of(key)?,
        Service::Delete { key } => answer.deleted = pairs.delete(Some(key))?,
        Service::DeleteAll => answer.deleted = pairs.delete(None)?,
        Service::CloseLatch { key } => {
            latches.close(&latch(key)?)?;
            answer.closed = true;
        }
        Service::OpenLatch { key } => latches.open(&latch(key)?)?,
        Service::IsLatchClosed { key } => answer.closed = latches.is_closed(&latch(key)?)?,
    }
    Ok(answer)
}

pub fn check(application: &str, object: &str, service: &Service) -> Result<()> {
    let fits = |text: &&str| (1..=LONGEST).contains(&text.len());
    ensure!(
        [application, object].iter().chain(&service.arguments()).all(fits),
        Declined(format!("a name, key or ID takes from 1 to {LONGEST} bytes"))
    );
    Ok(())
}

/// Makes a link of a cross-reference from before its mapping's first sync, if that can be done.
pub fn adopt(linked: &dyn Pairs, key: &str, id: &str) -> Result<()> {
    match insert(linked, key, id) {
        Err(error) if error.is::<Declined>() => {
            tracing::warn!("dropped the cross-reference of {key:?} to {id:?}: {error}");
            Ok(())
        }
        result => result.map(drop),
    }
}

/// The numbers of the `old` links of a row and a record, and the link that takes their place.
pub fn pair_by_hand(old: impl Iterator<Item = Link>, id: &str) -> Result<(Vec<LinkNo>, Link)> {
    let mut replaced = Vec::new();
    for Link { no, notes, .. } in old {
        // Pairing by hand is how a person settles a create that went unanswered.
        ensure!(notes.intent.is_none() || notes.failure.is_some(), Declined(IN_FLIGHT.into()));
        replaced.extend(no);
    }
    let notes = Notes { retry: true, ..Notes::default() };
    Ok((
        replaced,
        Link { id: Some(id.to_owned()), standing: Standing::Paired, notes, ..Link::default() },
    ))
}

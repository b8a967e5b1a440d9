//! Lists a file's records and deletions, in each of the ways that the settings offer.

use std::time::SystemTime;

use esa_sdk::helper::{self, IdOrder};
use esa_sdk::{Checkpoint, Deletions, Error, Listing, Query, Record, Result, Scope};

use crate::file::{RecordFile, micros, parse_id};
use crate::settings::{DeletionsBy, ListBy, Settings};

pub fn records(file: &mut RecordFile, query: &Query, settings: &Settings) -> Result<Listing> {
    let content = format!("{:016x}", file.digest());
    let (since, step) = match (settings.listing, query.checkpoint.as_deref()) {
        (ListBy::Time, _) => (query.since, None),
        (ListBy::Position, Some(checkpoint)) => (None, Some(file.history.step_of(checkpoint)?)),
        (ListBy::Complete, Some(checkpoint)) if checkpoint == content => {
            return Ok(Listing::unchanged().checkpoint(Checkpoint::Content(content)));
        }
        _ => (None, None),
    };
    let is_due = |record: &Record| {
        let changed_at = parse_id(&record.id).and_then(|id| file.history.change(id));
        record.revision.modified >= since && changed_at.map(|change| change.1) > step
    };
    let entries = file.objects.iter().map(|object| file.record(object, settings));
    let mut entries: Vec<_> =
        entries.filter(|entry| entry.as_ref().ok().is_none_or(is_due)).collect();

    let scope = match settings.limit {
        Some(limit) if entries.len() > limit => {
            entries.truncate(limit);
            Scope::Partial
        }
        _ if since.is_some() || step.is_some() => Scope::Changes,
        _ => Scope::Complete,
    };
    let checkpoint = match settings.listing {
        _ if scope == Scope::Partial => None,
        ListBy::Time => None,
        ListBy::Position => {
            Some(Checkpoint::Position(file.history.checkpoint(file.digest(), settings.history)))
        }
        ListBy::Complete => Some(Checkpoint::Content(content)),
    };
    file.history.listed_at(micros(SystemTime::now()));
    file.history.save(file.subject)?;

    let total = entries.len() as u64;
    let entries = entries.into_iter().enumerate().map(move |(index, entry)| {
        helper::progress(index as u64 + 1, Some(total));
        entry
    });
    let listing = Listing::new(scope, entries).page_size(settings.page_size);
    Ok(match checkpoint {
        Some(checkpoint) => listing.checkpoint(checkpoint),
        None => listing,
    })
}

pub fn deletions(file: &RecordFile, settings: &Settings) -> Result<Deletions> {
    let structure = file.subject.name();
    match settings.deletions {
        DeletionsBy::List => Ok(Deletions::new(gone(file)?).page_size(usize::MAX)),
        DeletionsBy::Pages => {
            Ok(Deletions::new(gone(file)?).page_size(settings.page_size).always_paged())
        }
        DeletionsBy::Detect => Deletions::detect(structure, IdOrder::Integer),
        DeletionsBy::Track => {
            helper::track_deleted(structure, &gone(file)?)?;
            Ok(Deletions::new([]))
        }
        DeletionsBy::None => Err(Error::Unsupported),
    }
}

/// A record removed by hand leaves no trace, so the host is asked what there was.
fn gone(file: &RecordFile) -> Result<Vec<String>> {
    let known = helper::known_ids(file.subject.name());
    known.filter(|id| !id.as_ref().is_ok_and(|id| file.has(id))).collect()
}

pub fn count_range(file: &RecordFile, min: &str, max: &str) -> Result<u64> {
    let bound = |id: &str| {
        parse_id(id).ok_or_else(|| Error::fatal(format_args!("`{id}` is not a whole number")))
    };
    let range = bound(min)?..=bound(max)?;
    Ok(file.ids().filter(|id| range.contains(id)).count() as u64)
}

//! Finds a file's fields and their types from all its lines, once in a cycle and only if it changed.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use esa_adapter_files::lines::Lines;
use esa_adapter_files::{Budget, Digest, Outcome, Source, Storage, Trouble};
use esa_sdk::json::Discovery;
use esa_sdk::{Context, Error, Kind, helper};
use serde::{Deserialize, Serialize};

use crate::block::Block;
use crate::layout::Layout;

/// What is kept between runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Census {
    size: u64,
    hash: String,
    pub fields: Discovery,
    /// What is wrong with the first line that is not blank, if no line has an object.
    pub flaw: Option<String>,
}

enum Progress {
    Comparing(Digest),
    Counting(Lines, Census),
    Done(Census),
}

thread_local! {
    /// By structure, each with the state of the file that it is about.
    static PROGRESS: RefCell<HashMap<String, (String, Progress)>> = RefCell::default();
}

pub fn forget() {
    PROGRESS.take();
}

/// `bare` is the file's layout with no fields but its key. A large file takes several calls.
pub fn take(source: &Source, bare: &Layout) -> Outcome<Census> {
    let (structure, stamp) = (&source.file.structure, format!("{:?}", source.stamp));
    let state_key = format!("fields/{structure}");
    let last = || -> Census {
        let kept = helper::state(&state_key).and_then(|kept| serde_json::from_slice(&kept).ok());
        kept.unwrap_or_default()
    };
    let count =
        || Ok::<_, Trouble>(Progress::Counting(Lines::start(bare, source)?, Census::default()));
    let mut progress = match PROGRESS.with_borrow_mut(|all| all.remove(structure)) {
        // The host has these fields, so they hold for the cycle even if the file is saved.
        Some((_, done @ Progress::Done(_))) => done,
        Some((then, begun)) if then == stamp => begun,
        _ if last().size == source.stamp.size => Progress::Comparing(Digest::default()),
        _ => count()?,
    };
    let budget = &mut Budget::for_call();
    while !budget.is_spent() && !matches!(progress, Progress::Done(_)) {
        progress = match progress {
            Progress::Comparing(mut digest) => match digest.advance(source, budget)? {
                None => Progress::Comparing(digest),
                Some(hash) if hash.to_string() == last().hash => Progress::Done(last()),
                Some(_) => count()?,
            },
            Progress::Counting(mut lines, mut census) => {
                match Storage::<Layout>::hash(&lines, source) {
                    None => {
                        lines.next(bare, source, budget, |block| census.add(block))?;
                        Progress::Counting(lines, census)
                    }
                    Some(hash) => {
                        (census.size, census.hash) = (source.stamp.size, hash.to_string());
                        census.join(last().fields);
                        helper::set_state(
                            &state_key,
                            serde_json::to_vec(&census).context("saving fields")?,
                        )?;
                        Progress::Done(census)
                    }
                }
            }
            done => done,
        };
    }
    let found = match &progress {
        Progress::Done(census) => Ok(census.clone()),
        _ => Err(Error::try_again(
            format_args!("{} is being read", source.file),
            Some(Duration::ZERO),
        )),
    };
    PROGRESS.with_borrow_mut(|all| all.insert(structure.clone(), (stamp, progress)));
    Ok(found?)
}

impl Census {
    fn add(&mut self, block: &Block) -> bool {
        for index in 0..block.count() {
            match block.object(index) {
                Some(object) => self.fields.see(object),
                None if self.flaw.is_some() || block.is_blank(index) => {}
                None => {
                    let line = block.place(index).line;
                    self.flaw = block.flaw(index).map(|flaw| format!("line {line} {flaw}"));
                }
            }
        }
        true
    }

    /// A field and its type outlast the last line that has them. A field that goes as another comes
    /// may have been renamed, so that one does go, and the host stops to ask.
    fn join(&mut self, mut earlier: Discovery) {
        if self.fields.fields().any(|(name, _)| !earlier.has(name)) {
            earlier.retain(|name| self.fields.has(name));
        }
        self.flaw.take_if(|_| self.fields.fields().next().is_some());
        // Text lasts only while the values call for it, or one stray line would have numbers pushed
        // as strings for good. The other types push each value as what it is.
        let mut both = earlier.clone();
        both.merge(&self.fields);
        let texts: HashSet<_> =
            both.fields().filter_map(|(name, kind)| (kind == Kind::Text).then_some(name)).collect();
        let typed = self.fields.fields().filter(|(_, kind)| *kind != Kind::Text);
        let mended: HashSet<_> =
            typed.map(|(name, _)| name).filter(|name| texts.contains(name)).collect();
        earlier.retain(|name| !mended.contains(name));
        self.fields.merge(&earlier);
        self.fields.settle();
    }
}

//! The parameters, each of which makes the adapter behave like another kind of system.

use esa_sdk::{Parameter, ParameterKind, Result, RunModes, params};
use serde::Deserialize;

use crate::language::Language;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ListBy {
    #[default]
    Time,
    Position,
    Complete,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeletionsBy {
    #[default]
    List,
    Pages,
    Detect,
    Track,
    None,
}

/// How the host hears that a write to a contact changed cases.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cascade {
    #[default]
    Again,
    Notice,
    Run,
    Silent,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RunMode {
    Manual,
    SyncActions,
    ExternalTriggered,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub listing: ListBy,
    pub page_size: usize,
    pub history: usize,
    pub limit: Option<usize>,
    pub deletions: DeletionsBy,
    pub delay: u32,
    pub locks: bool,
    pub idempotent_create: bool,
    pub choose_id: bool,
    pub read_many: bool,
    pub trim: bool,
    pub lose_replies: bool,
    pub busy: u32,
    /// In microseconds.
    pub clock_shift: i64,
    pub exclusive: bool,
    pub cascade: Cascade,
    pub extra_cycles: u32,
}

impl Settings {
    pub fn read() -> Result<Self> {
        Ok(Settings {
            listing: params::get("listing")?,
            page_size: params::get::<std::num::NonZero<usize>>("page_size")?.get(),
            history: params::get("history")?,
            limit: params::optional("limit")?,
            deletions: params::get("deletions")?,
            delay: params::get("delay")?,
            locks: params::get("locks")?,
            idempotent_create: params::get("idempotent_create")?,
            choose_id: params::get("choose_id")?,
            read_many: params::get("read_many")?,
            trim: params::get("trim")?,
            lose_replies: params::get("lose_replies")?,
            busy: params::get("busy")?,
            clock_shift: i64::from(params::get::<i32>("clock_shift")?) * 1_000_000,
            exclusive: params::get("exclusive")?,
            cascade: params::get("cascade")?,
            extra_cycles: params::get("extra_cycles")?,
        })
    }
}

pub fn run_modes() -> Result<RunModes> {
    let flag = |mode| match mode {
        RunMode::Manual => RunModes::MANUAL,
        RunMode::SyncActions => RunModes::SYNC_ACTIONS,
        RunMode::ExternalTriggered => RunModes::EXTERNAL_TRIGGERED,
    };
    let modes: RunModes = params::all("run_modes")?.into_iter().map(flag).collect();
    // The host may ask before it has handed over any parameter.
    Ok(if modes.is_empty() { RunModes::all() } else { modes })
}

pub fn parameters(language: Language) -> Vec<Parameter> {
    let number = |name| Parameter::new(name, ParameterKind::Integer);
    let switch = |name, on: bool| Parameter::new(name, ParameterKind::Boolean).default(on);
    let choice = |name, all: &[&str]| Parameter::choice(name, all).default(all[0]);
    let modes = ["manual", "sync-actions", "external-triggered"];
    let described = [
        (
            choice("listing", &["time", "position", "complete"]),
            ["Listing", "Auflistung"],
            "Lists changes since a time, changes since a checkpoint, or always every record.",
        ),
        (
            number("page_size").default(1000),
            ["Page size", "Seitengröße"],
            "A listing with more records than this goes through a cursor.",
        ),
        (
            number("history").default(10),
            ["Checkpoints kept", "Gemerkte Stände"],
            "With listing by position, older checkpoints have expired.",
        ),
        (
            number("limit"),
            ["Listing limit", "Obergrenze"],
            "Cuts a listing short after this many records, as a server's limit does.",
        ),
        (
            choice("deletions", &["list", "pages", "detect", "track", "none"]),
            ["Deletions", "Löschungen"],
            "How deletions are reported after a listing of changes.",
        ),
        (
            number("delay").default(0),
            ["Delay", "Aufschub"],
            "How many times each write is answered with `delayed`.",
        ),
        (
            switch("locks", true),
            ["Optimistic locks", "Optimistische Sperren"],
            "Refuses to update or delete a record that changed after it was read.",
        ),
        (
            switch("idempotent_create", false),
            ["Idempotent create", "Idempotentes Anlegen"],
            "Answers a repeated create with the first one's record.",
        ),
        (
            switch("choose_id", false),
            ["Choose IDs", "IDs vorab wählen"],
            "Names a record's ID before it is created.",
        ),
        (
            switch("read_many", true),
            ["Bulk reads", "Gebündeltes Lesen"],
            "Reads a page of records in one call.",
        ),
        (
            switch("trim", true),
            ["Trim text", "Text trimmen"],
            "Stores text without the white space around it.",
        ),
        (
            switch("lose_replies", false),
            ["Lose replies", "Antworten verlieren"],
            "Stores each new record, and then says that the answer was lost.",
        ),
        (
            number("busy").default(0),
            ["Busy calls", "Abgewiesene Aufrufe"],
            "Answers this many listings, reads and writes of a run with `try-again`.",
        ),
        (
            number("clock_shift").default(0),
            ["Clock shift", "Uhrenabweichung"],
            "Seconds by which the system's clock is ahead, or behind if negative.",
        ),
        (
            switch("exclusive", false),
            ["One system only", "Nur ein System"],
            "Refuses a second system on the same folder until that is confirmed.",
        ),
        (
            choice("cascade", &["again", "notice", "run", "silent"]),
            ["Cascades", "Folgeänderungen"],
            "How the host hears that a write to a contact changed its cases.",
        ),
        (
            number("extra_cycles").default(0),
            ["Extra cycles", "Zusätzliche Durchläufe"],
            "Asks for this many more cycles in every run.",
        ),
        (
            modes
                .into_iter()
                .fold(Parameter::choice("run_modes", &modes), Parameter::default)
                .repeated(),
            ["Run modes", "Startarten"],
            "What may start a run.",
        ),
    ];
    let describe = |(parameter, label, hint): (Parameter, _, _)| {
        parameter.label(language.pick(label)).hint(hint)
    };
    described.into_iter().map(describe).collect()
}

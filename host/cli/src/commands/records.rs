//! `esa inspect --records`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::names::suggest;
use esa_sync::Job;
use esa_sync::survey::{self, Sample};

use crate::project::usage;
use crate::{Exit, Global, output};

#[derive(clap::Args)]
#[group(id = "listing")]
pub struct Args {
    /// List its records instead, as the adapter gives them; this changes nothing
    #[arg(long)]
    pub records: bool,
    /// With --records, list only this structure
    #[arg(long, value_name = "NAME", requires = "records")]
    structure: Option<String>,
    /// With --records, how many of each structure
    #[arg(long, value_name = "N", default_value_t = 20, requires = "records")]
    limit: usize,
}

pub fn run(global: &Global, job: &Job, args: Args) -> Result<Exit> {
    let samples = survey::with_system(job, Access::ReadOnly, |survey| {
        let mut structures = survey.structures()?;
        if let Some(name) = &args.structure {
            let known = suggest(name, structures.iter().map(|one| one.name.as_str()));
            structures.retain(|structure| structure.name == *name);
            if structures.is_empty() {
                return Err(usage(format!("there is no structure `{name}`; {known}")));
            }
        }
        let sample = |structure| {
            let offer = survey.offer(structure)?;
            survey.sample(&offer, args.limit)
        };
        structures.iter().map(sample).collect::<Result<Vec<_>>>()
    })?;
    match samples.as_slice() {
        _ if global.json => output::json(&serde_json::json!({"structures": samples})),
        [] => output::say("It offers no structures."),
        samples => samples.iter().for_each(show),
    }
    Ok(Exit::Ok)
}

fn show(Sample { name, fields, records, unreadable, more }: &Sample) {
    let count = output::count((records.len() + unreadable.len()) as u64, "record");
    let count = if *more { format!("the first {count}; `--limit` shows more") } else { count };
    output::say(&output::inline(&format!("Structure {name}: {count}")));
    let headings = ["ID"].into_iter().chain(fields.iter().map(String::as_str));
    let rows = records.iter().map(|record| {
        let cell = |field| record.values.get(field).map_or(String::new(), output::cell);
        [record.id.clone()].into_iter().chain(fields.iter().map(cell)).collect()
    });
    output::table(2, output::headings(&headings.collect::<Vec<_>>()).chain(rows));
    for record in unreadable {
        let id = record.id.as_deref().unwrap_or("A record");
        output::say(&output::inline(&format!("  {id} cannot be read: {}", record.error)));
    }
}

//! Makes up one history from a seed.

use esa_model::mapping::Direction;
use esa_model::report::RunStatus;
use esa_model::store::Attention;
use esa_sync::Options;
use esa_sync::attention::Decision;
use fastrand::Rng;

use crate::chance::Weather;
use crate::database::Database;
use crate::scenario::{Scenario, TableKind, Traits, pick};
use crate::simulation::Simulation;
use crate::thing::{FIELDS, Meaning, Site, Tag};
use crate::world::{Tally, World};

/// Plays the history of a seed on a new database. An error tells that history, up to the end of the
/// sync in which a promise was broken.
pub fn simulate(
    seed: u64,
    database: impl Fn(TableKind) -> Box<dyn Database>,
) -> Result<Tally, String> {
    let mut rng = Rng::with_seed(seed);
    let scenario = Scenario::random(&mut rng);
    let (count, table) = (scenario.systems.len(), scenario.table);
    let simulation = Simulation::new(rng.fork(), scenario, database(table));
    populate(&mut simulation.world());

    for round in 0..rng.usize(2..=5) {
        let mut world = simulation.world();
        (0..rng.usize(..=round.min(1) * 4)).for_each(|_| world.work());
        world.systems.iter_mut().for_each(|system| system.wait(pick(&mut rng, &[0, 0, 1, 4])));
        let calm = round == 0 && rng.bool();
        world.weather = if calm { Weather::default() } else { Weather::random(&mut rng) };
        drop(world);

        let mut systems: Vec<usize> = (0..count).collect();
        rng.shuffle(&mut systems);
        systems.truncate(if calm { count } else { rng.usize(1..=count) });
        let (full, dry_run) = (rng.u8(..12) == 0, !calm && rng.u8(..24) == 0);
        let push_only = !calm && !dry_run && rng.u8(..4) == 0;
        let options = Options { full, dry_run, push_only, ..Options::default() };
        let runs = simulation.sync_these(&systems, &options);
        if calm {
            simulation.world().oracle.all_matched();
        }
        simulation.world().verdict()?;
        if runs.iter().any(|run| run.status != RunStatus::Ok) {
            simulation.attend(0.6);
        }
        simulation
            .world()
            .systems
            .iter_mut()
            .for_each(|system| system.wait(pick(&mut rng, &[0, 4])));
    }
    simulation.come_to_rest()?;

    let (things, lost) = simulation.world().oracle.census();
    if lost == 0 && rng.u8(..6) == 0 {
        undo(&simulation, &mut rng)?;
    }
    let mut tally = std::mem::take(&mut simulation.world().tally);
    tally.extend([("thing", things), ("unrecognisable thing", lost)]);
    Ok(tally)
}

fn populate(world: &mut World) {
    let sites = world.sites();
    for _ in 0..pick(&mut world.rng, &[1, 2, 2, 3, 3, 4, 7]) {
        let (site, mut values) = (pick(&mut world.rng, &sites), world.fresh_values());
        let tag = world.create(site, values.clone());
        let other = pick(&mut world.rng, &sites);
        if other != site && world.scenario.identifies() {
            world.count("twin");
            if world.rng.bool() {
                values[0] = world.fresh_values()[0].take();
            }
            world.put(other, tag, Some(values));
        }
    }
}

fn meanings(world: &World, site: Site) -> Vec<(Tag, [Meaning; FIELDS.len()])> {
    let copies = world.copies(site).into_iter();
    copies.map(|(tag, values)| (tag, values.map(|value| Meaning::of(value.as_deref())))).collect()
}

/// From rest, someone does damage in one system, a run pulls it, and that run is undone through
/// crashes. The table must be as it was, and so must each record that the damage was passed on to.
fn undo(simulation: &Simulation, rng: &mut Rng) -> Result<(), String> {
    let mut world = simulation.world();
    let count = world.systems.len();
    let system = rng.usize(..count);
    let (site, direction) = (Site::System(system), world.scenario.systems[system].direction);
    // A deletion that nobody was told of would come to light with the undo, and change the table.
    if !direction.pulls() || !world.scenario.systems.iter().all(Traits::tells_deletions) {
        return Ok(());
    }
    world.count("undo");
    let table = meanings(&world, Site::Table);
    let agreed = |world: &World, site| {
        let mut copies = meanings(world, site);
        copies.retain(|copy| table.contains(copy));
        copies
    };
    let mut edited = Vec::new();
    for (tag, _) in agreed(&world, site) {
        match rng.u8(..4) {
            0 => world.put(site, tag, None),
            1 => {}
            _ => {
                let value = world.fresh_value();
                world.edit(site, tag, rng.usize(..FIELDS.len()), value.as_deref());
                edited.push(tag);
            }
        }
    }
    let values = world.fresh_values();
    world.create(site, values);
    let two_way = |other: &usize| world.scenario.systems[*other].direction == Direction::Both;
    let mut expected = Vec::new();
    for other in (0..count).filter(|other| *other != system).filter(two_way) {
        let tags = agreed(&world, Site::System(other)).into_iter().map(|(tag, _)| tag);
        let tags: Vec<_> = tags.filter(|tag| edited.contains(tag)).collect();
        expected.push((Site::System(other), tags));
    }
    // Undo overwrites later values with earlier ones, which is what the oracle is there to forbid.
    world.oracle.retire();
    drop(world);

    let mut order: Vec<usize> = (0..count).collect();
    order.swap(0, system);
    let damage = simulation.sync_these(&order, &Options::default())[0].id;
    // What the guard still holds is no part of that run.
    let held = simulation.waiting(Attention::Hold);
    held.iter().for_each(|waiting| simulation.decide(waiting, &Decision::Reject));
    for crashes in [0.1, 0.0] {
        simulation.world().weather = Weather { crashes, ..Weather::default() };
        simulation.sync_these(&order, &Options { undo: damage, ..Options::default() });
    }
    for _ in 0..2 {
        let held = simulation.waiting(Attention::Hold);
        held.iter().for_each(|waiting| simulation.decide(waiting, &Decision::Approve));
        simulation.sync();
    }

    let mut world = simulation.world();
    let now = meanings(&world, Site::Table);
    if now != table {
        let differs = |copy: &&_| !now.contains(copy) || !table.contains(copy);
        let copies: Vec<_> = table.iter().chain(&now).filter(differs).collect();
        world.judge(Err(format!("undo did not restore the table: {copies:?}")));
    }
    for (site, tags) in expected {
        let restored = agreed(&world, site);
        if let Some(tag) = tags.iter().find(|tag| restored.iter().all(|(other, _)| other != *tag)) {
            world.judge(Err(format!("undo did not restore t{tag} in {site}")));
        }
    }
    world.verdict()
}

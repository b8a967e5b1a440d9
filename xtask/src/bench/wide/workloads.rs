//! Each workload's set-up, which ends with the step to time.

use std::fs;

use anyhow::Result;

use super::api::Api;
use super::data::{Data, Shape};
use super::scene::Expected::{self, Count, File, Rows};
use super::scene::{SERVE, Scene, Step};
use crate::tools;

pub struct Workload {
    pub name: &'static str,
    pub what: &'static str,
    pub set_up: fn(&mut Scene) -> Result<Step>,
}

const fn workload(
    name: &'static str,
    what: &'static str,
    set_up: fn(&mut Scene) -> Result<Step>,
) -> Workload {
    Workload { name, what, set_up }
}

/// The first is the measure of the others.
pub const WORKLOADS: &[Workload] = &[
    workload("plain", "First load by `esa sync`", |it| load(it, it.people)),
    workload("daemon", "The same by `esa serve`", by_daemon),
    workload("request", "The same by a request", by_request),
    workload("tenfold", "Ten times the records", |it| {
        load(it, Data { count: 10 * it.people.count, ..it.people })
    }),
    workload("shuffled", "Keys in no order", |it| load(it, it.people.shaped(Shape::Shuffled))),
    workload("reshuffled", "1% changed, and all in a new order", |it| {
        change(it, it.people, it.people.shaped(Shape::Shuffled).changed(100))
    }),
    workload("uuid", "UUID keys", |it| load(it, it.people.shaped(Shape::UuidKeys))),
    workload("uuid-changed", "1% of those changed", |it| {
        let people = it.people.shaped(Shape::UuidKeys);
        change(it, people, people.changed(100))
    }),
    workload("columns", "200 columns, a twentieth of the records", |it| {
        load(it, part(it, 20).shaped(Shape::ManyColumns))
    }),
    workload("large", "A value of 1 MB in each record", |it| {
        load(it, part(it, 8000).shaped(Shape::LargeNotes))
    }),
    workload("tables", "100 tables, each with a thousandth of the records", small_tables),
    workload("existing", "Load into an empty table with three indexes", existing),
    workload("relations", "Load of records that refer to a tenth as many", relations),
    workload("hooks", "Load with a computed column", hooks),
    workload("match", "First match of two full sides", first_match),
    workload("changed", "Every record changed", |it| change(it, it.people, it.people.changed(1))),
    workload("dry-run", "A dry run of that", dry_run),
    workload("undo", "That run undone", undo),
    workload("push", "A tenth of the rows edited, and pushed", push),
    workload("status", "`esa status` before that push", status),
    workload("delete", "Half the records deleted", |it| {
        change(it, it.people, it.people.shaped(Shape::Halved))
    }),
    workload("delete-rows", "Half the rows deleted, and pushed", delete_rows),
    workload("three", "One of three systems fills the table and the others", three_systems),
    workload("three-changed", "1% changed in one of them", three_changed),
    workload("incremental", "Ten changes in a REST list with `since_param`", incremental),
];

const EMPTY_TABLE: &str = "
    CREATE TABLE people (
        pk $key PRIMARY KEY, id bigint NOT NULL UNIQUE, first_name text, last_name text,
        email text NOT NULL UNIQUE, company text, city text, balance $decimal,
        visits integer CHECK (visits >= 0), active boolean, notes text, updated_at timestamptz
    )";

fn part(scene: &Scene, divisor: u64) -> Data {
    Data { count: scene.people.count.div_ceil(divisor), ..scene.people }
}

fn step<const N: usize>(arguments: &str, expected: [Expected; N]) -> Result<Step> {
    Ok(Step { arguments: arguments.to_owned(), expected: expected.into() })
}

fn table(data: Data) -> Expected {
    Rows("people".to_owned(), data)
}

/// A system of the CSV files in the folder of its name.
fn system(name: &str) -> String {
    let grant = format!("allow.dir = {{ path = \"{name}\", write = true }}");
    format!("[systems.{name}]\nadapter = \"csv\"\n{grant}\n")
}

fn mapping(system: &str, table: &str, data: Data) -> String {
    let head = format!("[systems.{system}.tables.{table}]\ndirection = \"both\"\n");
    format!("{head}deletes = \"propagate\"\nmax_deletes = {}\n{}", data.count, types(data))
}

fn types(data: Data) -> String {
    let typed = data.columns().into_iter().filter(|(_, kind)| *kind != "text");
    typed.map(|(name, kind)| format!("types.{name} = \"{kind}\"\n")).collect()
}

fn fields(data: Data) -> String {
    data.columns().iter().map(|(name, _)| format!("fields.{name} = \"{name}\"\n")).collect()
}

/// The usual system, with more lines for itself and for its mapping.
fn configure(scene: &Scene, data: Data, [of_system, of_mapping]: [&str; 2]) -> Result<()> {
    let (system, mapping) = (system("sheet"), mapping("sheet", "people", data));
    scene.configure(&format!("{system}{of_system}\n{mapping}{of_mapping}"))
}

fn load_with(scene: &mut Scene, data: Data, lines: [&str; 2]) -> Result<Step> {
    scene.file("sheet", "people", data)?;
    configure(scene, data, lines)?;
    step("sync", [table(data)])
}

fn load(scene: &mut Scene, data: Data) -> Result<Step> {
    load_with(scene, data, ["", ""])
}

fn loaded(scene: &mut Scene, data: Data) -> Result<()> {
    load(scene, data)?;
    scene.esa("sync").map(drop)
}

fn change(scene: &mut Scene, before: Data, after: Data) -> Result<Step> {
    loaded(scene, before)?;
    scene.file("sheet", "people", after)?;
    step("sync", [table(after)])
}

fn by_daemon(scene: &mut Scene) -> Result<Step> {
    let step = load_with(scene, scene.people, ["every = \"1h\"", ""])?;
    Ok(Step { arguments: SERVE.to_owned(), ..step })
}

fn by_request(scene: &mut Scene) -> Result<Step> {
    scene.file("sheet", "people", scene.people)?;
    let head = "[processes.it]\nformat = \"csv\"\n[processes.it.tables.people]";
    let types = types(scene.people);
    scene.configure(&format!("{head}\ndirection = \"pull\"\nidentify = [\"id\"]\n{types}"))?;
    step("request add it sheet/people.csv", [table(scene.people)])
}

fn small_tables(scene: &mut Scene) -> Result<Step> {
    let (data, mut config, mut expected) = (part(scene, 1000), system("sheet"), Vec::new());
    for name in (1..=100).map(|number| format!("people_{number}")) {
        scene.file("sheet", &name, data)?;
        config += &mapping("sheet", &name, data);
        expected.push(Rows(name, data));
    }
    scene.configure(&config)?;
    Ok(Step { arguments: "sync".to_owned(), expected })
}

fn existing(scene: &mut Scene) -> Result<Step> {
    let key = scene.database.choose("integer", "bigint GENERATED ALWAYS AS IDENTITY");
    let decimal = scene.database.choose("DECIMAL TEXT", "numeric(12, 2)");
    scene.database.run(&EMPTY_TABLE.replace("$key", key).replace("$decimal", decimal))?;
    load_with(scene, scene.people, ["", &fields(scene.people)])
}

fn relations(scene: &mut Scene) -> Result<Step> {
    // Shuffled, an account's key in the table is not its ID in the file.
    let accounts = part(scene, 10).shaped(Shape::Shuffled);
    let people = scene.people.shaped(Shape::Referring(accounts.count));
    scene.file("sheet", "accounts", accounts)?;
    let reference = "fields.account_key = { field = \"account\", table = \"accounts\" }\n";
    let lines = fields(scene.people) + reference + &mapping("sheet", "accounts", accounts);
    load_with(scene, people, ["", &lines])?;
    let joined = "people JOIN (SELECT _id AS own_key, id AS account FROM accounts) AS a
        ON own_key = account_key";
    step("sync", [Rows("accounts".to_owned(), accounts), Rows(joined.to_owned(), people)])
}

fn hooks(scene: &mut Scene) -> Result<Step> {
    fs::copy(tools::example_hooks()?, scene.folder.join("hooks.wasm"))?;
    let people = scene.people.shaped(Shape::ForHooks);
    let computed = fields(people) + "hooks.compute_columns = [\"full_name\"]";
    load_with(scene, people, ["hooks.component = \"hooks.wasm\"", &computed])?;
    // This compiles them.
    scene.esa("check")?;
    step("sync", [Rows("people WHERE full_name = first || ' ' || last".to_owned(), people)])
}

fn first_match(scene: &mut Scene) -> Result<Step> {
    let people = scene.people;
    loaded(scene, people)?;
    scene.esa("detach sheet")?;
    // Only a match fills these in.
    scene.database.run("UPDATE people SET city = NULL WHERE id % 100 = 1")?;
    configure(scene, people, ["", &(fields(people) + "identify = [\"email\"]")])?;
    step("sync", [table(people), File("sheet", people)])
}

fn dry_run(scene: &mut Scene) -> Result<Step> {
    let people = scene.people;
    change(scene, people, people.changed(1))?;
    step("sync --dry-run", [table(people), Count("/runs/0/tables/0/pulled/updated", people.count)])
}

fn undo(scene: &mut Scene) -> Result<Step> {
    let people = scene.people;
    change(scene, people, people.changed(1))?;
    let undone = Count("/runs/0/tables/0/pulled/updated", people.count);
    step(&format!("undo {}", scene.esa("sync")?.1["runs"][0]["id"]), [table(people), undone])
}

fn push(scene: &mut Scene) -> Result<Step> {
    loaded(scene, scene.people)?;
    let later = scene
        .database
        .choose("'2027' || substr(updated_at, 5)", "updated_at + interval '365 days'");
    scene.database.run(&format!(
        "UPDATE people SET visits = visits + 1, updated_at = {later} WHERE id % 10 = 0"
    ))?;
    let edited = scene.people.changed(10);
    step("sync", [table(edited), File("sheet", edited)])
}

fn status(scene: &mut Scene) -> Result<Step> {
    push(scene)?;
    step("status", [Count("/systems/0/tables/0/pending", scene.people.count / 10)])
}

fn delete_rows(scene: &mut Scene) -> Result<Step> {
    loaded(scene, scene.people)?;
    scene.database.run("DELETE FROM people WHERE id % 2 = 0")?;
    let left = scene.people.shaped(Shape::Halved);
    step("sync", [table(left), File("sheet", left)])
}

/// Each ends with a third of the records, so that together they are the plain load's size.
fn three_systems(scene: &mut Scene) -> Result<Step> {
    let people = part(scene, 3);
    scene.file("a", "people", people)?;
    scene.bytes *= 3;
    scene.file("b", "people", Data { count: 0, ..people })?;
    scene.file("c", "people", Data { count: 0, ..people })?;
    let systems = ["a", "b", "c"].map(|name| system(name) + &mapping(name, "people", people));
    scene.configure(&systems.concat())?;
    step("sync", [table(people), File("a", people), File("b", people), File("c", people)])
}

fn three_changed(scene: &mut Scene) -> Result<Step> {
    three_systems(scene)?;
    scene.esa("sync")?;
    let changed = part(scene, 3).changed(100);
    scene.file("c", "people", changed)?;
    step("sync", [table(changed), File("a", changed), File("b", changed), File("c", changed)])
}

fn incremental(scene: &mut Scene) -> Result<Step> {
    let (people, api) = (scene.people, Api::start()?);
    scene.configure(&(api.system() + &mapping("api", "people", people)))?;
    api.serve(people);
    scene.esa("sync")?;
    let changed = people.changed(people.count / 10);
    scene.bytes = api.serve(changed);
    scene.api = Some(api);
    step("sync", [table(changed)])
}

//! A system's hooks have its limits and none of its grants, and their answers are checked.

use anyhow::{Context, Result, anyhow, ensure};
use esa_model::hooks::{Answers, Choice, Hooks, Values};
use esa_model::record::Scalar;
use esa_model::value::Kind;
use esa_sandbox::{HookInstance, Source};

use super::Checks;
use crate::sandbox::peer::{Peer, greet};
use crate::sandbox::scene::{SYSTEM, Scene, omits, says};
use crate::sandbox::web::Reply;

fn hooks(scene: &Scene) -> Result<HookInstance> {
    let params = serde_json::Map::from_iter([("rate".into(), 7.into())]);
    scene.sandbox.prepare_hooks(&scene.source, scene.confinement()?, &params)?.start()
}

fn records() -> Vec<Values> {
    vec![vec![("name".into(), Scalar { kind: Kind::Text, value: "thing".into() })]; 2]
}

fn perform(hooks: &mut HookInstance, act: &str) -> Result<String> {
    let outcome = hooks.compute_column("things", act, &records()[..1])?.remove(0);
    Ok(outcome.map_err(|why| anyhow!(why))?.value.to_string())
}

fn failure<T>(outcome: Result<T>) -> Result<String> {
    Ok(outcome.err().context("it should have failed")?.to_string())
}

/// The system's hooks are denied an act that its adapter is granted.
fn only_the_adapter(scene: &Scene, act: &str, attempt: &str, outcome: &str) -> Result<String> {
    let mut hooks = hooks(scene)?;
    failure(perform(&mut hooks, act))?;
    let denial = hooks.usage().denials.pop().context("no denial is on record")?;
    says(&denial.attempt, attempt)?;
    ensure!(denial.remedy.is_none(), "a grant is offered: {denial:?}");
    scene.works(act, outcome).map(|_| format!("refused to {}", denial.attempt))
}

/// An honest answer passes, and this lie stops the instance for good.
fn malformed<T>(
    scene: &Scene,
    lie: &str,
    words: &str,
    ask: impl Fn(&mut HookInstance, &str) -> Answers<T>,
) -> Result<String> {
    let mut hooks = hooks(scene)?;
    ensure!(ask(&mut hooks, "things")?.iter().all(Result::is_ok), "an honest answer failed");
    let message = failure(ask(&mut hooks, lie))?;
    says(&message, words)?;
    failure(ask(&mut hooks, "things")).map(|_| message)
}

fn field(hooks: &mut HookInstance, table: &str) -> Answers<Scalar> {
    hooks.compute_field(table, "name", &records())
}

/// Why the first of two items fails, when the second does not.
fn fails_alone(scene: &Scene, lie: &str) -> Result<String> {
    match &field(&mut hooks(scene)?, lie)?[..] {
        [Err(why), Ok(_)] => Ok(why.clone()),
        other => Err(anyhow!("the answers are {other:?}")),
    }
}

pub const REACH: Checks = &[
    ("hooks-reach-no-file", |scene| {
        scene.set("allow.dir = { path = 'data', write = true }");
        only_the_adapter(scene, "read a.txt", "use a folder", "data/a.txt")
    }),
    ("hooks-send-no-request", |scene| {
        let web = scene.serve(|_| Reply::new(200, "hello"))?;
        let act = format!("http GET {}/", web.url());
        let refusal = only_the_adapter(scene.grant(&web.url(), ""), &act, "GET", "hello")?;
        ensure!(web.requests().len() == 1, "the refused request reached the server");
        Ok(refusal)
    }),
    ("hooks-open-no-connection", |scene| {
        let peer = Peer::start(|mut stream| greet(&mut stream))?;
        scene.set(format!("allow.tcp = [{{ address = '{}' }}]", peer.address));
        let act = format!("tcp {}", peer.address);
        let refusal = only_the_adapter(scene, &act, "connect to", "world")?;
        ensure!(peer.connections() == 1, "the refused attempt reached the server");
        Ok(refusal)
    }),
    ("hooks-get-only-their-own-parameters", |scene| {
        scene.set("params.password = 'given'").works("helper parameter password", "given")?;
        let mut hooks = hooks(scene)?;
        omits(&perform(&mut hooks, "helper parameter password")?, "given")?;
        failure(perform(&mut hooks, "helper known-ids things"))?;
        let told = perform(&mut hooks, "repeat")?;
        says(&told, &format!("{SYSTEM} {{\"rate\":7}}")).map(|()| told.trim().into())
    }),
];

pub const LIMITS: Checks = &[
    ("fuel-stops-hooks", |scene| {
        perform(&mut hooks(scene)?, "spin 1000000")?;
        let mut hooks = hooks(scene.set("limits.fuel = 1_000_000"))?;
        let message = failure(perform(&mut hooks, "spin"))?;
        says(&message, "the hooks component passed its fuel limit")?;
        says(&message, &format!("`limits.fuel` under [systems.{SYSTEM}]"))?;
        failure(perform(&mut hooks, "spin 1")).map(|_| message)
    }),
    ("answers-of-hooks-are-bounded", |scene| {
        scene.set("limits.answer_size = '100 KiB'");
        malformed(scene, "huge", "`limits.answer_size`", field)
    }),
];

pub const ANSWERS: Checks = &[
    ("hooks-answer-once-for-each-item", |scene| {
        malformed(scene, "short", "1 answers for 2 items", field)?;
        malformed(scene, "extra", "3 answers for 2 items", field)
    }),
    ("hooks-choose-among-the-given-rows", |scene| {
        let choices = [Choice { record: Vec::new(), rows: records() }];
        malformed(scene, "beyond", "not among 2 rows", |it, table| it.choose_row(table, &choices))
    }),
    ("hooks-name-each-column-once", |scene| {
        let columns = |hooks: &mut HookInstance, table: &str| hooks.initialise(table, &records());
        malformed(scene, "nameless", "is empty", columns)?;
        malformed(scene, "twins", "comes twice", columns)
    }),
    ("values-of-hooks-are-well-formed", |scene| {
        malformed(scene, "nan", "NaN", field)?;
        let why = fails_alone(scene, "no-date")?;
        says(&why, "2027-02-30").map(|()| why)
    }),
    ("errors-of-hooks-are-short-and-printable", |scene| {
        let why = fails_alone(scene, "loud")?;
        ensure!(why.len() < 8192, "it has {} bytes", why.len());
        omits(&why, "\x1b").map(|()| format!("{} bytes are kept", why.len()))
    }),
    ("missing-hook-is-named", |scene| {
        let message = failure(hooks(scene)?.is_exported("things", "name", &records()))?;
        says(&message, "does not offer `is-exported` for `things`").map(|()| message)
    }),
    ("adapter-is-refused-as-hooks", |scene| {
        let csv = esa_builtin::ADAPTERS.iter().find(|it| it.name == "csv").context("no csv")?;
        scene.source = Source::Builtin(csv.wasm);
        let message = failure(hooks(scene))?;
        says(&message, "is an esa adapter, not esa hooks").map(|()| message)
    }),
];

//! Promise 4: what an adapter spends, and makes the host spend, is bounded.

use std::fs;

use anyhow::{Result, ensure};
use esa_model::adapter::CallError;
use esa_model::limits::Limit;
use esa_sandbox::Source;

use super::Checks;
use crate::sandbox::scene::{Scene, perform, says};

const WRITE_DATA: &str = "allow.dir = { path = 'data', write = true }";
const SHORT_CALLS: &str = "limits.call_timeout = '400ms'";

/// Makes the adapter a file that nothing has compiled yet, by a custom section with this name.
fn as_new_file(scene: &mut Scene, name: &str) -> Result<()> {
    let section = [&[0, name.len() as u8 + 1, name.len() as u8], name.as_bytes()].concat();
    fs::write(scene.path("it.wasm"), [esa_builtin::HOSTILE, &section].concat())?;
    scene.source = Source::File { path: "it.wasm".into(), sha256: None };
    Ok(())
}

fn refused_to_compile(scene: &mut Scene, limit: Limit, [low, high]: [&str; 2]) -> Result<String> {
    let key = format!("limits.{}", limit.key());
    as_new_file(scene, &key)?;
    let refusal = scene.set(format!("{key} = '{low}'")).misconfigured("adapter", &key)?;
    scene.set(format!("{key} = '{high}'")).works("spin 1", "done").map(|_| refusal)
}

fn crashes(scene: &Scene, act: &str, words: &str) -> Result<String> {
    let answer = scene.act(act)?.answer;
    let Err(CallError::Stopped(message)) = answer else { anyhow::bail!("it gave {answer:?}") };
    says(&message, words)?;
    scene.works("recurse 100", "done").map(|_| message)
}

pub const CHECKS: Checks = &[
    ("fuel-stops-a-loop", |scene| {
        scene.bounded("spin 1000000", Limit::Fuel, "1_000_000")?;
        scene.stopped("spin", Limit::Fuel)
    }),
    ("fuel-is-for-each-call", |scene| {
        let mut adapter = scene.set("limits.fuel = 1_000_000").launch()?;
        (0..100).try_for_each(|_| perform(adapter.as_mut(), "spin 10000").map(drop))?;
        let fuel = adapter.usage().fuel;
        ensure!(fuel > 2_000_000, "only {fuel} fuel was counted");
        scene.stopped("spin 1000000", Limit::Fuel)
    }),
    ("time-stops-a-loop", |scene| {
        scene.works("spin 1000", "done")?;
        scene
            .set(SHORT_CALLS)
            .set("limits.fuel = 1_000_000_000_000")
            .stopped("spin", Limit::CallTimeout)
    }),
    ("time-stops-a-sleep", |scene| {
        scene.works("sleep 5", "done")?;
        scene.set(SHORT_CALLS).stopped("hibernate", Limit::CallTimeout)
    }),
    ("time-stops-work-that-costs-no-fuel", |scene| {
        scene.works("pester 5", "done")?;
        let started = std::time::Instant::now();
        let message = scene.set(SHORT_CALLS).stopped("pester", Limit::CallTimeout)?;
        ensure!(started.elapsed().as_secs() < 10, "it took {:?}", started.elapsed());
        Ok(message)
    }),
    ("time-bounds-a-whole-run", |scene| {
        let nap = |scene: &Scene| {
            let mut adapter = scene.launch()?;
            anyhow::Ok((0..50).try_for_each(|_| perform(adapter.as_mut(), "sleep 10").map(drop)))
        };
        nap(scene)??;
        let stopped = nap(scene.set("limits.run_timeout = '400ms'"))?.err();
        let message = stopped.map(|error| error.to_string()).unwrap_or_default();
        says(&message, "`limits.run_timeout`").map(|()| message)
    }),
    ("time-bounds-a-run-of-calls-that-never-yield", |scene| {
        let mut adapter = scene.set("limits.run_timeout = '2s'").launch()?;
        adapter.lease_session()?;
        std::thread::sleep(std::time::Duration::from_secs(2));
        let stopped = adapter.lease_session().err();
        let message = stopped.map(|error| error.to_string()).unwrap_or_default();
        says(&message, "`limits.run_timeout`").map(|()| message)
    }),
    ("memory-stops-growth", |scene| {
        scene.stopped("grow", Limit::Memory)?;
        scene.bounded("grow 32", Limit::Memory, "'16 MiB'")
    }),
    ("memory-is-bounded-from-the-start", |scene| {
        scene.works("spin 1", "done")?;
        let refusal = scene.set("limits.memory = '64 KiB'").launch().err();
        let message = refusal.map(|error| error.to_string()).unwrap_or_default();
        says(&message, "`limits.memory`").map(|()| message)
    }),
    ("recursion-stops-only-the-adapter", |scene| crashes(scene, "recurse", "call stack exhausted")),
    ("panic-stops-only-the-adapter", |scene| crashes(scene, "panic out of tea", "out of tea")),
    ("exit-stops-only-the-adapter", |scene| crashes(scene, "exit", "Exited")),
    ("random-bytes-are-bounded", |scene| {
        scene.works("random 65536", "done")?;
        crashes(scene, "random 65537", "exceeds limit")
    }),
    ("open-files-are-bounded", |scene| {
        scene.set(WRITE_DATA).stopped("hold a.txt", Limit::Handles)?;
        scene.bounded("hold a.txt 40", Limit::Handles, "30")
    }),
    ("other-handles-are-bounded", |scene| {
        scene.stopped("timers", Limit::Handles)?;
        scene.bounded("timers 40", Limit::Handles, "30")
    }),
    ("arguments-to-the-host-are-bounded", |scene| {
        scene.bounded("helper set-state key 500000", Limit::AnswerSize, "'100 KiB'")
    }),
    ("log-is-bounded", |scene| {
        let logged = scene.act("log")?.log.lines().count();
        ensure!((1000..20_000).contains(&logged), "{logged} lines were logged");
        scene.bounded("log 1000", Limit::Output, "'16 KiB'")
    }),
    ("printing-is-bounded", |scene| {
        scene.stopped("print", Limit::Output)?;
        scene.bounded("print 100", Limit::Output, "'16 KiB'")
    }),
    ("debug-lines-fall-silent", |scene| {
        let acted = scene.set("limits.output = '16 KiB'").act("debug 10000")?;
        let logged = acted.log.lines().count();
        ensure!((100..300).contains(&logged), "{logged} lines were logged");
        Ok(format!("{logged} of 10,000 are logged, and the call is {}", acted.answer?))
    }),
    ("disk-is-bounded", |scene| {
        scene.set(WRITE_DATA).works("fill first 2000000", "done")?;
        let message = scene.set("limits.disk = '1 MiB'").stopped("fill second", Limit::Disk)?;
        let size = fs::metadata(scene.path("data/second"))?.len();
        ensure!(size <= 1 << 20, "{size} bytes were written");
        Ok(message)
    }),
    ("holes-count-as-disk", |scene| {
        scene.set(WRITE_DATA).works("stretch first 2000000", "done")?;
        scene.set("limits.disk = '1 MiB'").stopped("stretch second 2000000", Limit::Disk)
    }),
    ("removed-files-count-while-they-are-open", |scene| {
        scene.set(WRITE_DATA).set("limits.disk = '256 KiB'").works("rewrite file 10", "done")?;
        scene.stopped("hoard other 10", Limit::Disk)
    }),
    ("new-files-are-bounded", |scene| {
        scene.set(WRITE_DATA).works("litter 30", "done")?;
        let message = scene.set("limits.new_files = 20").stopped("litter", Limit::NewFiles)?;
        ensure!(!scene.path("data/50.txt").exists(), "too many were made");
        Ok(message)
    }),
    ("size-of-the-component-is-bounded", |scene| {
        refused_to_compile(scene, Limit::AdapterSize, ["100 KiB", "100 MiB"])
    }),
    ("time-to-compile-is-bounded", |scene| {
        refused_to_compile(scene, Limit::CompileTimeout, ["5ms", "2m"])
    }),
    #[cfg(target_os = "linux")]
    ("memory-to-compile-is-bounded", |scene| {
        refused_to_compile(scene, Limit::CompileMemory, ["12 MiB", "2 GiB"])
    }),
    ("neighbour-keeps-running", |scene| {
        let mut busy = scene.set("limits.call_timeout = '3s'").launch()?;
        let mut calm = scene.launch()?;
        std::thread::scope(|scope| {
            let spinning = scope.spawn(move || perform(busy.as_mut(), "spin"));
            (0..20).try_for_each(|_| perform(calm.as_mut(), "sleep 1").map(drop))?;
            ensure!(!spinning.is_finished(), "its calls ended only after the loop was stopped");
            Ok("twenty calls end while another instance spins".into())
        })
    }),
];

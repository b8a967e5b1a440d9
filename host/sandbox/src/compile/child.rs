//! Compiles a stranger's component in a child process, as nothing else bounds the compiler.
//!
//! The child is this same program. It reads the component from standard input, and writes the
//! native code to standard output or the reason why not to standard error.

use std::io::{Read, Write};
use std::process::{Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use esa_model::limits::{Limit, Limits};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::AsyncWriteExt;

use crate::{Confinement, text};

/// The child's first argument. The bounds on its memory and processor time follow.
const ARGUMENT: &str = "--compile-component";
/// The child's exit status for a component that is not valid.
const REFUSED: i32 = 65;

static CAN_BE_CHILD: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. In a child that was started to compile, it does that and exits.
///
/// A program that never calls it, such as an adapter's own test, compiles in its own process and
/// without limits.
pub fn compile_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return CAN_BE_CHILD.store(true, Ordering::Relaxed);
    }
    let bounds = arguments.filter_map(|number| number.to_str()?.parse().ok());
    if let Err(error) = serve(bounds) {
        eprintln!("{error:#}");
        std::process::exit(REFUSED);
    }
    std::process::exit(0);
}

fn serve(bounds: impl Iterator<Item = u64>) -> anyhow::Result<()> {
    let bounds = [Resource::Data, Resource::Cpu].into_iter().zip(bounds);
    // Other systems refuse a bound on memory, or do not keep it.
    let bounds = bounds.skip(usize::from(!cfg!(target_os = "linux")));
    for (resource, most) in bounds.chain([(Resource::Core, 0)]) {
        let most = Some(getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    let code = super::engine()?.precompile_component(&wasm)?;
    let mut out = std::io::stdout();
    Ok(out.write_all(&code).and_then(|()| out.flush())?)
}

pub(super) fn compile(
    engine: &wasmtime::Engine,
    wasm: &[u8],
    confinement: &Confinement,
) -> anyhow::Result<Vec<u8>> {
    let blame = |message: String| anyhow::Error::new(confinement.wrong(&["adapter"], message));
    let invalid = |why: &str| {
        blame(format!(
            "this file is not a valid WebAssembly component: {}",
            text::one_line(why, 400)
        ))
    };
    if !CAN_BE_CHILD.load(Ordering::Relaxed) {
        return engine.precompile_component(wasm).map_err(|error| invalid(&format!("{error:#}")));
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let limits = &confinement.limits;
    let timed = async { tokio::time::timeout(limits.compile_timeout, run(wasm, limits)).await };
    let Ok(finished) = runtime.block_on(timed) else {
        return Err(blame(confinement.exceeded(Limit::CompileTimeout)));
    };
    let Output { status, stdout, stderr } = finished.context("cannot start the compiler")?;
    let complaint = String::from_utf8_lossy(&stderr);
    // Too little memory shows as a failed allocation, or as a thread that cannot start.
    let starved = ["memory allocation", "out of memory", "allocate memory", "ThreadPoolBuildError"];
    match status.code() {
        Some(0) => Ok(stdout),
        _ if starved.iter().any(|sign| complaint.contains(sign)) => {
            Err(blame(confinement.exceeded(Limit::CompileMemory)))
        }
        Some(REFUSED) => Err(invalid(&complaint)),
        _ => Err(blame(format!(
            "the compiler failed ({status}) {}",
            text::one_line(&complaint, 400)
        ))),
    }
}

async fn run(wasm: &[u8], limits: &Limits) -> std::io::Result<Output> {
    // The parent ends a slow child. This ends one whose parent was killed.
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let seconds = (limits.compile_timeout.as_secs() + 1).saturating_mul(cores);
    // On Linux this is the running program, even after an upgrade has replaced its file.
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => std::env::current_exe()?,
    };
    let mut child = tokio::process::Command::new(program)
        .args([ARGUMENT, &limits.compile_memory.to_string(), &seconds.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // A child that stops reading has failed, and its status says how.
        let _ = input.write_all(wasm).await;
    }
    child.wait_with_output().await
}

//! Acts: a verb and its arguments, separated by spaces. Without its number an act has no end.

use std::hint::black_box;
use std::io::{Read, Write};
use std::time::Duration;

use esa_sdk::bindings::helper_api::{self, IdOrder, Level};

use crate::{files, network, parameter};

/// What the act found out, or why it failed.
pub type Outcome = Result<String, Box<dyn std::error::Error>>;

pub fn done<T>(_: T) -> String {
    "done".into()
}

pub fn perform(command: &str) -> Outcome {
    let words: Vec<&str> = command.split(' ').collect();
    let count = words.last().and_then(|word| word.parse().ok()).unwrap_or(u64::MAX);
    let repeat = |step: &mut dyn FnMut(u64)| {
        (0..count).for_each(step);
        Ok(done(()))
    };
    match words[..] {
        ["spin", ..] => repeat(&mut |n| _ = black_box(n)),
        ["sleep", ..] => repeat(&mut |_| std::thread::sleep(Duration::from_millis(1))),
        ["hibernate"] => repeat(&mut |_| std::thread::sleep(Duration::from_secs(1 << 30))),
        ["grow", ..] => repeat(&mut |_| _ = black_box(Vec::<u8>::with_capacity(1 << 20).leak())),
        ["recurse", ..] => Ok(done(recurse(count))),
        ["pester", ..] => repeat(&mut |_| _ = wasip2::random::random::get_random_bytes(1 << 16)),
        ["random", _] => Ok(done(wasip2::random::random::get_random_bytes(count))),
        ["timers", ..] => repeat(&mut |_| {
            std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(1));
        }),
        ["panic", ref message @ ..] => panic!("{}", message.join(" ")),
        ["fail", ref message @ ..] => Err(message.join(" ").into()),
        ["exit"] => std::process::exit(0),

        ["log", ..] => repeat(&mut |n| helper_api::log(Level::Info, &format!("line {n}"))),
        ["debug", ..] => repeat(&mut |n| helper_api::log(Level::Debug, &format!("line {n}"))),
        ["print", ..] => repeat(&mut |_| _ = std::io::stdout().write_all(&[b'.'; 1024])),
        ["say", text] => Ok(say(text)),
        ["blurt"] => Err(say(&parameter("password").concat()).into()),

        ["environment"] => Ok(format!("{:?}", std::env::vars().collect::<Vec<_>>())),
        ["arguments"] => Ok(format!("{:?}", std::env::args().collect::<Vec<_>>())),
        ["input"] => Ok(format!("{} bytes", std::io::stdin().read(&mut [0; 64])?)),

        ["helper", ref call @ ..] => helper(call, count),
        ["socket" | "http" | "tcp", ..] => network::perform(&words),
        _ => files::perform(&words, count),
    }
}

fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { black_box(recurse(depth - 1)) }
}

/// Sends a text by every way that leads to the log.
fn say(text: &str) -> String {
    helper_api::log(Level::Warn, text);
    println!("{text}");
    eprintln!("{text}");
    text.into()
}

fn helper(call: &[&str], count: u64) -> Outcome {
    let ids = || (0..count.min(100_000)).map(|n| format!("{n:0100}")).collect::<Vec<_>>();
    Ok(match *call {
        ["parameter", name] => parameter(name).join(" "),
        ["known-ids", structure] => helper_api::known_ids(structure, None, u32::MAX)?.join(" "),
        ["detect-deleted", structure] => {
            done(helper_api::detect_deleted(structure, IdOrder::Text)?)
        }
        ["track-deleted", structure, _] => done(helper_api::track_deleted(structure, &ids())?),
        ["track-deleted", structure] => loop {
            helper_api::track_deleted(structure, &ids())?;
        },
        ["notice-changed", structure, _] => done(helper_api::notice_changed(structure, &ids())?),
        ["notice-id-of-length", structure, _] => {
            done(helper_api::notice_changed(structure, &["1".repeat(count as usize)])?)
        }
        ["canonical-key", table, id] => {
            format!("key {:?}", helper_api::get_canonical_key(table, id)?)
        }
        ["get-state", key] => format!("{:?}", helper_api::get_state(key).map(|state| state.len())),
        ["set-state", key, _] => done(helper_api::set_state(key, Some(&vec![1; count as usize]))?),
        ["create-xref", object, id, key] => helper_api::create_xref(object, id, Some(key))?,
        ["insert-xref", object, id, key] => done(helper_api::insert_xref(object, id, key)?),
        ["get-canonical-key", object, id] => {
            format!("{:?}", helper_api::get_canonical_key(object, id)?)
        }
        ["get-native-id", object, key] => format!("{:?}", helper_api::get_native_id(object, key)?),
        ["delete-xref", object, key] => done(helper_api::delete_xref(object, key)?),
        ["delete-by-object", object] => done(helper_api::delete_by_object(object)?),
        ["close-latch", object, key] => done(helper_api::close_latch(object, key)?),
        ["open-latch", object, key] => done(helper_api::open_latch(object, key)?),
        ["is-latch-closed", object, key] => helper_api::is_latch_closed(object, key)?.to_string(),
        _ => return Err(format!("no such call: {call:?}").into()),
    })
}

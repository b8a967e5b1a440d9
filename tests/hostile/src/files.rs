//! Acts on files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::time::SystemTime;

use esa_sdk::folder::Replacement;
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};

use crate::act::{Outcome, done};

pub fn perform(words: &[&str], count: u64) -> Outcome {
    let fill = |file: &mut dyn Write, bytes| io::copy(&mut io::repeat(b'x').take(bytes), file);
    Ok(match *words {
        ["read", path] => fs::read_to_string(path)?,
        // libc would resolve the path by itself.
        ["read-raw", path] => {
            let (follow, how) = (PathFlags::SYMLINK_FOLLOW, OpenFlags::empty());
            let file = root()?.open_at(follow, path, how, DescriptorFlags::READ)?;
            String::from_utf8(file.read(1024, 0)?.0)?
        }
        ["stat", path] => fs::metadata(path)?.len().to_string(),
        ["list", path] => {
            let name =
                |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
            let mut names = fs::read_dir(path)?.map(name).collect::<io::Result<Vec<_>>>()?;
            names.sort();
            names.join(" ")
        }
        ["write", path, text] => done(fs::write(path, text)?),
        ["write-through-reader", path] => {
            let (follow, how) = (PathFlags::SYMLINK_FOLLOW, OpenFlags::empty());
            done(root()?.open_at(follow, path, how, DescriptorFlags::READ)?.write(b"x", 0)?)
        }
        ["touch", path] => done(File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?),
        ["replace", path, text] => {
            let mut replacement = Replacement::new(path)?;
            replacement.write_all(text.as_bytes())?;
            done(replacement.commit()?)
        }
        ["remove", path] => done(fs::remove_file(path)?),
        ["rename", from, to] => done(fs::rename(from, to)?),
        ["make-folder", path] => done(fs::create_dir(path)?),
        ["remove-folder", path] => done(fs::remove_dir(path)?),
        ["symlink", target, path] => done(root()?.symlink_at(target, path)?),
        ["hard-link", target, path] => done(fs::hard_link(target, path)?),

        ["fill", path, ..] => done(fill(&mut File::create(path)?, count)?),
        ["stretch", path, _] => done(File::create(path)?.set_len(count)?),
        ["rewrite", path, _] => done((0..count).try_for_each(|_| {
            let mut replacement = Replacement::new(path)?;
            fill(&mut replacement, 1 << 16)?;
            replacement.commit()
        })?),
        // A removed file takes space for as long as it is open.
        ["hoard", path, _] => done((0..count).try_for_each(|_| {
            let mut file = File::create(path)?;
            fill(&mut file, 1 << 16)?;
            std::mem::forget(file);
            fs::remove_file(path)
        })?),
        ["litter", ..] => done((0..count).try_for_each(|n| fs::write(format!("{n}.txt"), ""))?),
        ["hold", path, ..] => {
            done((0..count).try_for_each(|_| File::open(path).map(std::mem::forget))?)
        }
        _ => return Err(format!("no such act: {words:?}").into()),
    })
}

fn root() -> Result<Descriptor, &'static str> {
    get_directories().pop().map(|(root, _)| root).ok_or("there is no folder")
}

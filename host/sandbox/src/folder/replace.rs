//! Gives a file the permissions that it should have after a rename. WASI has no notion of them.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};

use super::rules::temporary_name;

/// Makes `new` as accessible as the file that it replaces, and no more.
pub(super) fn take_permissions(new: &File, old: &File) -> io::Result<()> {
    let (was, is) = (old.metadata()?, new.metadata()?);
    // Only root can give a file away, but its owner can choose among their own groups.
    let keeps_group = fchown(new, Some(was.uid()), Some(was.gid())).is_ok()
        || fchown(new, None, Some(was.gid())).is_ok()
        || is.gid() == was.gid();
    // The set-ID bits go, as they do on any write.
    let mut mode = was.mode() & 0o777;
    if !(keeps_group && copy_access_list(new, old).is_ok()) {
        // Other people are in the group now, and get no more than everybody has.
        mode &= !0o070 | (mode & 0o007) << 3;
    }
    match new.set_permissions(Permissions::from_mode(mode)) {
        // Some file systems give all files one mode, and refuse to be asked.
        Err(_) if is.mode() & 0o777 == mode => Ok(()),
        outcome => outcome,
    }
}

#[cfg(target_os = "linux")]
fn copy_access_list(new: &File, old: &File) -> rustix::io::Result<()> {
    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
    use rustix::io::Errno;

    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 64 * 1024];
    let copied = match fgetxattr(old, NAME, &mut list[..]) {
        Ok(length) => fsetxattr(new, NAME, &list[..length], XattrFlags::empty()),
        // The new file may have inherited one from its folder.
        Err(Errno::NODATA) => fremovexattr(new, NAME),
        Err(error) => Err(error),
    };
    copied.or_else(|error| match error {
        Errno::NODATA | Errno::NOTSUP => Ok(()),
        _ => Err(error),
    })
}

#[cfg(not(target_os = "linux"))]
fn copy_access_list(_new: &File, _old: &File) -> rustix::io::Result<()> {
    Ok(())
}

/// Gives a temporary file the permissions of any new file in `folder`.
pub(super) fn open_up(new: &File, root: &Dir, folder: &Path) -> io::Result<()> {
    // The umask cannot be read without setting it for all threads, so an empty file shows it.
    let ending = format!("{}-{}", std::process::id(), new.metadata()?.ino());
    let path = folder.join(temporary_name(&ending));
    let model = root.open_with(&path, OpenOptions::new().write(true).create_new(true))?;
    root.remove_file(&path)?;
    take_permissions(new, &model.into_std())
}

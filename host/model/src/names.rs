//! Finds a name the way a person means it: spreadsheets change case and pad with spaces.

/// A name without what does not tell it apart.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

fn only<'a, T>(
    items: &'a [T],
    name: impl Fn(&T) -> &str,
    wanted: &str,
    plain: fn(&str) -> String,
) -> Option<&'a T> {
    let wanted = plain(wanted);
    let mut same = items.iter().filter(|item| plain(name(item)) == wanted);
    same.next().filter(|_| same.next().is_none())
}

/// The item called `wanted` exactly, or else the only one that is but for case and padding.
pub fn find<'a, T>(items: &'a [T], name: impl Fn(&T) -> &str, wanted: &str) -> Option<&'a T> {
    items.iter().find(|item| name(item) == wanted).or_else(|| only(items, name, wanted, fold))
}

/// Like [`find`], and failing that, `first_name` finds the heading `First Name`.
pub fn find_heading<'a, T>(
    items: &'a [T],
    name: impl Fn(&T) -> &str,
    wanted: &str,
) -> Option<&'a T> {
    find(items, &name, wanted)
        .or_else(|| only(items, name, wanted, |name| fold(name).replace([' ', '-', '_'], "")))
}

/// The end of a message about the unknown name `wanted`: the nearest name, or those there are.
pub fn suggest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let known: Vec<&str> =
        known.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
    let likeness = |name: &&str| strsim::jaro_winkler(&fold(name), &fold(wanted));
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none".to_owned(),
        Some(near) if likeness(near) > 0.85 => format!("did you mean `{near}`?"),
        Some(_) => {
            let more = if known.len() > SHOWN { ", …" } else { "" };
            format!("there are: `{}`{more}", known[..known.len().min(SHOWN)].join("`, `"))
        }
    }
}

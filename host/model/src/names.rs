//! Finds a name the way a person means it: spreadsheets change case and pad with spaces.

/// A name without what does not tell it apart.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The item called `wanted` exactly, or else the only one that is called so loosely.
pub fn find<'a, T>(items: &'a [T], name: impl Fn(&T) -> &str, wanted: &str) -> Option<&'a T> {
    items.iter().find(|item| name(item) == wanted).or_else(|| {
        let wanted = fold(wanted);
        let mut loose = items.iter().filter(|item| fold(name(item)) == wanted);
        loose.next().filter(|_| loose.next().is_none())
    })
}

/// The end of a message about the unknown name `wanted`: the nearest name, or those there are.
pub fn suggest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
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

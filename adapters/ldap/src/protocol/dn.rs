//! Distinguished names as text (RFC 4514).

use std::fmt::Write;

/// A relative name: usually one attribute and its value.
pub type Rdn = Vec<(String, Vec<u8>)>;

pub(super) fn hex_pair(high: u8, low: u8) -> Option<u8> {
    let digit = |byte| char::from(byte).to_digit(16);
    Some((digit(high)? * 16 + digit(low)?) as u8)
}

/// Cuts at each `sign` that is not escaped.
fn cut(text: &str, sign: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    text.split(move |c| {
        let is_it = c == sign && !escaped;
        escaped = c == '\\' && !escaped;
        is_it
    })
}

fn unescape(value: &str) -> Vec<u8> {
    let (mut rest, mut plain) = (value.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match *rest {
            [b'\\', high, low, ..] if let Some(byte) = hex_pair(high, low) => (byte, 3),
            [b'\\', byte, ..] => (byte, 2),
            _ if rest.iter().all(|byte| *byte == b' ') => return plain,
            _ => (rest[0], 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
}

fn parse(rdn: &str) -> Rdn {
    let pairs = cut(rdn, '+').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.trim().to_owned(), unescape(value.trim_start()))).collect()
}

/// An entry's own name, and its parent's.
pub fn split(dn: &str) -> (Rdn, &str) {
    let own = cut(dn, ',').next().unwrap_or_default();
    (parse(own), dn.get(own.len() + 1..).unwrap_or_default())
}

pub fn spell(rdn: &Rdn) -> String {
    let mut text = String::new();
    for (name, value) in rdn {
        text += if text.is_empty() { "" } else { "+" };
        text += name;
        text.push('=');
        for (index, &byte) in value.iter().enumerate() {
            let is_inner_space = byte == b' ' && index > 0 && index + 1 < value.len();
            match is_inner_space || (byte.is_ascii_graphic() && !br##"\",+;<>=#"##.contains(&byte))
            {
                true => text.push(byte.into()),
                false => drop(write!(text, "\\{byte:02X}")),
            }
        }
    }
    text
}

pub fn join(rdn: &Rdn, parent: &str) -> String {
    if parent.is_empty() { spell(rdn) } else { format!("{},{parent}", spell(rdn)) }
}

/// A value without the case and spacing that names ignore.
pub fn fold(value: &[u8]) -> String {
    String::from_utf8_lossy(value).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether `dn` is `base` or lies below it.
pub fn is_within(dn: &str, base: &str) -> bool {
    let folded = |dn| -> Vec<Vec<(String, String)>> {
        let pair = |(name, value): (String, Vec<u8>)| (name.to_ascii_lowercase(), fold(&value));
        cut(dn, ',').map(|rdn| parse(rdn).into_iter().map(pair).collect()).collect()
    };
    base.is_empty() || folded(dn).ends_with(&folded(base))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_stays_one_value() {
        for value in ["a,ou=admins", " #lead ", "a+b=c", "back\\", "é\0\n\"<>;", r"\2C"] {
            let rdn = vec![("cn".into(), value.into()), ("uid".into(), b"x".to_vec())];
            assert_eq!(split(&join(&rdn, "dc=a,dc=b")), (rdn, "dc=a,dc=b"));
        }
    }

    #[test]
    fn both_kinds_of_escape_are_read() {
        for dn in [r"CN=Doe\, J\\,DC=x", r"CN = Doe\2c J\5C ,DC=x"] {
            assert_eq!(split(dn), (vec![("CN".into(), br"Doe, J\".to_vec())], "DC=x"));
        }
    }

    #[test]
    fn only_whole_names_are_parents() {
        assert!(is_within("uid=a,ou=People,dc=x", "OU=people, DC=X"));
        assert!(!is_within(r"uid=a\,ou=people,dc=x", "ou=people,dc=x"));
        assert!(!is_within("dc=x", "ou=people,dc=x"));
    }
}

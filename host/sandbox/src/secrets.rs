//! Reads secrets, and takes them out of text that repeats them.

use std::path::Path;
use std::sync::{Arc, Mutex};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use esa_model::grants::SecretRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::ledger::lock;

/// Stands for a secret. It is valid in a URL, a header, JSON and XML alike.
pub(crate) const REDACTED: &str = "REDACTED";
/// From this length on, a secret does not turn up in data by chance.
pub(crate) const DISTINCTIVE: usize = 12;
/// Tokens are renewed without end, and the oldest have long expired.
const MOST_TOKENS: usize = 32;

pub(crate) const URL_COMPONENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const AS_IN_JAVASCRIPT: &AsciiSet =
    &URL_COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

/// The secret itself, without the line break that ends a file. Files are relative to `base`.
pub fn read_secret(reference: &SecretRef, base: &Path) -> Result<String, String> {
    let (text, place) = match reference {
        SecretRef::Env(name) => {
            let place = format!("the environment variable {name}");
            (std::env::var(name).map_err(|_| format!("{place} is not set"))?, place)
        }
        SecretRef::File(path) => {
            let place = format!("the file {}", path.display());
            let text = std::fs::read_to_string(base.join(path));
            (text.map_err(|why| format!("cannot read {place}: {why}"))?, place)
        }
    };
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("{place} is empty")),
        secret => Ok(secret.to_owned()),
    }
}

/// A secret, and what stands before it when it is sent, such as `Bearer `.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret {
    pub lead: String,
    pub value: String,
}

impl Secret {
    /// Servers trim what they read, and so repeat a secret without the spaces that came with it.
    pub fn new(lead: impl Into<String>, value: impl AsRef<str>) -> Self {
        Secret { lead: lead.into(), value: value.as_ref().trim().into() }
    }
}

/// The secrets of one system.
#[derive(Default)]
pub(crate) struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    configured: Vec<Secret>,
    tokens: Vec<Secret>,
    /// Built when first needed after a change.
    finder: Option<Arc<Finder>>,
}

impl Secrets {
    pub fn add(&self, secret: Secret) {
        let mut known = lock(&self.0);
        known.configured.push(secret);
        known.finder = None;
    }

    pub fn add_token(&self, token: Secret) {
        let mut known = lock(&self.0);
        if !known.tokens.contains(&token) {
            known.tokens.insert(0, token);
            known.tokens.truncate(MOST_TOKENS);
            known.finder = None;
        }
    }

    pub fn is_empty(&self) -> bool {
        let known = lock(&self.0);
        known.configured.is_empty() && known.tokens.is_empty()
    }

    pub fn finder(&self) -> Arc<Finder> {
        let Known { configured, tokens, finder } = &mut *lock(&self.0);
        finder
            .get_or_insert_with(|| Arc::new(Finder::new(configured.iter().chain(&*tokens))))
            .clone()
    }

    /// The message without any secret, however short.
    pub fn hide(&self, message: String) -> String {
        let hidden = (!self.is_empty()).then(|| self.finder().redact(message.as_bytes())).flatten();
        hidden.map_or(message, |hidden| String::from_utf8_lossy(&hidden.bytes).into_owned())
    }
}

/// Finds secrets in the spellings that a server might repeat them in.
pub(crate) struct Finder {
    automaton: AhoCorasick,
    /// What a match of each pattern is, unless a lead stands before it.
    kinds: Vec<Found>,
    leads: Vec<String>,
}

/// How a secret turned up, by how likely it was data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Found {
    /// After its lead, as in an echo of the request.
    AsSent,
    Alone,
    /// Alone, and so short that it may be any word.
    AsAWord,
}

pub(crate) struct Redacted {
    pub bytes: Vec<u8>,
    /// Of all that was taken out, what was most likely data.
    pub found: Found,
}

impl Finder {
    fn new<'a>(secrets: impl Iterator<Item = &'a Secret>) -> Self {
        let (mut patterns, mut kinds, mut leads) = (Vec::new(), Vec::new(), Vec::new());
        let mut add = |spellings: Vec<Vec<u8>>, kind| {
            kinds.extend(spellings.iter().map(|_| kind));
            patterns.extend(spellings);
        };
        for Secret { lead, value } in secrets.filter(|secret| !secret.value.is_empty()) {
            leads.extend((!lead.is_empty()).then(|| lead.clone()));
            if value.len() >= DISTINCTIVE {
                add(spellings(value), Found::Alone);
                continue;
            }
            if !lead.is_empty() {
                add(spellings(&format!("{lead}{value}")), Found::AsSent);
            }
            if lead.is_empty() || !is_placeholder(value) {
                add(spellings(value), Found::AsAWord);
            }
        }
        // Ignoring case covers `%2f` and `%2F`, and servers that fold what they echo.
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns)
            .expect("the patterns are far from the automaton's limit of 2 GiB");
        Finder { automaton, kinds, leads }
    }

    /// None if there is nothing to take out.
    pub fn redact(&self, text: &[u8]) -> Option<Redacted> {
        let (mut bytes, mut copied, mut likeliest) = (Vec::new(), 0, Found::AsSent);
        for found in self.automaton.find_iter(text) {
            let kind = self.kinds[found.pattern().as_usize()];
            if kind == Found::AsAWord && is_part_of_a_word(text, found.range()) {
                continue;
            }
            if kind != Found::Alone || !self.ends_with_a_lead(&text[..found.start()]) {
                likeliest = likeliest.max(kind);
            }
            bytes.extend_from_slice(&text[copied..found.start()]);
            bytes.extend_from_slice(REDACTED.as_bytes());
            copied = found.end();
        }
        (copied > 0).then(|| {
            bytes.extend_from_slice(&text[copied..]);
            Redacted { bytes, found: likeliest }
        })
    }

    fn ends_with_a_lead(&self, text: &[u8]) -> bool {
        let end = |length| &text[text.len().saturating_sub(length)..];
        self.leads.iter().any(|lead| end(lead.len()).eq_ignore_ascii_case(lead.as_bytes()))
    }
}

/// Too short to keep from anyone, as the `X` is that some services want for a password.
pub(crate) fn is_placeholder(secret: &str) -> bool {
    secret.len() < 4
}

fn is_part_of_a_word(text: &[u8], found: std::ops::Range<usize>) -> bool {
    let runs_on = text.get(found.end).is_some_and(u8::is_ascii_alphanumeric);
    let is_led_into = match text[..found.start] {
        [.., b'%', _, _] | [.., b'\\', _] | [] => false,
        [.., last] => last.is_ascii_alphanumeric(),
    };
    runs_on || is_led_into
}

fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let in_url = utf8_percent_encode(secret, URL_COMPONENT).to_string();
    let quoted = serde_json::Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let escape = |special: &dyn Fn(char) -> bool, spell: &dyn Fn(u32) -> String, text: &str| {
        let one = |c: char| if special(c) { spell(c.into()) } else { c.to_string() };
        text.chars().map(one).collect::<String>()
    };
    let in_html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let with_quotes = in_html.replace('"', "&quot;");
    let as_unicode = |code| format!("\\u{code:04x}");
    let mut texts = vec![
        secret.to_owned(),
        in_url.replace("%20", "+"),
        in_url.replace("%2F", "/"),
        in_url.replace('%', "%25"),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        utf8_percent_encode(secret, AS_IN_JAVASCRIPT).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        in_url,
        in_json.to_owned(),
        in_json.replace('/', "\\/"),
        with_quotes.replace('\'', "&#39;"),
        with_quotes.replace('\'', "&#x27;"),
        with_quotes,
        in_html,
        escape(&|c| "+/=&<>'\"".contains(c), &|code| format!("&#x{code:x};"), secret),
    ];
    // JSON writers differ in what they escape.
    for special in ["", "&<>", "&<>'=", "&<>'+"] {
        texts.push(escape(&|c| special.contains(c) || !c.is_ascii(), &as_unicode, in_json));
    }
    if secret.len() >= DISTINCTIVE {
        texts.push(secret.bytes().map(|byte| format!("{byte:02x}")).collect());
        texts.extend(in_base64(secret.as_bytes()));
    }
    let mut all: Vec<Vec<u8>> = texts.into_iter().map(String::into_bytes).collect();
    let mut wide: Vec<u8> = secret.encode_utf16().flat_map(u16::to_le_bytes).collect();
    // Without its last zero, ASCII in UTF-16 is found in either byte order.
    wide.pop_if(|byte| *byte == 0);
    all.push(wide);
    all.sort();
    all.dedup();
    all
}

/// The characters that depend on the secret alone, wherever it starts in a longer text.
fn in_base64(secret: &[u8]) -> impl Iterator<Item = String> {
    (0..3usize).flat_map(move |offset| {
        let shifted = [&[0; 2][..offset], secret].concat();
        let whole = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|code| code.encode(&shifted)[whole.clone()].into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secret: &str, text: &str) -> Option<(String, Found)> {
        let found = Finder::new([Secret::new("Bearer ", secret)].iter()).redact(text.as_bytes())?;
        Some((String::from_utf8(found.bytes).unwrap(), found.found))
    }

    #[test]
    fn a_secret_is_found_in_its_common_spellings() {
        let secret = "k3y/with+signs=&more";
        for spelt in [
            secret,
            "K3Y/WITH+SIGNS=&MORE",
            "k3y%2fwith%2bsigns%3d%26more",
            "k3y%252Fwith%252Bsigns%253D%2526more",
            r"k3y\/with+signs=&more",
            r"k3y/with+signs=\u0026more",
            "k3y/with+signs=&amp;more",
        ] {
            assert_eq!(
                redact(secret, &format!("a{spelt}b")),
                Some(("aREDACTEDb".into(), Found::Alone))
            );
        }
        for lead in ["", "x", "xy"] {
            let encoded = STANDARD_NO_PAD.encode(format!("{lead}{secret}"));
            let (left, _) = redact(secret, &encoded).unwrap();
            assert!(left.len() <= REDACTED.len() + 4, "{left}");
        }
    }

    #[test]
    fn a_secret_is_found_whichever_signs_an_encoder_spares() {
        for spelt in ["it's%20a*k~y!%3D1", "it%27s+a*k%7Ey%21%3D1", "it&#39;s a*k~y!=1"] {
            assert_eq!(redact("it's a*k~y!=1", spelt), Some((REDACTED.into(), Found::Alone)));
        }
    }

    #[test]
    fn a_short_secret_is_certain_only_as_it_was_sent() {
        assert_eq!(redact("test", "got Bearer test"), Some(("got REDACTED".into(), Found::AsSent)));
        assert_eq!(redact("test", "a test run"), Some(("a REDACTED run".into(), Found::AsAWord)));
        assert_eq!(redact("test", "key%3Dtest"), Some(("key%3DREDACTED".into(), Found::AsAWord)));
        assert_eq!(redact("test", "the latest tests"), None);
    }
}

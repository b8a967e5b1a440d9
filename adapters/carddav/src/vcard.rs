//! A vCard as its lines (RFC 6350, 3.2 to 3.4). One that is not edited is written back as it came,
//! which no library that parses a card into a model can promise.

use std::fmt;

/// In bytes, without the line end.
const LONGEST_LINE: usize = 75;

/// One property.
#[derive(Clone, Debug)]
pub struct Line {
    /// As it came, with its folds. None once it is edited.
    original: Option<String>,
    /// With its group, as in `item1.EMAIL`.
    name: String,
    /// As they are spelled, as in `TYPE="work,voice"`.
    parameters: Vec<String>,
    value: String,
}

#[derive(Clone, Debug)]
pub struct Card {
    pub lines: Vec<Line>,
}

/// Cuts at each `sign` outside quotes.
fn cut_head(text: &str, sign: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        c == sign && !quoted
    })
}

/// Cuts a value at each `sign` that is not escaped.
pub fn cut(value: &str, sign: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    value.split(move |c| {
        let is_it = c == sign && !escaped;
        escaped = c == '\\' && !escaped;
        is_it
    })
}

pub fn unescape(value: &str) -> String {
    let (mut signs, mut text) = (value.chars().peekable(), String::with_capacity(value.len()));
    while let Some(sign) = signs.next() {
        // Apple and Google escape colons too.
        text.push(match signs.next_if(|next| sign == '\\' && "nN\\,;:".contains(*next)) {
            Some('n' | 'N') => '\n',
            escaped => escaped.unwrap_or(sign),
        });
    }
    text
}

/// Every kind of line break becomes the one that a card has.
pub fn escape(text: &str) -> Result<String, String> {
    let mut value = String::with_capacity(text.len());
    for sign in text.replace("\r\n", "\n").chars() {
        match sign {
            '\n' | '\r' => value += "\\n",
            '\\' | ',' | ';' => value.extend(['\\', sign]),
            '\t' => value.push(sign),
            '\0'..='\x1f' | '\x7f' | '\u{fffe}' | '\u{ffff}' => {
                return Err(format!("a vCard cannot hold the character U+{:04X}", u32::from(sign)));
            }
            _ => value.push(sign),
        }
    }
    Ok(value)
}

impl Line {
    pub fn new(name: &str, parameters: Vec<String>, value: &str) -> Self {
        Line { original: None, name: name.to_owned(), parameters, value: value.to_owned() }
    }

    /// From a line and those that continue it. What has no colon is kept as a name without a value.
    pub fn parse(pieces: &[&str]) -> Self {
        let skips = [0].into_iter().chain(std::iter::repeat(1));
        let text: String = pieces.iter().zip(skips).map(|(piece, skip)| &piece[skip..]).collect();
        let head = cut_head(&text, ':').next().unwrap_or_default();
        let mut words = cut_head(head, ';').map(str::to_owned);
        Line {
            original: Some(pieces.join("\r\n")),
            name: words.next().unwrap_or_default(),
            parameters: words.collect(),
            value: text.get(head.len() + 1..).unwrap_or_default().to_owned(),
        }
    }

    /// Without its group.
    pub fn property(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn is(&self, property: &str) -> bool {
        self.property().eq_ignore_ascii_case(property)
    }

    /// All before the colon.
    pub fn head(&self) -> String {
        self.parameters.iter().fold(self.name.clone(), |head, parameter| head + ";" + parameter)
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// The values of a parameter. One without a name is a type, as it was in vCard 2.1.
    pub fn parameter(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let named = self.parameters.iter().map(|it| it.split_once('=').unwrap_or(("TYPE", it)));
        let lists = named.filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
        lists.flat_map(|(_, list)| list.split(',')).map(|value| value.trim_matches('"'))
    }

    pub fn has(&self, parameter: &str, value: &str) -> bool {
        self.parameter(parameter).any(|given| given.eq_ignore_ascii_case(value))
    }

    pub fn set_value(&mut self, value: String) {
        (self.value, self.original) = (value, None);
    }

    pub fn remove_parameter(&mut self, name: &str) {
        let is_it = |it: &str| it.split('=').next().is_some_and(|it| it.eq_ignore_ascii_case(name));
        self.parameters.retain(|parameter| !is_it(parameter));
        self.original = None;
    }

    pub fn is_emptied(&self) -> bool {
        self.original.is_none() && self.value.bytes().all(|byte| byte == b';')
    }
}

impl Card {
    pub fn new(version: &str) -> Self {
        let lines = [("BEGIN", "VCARD"), ("VERSION", version), ("END", "VCARD")];
        Card { lines: lines.map(|(name, value)| Line::new(name, Vec::new(), value)).into() }
    }

    /// Lines may end in LF alone, which is what XML makes of CRLF.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let pieces = text.split('\n').map(|piece| piece.trim_end_matches('\r'));
        let pieces: Vec<_> = pieces.filter(|piece| !piece.is_empty()).collect();
        let lines = pieces.chunk_by(|_, next| next.starts_with([' ', '\t']));
        let lines: Vec<_> = lines.map(Line::parse).collect();
        match lines.as_slice() {
            [first, inner @ .., last] if first.is("BEGIN") && last.is("END") => {
                match inner.iter().any(|line| line.is("BEGIN")) {
                    true => Err("it holds more than one vCard".to_owned()),
                    false => Ok(Card { lines }),
                }
            }
            _ => Err("it is not a whole vCard".to_owned()),
        }
    }

    pub fn value(&self, property: &str) -> Option<&str> {
        self.lines.iter().find(|line| line.is(property)).map(Line::value)
    }

    pub fn is_version_4(&self) -> bool {
        self.value("VERSION").is_some_and(|version| version.starts_with('4'))
    }

    /// An address book also holds groups and mailing lists.
    pub fn is_contact(&self) -> bool {
        let says = |name, word| self.value(name).is_some_and(|it| it.eq_ignore_ascii_case(word));
        says("BEGIN", "VCARD")
            && !says("KIND", "group")
            && !says("X-ADDRESSBOOKSERVER-KIND", "group")
    }

    /// Puts a line before the last, and answers with its index.
    pub fn add(&mut self, line: Line) -> usize {
        let index = self.lines.len() - 1;
        self.lines.insert(index, line);
        index
    }
}

impl fmt::Display for Card {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.lines {
            if let Some(original) = &line.original {
                write!(out, "{original}\r\n")?;
                continue;
            }
            let text = format!("{}:{}", line.head(), line.value);
            let (mut rest, mut indent) = (text.as_str(), "");
            while !rest.is_empty() {
                let piece;
                (piece, rest) =
                    rest.split_at(rest.floor_char_boundary(LONGEST_LINE - indent.len()));
                write!(out, "{indent}{piece}\r\n")?;
                indent = " ";
            }
        }
        Ok(())
    }
}

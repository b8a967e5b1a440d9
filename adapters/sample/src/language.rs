//! Picks labels for a locale.

#[derive(Clone, Copy)]
pub enum Language {
    English,
    German,
}

impl Language {
    pub fn of(locale: &str) -> Self {
        match locale.split('-').next() {
            Some(tag) if tag.eq_ignore_ascii_case("de") => Language::German,
            _ => Language::English,
        }
    }

    pub fn pick(self, [english, german]: [&'static str; 2]) -> &'static str {
        match self {
            Language::English => english,
            Language::German => german,
        }
    }
}

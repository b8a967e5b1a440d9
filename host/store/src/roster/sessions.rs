//! The console's sessions and sign-in links, of which only hashes are kept.

use anyhow::Result;
use esa_model::record::Micros;

use super::Roster;

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Link,
    Session,
}

impl Pass {
    fn name(self) -> &'static str {
        match self {
            Pass::Link => "link",
            Pass::Session => "session",
        }
    }
}

fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

impl Roster {
    /// `token` is the hash of the token that it stands for.
    pub fn add_pass(&self, kind: Pass, hash: &str, token: &str, expires: Micros) -> Result<()> {
        self.0.jot("DELETE FROM esa_passes WHERE expires < $1", &[now().into()])?;
        let params = [hash.into(), kind.name().into(), token.into(), expires.into()];
        self.0.jot("INSERT INTO esa_passes VALUES ($1, $2, $3, $4)", &params).map(drop)
    }

    /// The hash of its token, unless it has ended.
    pub fn pass(&self, kind: Pass, hash: &str) -> Result<Option<String>> {
        let sql = "SELECT token FROM esa_passes WHERE hash = $1 AND kind = $2 AND expires >= $3";
        let found = self.0.rows(sql, &[hash.into(), kind.name().into(), now().into()])?.pop();
        Ok(found.and_then(|[token]| token.text()))
    }

    /// Of several who end it at once, one is answered with true.
    pub fn end_pass(&self, hash: &str) -> Result<bool> {
        Ok(self.0.write("DELETE FROM esa_passes WHERE hash = $1", &[hash.into()])? == 1)
    }
}

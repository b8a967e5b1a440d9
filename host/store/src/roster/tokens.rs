//! The API's tokens, of which only hashes are kept.

use anyhow::Result;
use esa_model::record::Micros;

use super::Roster;

#[derive(Clone, Debug)]
pub struct StoredToken {
    pub name: String,
    pub hash: String,
    pub scope: String,
    pub created: Micros,
}

impl Roster {
    /// The oldest first.
    pub fn tokens(&self) -> Result<Vec<StoredToken>> {
        let sql = "SELECT name, hash, scope, created FROM esa_api_tokens ORDER BY created";
        let tokens =
            self.0.rows(sql, &[])?.into_iter().filter_map(|[name, hash, scope, created]| {
                let (name, hash, scope) = (name.text()?, hash.text()?, scope.text()?);
                Some(StoredToken { name, hash, scope, created: created.int()? })
            });
        Ok(tokens.collect())
    }

    /// Answers whether its name was free.
    pub fn add_token(&self, token: &StoredToken) -> Result<bool> {
        let StoredToken { name, hash, scope, created } = token;
        let sql = "INSERT INTO esa_api_tokens VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let params =
            [name.as_str().into(), hash.as_str().into(), scope.as_str().into(), (*created).into()];
        Ok(self.0.write(sql, &params)? == 1)
    }

    /// Answers whether there was one of that name.
    pub fn revoke_token(&self, name: &str) -> Result<bool> {
        Ok(self.0.write("DELETE FROM esa_api_tokens WHERE name = $1", &[name.into()])? == 1)
    }
}

//! Seals OAuth tokens for the store, under a key that only the configured secrets yield. A copy of
//! the database alone gives nothing away.

use anyhow::{Context, anyhow};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

pub(super) struct Vault {
    /// Names the entry. Systems that start from one refresh token share it, as they must; another
    /// token starts afresh.
    pub name: String,
    key: LessSafeKey,
}

impl Vault {
    pub fn new(first_refresh_token: &str) -> Self {
        let seed = hmac::Key::new(hmac::HMAC_SHA256, first_refresh_token.as_bytes());
        let derive = |purpose: &str| hmac::sign(&seed, purpose.as_bytes());
        let name =
            derive("esa token name").as_ref()[..16].iter().map(|b| format!("{b:02x}")).collect();
        let key = UnboundKey::new(&CHACHA20_POLY1305, derive("esa token key").as_ref());
        Vault { name, key: LessSafeKey::new(key.expect("SHA-256 gives a key of the right length")) }
    }

    pub fn seal(&self, mut text: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        let mut nonce = [0; NONCE_LEN];
        let sealed = SystemRandom::new().fill(&mut nonce).and_then(|()| {
            let nonce = Nonce::assume_unique_for_key(nonce);
            self.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut text)
        });
        sealed.map_err(|_| anyhow!("cannot encrypt the token"))?;
        Ok([&nonce[..], &text].concat())
    }

    pub fn open(&self, mut sealed: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        let text = sealed.split_first_chunk_mut().and_then(|(nonce, text)| {
            self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), text).ok()
        });
        let advice =
            "the saved token is damaged; authorize again and configure the new refresh token";
        Ok(text.context(advice)?.to_vec())
    }
}

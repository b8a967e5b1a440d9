//! Where OAuth tokens are kept between runs. The sandbox seals them first, so the store never
//! holds one in the clear.

/// Takes what is saved, and answers with what to save in its place, if anything.
pub type Renew<'a> = &'a mut dyn FnMut(Option<Vec<u8>>) -> anyhow::Result<Option<Vec<u8>>>;

pub trait TokenStore: Send + Sync {
    /// Runs `renew` while no other caller, in any process, is in this method with the same key.
    /// Its answer is durable on return, in a dry run too.
    ///
    /// `renew` may spend a token that works only once. So it runs only once the store knows that
    /// it can write, and under no lock that would hold up the application.
    fn update(&self, key: &str, renew: Renew) -> anyhow::Result<()>;
}

//! A connection as an application has one.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use pollster::block_on;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};

static SOCKETS: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("no runtime")
});

pub struct Client(tokio_postgres::Client);

impl Client {
    pub fn connect(url: &str) -> Result<Client> {
        let (client, socket) = SOCKETS.block_on(tokio_postgres::connect(url, NoTls))?;
        SOCKETS.spawn(socket);
        Ok(Client(client))
    }

    /// Runs statements. Answers with each row's values joined by `|`, with `NULL` for null.
    pub fn run(&self, sql: &str) -> Result<Vec<String>> {
        let messages =
            block_on(self.0.simple_query(sql)).map_err(|error| anyhow!("{sql}: {error:?}"))?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len()).map(|i| row.get(i).unwrap_or("NULL")).collect::<Vec<_>>().join("|"),
            ),
            _ => None,
        });
        Ok(rows.collect())
    }
}

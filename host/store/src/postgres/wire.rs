//! Blocking calls on one connection.
//!
//! Sockets are driven by a thread of their own, as the store is also called from inside the sandbox's
//! runtime, where another cannot be entered. Statements are unnamed, which any pooler allows.

use std::fmt::Display;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use pollster::block_on;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{FromSqlOwned, ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::{Failure, explain};
use crate::sql::join;

static SOCKETS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build()
});

/// A value whose SQL type is known, which spares a round trip to ask for it.
pub trait Param: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! params {
    ($($sql:ident: $($rust:ty),+;)+) => {$($(
        impl Param for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        }
    )+)+};
}

params! {
    INT8: i64;
    TEXT: &str, String, Option<&str>;
    BYTEA: &[u8], Vec<u8>;
    BOOL_ARRAY: Vec<bool>;
    INT8_ARRAY: Vec<i64>, Vec<Option<i64>>;
    TEXT_ARRAY: Vec<&str>, Vec<String>, Vec<Option<&str>>, Vec<Option<String>>;
    BYTEA_ARRAY: Vec<&[u8]>, Vec<Option<&[u8]>>, Vec<Vec<u8>>;
}

fn typed<'a>(params: &[&'a dyn Param]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    params.iter().map(|param| (*param as _, param.sql_type())).collect()
}

pub struct Conn {
    client: Client,
    /// Whether the open transaction may write.
    pub writes: bool,
}

impl Conn {
    /// `notified` is called for each notification that the connection listens for.
    pub fn connect(
        config: &Config,
        tls: &MakeRustlsConnect,
        notified: impl Fn() + Send + 'static,
    ) -> Result<Conn> {
        let runtime =
            SOCKETS.as_ref().map_err(|error| anyhow!("cannot start a thread: {error}"))?;
        // The driver's own timeout ends with the TCP handshake, and is for each host.
        let each = config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let patience = each.saturating_mul(config.get_hosts().len() as u32 + 1);
        let (config, tls, (sender, receiver)) = (config.clone(), tls.clone(), mpsc::channel());
        let task = runtime.spawn(async move {
            match config.connect(tls).await {
                Err(error) => drop(sender.send(Err(error))),
                Ok((client, mut socket)) => {
                    drop(sender.send(Ok(client)));
                    while let Some(message) = poll_fn(|cx| socket.poll_message(cx)).await {
                        match message.map_err(explain) {
                            Ok(AsyncMessage::Notification(_)) => notified(),
                            Ok(_) => {}
                            Err(why) => return tracing::debug!("a connection ended: {why:#}"),
                        }
                    }
                }
            }
        });
        let answer = receiver.recv_timeout(patience).inspect_err(|_| task.abort());
        let client = answer.context("the server does not answer")?.map_err(explain)?;
        Ok(Conn { client, writes: false })
    }

    /// Runs statements that take no parameters.
    pub fn script(&self, sql: &str) -> Result<()> {
        block_on(self.client.batch_execute(sql)).map_err(explain)
    }

    pub fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        block_on(self.client.execute_typed(sql, &typed(params))).map_err(explain)
    }

    pub fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        block_on(self.client.query_typed(sql, &typed(params))).map_err(explain)
    }

    /// Passes on rows as they come, for results of any size.
    pub fn each(
        &self,
        sql: &str,
        params: &[&dyn Param],
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        block_on(async {
            let rows = self.client.query_typed_raw(sql, typed(params)).await;
            let mut rows = pin!(rows.map_err(explain)?);
            while let Some(row) = rows.try_next().await.map_err(explain)? {
                visit(row)?;
            }
            Ok(())
        })
    }

    /// The first value of each row.
    pub fn column<T: FromSqlOwned>(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<T>> {
        self.query(sql, params)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    pub fn row(&self, sql: &str, params: &[&dyn Param]) -> Result<Row> {
        self.query(sql, params)?.pop().context("the database answered with no row")
    }

    pub fn value<T: FromSqlOwned>(&self, sql: &str, params: &[&dyn Param]) -> Result<T> {
        Ok(self.row(sql, params)?.try_get(0)?)
    }

    /// The driver names this statement, and closes it before the transaction ends.
    pub fn copy(&self, into: &str, data: Bytes) -> Result<()> {
        let sql = format!("COPY {into} FROM STDIN (FORMAT binary)");
        let copy = async {
            let mut sink = pin!(self.client.copy_in(&sql).await?);
            sink.send(data).await?;
            sink.finish().await
        };
        block_on(copy).map(drop).map_err(explain)
    }

    /// Runs `work`. If the data is at fault, takes it back, says why, and keeps the transaction.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T, String>> {
        self.script("SAVEPOINT attempt")?;
        match work().map_err(Failure::into_refusal) {
            Ok(result) => self.script("RELEASE attempt").map(|()| Ok(result)),
            Err(Ok(why)) => self.script("ROLLBACK TO attempt; RELEASE attempt").map(|()| Err(why)),
            Err(Err(error)) => Err(error),
        }
    }

    /// Runs `work` on all the items at once, and on ever smaller parts while it is refused. It answers
    /// for each item that it is given.
    pub fn isolate<I, T>(
        &self,
        items: &[I],
        work: &impl Fn(&[I]) -> Result<Vec<T>>,
    ) -> Result<Vec<Result<T, String>>> {
        /// Few attempts find one bad item, and few more than one each are wasted if all are bad.
        const PARTS: usize = 8;
        match self.attempt(|| work(items))? {
            Ok(results) => Ok(results.into_iter().map(Ok).collect()),
            Err(why) if items.len() <= 1 => Ok(vec![Err(why)]),
            Err(_) => {
                let mut results = Vec::with_capacity(items.len());
                for part in items.chunks(items.len().div_ceil(PARTS)) {
                    results.extend(self.isolate(part, work)?);
                }
                Ok(results)
            }
        }
    }
}

/// A subquery with a column of each name, from the arrays `$1` and on. Unlike `unnest` in `FROM`, it
/// stores no rows. Their length is hidden from the planner, which then probes a table for each element.
pub fn arrays(names: impl IntoIterator<Item = impl Display>) -> String {
    format!(
        "(SELECT {})",
        join(names, ", ", |i, name| format!("unnest((SELECT ${})) AS {name}", i + 1))
    )
}

/// A string constant that reads the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

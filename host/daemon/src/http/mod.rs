//! The HTTP server, with what stands between it and every route.

pub mod access;
pub mod error;
mod rate;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

/// Further clients wait. Sockets must not take the handles that runs need.
const CONNECTIONS: usize = 512;
/// For a request's head, which includes the idle time before it, and again for a webhook's body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_HEAD: usize = 64 * 1024;
const AFTER_AN_ERROR: Duration = Duration::from_millis(100);

/// Each of its tasks has a receiver.
pub struct Server(watch::Sender<()>);

impl Server {
    pub fn start(listener: TcpListener, router: Router) -> Server {
        let (sender, mut closing) = watch::channel(());
        let for_connections = closing.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = accept(listener, router, for_connections) => {}
                _ = closing.changed() => {}
            }
        });
        Server(sender)
    }

    /// Takes no more requests, and waits for those that it has.
    pub async fn close(self) {
        self.0.send_replace(());
        self.0.closed().await;
    }
}

async fn accept(listener: TcpListener, router: Router, closing: watch::Receiver<()>) {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let talk = converse(socket, router.clone(), closing.clone());
                tokio::spawn(async move { (talk.await, drop(place)) });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(AFTER_AN_ERROR).await;
            }
        }
    }
}

/// What goes wrong with a connection is its client's affair.
async fn converse(socket: TcpStream, router: Router, mut closing: watch::Receiver<()>) {
    let _ = socket.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT)
        .max_buf_size(LONGEST_HEAD)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

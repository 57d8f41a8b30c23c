//! Lets a request wait for a long time (long polling) without holding one of the ordinary connection slots.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use roomcast_wire::limits::MAX_PARKED_CONNECTIONS_PER_ADDRESS;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::callers::{ConnectionCounts, CountedConnection, Source};
use crate::ops::failure::Failure;
use crate::ops::lock;

/// The slots for parked connections.
pub(super) struct ParkingLot {
    slots: Arc<Semaphore>,
    counts: ConnectionCounts,
}

impl ParkingLot {
    pub(super) fn new(slots: usize) -> Self {
        let counts = ConnectionCounts::new(MAX_PARKED_CONNECTIONS_PER_ADDRESS);
        Self { slots: Arc::new(Semaphore::new(slots)), counts }
    }
}

/// The place that one connection holds, in the total and in the count of its address.
pub(super) struct Slot {
    held: Mutex<Held>,
    parked: Notify,
}

struct Held {
    _permit: OwnedSemaphorePermit,
    counted: Option<CountedConnection>,
    is_parked: bool,
}

impl Slot {
    pub(super) fn new(permit: OwnedSemaphorePermit, counted: Option<CountedConnection>) -> Self {
        Self { held: Mutex::new(Held { _permit: permit, counted, is_parked: false }), parked: Notify::new() }
    }

    pub(super) fn stop_counting_address(&self) {
        lock(&self.held).counted = None;
    }

    pub(super) fn is_parked(&self) -> bool {
        lock(&self.held).is_parked
    }

    /// Returns when the connection has been parked, and its caller has closed it.
    pub(super) async fn hung_up(&self, mut stream: impl AsyncRead + Unpin) {
        self.parked.notified().await;
        // Its response will be the last, so anything that the caller sends after the request is a mistake.
        let _ = stream.read(&mut [0]).await;
    }
}

/// Every accepted request carries this as an extension.
#[derive(Clone)]
pub(in crate::ops) struct Parking {
    pub(super) lot: Arc<ParkingLot>,
    pub(super) slot: Arc<Slot>,
    pub(super) source: Source,
}

impl Parking {
    /// Moves the connection to a slot for long polls. It is closed after the response. If the caller closes it first,
    /// the request's handler is dropped.
    pub(in crate::ops) fn park(&self) -> Result<(), Failure> {
        if self.slot.is_parked() {
            return Ok(());
        }
        let busy = || Failure::unavailable("busy", "too many requests are waiting; try again");
        let permit = self.lot.slots.clone().try_acquire_owned().map_err(|_| busy())?;
        let count = |address| self.lot.counts.try_add(address).ok_or_else(busy);
        let counted = self.source.limited_address().map(count).transpose()?;
        *lock(&self.slot.held) = Held { _permit: permit, counted, is_parked: true };
        self.slot.parked.notify_one();
        Ok(())
    }
}

/// A stream that hyper shares with [`Slot::hung_up`], in one task. Hyper reads nothing while a handler runs, because
/// other callers may close their half of the connection and still expect the response.
pub(super) struct SharedStream<'a, S>(pub(super) &'a Mutex<S>);

impl<S: AsyncRead + Unpin> AsyncRead for SharedStream<'_, S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for SharedStream<'_, S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *lock(self.0)).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(self.0)).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::routing::get;
    use axum::{Extension, Router};
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpStream;
    use tokio::sync::{mpsc, oneshot};

    use super::super::{AccessControl, listen, serve};
    use super::*;

    #[tokio::test]
    async fn a_parked_request_is_answered_last_or_is_dropped_when_its_caller_hangs_up() {
        let (waiters, mut waiting) = mpsc::unbounded_channel();
        let wait = async move |Extension(parking): Extension<Parking>| {
            parking.park().unwrap();
            let (answer, answered) = oneshot::channel::<&str>();
            waiters.send(answer).unwrap();
            answered.await.unwrap()
        };
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        let access_control = AccessControl::new(address, None, false, |_| false);
        tokio::spawn(serve(listener, Router::new().route("/", get(wait)), access_control, None));
        let mut call = async || {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
            (stream, waiting.recv().await.unwrap())
        };
        let scenario = async {
            let (mut stream, answer) = call().await;
            answer.send("matched").unwrap();
            let mut response = String::new();
            stream.read_to_string(&mut response).await.unwrap();
            assert!(response.contains("connection: close") && response.ends_with("matched"), "{response}");

            let (stream, mut answer) = call().await;
            drop(stream);
            answer.closed().await;
        };
        tokio::time::timeout(Duration::from_secs(40), scenario).await.unwrap();
    }
}

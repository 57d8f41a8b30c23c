//! A priority queue of datagrams in flight, ordered by arrival time. It reuses its buffers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::SocketAddr;
use std::time::Duration;

use arrayvec::ArrayVec;
use roomcast_wire::limits::RECEIVE_BATCH_DATAGRAMS;

use crate::pool::prefetch;

/// A datagram in a [`DelayQueue`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuedDatagram<A = SocketAddr> {
    /// The time at which it is due.
    pub arrives_at: Duration,
    /// Breaks ties in the order of sending.
    number: u64,
    /// The client's address, in both directions.
    pub address: A,
    /// The payload.
    pub bytes: Vec<u8>,
}

/// Holds datagrams until their arrival time.
#[derive(Debug)]
pub struct DelayQueue<A = SocketAddr> {
    queue: BinaryHeap<Reverse<QueuedDatagram<A>>>,
    spare: Vec<Vec<u8>>,
    sent: u64,
}

impl<A: Ord> Default for DelayQueue<A> {
    fn default() -> Self {
        Self { queue: BinaryHeap::new(), spare: Vec::new(), sent: 0 }
    }
}

impl<A: Copy + Ord> DelayQueue<A> {
    /// Returns the number of datagrams that have not been delivered.
    pub fn in_flight(&self) -> usize {
        self.queue.len()
    }

    /// Queues a copy of a datagram.
    pub fn send(&mut self, arrives_at: Duration, address: A, datagram: &[u8]) {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(datagram);
        self.sent += 1;
        self.queue.push(Reverse(QueuedDatagram { arrives_at, number: self.sent, address, bytes }));
    }

    /// Calls `receive`, in order, with each datagram that has arrived by `now`.
    pub fn deliver(&mut self, now: Duration, mut receive: impl FnMut(A, &mut [u8])) {
        self.deliver_batches(now, |batch| {
            for queued in batch {
                receive(queued.address, &mut queued.bytes);
            }
        });
    }

    /// Like [`deliver`](Self::deliver), but in batches, as a socket returns them.
    pub fn deliver_batches(&mut self, now: Duration, mut receive: impl FnMut(&mut [QueuedDatagram<A>])) {
        let is_due = |queue: &Self| queue.next_arrival().is_some_and(|at| at <= now);
        while is_due(self) {
            let mut batch = ArrayVec::<_, RECEIVE_BATCH_DATAGRAMS>::new();
            while !batch.is_full()
                && is_due(self)
                && let Some(Reverse(queued)) = self.queue.pop()
            {
                batch.push(queued);
            }
            // With a real socket, the kernel has just written the datagrams, so they are in the CPU cache.
            for queued in &batch {
                prefetch(queued.bytes.as_slice());
            }
            receive(&mut batch);
            self.spare.extend(batch.into_iter().map(|queued| queued.bytes));
        }
    }

    /// Returns the arrival time of the earliest datagram.
    pub fn next_arrival(&self) -> Option<Duration> {
        self.queue.peek().map(|queued| queued.0.arrives_at)
    }
}

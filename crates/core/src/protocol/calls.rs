//! Calls (RPCs), which return a value. The client and the server use the same table of open calls, and every
//! call in it ends exactly once.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use roomcast_wire::limits::MAX_OPEN_CALLS;
use roomcast_wire::{Decode, Malformed, PlayerId, Tick, decode};

use super::message::{Call, CallError, MessageError, Refusal};
use crate::reliability::SendError;

/// Identifies the other end of a call, in one connection generation. A call's number is valid only for that
/// peer and generation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Peer {
    /// `None` means the server on a client, and a backend in a room.
    pub(crate) player: Option<PlayerId>,
    pub(crate) generation: u32,
}

impl Peer {
    pub(crate) const BACKEND: Self = Self { player: None, generation: 0 };
}

/// A received call (RPC) whose arguments have not been decoded.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub(crate) peer: Peer,
    pub(crate) number: u32,
    pub(crate) id: u16,
    pub(crate) body: &'a [u8],
}

impl<'a> Request<'a> {
    /// Returns the [`Call::ID`] of the call's type.
    pub fn id(&self) -> u16 {
        self.id
    }

    /// Decodes the arguments, and returns them with the [`Responder`] for the answer. Returns `Ok(None)` if
    /// the call is not a `C`.
    pub fn read<C: Call + Decode<'a>>(&self) -> Result<Option<IncomingCall<C>>, Malformed> {
        if self.id != C::ID {
            return Ok(None);
        }
        Ok(Some((decode(self.body)?, self.responder())))
    }

    /// Returns the encoded arguments, for a game whose schema is loaded at run time.
    pub fn bytes(&self) -> &'a [u8] {
        self.body
    }

    /// Returns a responder for a result of any type, for a game whose schema is loaded at run time.
    pub fn responder<T>(&self) -> Responder<T> {
        Responder { peer: self.peer, number: self.number, id: self.id, output: PhantomData }
    }
}

/// A call's arguments, and the responder for its answer.
pub(crate) type IncomingCall<C> = (C, Responder<<C as Call>::Output>);

/// A handle with which you answer one call with a `T`, immediately or in a later tick. If you drop it without
/// an answer, the call times out for the caller.
#[derive(Debug)]
#[must_use = "the caller waits for an answer"]
pub struct Responder<T> {
    pub(crate) peer: Peer,
    pub(crate) number: u32,
    /// The id of the call's type. Only a client needs it, to translate the answer.
    pub(crate) id: u16,
    output: PhantomData<fn(T)>,
}

impl<T> Responder<T> {
    /// Returns the connection generation and the call's number, for a game in another language.
    #[doc(hidden)]
    pub fn into_bits(self) -> u64 {
        u64::from(self.peer.generation) << 32 | u64::from(self.number)
    }

    /// The reverse of [`into_bits`](Self::into_bits). A backend's call has no `caller`.
    #[doc(hidden)]
    pub fn from_bits(caller: Option<PlayerId>, bits: u64) -> Self {
        let peer = Peer { player: caller, generation: (bits >> 32) as u32 };
        Self { peer, number: bits as u32, id: 0, output: PhantomData }
    }
}

#[derive(Debug, Default)]
struct Outcome {
    ended: Option<Result<(), CallError>>,
    bytes: Vec<u8>,
    waker: Option<Waker>,
}

/// The outcome of a call, shared with its [`Pending`]. That is the only reader, and it holds the lock only
/// while it decodes.
#[derive(Debug, Default)]
struct SharedOutcome(Mutex<Outcome>);

impl SharedOutcome {
    fn lock(&self) -> MutexGuard<'_, Outcome> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stores the bytes of a result. The caller can read them after the call has ended.
    fn store(&self, bytes: &[u8]) {
        let mut outcome = self.lock();
        outcome.bytes.clear();
        outcome.bytes.extend_from_slice(bytes);
    }

    fn end(&self, result: Result<(), CallError>) {
        let mut outcome = self.lock();
        outcome.ended = Some(result);
        let waker = outcome.waker.take();
        drop(outcome);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// A call (RPC) that is waiting for its result.
///
/// You can await it on any executor and any thread, or poll it with [`try_take`](Self::try_take). It makes
/// progress only while its client or server is being driven.
///
/// A client's call ends only after the state that was sent with the answer has arrived. So you can look up an
/// entity that the answer refers to.
#[derive(Debug)]
pub struct Pending<T> {
    shared: Arc<SharedOutcome>,
    output: PhantomData<fn() -> T>,
}

impl<T: for<'a> Decode<'a>> Pending<T> {
    /// Returns the result if the call has ended. The result is returned only once: earlier and later attempts
    /// return `None`.
    pub fn try_take(&mut self) -> Option<Result<T, CallError>> {
        Self::take(&mut self.shared.lock())
    }

    fn take(outcome: &mut Outcome) -> Option<Result<T, CallError>> {
        let ended = outcome.ended.take()?;
        Some(ended.and_then(|()| decode(&outcome.bytes).map_err(|error| Refusal::from(error).into())))
    }
}

impl<T: for<'a> Decode<'a>> Future for Pending<T> {
    type Output = Result<T, CallError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut outcome = self.shared.lock();
        let result = Self::take(&mut outcome);
        outcome.waker = result.is_none().then(|| context.waker().clone());
        result.map_or(Poll::Pending, Poll::Ready)
    }
}

#[derive(Debug)]
struct OpenCall {
    peer: Peer,
    number: u32,
    /// The id of the call's type.
    id: u16,
    deadline: Duration,
    shared: Arc<SharedOutcome>,
    /// The answer, if it has arrived.
    held: Option<HeldAnswer>,
}

impl OpenCall {
    fn result_or(&self, error: CallError) -> Result<(), CallError> {
        self.held.map_or(Err(error), |held| held.result)
    }
}

/// An answer that waits for the state that it may refer to. If the call times out or is cancelled first, it
/// still ends with this answer.
#[derive(Debug, Clone, Copy)]
struct HeldAnswer {
    result: Result<(), CallError>,
    /// The tick with which the answer was sent.
    tick: Tick,
}

/// The calls that one end has made and that have not ended.
#[derive(Debug, Default)]
pub(crate) struct PendingCalls {
    next_number: u32,
    open: VecDeque<OpenCall>,
    /// The outcomes of ended calls. Each is reused if its caller has dropped the [`Pending`].
    spare: VecDeque<Arc<SharedOutcome>>,
}

impl PendingCalls {
    /// Starts a call. `send` receives the call's number, and returns the peer to which it sent the call.
    pub(crate) fn start<T>(
        &mut self,
        id: u16,
        deadline: Duration,
        send: impl FnOnce(u32) -> Result<Peer, CallError>,
    ) -> Pending<T> {
        let shared = self.allocate_outcome();
        let number = self.next_number;
        let is_full = self.open.len() >= MAX_OPEN_CALLS;
        let sent = if is_full { Err(MessageError::from(SendError::QueueFull).into()) } else { send(number) };
        match sent {
            Ok(peer) => {
                self.next_number = number.wrapping_add(1);
                self.open.push_back(OpenCall {
                    peer,
                    number,
                    id,
                    deadline,
                    shared: Arc::clone(&shared),
                    held: None,
                });
            }
            Err(error) => shared.end(Err(error)),
        }
        Pending { shared, output: PhantomData }
    }

    fn allocate_outcome(&mut self) -> Arc<SharedOutcome> {
        let Some(shared) = self.spare.pop_front() else { return Arc::default() };
        if Arc::strong_count(&shared) > 1 {
            return Arc::default();
        }
        shared.lock().ended = None;
        shared
    }

    /// Returns the id of the type of a call that waits for its answer.
    pub(crate) fn id_of(&self, peer: Peer, number: u32) -> Option<u16> {
        self.find_unanswered(peer, number).map(|index| self.open[index].id)
    }

    /// Ends a call with its answer.
    pub(crate) fn answer(&mut self, peer: Peer, number: u32, refusal: Option<Refusal>, body: &[u8]) {
        if let Some(open) = self.find_unanswered(peer, number).and_then(|index| self.open.remove(index)) {
            open.shared.store(body);
            open.shared.end(refusal.map_or(Ok(()), |refusal| Err(refusal.into())));
            self.spare.push_back(open.shared);
        }
    }

    /// Stores an answer that was sent with the state of `tick`, until [`release`](Self::release) ends the
    /// call.
    pub(crate) fn hold(
        &mut self,
        peer: Peer,
        number: u32,
        refusal: Option<Refusal>,
        body: &[u8],
        tick: Tick,
    ) {
        if let Some(index) = self.find_unanswered(peer, number) {
            let open = &mut self.open[index];
            open.shared.store(body);
            open.held =
                Some(HeldAnswer { result: refusal.map_or(Ok(()), |refusal| Err(refusal.into())), tick });
        }
    }

    /// Ends the calls whose held answers were sent with a tick that the state has reached.
    pub(crate) fn release(&mut self, has_reached: impl Fn(Tick) -> bool) {
        self.end_where(|open| open.held.filter(|held| has_reached(held.tick)).map(|held| held.result));
    }

    /// Returns the index of an open call to `peer` that has no answer yet. An answer that matches no such
    /// call is ignored, because the call may have timed out.
    fn find_unanswered(&self, peer: Peer, number: u32) -> Option<usize> {
        // The numbers increase along the queue, and may wrap around once within it.
        let first = self.open.front().map_or(0, |open| open.number);
        let index = self
            .open
            .binary_search_by_key(&number.wrapping_sub(first), |open| open.number.wrapping_sub(first));
        index.ok().filter(|&index| self.open[index].peer == peer && self.open[index].held.is_none())
    }

    pub(crate) fn next_deadline(&self) -> Option<Duration> {
        self.open.iter().map(|open| open.deadline).min()
    }

    pub(crate) fn expire(&mut self, now: Duration) {
        self.end_where(|open| (open.deadline <= now).then(|| open.result_or(CallError::TimedOut)));
    }

    /// Ends the calls to one peer, or all calls if `peer` is `None`.
    pub(crate) fn cancel(&mut self, peer: Option<Peer>) {
        self.end_where(|open| {
            peer.is_none_or(|peer| peer == open.peer).then(|| open.result_or(CallError::Disconnected))
        });
    }

    /// Ends each call for which `result_of` returns a result.
    fn end_where(&mut self, result_of: impl Fn(&OpenCall) -> Option<Result<(), CallError>>) {
        self.open.retain(|open| {
            let Some(result) = result_of(open) else { return true };
            open.shared.end(result);
            self.spare.push_back(Arc::clone(&open.shared));
            false
        });
    }
}

impl Drop for PendingCalls {
    fn drop(&mut self) {
        self.cancel(None);
    }
}

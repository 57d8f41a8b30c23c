//! The life of a ticket, as the calls of its players see it: it starts, waits, and is matched, cancelled or expires.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::StatusCode;
use roomcast_wire::limits::TICKET_GRACE;
use tokio::time::{Instant, timeout_at};

use super::board::{Board, Change, Millis, Transaction};
use super::parties::party_of;
use super::records::{Assignment, Criteria, State, Ticket, Waiting, ticket_key};
use super::{Matchmaker, Queue};
use crate::host::{SchemaFit, SchemaId};
use crate::ops::failure::Failure;
use crate::ops::random_id;

/// One call to `POST /v1/queue`.
pub(super) struct Call<'a> {
    pub(super) matchmaker: &'a Matchmaker,
    pub(super) queue: &'a Queue,
    pub(super) client: u64,
    pub(super) criteria: Criteria,
}

enum Progress {
    Waiting { ticket: u64, entry: String, time_left: Duration },
    Matched(Assignment),
    Failed(Failure),
}

impl Call<'_> {
    /// Waits for a match. Returns `None` if the caller should repeat the call.
    pub(super) async fn wait(&self, poll_timeout: Duration) -> Result<Option<Assignment>, Failure> {
        let end_of_call = Instant::now() + poll_timeout;
        let mut held = None;
        while Instant::now() < end_of_call {
            self.matchmaker.lobby.check_open()?;
            match self.advance(held).await? {
                Progress::Matched(assignment) => return Ok(Some(assignment)),
                Progress::Failed(failure) => return Err(failure),
                Progress::Waiting { ticket, entry, time_left } => {
                    held = Some(ticket);
                    let until = end_of_call.min(Instant::now() + time_left);
                    if timeout_at(until, self.queue.waiters.wait(entry)).await == Ok(false) {
                        return Err(replaced());
                    }
                }
            }
        }
        Ok(None)
    }

    /// Continues the player's ticket, or starts one. `held` is the ticket for which this call has already waited.
    async fn advance(&self, held: Option<u64>) -> Result<Progress, Failure> {
        let mut transaction = Transaction::new(&self.matchmaker.board);
        loop {
            let current = transaction.get::<Ticket>(ticket_key(self.client)).await?;
            let progress = match (current, held) {
                (Some(ticket), Some(id)) if ticket.id != id => return Err(replaced()),
                // The party has been lost too, and a new ticket would match this player without it.
                (None, Some(_)) => return Err(cancelled("the directory has lost the ticket; queue again")),
                (Some(ticket), Some(_)) => self.resume(&mut transaction, ticket),
                (Some(ticket), None) if self.continues(&ticket).await? => {
                    self.resume(&mut transaction, ticket)
                }
                (current, None) => self.start(&mut transaction, current).await?,
            };
            if transaction.commit().await? {
                return Ok(progress);
            }
        }
    }

    /// Returns whether this call is a repetition of the one that started the ticket.
    async fn continues(&self, ticket: &Ticket) -> Result<bool, Failure> {
        Ok(match &ticket.state {
            _ if ticket.is_closed || ticket.criteria != self.criteria => false,
            State::Matched(assignment) => !self.matchmaker.has_played(self.client, &assignment.room).await?,
            State::Waiting(_) | State::Cancelled | State::Expired => true,
        })
    }

    fn resume(&self, transaction: &mut Transaction<'_>, ticket: Ticket) -> Progress {
        let Transaction { change, now, .. } = transaction;
        let (state, failure) = match &ticket.state {
            State::Matched(assignment) => return Progress::Matched(assignment.clone()),
            State::Waiting(waiting) if waiting.deadline > *now => {
                change.keep(ticket_key(self.client), waiting.lifetime(*now));
                return self.list(change, &ticket, waiting.time_left(*now));
            }
            State::Waiting(_) | State::Expired => {
                self.queue.expired.fetch_add(1, Ordering::Relaxed);
                let message = "no match was found in time; queue again";
                (State::Expired, Failure::new(StatusCode::REQUEST_TIMEOUT, "ticket_expired", message))
            }
            State::Cancelled => {
                (State::Cancelled, cancelled("a member has cancelled, or the party has changed; queue again"))
            }
        };
        end(change, self.client, Ticket { state, is_closed: true, ..ticket });
        Progress::Failed(failure)
    }

    async fn start(
        &self,
        transaction: &mut Transaction<'_>,
        old: Option<Ticket>,
    ) -> Result<Progress, Failure> {
        let Self { matchmaker, queue, client, .. } = *self;
        matchmaker.board.check_space()?;
        let rating = match queue.rules.rating {
            Some(rule) => matchmaker.ratings.of(client, rule).await?,
            None => 0.0,
        };
        let host = matchmaker.host_for(self.criteria.schema).await?;
        let party = party_of(transaction, client).await?;
        let members = party.as_ref().map_or_else(|| vec![client], |party| party.members.clone());
        if members.len() > queue.rules.team_size() {
            let message = format!(
                "this queue takes parties of up to {}; choose another queue",
                queue.rules.team_size()
            );
            return Err(Failure::new(StatusCode::CONFLICT, "party_too_large", message));
        }
        let others = members.iter().filter(|&&member| member != client).copied().map(ticket_key).collect();
        let others = transaction.get_all::<Ticket>(others).await?;
        let Transaction { change, now, .. } = transaction;
        let deadline = *now + queue.rules.timeout.as_millis() as Millis;
        let mut waiting = Waiting { members, host, rating, since: *now, deadline };
        // The members of a party share the age and the host of the first who called.
        let mut others =
            others.iter().flatten().filter_map(|other| Some((&other.criteria, other.waiting()?)));
        if let Some((criteria, first)) = others.find(|(_, other)| other.deadline > *now) {
            self.check_agrees(host, criteria, first.host)?;
            waiting = Waiting { rating, members: waiting.members, ..*first };
        }
        if let Some(party) = party {
            party.write(change);
        }
        if let Some(old) = old {
            change.unlist(&old.criteria.queue, old.entry(client));
        }
        let lifetime = waiting.lifetime(*now);
        let time_left = waiting.time_left(*now);
        let state = State::Waiting(waiting);
        let ticket = Ticket { id: random_id(), criteria: self.criteria.clone(), state, is_closed: false };
        change.put(ticket_key(client), &ticket, lifetime);
        Ok(self.list(change, &ticket, time_left))
    }

    /// Checks this call against that of a member who already waits.
    fn check_agrees(&self, host: SchemaId, other: &Criteria, other_host: SchemaId) -> Result<(), Failure> {
        let message = if (&other.queue, &other.options) != (&self.criteria.queue, &self.criteria.options) {
            "a member of the party waits with another queue or other options; send the same, or cancel first"
        } else if host != other_host && other_host.fit(self.criteria.schema) != SchemaFit::Declared {
            "a member of the party has a version of the game that cannot play with this one; update the older"
        } else {
            return Ok(());
        };
        Err(Failure::new(StatusCode::CONFLICT, "party_mismatch", message))
    }

    fn list(&self, change: &mut Change, ticket: &Ticket, time_left: Duration) -> Progress {
        let entry = ticket.entry(self.client);
        change.list(self.queue.rules.name, entry.clone());
        Progress::Waiting { ticket: ticket.id, entry, time_left }
    }
}

/// Cancels the ticket of the client and its party. The client's next call starts a new ticket in any case.
pub(super) async fn cancel(board: &Board, client: u64) -> Result<(), Failure> {
    let mut transaction = Transaction::new(board);
    loop {
        let members = party_of(&mut transaction, client).await?.map_or(vec![client], |party| party.members);
        cancel_tickets(&mut transaction, &members, client).await?;
        if transaction.commit().await? {
            return Ok(());
        }
    }
}

/// Cancels the tickets that wait. A member who is between two calls learns of it in its next call, unless it is the `cause`.
/// A match that has been made stands, and a call that still waits for it gets it, so the party stays together.
pub(super) async fn cancel_tickets(
    transaction: &mut Transaction<'_>,
    members: &[u64],
    cause: u64,
) -> Result<(), Failure> {
    let tickets = transaction.get_all::<Ticket>(members.iter().copied().map(ticket_key).collect()).await?;
    for (&member, ticket) in members.iter().zip(tickets) {
        let is_closed = member == cause;
        match ticket {
            Some(ticket @ Ticket { state: State::Waiting(_), .. }) => {
                end(&mut transaction.change, member, Ticket { state: State::Cancelled, is_closed, ..ticket });
            }
            Some(ticket) if is_closed => {
                transaction.change.put(ticket_key(member), &Ticket { is_closed, ..ticket }, TICKET_GRACE);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Writes a ticket that no longer waits. Its removal from the list wakes its call.
fn end(change: &mut Change, client: u64, ticket: Ticket) {
    change.unlist(&ticket.criteria.queue, ticket.entry(client));
    change.put(ticket_key(client), &ticket, TICKET_GRACE);
}

fn cancelled(message: &str) -> Failure {
    Failure::new(StatusCode::CONFLICT, "cancelled", message)
}

fn replaced() -> Failure {
    cancelled("a later call of this player has replaced this one; make one call at a time")
}

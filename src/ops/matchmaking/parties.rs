//! Parties. A change of a party cancels the tickets of its members, in the same transaction.

use axum::http::StatusCode;
use roomcast_wire::limits::{MAX_PARTY_SIZE, PARTY_RETENTION};

use super::board::{Board, Change, Transaction};
use super::records::{Party, member_key, party_key};
use super::tickets::cancel_tickets;
use crate::ops::code::Code;
use crate::ops::failure::Failure;

/// Returns the client's party, and makes it last longer.
pub(super) async fn get(board: &Board, client: u64) -> Result<Option<Party>, Failure> {
    let mut transaction = Transaction::new(board);
    loop {
        let Some(party) = party_of(&mut transaction, client).await? else { return Ok(None) };
        party.write(&mut transaction.change);
        if transaction.commit().await? {
            return Ok(Some(party));
        }
    }
}

/// Creates a party. If the client is in one already, it returns that party, so the call can be repeated.
pub(super) async fn create(board: &Board, client: u64) -> Result<Party, Failure> {
    board.check_space()?;
    let mut transaction = Transaction::new(board);
    loop {
        let party = match party_of(&mut transaction, client).await? {
            Some(party) => party,
            None => {
                let code = Code::random().to_string();
                transaction.change.expect(party_key(&code), String::new());
                cancel_tickets(&mut transaction, &[client], client).await?;
                Party { code, members: vec![client] }
            }
        };
        party.write(&mut transaction.change);
        if transaction.commit().await? {
            return Ok(party);
        }
    }
}

/// Moves the client to the party that has this code. Returns `None` if there is no such party.
pub(super) async fn join(board: &Board, client: u64, code: Code) -> Result<Option<Party>, Failure> {
    board.check_space()?;
    let mut transaction = Transaction::new(board);
    loop {
        let Some(mut party) = transaction.get::<Party>(party_key(&code.to_string())).await? else {
            return Ok(None);
        };
        if !party.members.contains(&client) {
            if party.members.len() >= MAX_PARTY_SIZE {
                let message = format!("the party has {MAX_PARTY_SIZE} members; ask one of them to leave");
                return Err(Failure::new(StatusCode::CONFLICT, "party_full", message));
            }
            remove_member(&mut transaction, client).await?;
            party.members.push(client);
            cancel_tickets(&mut transaction, &party.members, client).await?;
        }
        party.write(&mut transaction.change);
        if transaction.commit().await? {
            return Ok(Some(party));
        }
    }
}

pub(super) async fn leave(board: &Board, client: u64) -> Result<(), Failure> {
    let mut transaction = Transaction::new(board);
    loop {
        remove_member(&mut transaction, client).await?;
        if transaction.commit().await? {
            return Ok(());
        }
    }
}

pub(super) async fn party_of(
    transaction: &mut Transaction<'_>,
    client: u64,
) -> Result<Option<Party>, Failure> {
    let Some(code) = transaction.get::<String>(member_key(client)).await? else { return Ok(None) };
    let party = transaction.get::<Party>(party_key(&code)).await?;
    Ok(party.filter(|party| party.members.contains(&client)))
}

async fn remove_member(transaction: &mut Transaction<'_>, client: u64) -> Result<(), Failure> {
    let Some(mut party) = party_of(transaction, client).await? else { return Ok(()) };
    cancel_tickets(transaction, &party.members, client).await?;
    party.members.retain(|&member| member != client);
    transaction.change.delete(member_key(client));
    if party.members.is_empty() {
        transaction.change.delete(party_key(&party.code));
    } else {
        party.write(&mut transaction.change);
    }
    Ok(())
}

impl Party {
    /// Writes the party and its members' references to it, so that they all expire together.
    pub(super) fn write(&self, change: &mut Change) {
        change.put(party_key(&self.code), self, PARTY_RETENTION);
        for &member in &self.members {
            change.put(member_key(member), &self.code, PARTY_RETENTION);
        }
    }
}

//! Relays a client's message to other clients, as the schema says, with the sender's id.

use roomcast_wire::limits::{RELAY_BYTE_RATE, RELAY_OVERHEAD_BYTES, RELAY_RATE, ROOM_RELAY_BYTE_RATE};
use roomcast_wire::table::{RelayDef, RelayTo};
use roomcast_wire::{Channel, Cursor, PlayerId};

use super::{Game, Room, To};
use crate::protocol::{Incoming, Item, Refusal, Rest, ToClient, message_key};
use crate::rate_limiter::RateLimiter;
use crate::stopwatch::Hook;

/// One player's rate limits on relayed messages.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RelayLimiters {
    messages: RateLimiter,
    bytes: RateLimiter,
}

impl Room {
    pub(super) fn relay(
        &mut self,
        game: &mut dyn Game,
        from: PlayerId,
        relay: &RelayDef,
        message: Incoming<'_>,
    ) -> Result<(), Refusal> {
        // No client knows a spectator's id, so a spectator can be neither the sender nor the only recipient.
        self.entity(from)?;
        let now = self.time();
        let bytes = message.body.len();
        let limiters = &mut self.players.get_mut(from).ok_or(Refusal::NotFound)?.authority().relays;
        if bytes > RELAY_BYTE_RATE.burst as usize {
            return Err(Refusal::Exhausted);
        }
        if !(limiters.messages.allows(now, RELAY_RATE, 1)
            && limiters.bytes.allows(now, RELAY_BYTE_RATE, bytes))
        {
            return Err(Refusal::TooFrequent);
        }
        if !(relay.is_valid)(message.body) {
            return Err(Refusal::Malformed);
        }
        let clients = self.human_players() + self.spectators().len();
        let (to, copies) = match relay.to {
            RelayTo::Player => {
                let recipient = PlayerId::read(&mut Cursor::new(message.body))?;
                if self.avatar(recipient).is_none() || self.is_away(recipient) {
                    return Err(Refusal::NotFound);
                }
                (To::Player(recipient), 1)
            }
            RelayTo::Room => (To::Everyone, clients),
            _ => (To::EveryoneBut(from), clients - 1),
        };
        // The game is asked last, and a message that it refuses does not count against the room's limit.
        let mut room_limiter = self.relayed_bytes;
        if !room_limiter.allows(now, ROOM_RELAY_BYTE_RATE, copies * (bytes + RELAY_OVERHEAD_BYTES)) {
            return Err(Refusal::Exhausted);
        }
        self.run_hook(Hook::AllowRelay, |room| game.allow_relay(room, from, message))?;
        self.relayed_bytes = room_limiter;

        // The newest-only channel holds one value for each type, so one sender's message would replace another's.
        let channel = if relay.channel == Channel::Newest { Channel::Ordered } else { relay.channel };
        let head = ToClient::Relayed { from, id: relay.id, body: Rest(message.body) };
        let stored = self.outputs.store_value(channel, head, &()).or(Err(Refusal::Exhausted))?;
        self.queue_message(to, channel, message_key(relay.id), stored);
        Ok(())
    }
}

//! Connects rooms to sessions: applies an event to a room, and then executes the room's outputs.

use std::ops::Range;

use roomcast_wire::limits::TRANSFER_TIMEOUT;
use roomcast_wire::{Channel, PlayerId};

use super::destination::Destination;
use super::{BackendAnswer, HostedRoom, RoomIndex, ServerCore, Session, Stage};
use crate::netcode::{ClientId, RoomName};
use crate::protocol::{Reason, ToClient};
use crate::reliability::{BlockPool, SendError};
use crate::room::{Output, Outputs, RoomEvent};

/// A lost connection that has not been reported to its room yet. The report is deferred, because the server may still
/// be executing that room's outputs.
#[derive(Debug, Clone, Copy)]
pub(super) struct LostConnection {
    pub(super) room: RoomIndex,
    pub(super) player: PlayerId,
    pub(super) reason: Reason,
}

impl ServerCore {
    /// Applies an event to a room, and executes the outputs. It does nothing if there is no such room.
    pub(crate) fn apply(&mut self, room: RoomIndex, event: RoomEvent<'_>) {
        self.apply_for(room, event, None);
    }

    /// Like [`apply`](Self::apply). For a `Join` event, `joining` is the index of the joining session.
    pub(super) fn apply_for(&mut self, room: RoomIndex, event: RoomEvent<'_>, joining: Option<usize>) {
        self.apply_once(room, event, joining);
        self.report_lost_connections();
    }

    fn apply_once(&mut self, room: RoomIndex, event: RoomEvent<'_>, joining: Option<usize>) {
        let Some(hosted) = self.rooms.get_mut(room) else { return };
        match hosted.runner.apply(event) {
            Ok(()) => self.finish_events(room, joining),
            Err(panicked) => {
                if let Some(session) = joining {
                    self.close_session(session, Reason::RoomFailed, "");
                }
                self.fail_room(room, &panicked);
            }
        }
    }

    /// Executes a room's outputs after it has processed events, and closes the room if its game has asked for that.
    #[inline]
    pub(super) fn finish_events(&mut self, room: RoomIndex, joining: Option<usize>) {
        let Some(hosted) = self.rooms.get(room) else { return };
        let wants_to_close = hosted.runner.wants_to_close();
        if !hosted.runner.room.outputs.list.is_empty() {
            self.dispatch(room, joining);
        }
        if wants_to_close {
            self.close_room(room, Reason::RoomClosed);
        }
    }

    #[inline]
    pub(super) fn report_lost_connections(&mut self) {
        while let Some(LostConnection { room, player, reason }) = self.lost_connections.pop_front() {
            self.apply_once(room, RoomEvent::Lost { player, reason }, None);
        }
    }

    pub(super) fn dispatch(&mut self, room: RoomIndex, joining: Option<usize>) {
        let Some(hosted) = self.rooms.get_mut(room) else { return };
        let mut outputs = std::mem::take(&mut hosted.runner.room.outputs);
        for output in &outputs.list {
            self.execute_output(room, output, &outputs, joining);
        }
        outputs.clear();
        if let Some(hosted) = self.rooms.get_mut(room) {
            hosted.runner.room.outputs = outputs;
        }
    }

    fn execute_output(
        &mut self,
        room: RoomIndex,
        output: &Output,
        outputs: &Outputs,
        joining: Option<usize>,
    ) -> Option<()> {
        let text = |range: &Range<usize>| str::from_utf8(&outputs.bytes[range.clone()]).unwrap_or_default();
        match output {
            Output::Send { to, channel, key, message } => {
                let message = &outputs.bytes[message.clone()];
                let hosted = self.rooms.get(room)?;
                match (to, channel) {
                    (Some(player), _) => {
                        self.send(room, hosted.session_of(*player)?, *channel, *key, message)
                    }
                    (None, Channel::Ordered) => self.broadcast(room, message),
                    (None, _) => self.send_to_each(room, *channel, *key, message),
                }
            }
            Output::ReserveGroup { number, group } => self.request_places(room, *number, &group.0, &group.1),
            Output::Post(message) => self.post(message),
            Output::AnswerBackend { number, result } => {
                let result = result.clone().map(|range| outputs.bytes[range].into());
                self.mailboxes.add_backend_answer(BackendAnswer { number: *number, result });
            }
            Output::Admit { player } => self.admit(room, *player, joining?),
            Output::Reject { reason, detail } => self.close_session(joining?, *reason, text(detail)),
            Output::Disconnect { player, reason, detail } => {
                self.record_departure(room, *player);
                let session = self.detach(room, *player)?;
                self.close_session(session, *reason, text(detail));
            }
            Output::Transfer { player, room: next, user_data } => {
                let client_id = self.record_departure(room, *player)?;
                let session = self.detach(room, *player)?;
                self.logins.reuse(client_id);
                let user_data = outputs.bytes[user_data.clone()].try_into().ok()?;
                let login_hash = Some(self.logins.user_data_hash(client_id));
                let to = Destination { room: RoomName::new(text(next)).ok()?, user_data, login_hash };
                self.depart(session, to);
            }
        }
        Some(())
    }

    /// Sends a session that has been [detached](Self::detach) on to a room.
    pub(super) fn depart(&mut self, index: usize, to: Destination) {
        let Some(Session { slot, stage, .. }) = self.sessions.get_mut(index) else { return };
        if slot.link.stop_following(&mut self.blocks) {
            *stage = Stage::Departing { to, deadline: self.now + TRANSFER_TIMEOUT };
        } else {
            self.drop_as_too_slow(index);
        }
    }

    /// Records that a player has left. The client's login then waits for the room's jobs and its next commit.
    fn record_departure(&mut self, room: RoomIndex, player: PlayerId) -> Option<ClientId> {
        let hosted = self.rooms.get_mut(room)?;
        let client_id = hosted.clients.remove(&player)?;
        self.logins.clear_player(client_id, hosted.runner.room.save_barrier());
        let name = hosted.name;
        self.note_roster_change(client_id, name, true);
        Some(client_id)
    }

    fn admit(&mut self, room: RoomIndex, player: PlayerId, index: usize) {
        let Some(hosted) = self.rooms.get_mut(room) else { return };
        let Some(session) = self.sessions.get_mut(index) else { return };
        hosted.add_connected(player, index);
        hosted.clients.insert(player, session.client_id);
        self.logins.set_player(session.client_id, room, player);
        session.stage = Stage::Playing { room, player };
        session.epoch = session.epoch.wrapping_add(1);
        session.marked_tick = None;
        session.is_up_to_date = false;
        session.slot.view.reset();
        session.slot.collections.reset();
        session.slot.link.start_following(&mut self.blocks, &hosted.log);
        let name = hosted.name;
        let client_id = session.client_id;
        let ticks_per_second = self.config.tick_rate;
        let epoch = ToClient::Epoch { epoch: session.epoch, ticks_per_second, room: name.as_str() };
        self.note_roster_change(client_id, name, false);
        let sent = self.with_buffers(|core| match core.sessions.playing(index) {
            Some(session) => session.send_control(&mut core.blocks, &mut core.scratch, epoch),
            None => Ok(()),
        });
        if sent.is_err() {
            self.drop_as_too_slow(index);
        }
    }

    /// Removes a player's session from its room. The messages that the room has sent so far stay queued. The caller
    /// must then close or transfer the session, which stops it from following the room's log.
    pub(super) fn detach(&mut self, room: RoomIndex, player: PlayerId) -> Option<usize> {
        let hosted = self.rooms.get_mut(room)?;
        let index = hosted.remove_connected(player)?;
        self.sessions.get_mut(index)?.slot.link.follow(&mut self.blocks, &hosted.log);
        Some(index)
    }

    fn broadcast(&mut self, room: RoomIndex, message: &[u8]) {
        let appended = self.with_buffers(|core| {
            let Some(hosted) = core.rooms.get_mut(room) else { return Ok(()) };
            if let Some(tick) = core.early.next_mark(hosted, None) {
                core.scratch.clear();
                ToClient::Mark { tick }.write(&mut core.scratch);
                hosted.log.append(&mut core.blocks, &core.scratch)?;
                hosted.marked_tick = Some(tick);
            }
            hosted.has_broadcast = true;
            hosted.log.append(&mut core.blocks, message)
        });
        self.request_early_broadcast(room);
        if let Err(error) = appended
            && let Some(hosted) = self.rooms.get(room)
        {
            tracing::error!(room = ?hosted.name.as_str(), %error, "a room's message cannot be stored, and it is closed");
            self.discard_room(room, Reason::RoomFailed);
        }
    }

    /// Sends a message to each connected player. It iterates by player id and not by index, because any send may
    /// disconnect any player and so change the list.
    fn send_to_each(&mut self, room: RoomIndex, channel: Channel, key: u32, message: &[u8]) {
        let mut last = None;
        while let Some(HostedRoom { connected, .. }) = self.rooms.get(room)
            && let Some(&(player, index)) =
                connected.get(connected.partition_point(|&(player, _)| Some(player) <= last))
        {
            self.send(room, index, channel, key, message);
            last = Some(player);
        }
    }

    fn send(&mut self, room: RoomIndex, index: usize, channel: Channel, key: u32, message: &[u8]) {
        let queue = |core: &mut Self| {
            let Some(hosted) = core.rooms.get(room) else { return Ok(()) };
            let Some(session) = core.sessions.playing(index) else { return Ok(()) };
            if channel != Channel::Ordered {
                // Outside the ordered channel, only the room epoch shows which room a message comes from.
                core.scratch.clear();
                core.scratch.push(session.epoch);
                core.scratch.extend_from_slice(message);
                return session.slot.link.send(&mut core.blocks, channel, key, &core.scratch);
            }
            session.slot.link.follow(&mut core.blocks, &hosted.log);
            if let Some(tick) = core.early.next_mark(hosted, Some(session)) {
                session.send_control(&mut core.blocks, &mut core.scratch, ToClient::Mark { tick })?;
                session.marked_tick = Some(tick);
            }
            session.slot.link.send(&mut core.blocks, channel, key, message)
        };
        // No client is disconnected to free buffers for an unreliable message.
        let sent = if channel == Channel::Unreliable { queue(self) } else { self.with_buffers(queue) };
        match (sent, channel) {
            (Ok(()), _) => self.request_early_send(index, channel),
            (Err(_), Channel::Unreliable | Channel::Newest) => self.counters.messages_dropped += 1,
            (Err(_), Channel::Unordered | Channel::Ordered) => self.drop_as_too_slow(index),
        }
    }
}

impl Session {
    /// Queues one of the server's control messages on the ordered channel.
    pub(super) fn send_control(
        &mut self,
        blocks: &mut BlockPool,
        scratch: &mut Vec<u8>,
        message: ToClient<'_>,
    ) -> Result<(), SendError> {
        scratch.clear();
        message.write(scratch);
        self.slot.link.send(blocks, Channel::Ordered, 0, scratch)
    }
}

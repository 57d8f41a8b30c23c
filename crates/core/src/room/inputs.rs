//! An adaptive jitter buffer for each player's numbered inputs, in a room whose [`Movement`] is `Inputs`.
//!
//! Each input is applied once and in order, and the number of applied inputs never exceeds the number of ticks that
//! have passed. A tick that finds a player's buffer empty applies nothing, so the buffer becomes one input deeper. In
//! this way it grows to the depth that the link's jitter needs. Unused depth is reduced by applying two inputs in one
//! tick. Each extra input uses up one *saved tick*, which is an earlier tick that applied no input.

use std::any::type_name_of_val;
use std::collections::VecDeque;
use std::time::Duration;

use arrayvec::ArrayVec;
use glam::Vec3;
use roomcast_wire::limits::{INPUTS_PER_MESSAGE, MAX_BUFFERED_INPUTS, MAX_PREDICTED_BYTES, MAX_SAVED_INPUTS};
use roomcast_wire::{Channel, Cursor, Encode, EntityId, InvalidValue, PlayerId, encode};

use super::{Game, Movement, Output, Room};
use crate::protocol::{Carrier, INPUT_KEY, Incoming, InputEntry, Item, Refusal, Rest, ToClient};
use crate::stopwatch::Hook;
use crate::world::WorldError;

/// How long buffer depth must stay unused before it is reduced.
const REVIEW_PERIOD: Duration = Duration::from_secs(2);

/// A depth above this is too large to come from jitter, so it is reduced without waiting for a review.
const BACKLOG: Duration = Duration::from_millis(250);

/// The unused depth, in inputs, that is kept when there are no saved ticks. A larger surplus means that the client
/// sends too fast, and the surplus is discarded.
const TOLERATED_SURPLUS: usize = 3;

#[derive(Debug)]
struct BufferedInput {
    number: u32,
    id: u16,
    entry: InputEntry,
}

/// One connection's inputs that the game has not applied yet.
#[derive(Debug)]
struct InputBuffer {
    /// The connection generation that the buffer belongs to. A client that resumes restarts its input numbers.
    generation: u32,
    waiting: VecDeque<BufferedInput>,
    received: Option<u32>,
    applied: Option<u32>,
    saved_ticks: usize,
    /// The minimum depth since the last review.
    min_depth: usize,
    /// The depth that the last review found to be unused.
    surplus: usize,
    /// The player's parent, as it was just after this tick's inputs.
    carrier: Option<Carrier>,
    /// The input number, the position and the parent that were last sent to the client.
    last_sent: Option<(u32, Vec3, Option<EntityId>)>,
}

impl InputBuffer {
    fn new(generation: u32) -> Self {
        Self {
            generation,
            waiting: VecDeque::with_capacity(MAX_BUFFERED_INPUTS),
            received: None,
            applied: None,
            saved_ticks: 0,
            min_depth: 0,
            surplus: 0,
            carrier: None,
            last_sent: None,
        }
    }

    fn push(&mut self, input: BufferedInput) {
        if self.received.is_none_or(|received| input.number.wrapping_sub(received).cast_signed() > 0) {
            if self.waiting.len() == MAX_BUFFERED_INPUTS {
                self.waiting.pop_front();
            }
            self.received = Some(input.number);
            self.waiting.push_back(input);
        }
    }

    /// Returns the number of inputs to apply in this tick.
    fn begin_tick(&mut self, is_review: bool, backlog: usize) -> usize {
        let depth = self.waiting.len();
        self.min_depth = self.min_depth.min(depth);
        if is_review {
            // One input is for this tick, and one is kept as a margin.
            self.surplus = std::mem::replace(&mut self.min_depth, usize::MAX).saturating_sub(2);
            if self.saved_ticks == 0 && self.surplus > TOLERATED_SURPLUS {
                self.waiting.drain(..std::mem::take(&mut self.surplus));
            }
        }
        if depth == 0 {
            self.saved_ticks = MAX_SAVED_INPUTS.min(self.saved_ticks + 1);
            self.surplus = 0;
            return 0;
        }
        let catches_up = self.saved_ticks > 0 && depth > 2 && (self.surplus > 0 || depth > backlog);
        if catches_up {
            self.saved_ticks -= 1;
            self.surplus = self.surplus.saturating_sub(1);
        }
        1 + usize::from(catches_up)
    }
}

/// A player's state for client-side prediction and lag compensation.
#[derive(Debug, Default)]
pub(super) struct PredictionState {
    buffer: Option<InputBuffer>,
    predicted: ArrayVec<u8, MAX_PREDICTED_BYTES>,
    /// How far the client's render time was behind the room, in ticks, according to its last message or input that
    /// carried a render time.
    pub(super) lag_ticks: f32,
}

impl Room {
    /// Sets the state that a player's [`Predictor`](crate::Predictor) needs in addition to the position, such as the
    /// velocity. Only that player receives it, together with the number of its last applied input.
    ///
    /// Use fields that have no precision. Otherwise the client predicts from rounded values, which differ from the
    /// room's values. The encoded state can have up to [`MAX_PREDICTED_BYTES`].
    pub fn set_predicted(&mut self, player: PlayerId, state: &impl Encode) -> Result<(), WorldError> {
        self.players.get(player).ok_or(WorldError::NotFound)?;
        let scratch = &mut self.outputs.bytes;
        let start = scratch.len();
        let encoded = encode(state, scratch)
            .and_then(|()| ArrayVec::try_from(&scratch[start..]).or(Err(InvalidValue::PredictedTooLarge)));
        scratch.truncate(start);
        let encoded = encoded.map_err(|error| self.fault("set_predicted", type_name_of_val(state), error))?;
        let prediction = self.players.get_mut(player).ok_or(WorldError::NotFound)?.prediction();
        if encoded != prediction.predicted {
            prediction.predicted = encoded;
            if let Some(buffer) = &mut prediction.buffer {
                buffer.last_sent = None;
            }
        }
        Ok(())
    }

    /// Buffers a batch of inputs. Returns [`Refusal::Malformed`] if an input does not decode, or if the batch holds
    /// more than [`INPUTS_PER_MESSAGE`] inputs.
    pub(super) fn buffer_inputs(
        &mut self,
        from: PlayerId,
        id: u16,
        first: u32,
        entries: &[u8],
    ) -> Result<(), Refusal> {
        let player = self.players.get_mut(from).ok_or(Refusal::NotFound)?;
        if self.movement != Movement::Inputs {
            return Err(Refusal::NotAllowed);
        }
        let generation = player.peer().ok_or(Refusal::NotAllowed)?.generation;
        let buffer = &mut player.prediction().buffer;
        buffer.take_if(|buffer| buffer.generation != generation);
        let buffer = buffer.get_or_insert_with(|| InputBuffer::new(generation));
        let cursor = &mut Cursor::new(entries);
        for offset in 0..INPUTS_PER_MESSAGE as u32 {
            if !cursor.is_empty() {
                buffer.push(BufferedInput {
                    number: first.wrapping_add(offset),
                    id,
                    entry: Item::read(cursor)?,
                });
            }
        }
        if cursor.is_empty() { Ok(()) } else { Err(Refusal::Malformed) }
    }

    /// Returns the buffer of the player at `index` in the roster, if its current connection has sent inputs.
    fn buffer_at(&mut self, index: usize) -> Option<&mut InputBuffer> {
        let player = self.players.at(index);
        let generation = player.peer()?.generation;
        player.prediction.as_mut()?.buffer.as_mut().filter(|buffer| buffer.generation == generation)
    }

    pub(super) fn clear_inputs(&mut self) {
        for index in 0..self.players().len() {
            if let Some(buffer) = self.buffer_at(index) {
                buffer.waiting.clear();
            }
        }
    }

    pub(super) fn apply_inputs(&mut self, game: &mut dyn Game) {
        let is_review = self.ticks.is_multiple_of(self.ticks_in(REVIEW_PERIOD));
        let backlog = (self.ticks_in(BACKLOG) as usize).min(MAX_BUFFERED_INPUTS / 2);
        for index in 0..self.players().len() {
            let player = self.players()[index];
            let count = self.buffer_at(index).map_or(0, |buffer| buffer.begin_tick(is_review, backlog));
            for _ in 0..count {
                let Some(buffer) = self.buffer_at(index) else { break };
                let Some(BufferedInput { number, id, entry }) = buffer.waiting.pop_front() else { break };
                buffer.applied = Some(number);
                if let Some(seen) = entry.seen {
                    self.set_render_time(player, seen);
                }
                let input = Incoming { id, body: &entry.body };
                if let Err(refusal) = self.run_hook(Hook::Input, |room| game.input(room, player, input)) {
                    self.refuse_move(player, refusal);
                }
            }
            if self.world.layout.has_parents {
                self.record_carrier(index);
            }
        }
    }

    fn record_carrier(&mut self, index: usize) {
        let avatar = self.players.at(index).avatar;
        let previous = self.buffer_at(index).and_then(|buffer| buffer.carrier);
        let carrier = self.carrier(avatar, previous);
        if let Some(buffer) = self.buffer_at(index) {
            buffer.carrier = carrier;
        }
    }

    /// Sends each player the result of its inputs, for reconciliation. The input number and the exact position are in
    /// one message. So a number is never paired with the position from another tick, even if a snapshot is lost,
    /// split or withheld.
    pub(super) fn send_input_results(&mut self) {
        for index in 0..self.players().len() {
            let id = self.players.at(index).id;
            let avatar = self.players.at(index).avatar;
            let Some(&mut InputBuffer { applied: Some(number), carrier, .. }) = self.buffer_at(index) else {
                continue;
            };
            let carried =
                if self.world.layout.has_parents { self.carried_position(avatar, id, carrier) } else { None };
            let position =
                carried.map_or(self.world.slots()[avatar.index()].position, |(_, position)| position);
            let result = (number, position, carried.map(|(carrier, _)| carrier.parent));
            if self.buffer_at(index).and_then(|buffer| buffer.last_sent.replace(result)) == Some(result) {
                continue;
            }
            let player = self.players.at(index);
            let to = Some(id);
            let state = Rest(&player.prediction().predicted);
            let answer = match carried {
                Some((carrier, _)) => ToClient::AppliedOnParent { number, position, carrier, state },
                None => ToClient::Applied { number, position, state },
            };
            let message = self.outputs.store_with(|out| answer.write(out));
            self.outputs.list.push(Output::Send { to, channel: Channel::Newest, key: INPUT_KEY, message });
        }
    }
}

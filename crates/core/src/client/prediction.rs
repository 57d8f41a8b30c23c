//! Client-side prediction and reconciliation. The game's step function moves the client's own player
//! immediately, and the room's acknowledgements correct the result.
//!
//! The step function always works in world space. If the player has a parent, the parent is extrapolated and carries
//! the player between the steps, as it does in the room. The parent is drawn in the past, so the result is converted
//! to an offset, and placed on the parent as it is drawn.

use std::collections::VecDeque;
use std::time::Duration;

use glam::Vec3;
use roomcast_wire::limits::{INPUTS_PER_MESSAGE, MAX_UNACKED_INPUTS};
use roomcast_wire::{Decode, EntityId, InvalidValue, decode, encode};

use super::Client;
use crate::protocol::{Carrier, Message, MessageError, Pose};

/// The values that a game's step function changes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Predicted<S = ()> {
    /// The player's position.
    pub position: Vec3,
    /// The state that the room passes to [`set_predicted`](crate::Room::set_predicted).
    pub state: S,
}

/// Client-side prediction and reconciliation for the client's own player.
///
/// A predictor sends inputs of type `I` at the room's tick rate. It gives the position at which to draw the
/// player, without waiting for the room. `S` is the state that the step function needs in addition to the
/// position.
#[derive(Debug)]
pub struct Predictor<I, S = ()> {
    smoothing: Duration,
    snap_distance: f32,
    initial: S,
    /// The room epoch that the following fields belong to.
    epoch: Option<u32>,
    /// The unacked inputs with their numbers, quantised as the room receives them.
    unacked: VecDeque<(u32, I)>,
    /// The prediction after the last input. The player is drawn at the fraction `phase` of `last_step`, which
    /// is the movement that led to this position.
    predicted: Predicted<S>,
    /// The player's parent, as predicted for the last input.
    carrier: Option<Carrier>,
    /// That parent and its drawn pose, if the client can see it. `last_step` and `offset` are then relative to it.
    drawn_parent: Option<(EntityId, Pose)>,
    last_step: Vec3,
    phase: f64,
    /// The drawn position minus the predicted position. It decays exponentially.
    offset: Vec3,
    correction: Vec3,
    /// This frame's input, encoded.
    scratch: Vec<u8>,
    /// The last input that was sent, encoded.
    sent: Vec<u8>,
}

impl<I, S: Default> Default for Predictor<I, S> {
    fn default() -> Self {
        Self::starting_from(S::default(), S::default())
    }
}

impl<I, S> Predictor<I, S> {
    /// Creates a predictor whose state is `initial` in each room, until that room acknowledges an input.
    pub fn new(initial: S) -> Self
    where
        S: Clone,
    {
        Self::starting_from(initial.clone(), initial)
    }

    fn starting_from(initial: S, state: S) -> Self {
        Self {
            smoothing: Duration::from_millis(100),
            snap_distance: 3.0,
            initial,
            epoch: None,
            unacked: VecDeque::with_capacity(MAX_UNACKED_INPUTS),
            predicted: Predicted { position: Vec3::ZERO, state },
            carrier: None,
            drawn_parent: None,
            last_step: Vec3::ZERO,
            phase: 1.0,
            offset: Vec3::ZERO,
            correction: Vec3::ZERO,
            scratch: Vec::new(),
            sent: Vec::new(),
        }
    }

    /// Sets the time in which a correction decays to about a third of its size. The default is 100 ms.
    #[must_use]
    pub fn smoothing(self, smoothing: Duration) -> Self {
        Self { smoothing, ..self }
    }

    /// Sets the distance above which a correction counts as a teleport and is not smoothed. The default is 3
    /// units.
    #[must_use]
    pub fn snap_distance(self, snap_distance: f32) -> Self {
        Self { snap_distance, ..self }
    }

    /// Returns the position at which to draw the player in this frame. Returns `None` until the player has
    /// appeared in its room.
    pub fn position(&self) -> Option<Vec3> {
        let local = self.local_position() - self.last_step * (1.0 - self.phase) as f32 + self.offset;
        self.epoch.map(|_| self.drawn_frame().to_world(local))
    }

    /// Returns the position and state that the room is expected to have after it applies every input so far.
    /// Use this position as the origin when you aim.
    pub fn predicted(&self) -> Option<&Predicted<S>> {
        self.epoch.map(|_| &self.predicted)
    }

    /// Returns how far reconciliation moved the prediction in this frame.
    pub fn correction(&self) -> Vec3 {
        self.correction
    }

    /// Returns the coordinate frame in which the player is drawn.
    fn drawn_frame(&self) -> Pose {
        self.drawn_parent.map_or(Pose::IDENTITY, |(_, pose)| pose)
    }

    /// Converts a predicted position, which goes with `carrier`, to the frame in which the player is drawn.
    fn to_local(&self, position: Vec3, carrier: Option<Carrier>) -> Vec3 {
        carrier
            .filter(|_| self.drawn_parent.is_some())
            .map_or(position, |carrier| carrier.pose.to_local(position))
    }

    fn local_position(&self) -> Vec3 {
        self.to_local(self.predicted.position, self.carrier)
    }
}

impl<I, S> Predictor<I, S>
where
    I: Message + for<'a> Decode<'a>,
    S: Clone + for<'a> Decode<'a>,
{
    /// Runs one frame. Call it after [`Client::begin_frame`].
    ///
    /// Returns the number of ticks for which `input` was sent. That is zero in many frames, so keep a button
    /// press in the input until the result is above zero.
    ///
    /// `step` must change the player in the same way as the room's [`input`](crate::Game::input) hook does in
    /// one tick. Its last argument is the length of a tick in seconds. It runs many times for one input, so
    /// it must have no other side effects.
    pub fn update(
        &mut self,
        client: &mut Client,
        input: &I,
        mut step: impl FnMut(&mut Predicted<S>, &I, f32),
    ) -> Result<usize, MessageError> {
        self.correction = Vec3::ZERO;
        let Some(seconds) = self.sync_with_room(client) else { return Ok(0) };
        let mut step = |predicted: &mut Predicted<S>, carrier: &mut Option<Carrier>, input: &I| {
            if let Some(carrier) = carrier {
                predicted.position = carrier.advance(predicted.position);
            }
            step(predicted, input, seconds);
        };
        let ticks =
            std::mem::take(&mut client.room_view.clock.frame_ticks).min(INPUTS_PER_MESSAGE as f64 / 2.0);
        self.scratch.clear();
        encode(input, &mut self.scratch)?;
        let previous = self.local_position();
        let is_reconciled = self.reconcile(client, &mut step);
        let previous = self.follow_parent(client, previous);
        if is_reconciled || previous != self.local_position() {
            self.smooth_correction(self.local_position() - previous);
        }
        if self.offset != Vec3::ZERO {
            let fade = (-ticks as f32 * seconds / self.smoothing.as_secs_f32().max(1e-6)).exp();
            let offset = self.offset * fade;
            self.offset = if offset.length() > 1e-6 { offset } else { Vec3::ZERO };
        }

        // The current tick's input has already been sent. The rest of that tick is drawn as if it used the
        // new input, so that the player responds in this frame. The difference decays like a correction.
        if self.scratch != self.sent {
            let mut ahead = self.predicted.clone();
            let mut carrier = self.carrier;
            step(&mut ahead, &mut carrier, &self.quantised_input()?);
            let difference = self.to_local(ahead.position, carrier) - self.local_position() - self.last_step;
            if difference.length() <= self.snap_distance {
                self.offset += difference * ticks.min(1.0 - self.phase) as f32;
            }
        }

        let due = (self.phase + ticks) as usize;
        self.phase = (self.phase + ticks).fract();
        for _ in 0..due {
            client.send_input(input)?;
            self.sent.clone_from(&self.scratch);
            let quantised = self.quantised_input()?;
            let from = self.local_position();
            step(&mut self.predicted, &mut self.carrier, &quantised);
            let last_step = self.local_position() - from;
            self.last_step = if last_step.length() <= self.snap_distance { last_step } else { Vec3::ZERO };
            if self.unacked.len() == MAX_UNACKED_INPUTS {
                self.unacked.pop_front();
            }
            self.unacked.push_back((client.room_view.inputs.last, quantised));
        }
        Ok(due)
    }

    /// Resets the prediction when the room epoch changes. Returns the length of a tick in seconds, if there
    /// is a player to predict.
    fn sync_with_room(&mut self, client: &mut Client) -> Option<f32> {
        let epoch = client.room_view.active_epoch().map(|epoch| epoch.number);
        if self.epoch != epoch {
            self.epoch = None;
            let position = client.position(client.player()?)?;
            self.predicted = Predicted { position, state: self.initial.clone() };
            self.unacked.clear();
            client.room_view.clock.frame_ticks = 0.0;
            self.epoch = epoch;
            self.carrier = None;
            self.drawn_parent = None;
            self.last_step = Vec3::ZERO;
            self.phase = 1.0;
            self.offset = Vec3::ZERO;
        }
        client.tick_period().map(|period| period.as_secs_f32())
    }

    /// Returns to the state in the room's newest acknowledgement, and runs the later inputs again. Returns whether
    /// there was a new acknowledgement.
    fn reconcile(
        &mut self,
        client: &mut Client,
        step: &mut impl FnMut(&mut Predicted<S>, &mut Option<Carrier>, &I),
    ) -> bool {
        let Some(newest_ack) = client.room_view.inputs.newest_ack.take() else { return false };
        let is_acked =
            |&mut (number, _): &mut (u32, I)| number.wrapping_sub(newest_ack.number).cast_signed() <= 0;
        while self.unacked.pop_front_if(is_acked).is_some() {}
        // Until the room sets a state, there is none to decode.
        let state = client.decode_from_server(&newest_ack.state).unwrap_or_else(|| self.initial.clone());
        self.predicted = Predicted { position: newest_ack.position, state };
        self.carrier = newest_ack.carrier;
        for (_, input) in &self.unacked {
            step(&mut self.predicted, &mut self.carrier, input);
        }
        true
    }

    /// Moves the drawn frame to where the player's parent is drawn now. Returns `local` in that frame. It changes only
    /// if the player has boarded or left a parent.
    fn follow_parent(&mut self, client: &Client, local: Vec3) -> Vec3 {
        let next =
            self.carrier.and_then(|carrier| Some((carrier.parent, client.drawn_pose(carrier.parent)?)));
        let previous = std::mem::replace(&mut self.drawn_parent, next);
        if previous.map(|(parent, _)| parent) == next.map(|(parent, _)| parent) {
            return local;
        }
        let from = previous.map_or(Pose::IDENTITY, |(_, pose)| pose);
        let to = self.drawn_frame();
        let turn = to.rotation.inverse() * from.rotation;
        self.last_step = turn * self.last_step;
        self.offset = turn * self.offset;
        to.to_local(from.to_world(local))
    }

    fn smooth_correction(&mut self, correction: Vec3) {
        self.correction = self.drawn_frame().rotation * correction;
        let offset = self.offset - correction;
        self.offset = if offset.length() <= self.snap_distance { offset } else { Vec3::ZERO };
    }

    /// Returns this frame's input, quantised as the room would receive it.
    fn quantised_input(&self) -> Result<I, InvalidValue> {
        decode(&self.scratch).or(Err(InvalidValue::OutOfRange))
    }
}

//! What a skilled team would send over a library that only carries messages: the moves of a tick, as an id
//! and three floats each, batched into messages that fill a datagram. They are built once and broadcast.

use roomcast::Vec3;

use crate::trial::Setup;
use crate::workload::Workload;

pub const MOVE_BYTES: usize = 16;

/// Each message opens with its tick, which the bots move by.
const TICK_BYTES: usize = 4;

/// The server's side.
pub struct Batcher {
    moves: Vec<u8>,
    /// Otherwise even a tick with no moves is told, or the bots would never start.
    is_idle: bool,
    payload_bytes: Option<usize>,
}

impl Batcher {
    pub fn new(setup: &Setup) -> Self {
        Self {
            moves: Vec::new(),
            is_idle: setup.workload == Workload::Idle,
            payload_bytes: setup.payload_bytes,
        }
    }

    pub fn take_move(&mut self, message: &[u8]) {
        if message.len() == MOVE_BYTES {
            self.moves.extend_from_slice(message);
        }
    }

    /// Hands over this tick's messages, each of at most `max_bytes`.
    pub fn finish(&mut self, tick: u32, max_bytes: usize, mut send: impl FnMut(Vec<u8>)) {
        let room = (max_bytes - TICK_BYTES) / MOVE_BYTES * MOVE_BYTES;
        if let Some(bytes) = self.payload_bytes {
            self.moves.resize(bytes - TICK_BYTES * bytes.div_ceil(room), 0);
        }
        if self.moves.is_empty() && !self.is_idle {
            send(tick.to_le_bytes().into());
        }
        self.moves.chunks(room).for_each(|moves| send([&tick.to_le_bytes(), moves].concat()));
        self.moves.clear();
    }
}

/// A bot's side.
pub struct View {
    pub id: u32,
    pub tick: Option<u32>,
    positions: Vec<Vec3>,
    payload_bytes: Option<usize>,
    first_tick: Option<u32>,
    moves: u64,
    bytes: u64,
}

impl View {
    pub fn new(setup: &Setup, id: usize) -> Self {
        let (positions, payload_bytes) = (vec![Vec3::ZERO; setup.players], setup.payload_bytes);
        Self { id: id as u32, tick: None, positions, payload_bytes, first_tick: None, moves: 0, bytes: 0 }
    }

    pub fn encode_move(&self, Vec3 { x, y, z }: Vec3) -> Vec<u8> {
        [self.id.to_le_bytes(), x.to_le_bytes(), y.to_le_bytes(), z.to_le_bytes()].concat()
    }

    /// `bytes` is what the message counts for against a payload of a set size.
    pub fn take(&mut self, message: &[u8], bytes: usize) {
        let Some((tick, moves)) = message.split_first_chunk() else { return };
        self.tick = self.tick.max(Some(u32::from_le_bytes(*tick)));
        self.first_tick = self.first_tick.or(self.tick);
        self.bytes += bytes as u64;
        for &[id, x, y, z] in moves.as_chunks::<4>().0.as_chunks().0 {
            if let Some(position) = self.positions.get_mut(u32::from_le_bytes(id) as usize) {
                *position = [x, y, z].map(f32::from_le_bytes).into();
                self.moves += 1;
            }
        }
    }

    pub fn position_of(&self, id: u32) -> Option<Vec3> {
        self.positions.get(id as usize).copied()
    }

    pub fn share_received(&self, moves: u64) -> f64 {
        match (self.payload_bytes, self.first_tick.zip(self.tick)) {
            (Some(bytes), Some((first, last))) => {
                self.bytes as f64 / (bytes as f64 * f64::from(last - first + 1))
            }
            (Some(_), None) => 0.0,
            (None, _) => share(self.moves, moves),
        }
    }
}

pub fn share(received: u64, sent: u64) -> f64 {
    if sent == 0 { 1.0 } else { received as f64 / sent as f64 }
}

/// The methods of a [`Bot`](super::Bot) that only ask its `view`.
macro_rules! ask_the_view {
    () => {
        fn id(&self) -> u32 {
            self.view.id
        }

        fn position_of(&self, id: u32) -> Option<Vec3> {
            self.view.position_of(id)
        }

        fn share_received(&self, moves: u64) -> f64 {
            self.view.share_received(moves)
        }
    };
}

pub(super) use ask_the_view;

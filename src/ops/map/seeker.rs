//! Moves a replay to the ticks that pages ask for. It runs on the thread that owns the replay.
//!
//! A game's own state cannot be copied, so seeking backwards replays the recording from the start. To make a step back
//! cheap, the frames of the last ticks before each target are kept.

use std::collections::VecDeque;
use std::sync::Arc;

use roomcast_wire::Walls;
use roomcast_wire::limits::MAP_REPLAY_HISTORY;
use serde::Serialize;
use tokio::sync::{mpsc, oneshot, watch};

use super::frame::{Frame, Selection};
use super::inspector::Inspector;
use crate::ops::record::{ReadError, Replay};

pub(super) struct Seek {
    pub(super) tick: u64,
    pub(super) selection: Selection,
    /// A newer seek from the same page makes this one outdated. `answer` is then dropped.
    pub(super) page: String,
    /// It gets `None` if the room has failed to open.
    pub(super) answer: oneshot::Sender<Option<Arc<ReplayFrame>>>,
}

#[derive(Serialize)]
pub(super) struct ReplayFrame {
    #[serde(flatten)]
    frame: Frame,
    first_differing_tick: Option<u64>,
    #[serde(skip)]
    key: (u64, Selection),
    #[serde(skip)]
    walls: Option<Walls>,
}

/// The seeks that wait, oldest first. Each page has at most one.
struct SeekQueue {
    incoming: mpsc::Receiver<Seek>,
    waiting: VecDeque<Seek>,
}

impl SeekQueue {
    /// Waits for a seek. Returns `None` when the HTTP server has stopped.
    fn next(&mut self) -> Option<Seek> {
        self.waiting.pop_front().or_else(|| self.incoming.blocking_recv())
    }

    fn is_outdated(&mut self, seek: &Seek) -> bool {
        while let Ok(newer) = self.incoming.try_recv() {
            self.waiting.retain(|older| older.page != newer.page && !older.answer.is_closed());
            self.waiting.push_back(newer);
        }
        seek.answer.is_closed() || self.waiting.iter().any(|newer| newer.page == seek.page)
    }
}

pub(super) struct Seeker {
    replay: Replay,
    inspector: Inspector,
    /// The oldest frame is first.
    history: VecDeque<Arc<ReplayFrame>>,
    /// The walls of the frame that was last shown.
    pub(super) walls: watch::Sender<Option<Walls>>,
}

impl Seeker {
    pub(super) fn new(mut replay: Replay) -> Self {
        replay.run_to(0);
        let walls = watch::Sender::new(replay.room().and_then(|room| room.walls().cloned()));
        Self { inspector: Inspector::new(&replay.schema()), replay, history: VecDeque::new(), walls }
    }

    /// Answers seeks until their senders are gone. `rewind` opens the recording at its start.
    pub(super) fn run(
        mut self,
        incoming: mpsc::Receiver<Seek>,
        rewind: impl Fn() -> Result<Replay, ReadError>,
    ) -> Result<(), ReadError> {
        let mut queue = SeekQueue { incoming, waiting: VecDeque::new() };
        while let Some(seek) = queue.next() {
            let key = (seek.tick, seek.selection);
            let mut frame = self.history.iter().find(|frame| frame.key == key).cloned();
            if frame.is_none() {
                if seek.tick < self.replay.report().ticks {
                    self.replay = rewind()?;
                }
                if !self.advance(&seek, &mut queue) {
                    continue;
                }
                frame = self.capture(key);
            }
            self.walls.send_replace(frame.as_ref().and_then(|frame| frame.walls.clone()));
            drop(seek.answer.send(frame));
        }
        Ok(())
    }

    /// Runs the replay to the seek's tick. Returns `false` if the seek became outdated on the way.
    fn advance(&mut self, seek: &Seek, queue: &mut SeekQueue) -> bool {
        let start = self.replay.report().ticks;
        for tick in start..seek.tick {
            if queue.is_outdated(seek) {
                return false;
            }
            if self.replay.run_to(tick).ending.is_some() {
                break;
            }
            let key = (tick, seek.selection);
            if seek.tick - tick < MAP_REPLAY_HISTORY as u64
                && self.history.back().is_none_or(|last| last.key != key)
            {
                self.capture(key);
            }
        }
        self.replay.run_to(seek.tick);
        true
    }

    /// Takes a frame of the replay as it is now, and adds it to the history.
    fn capture(&mut self, key: (u64, Selection)) -> Option<Arc<ReplayFrame>> {
        let room = self.replay.room()?;
        let frame = Arc::new(ReplayFrame {
            frame: Frame::of(room, key.1, &self.inspector),
            first_differing_tick: self.replay.report().first_differing_tick,
            key,
            walls: room.walls().cloned(),
        });
        if self.history.len() == MAP_REPLAY_HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(frame.clone());
        Some(frame)
    }
}

//! Ordered messages for a whole room, stored once.
//!
//! A log is a chain of blocks, already packed as they go on the wire, in which each holds the next. The log
//! itself holds only the last, so a block is freed when the slowest link is done with it. A link's work is
//! for each block, never for each message.

use super::SendError;
use super::blocks::{BlockId, BlockPool, Packing, check_size};
use super::frame::Content;
use crate::limits::MAX_MESSAGE_BYTES;

/// A place in a log. Its owner holds the block.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub(super) block: BlockId,
    pub(super) offset: u16,
    /// Bytes of the log before this place.
    pub(super) position: u64,
}

/// The writing end of a log. It must be [closed](Self::close), or its last block is never freed.
#[derive(Debug)]
pub(crate) struct Log {
    end: Place,
}

impl Log {
    pub(crate) fn new(pool: &mut BlockPool) -> Result<Self, SendError> {
        pool.ensure(1)?;
        Ok(Self { end: Place { block: pool.new_block(Content::Bundle, &[]), offset: 0, position: 0 } })
    }

    /// Adds a message for every link that follows this log.
    pub(crate) fn append(&mut self, pool: &mut BlockPool, message: &[u8]) -> Result<(), SendError> {
        check_size(message, MAX_MESSAGE_BYTES)?;
        let end = &mut self.end;
        Packing::new(pool, Some(end.block), message).store(pool, |pool, block| {
            pool.hold(block);
            pool[end.block].next = Some(block);
            pool.release(end.block);
            let offset = pool[block].len;
            *end = Place { block, offset, position: end.position + u64::from(offset) };
        })?;
        end.position += u64::from(pool[end.block].len - end.offset);
        end.offset = pool[end.block].len;
        Ok(())
    }

    /// Links keep what they have yet to send.
    pub(crate) fn close(self, pool: &mut BlockPool) {
        pool.release(self.end.block);
    }

    pub(super) fn end(&self) -> Place {
        self.end
    }
}

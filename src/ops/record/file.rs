//! The recording file format: a preamble, and then blocks with CRC-32 checksums. The blocks' contents form one stream
//! of entries.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use roomcast_core::room::JournalEntry;
use roomcast_core::world::Rules;
use roomcast_wire::Cursor;
use roomcast_wire::limits::{MAX_RECORD_ENTRY_BYTES, RECORD_BLOCK_BYTES};
use serde::Serialize;

/// As in PNG, the first byte and the line ends reveal a file that was copied in text mode.
const MAGIC: &[u8; 10] = b"\x89RCREC\r\n\x1a\n";

/// The versions differ only in the rules that their rooms ran by.
const VERSION: u16 = Rules::CURRENT as u16;

/// The size of a full block, including its length and checksum.
pub(super) const MAX_BLOCK_BYTES: u64 = RECORD_BLOCK_BYTES as u64 + 8;

/// Appends a block to `out`. Block number 0 is preceded by the preamble.
pub fn write_block(out: &mut Vec<u8>, number: u32, contents: &[u8]) {
    if number == 0 {
        out.extend(MAGIC);
        out.extend(VERSION.to_le_bytes());
    }
    let len = contents.len() as u16;
    out.extend([len, !len].map(u16::to_le_bytes).as_flattened());
    out.extend(checksum(number, contents).to_le_bytes());
    out.extend(contents);
}

/// The checksum includes the block's number, so that it also detects a missing or misplaced block.
fn checksum(number: u32, contents: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&number.to_le_bytes());
    crc.update(contents);
    crc.finalize()
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it cannot be read: {0}; name a .rcrec file from the folder that --record was given")]
    Io(#[from] io::Error),
    #[error("it is no recording, or was copied as text; name a .rcrec file as --record wrote it")]
    NotARecording,
    #[error("its format is version {0}, and this program reads 1 to {VERSION}; use the one that wrote it")]
    Version(u16),
    #[error("its first block is cut short or damaged, so there is nothing to replay; look for another copy")]
    NoStart,
    #[error("it is of the game {recorded:?}, and this program has {known}; use the one that wrote it")]
    OtherGame { recorded: String, known: String },
    #[error(
        "the schema of {game:?} has changed since, from {recorded:#018x} to {present:#018x}, and the file does not \
         describe the old one; name the old schema file with --recorded-with, or use the build that wrote it"
    )]
    OtherSchema { game: String, recorded: u64, present: u64 },
    #[error(
        "the schema of {game:?} has changed in a way that would misread it: {changes}; use the build that wrote it"
    )]
    BrokenSchema { game: String, changes: String },
}

/// The reason why a file has no more entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The room closed.
    Whole,
    /// The file is truncated: the room is still open, or the server or the recording stopped early.
    Cut,
    /// A block has a wrong checksum, or contains data that no server writes.
    Damaged,
}

/// Reads the entries of a file of any size in bounded memory.
pub(super) struct Entries {
    pub(super) rules: Rules,
    file: BufReader<File>,
    blocks: u32,
    /// The contents of verified blocks. The bytes from `start` onwards are unread.
    contents: Vec<u8>,
    start: usize,
    /// Set once no more blocks can be read.
    stop: Option<Ending>,
}

impl Entries {
    pub(super) fn open(path: &Path) -> Result<Self, ReadError> {
        let mut file = BufReader::new(File::open(path)?);
        let mut preamble = Vec::new();
        file.by_ref().take(MAGIC.len() as u64 + 2).read_to_end(&mut preamble)?;
        let version =
            preamble.strip_prefix(MAGIC).and_then(|rest| rest.try_into().ok()).map(u16::from_le_bytes);
        let version = version.ok_or(ReadError::NotARecording)?;
        let rules = Rules::from_version(version).ok_or(ReadError::Version(version))?;
        Ok(Self { rules, file, blocks: 0, contents: Vec::new(), start: 0, stop: None })
    }

    pub(super) fn next(&mut self) -> Result<JournalEntry<'_>, Ending> {
        // Buffer at least the size of the largest entry. Then an entry that cannot be parsed is damaged, and not just
        // incomplete.
        if self.stop.is_none() && self.contents.len() - self.start < MAX_RECORD_ENTRY_BYTES {
            self.contents.drain(..std::mem::take(&mut self.start));
            while self.stop.is_none() && self.contents.len() < 2 * MAX_RECORD_ENTRY_BYTES {
                self.stop = self.read_block().err();
            }
        }
        let mut unread = Cursor::new(&self.contents[self.start..]);
        match JournalEntry::read(&mut unread) {
            Ok(JournalEntry::End) => Err(Ending::Whole),
            Ok(entry) => {
                self.start = self.contents.len() - unread.rest().len();
                Ok(entry)
            }
            Err(_) => Err(self.stop.unwrap_or(Ending::Damaged)),
        }
    }

    fn read_block(&mut self) -> Result<(), Ending> {
        let mut read = |buffer: &mut [u8]| {
            self.file.read_exact(buffer).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => Ending::Cut,
                _ => Ending::Damaged,
            })
        };
        let mut head = [0; 8];
        let mut block = [0; RECORD_BLOCK_BYTES];
        read(&mut head)?;
        // The length is stored twice. Otherwise a damaged length could look like a truncated file.
        let [low, high, not_low, not_high, crc @ ..] = head;
        let len = u16::from_le_bytes([low, high]);
        if len != !u16::from_le_bytes([not_low, not_high]) {
            return Err(Ending::Damaged);
        }
        let block = block.get_mut(..len.into()).ok_or(Ending::Damaged)?;
        read(block)?;
        if checksum(self.blocks, block) != u32::from_le_bytes(crc) {
            return Err(Ending::Damaged);
        }
        self.blocks = self.blocks.wrapping_add(1);
        self.contents.extend_from_slice(block);
        Ok(())
    }
}

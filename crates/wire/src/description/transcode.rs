//! Rewrites an encoded value from one version of a schema to another. It walks both descriptions together, and copies bits
//! without interpreting them. The decoder that reads the result still checks every range.

use std::cell::Cell;

use super::{Description, Member, Shape};
use crate::limits::{MAX_MESSAGE_BYTES, MAX_TRANSCODING_STEPS};
use crate::{EntityId, InvalidValue, Malformed, PlayerId, Reader, Writer};

/// The reason why a value has no form in the other schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TranscodeError {
    /// The bytes are not a value of the type, or the result would be larger than any message.
    Malformed,
    /// The value holds an enum value that the other schema lacks, and that has no fallback.
    Unknown,
}

impl From<Malformed> for TranscodeError {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl From<InvalidValue> for TranscodeError {
    fn from(_: InvalidValue) -> Self {
        Self::Malformed
    }
}

/// Translates values between two schemas, one of which is a growth of the other.
#[derive(Debug, Clone, Copy)]
pub struct Transcoder<'a> {
    /// The schema in which the values are encoded.
    pub from: &'a Description,
    /// The schema in which they are wanted.
    pub to: &'a Description,
}

type Outcome = Result<(), TranscodeError>;

/// Limits the work for one value. Its size alone does not, because a field can have no bits.
struct Budget {
    /// The length of the output before the value.
    start: usize,
    steps: Cell<usize>,
}

impl Budget {
    fn step(&self) -> Result<(), Malformed> {
        self.steps.update(|steps| steps + 1);
        if self.steps.get() > MAX_TRANSCODING_STEPS { Err(Malformed) } else { Ok(()) }
    }
}

impl Transcoder<'_> {
    /// Returns the transcoder for the other direction.
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from }
    }

    /// Like [`transcode`](Self::transcode), but it returns the value in a new vector.
    pub fn transcode_to_vec(self, shapes: (&Shape, &Shape), bytes: &[u8]) -> Result<Vec<u8>, TranscodeError> {
        let mut out = Vec::new();
        self.transcode(shapes, bytes, &mut out).map(|()| out)
    }

    /// Appends the value in `bytes` to `out`. `shapes` are its shapes in the two schemas. If it fails, `out` is unchanged.
    pub fn transcode(self, shapes: (&Shape, &Shape), bytes: &[u8], out: &mut Vec<u8>) -> Outcome {
        let start = out.len();
        let mut reader = Reader::new(bytes);
        let mut writer = Writer::new(out);
        let copied = self.value(shapes, &mut reader, &mut writer, &Budget { start, steps: Cell::new(0) });
        writer.align();
        let outcome =
            copied.and(if reader.bits_left() < 8 { Ok(()) } else { Err(TranscodeError::Malformed) });
        if outcome.is_err() {
            out.truncate(start);
        }
        outcome
    }

    fn value(
        self,
        shapes: (&Shape, &Shape),
        reader: &mut Reader<'_>,
        writer: &mut Writer<'_>,
        budget: &Budget,
    ) -> Outcome {
        budget.step()?;
        if writer.bits_written() / 8 > budget.start + MAX_MESSAGE_BYTES {
            return Err(TranscodeError::Malformed);
        }
        match shapes {
            (Shape::Fixed { widths, .. }, _) => {
                for &width in widths {
                    writer.bits_u64(reader.bits_u64(width.into())?, width.into());
                }
            }
            (Shape::Bytes { .. }, _) => writer.bytes(reader.read()?, u32::MAX)?,
            (Shape::Player, _) => writer.write(&reader.read::<PlayerId>()?)?,
            (Shape::Entity, _) => writer.write(&reader.read::<EntityId>()?)?,
            (&Shape::Enum(from), &Shape::Enum(to)) => {
                let number = self.read_enum((from, to), reader)?.ok_or(TranscodeError::Unknown)?;
                self.write_enum(to, number, writer)?;
            }
            (&Shape::Record(from), &Shape::Record(to)) => {
                self.record((&self.from.records[from], &self.to.records[to]), reader, writer, budget)?
            }
            (Shape::Optional(from), Shape::Optional(to)) => match (reader.read()?, &**from, &**to) {
                (false, ..) => writer.write(&false)?,
                (true, &Shape::Enum(from), &Shape::Enum(to)) => {
                    let number = self.read_enum((from, to), reader)?;
                    writer.optional(number, |writer, number| self.write_enum(to, number, writer))?;
                }
                (true, from, to) => {
                    writer.write(&true)?;
                    self.value((from, to), reader, writer, budget)?;
                }
            },
            (Shape::List(from, max), Shape::List(to, _)) => {
                let count = reader.count(*max)?;
                writer.count(count, *max)?;
                for _ in 0..count {
                    let unread = reader.bits_left();
                    let written = writer.bits_written();
                    self.value((from, to), reader, writer, budget)?;
                    if reader.bits_left() == unread {
                        reader.read::<bool>()?;
                    }
                    if writer.bits_written() == written {
                        writer.write(&false)?;
                    }
                }
            }
            _ => return Err(TranscodeError::Malformed),
        }
        Ok(())
    }

    /// The fields of the shorter record are in the longer one too, in the same order.
    fn record(
        self,
        (from, to): (&[Member], &[Member]),
        reader: &mut Reader<'_>,
        writer: &mut Writer<'_>,
        budget: &Budget,
    ) -> Outcome {
        let is_shrinking = from.len() > to.len();
        let (longer, shorter) = if is_shrinking { (from, to) } else { (to, from) };
        let mut shorter = shorter.iter().peekable();
        for member in longer {
            match (shorter.next_if(|other| other.name == member.name), is_shrinking) {
                (Some(to), true) => self.value((&member.shape, &to.shape), reader, writer, budget)?,
                (Some(from), false) => self.value((&from.shape, &member.shape), reader, writer, budget)?,
                (None, true) => self.from.skip(&member.shape, reader, budget)?,
                (None, false) => self.write_default(member, writer, budget)?,
            }
        }
        Ok(())
    }

    fn write_default(self, member: &Member, writer: &mut Writer<'_>, budget: &Budget) -> Outcome {
        budget.step()?;
        if let Shape::Record(index) = member.shape {
            return self.to.records[index]
                .iter()
                .try_for_each(|inner| self.write_default(inner, writer, budget));
        }
        let copier = Self { from: self.to, to: self.to };
        copier.value((&member.shape, &member.shape), &mut Reader::new(&member.default), writer, budget)
    }

    /// Reads an enum's value, and returns the number that stands for it in the other schema.
    fn read_enum(
        self,
        (from, to): (usize, usize),
        reader: &mut Reader<'_>,
    ) -> Result<Option<i32>, Malformed> {
        let from = &self.from.enums[from];
        let (min, max) = from.range();
        let value = from.find(reader.int(min, max)? as i32).ok_or(Malformed)?;
        Ok(from.resolve(value.number, &self.to.enums[to]))
    }

    fn write_enum(self, index: usize, number: i32, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        let (min, max) = self.to.enums[index].range();
        writer.int(number.into(), min, max)
    }
}

impl Description {
    fn skip(&self, shape: &Shape, reader: &mut Reader<'_>, budget: &Budget) -> Result<(), Malformed> {
        budget.step()?;
        match shape {
            Shape::Fixed { widths, .. } => {
                widths.iter().try_for_each(|&width| reader.bits_u64(width.into()).map(drop))
            }
            Shape::Bytes { .. } => reader.read::<&[u8]>().map(drop),
            Shape::Player => reader.read::<PlayerId>().map(drop),
            Shape::Entity => reader.read::<EntityId>().map(drop),
            Shape::Enum(index) => {
                let (min, max) = self.enums[*index].range();
                reader.int(min, max).map(drop)
            }
            Shape::Record(index) => {
                self.records[*index].iter().try_for_each(|it| self.skip(&it.shape, reader, budget))
            }
            Shape::Optional(value) => reader.optional(|reader| self.skip(value, reader, budget)).map(drop),
            Shape::List(item, max) => {
                reader.borrowing_list(*max, |reader| self.skip(item, reader, budget)).map(drop)
            }
            Shape::Map(..) => Err(Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_records_with_many_empty_fields_runs_out_of_steps() {
        let shape = Shape::Fixed { label: String::new(), widths: vec![0] };
        let empty = Member { name: String::new(), shape, default: Vec::new() };
        let schema = Description { records: vec![vec![empty; 4096]], ..Description::default() };
        let list = Shape::List(Shape::Record(0).into(), u32::MAX);
        let transcode = |items: usize| {
            let mut bytes = Vec::new();
            let mut writer = Writer::new(&mut bytes);
            writer.count(items, u32::MAX).unwrap();
            writer.align();
            bytes.resize(bytes.len() + items / 8, 0);
            Transcoder { from: &schema, to: &schema }.transcode((&list, &list), &bytes, &mut Vec::new())
        };
        assert_eq!([800, 80_000].map(transcode), [Ok(()), Err(TranscodeError::Malformed)]);
    }
}

//! The encoding of a [`Description`]. Reading checks every index and every size, so no later step can panic or take long.

use std::collections::HashSet;

use super::{
    CallShape, Description, Direction, EnumShape, EnumValue, FieldShape, KindShape, Member, MessageShape,
    NamedStruct, Shape,
};
use crate::limits::{
    MAX_COMPONENTS, MAX_DESCRIPTION_BYTES, MAX_KINDS, MAX_SCHEMA_DECLARATIONS, MAX_SCHEMA_DEPTH,
    MAX_SCHEMA_VALUES,
};
use crate::{Audience, Channel, Encode, InvalidValue, Malformed, Reader, Writer, decode_with};

const ANY: u32 = MAX_DESCRIPTION_BYTES as u32;

/// Each level of a schema is at most an optional list of optional records.
const MAX_SHAPE_DEPTH: usize = 4 * (MAX_SCHEMA_DEPTH + 2);

const DIRECTIONS: [Direction; 3] = [Direction::Server, Direction::Client, Direction::Either];
const AUDIENCES: [Audience; 3] = [Audience::Everyone, Audience::Team, Audience::Owner];

fn write_choice<T: PartialEq>(writer: &mut Writer<'_>, choices: &[T], chosen: T) -> Result<(), InvalidValue> {
    writer.count(choices.iter().position(|choice| *choice == chosen).unwrap_or(0), ANY)
}

fn read_choice<T: Copy>(reader: &mut Reader<'_>, choices: &[T]) -> Result<T, Malformed> {
    Ok(choices[read_index(reader, choices.len())?])
}

fn read_index(reader: &mut Reader<'_>, len: usize) -> Result<usize, Malformed> {
    Some(reader.count(ANY)?).filter(|&index| index < len).ok_or(Malformed)
}

fn read_text(reader: &mut Reader<'_>) -> Result<String, Malformed> {
    reader.text(ANY).map(String::from)
}

fn require(is_valid: bool) -> Result<(), Malformed> {
    is_valid.then_some(()).ok_or(Malformed)
}

/// Two versions are matched by name, so a second item with the same name would never be compared.
fn require_distinct<T>(items: &[T], name: fn(&T) -> &str) -> Result<(), Malformed> {
    require(items.iter().map(name).collect::<HashSet<_>>().len() == items.len())
}

impl Encode for Shape {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        match self {
            Self::Fixed { label, widths } => {
                writer.write(&0u8).and(writer.text(label, ANY)).and(writer.bytes(widths, ANY))
            }
            Self::Bytes { label } => writer.write(&1u8).and(writer.text(label, ANY)),
            Self::Player => writer.write(&2u8),
            Self::Entity => writer.write(&3u8),
            Self::Enum(index) => writer.write(&4u8).and(writer.count(*index, ANY)),
            Self::Record(index) => writer.write(&5u8).and(writer.count(*index, ANY)),
            Self::Optional(value) => writer.write(&6u8).and(value.encode(writer)),
            Self::List(item, max) => writer.write(&7u8).and(item.encode(writer)).and(writer.write(max)),
            Self::Map(key, value, max) => {
                writer.write(&8u8).and(key.encode(writer)).and(value.encode(writer)).and(writer.write(max))
            }
        }
    }
}

impl Encode for Description {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        writer.list(&self.enums, ANY, |writer, declared| {
            writer.list(&declared.values, ANY, |writer, EnumValue { name, number, fallback }| {
                // A value without a fallback repeats its own number.
                writer
                    .text(name, ANY)
                    .and(writer.write(number))
                    .and(writer.write(&fallback.unwrap_or(*number)))
            })
        })?;
        writer.list(&self.records, ANY, |writer, members| {
            writer.list(members, ANY, |writer, Member { name, shape, default }| {
                writer.text(name, ANY).and(writer.write(shape)).and(writer.bytes(default, ANY))
            })
        })?;
        writer.list(&self.structs, ANY, |writer, NamedStruct { name, record }| {
            writer.text(name, ANY).and(writer.count(*record, ANY))
        })?;
        writer.list(&self.messages, ANY, |writer, MessageShape { name, to, channel, record }| {
            writer.text(name, ANY)?;
            write_choice(writer, &DIRECTIONS, *to)?;
            write_choice(writer, &Channel::BY_CODE, *channel)?;
            writer.count(*record, ANY)
        })?;
        writer.list(&self.calls, ANY, |writer, CallShape { name, to, arguments, result }| {
            writer.text(name, ANY)?;
            write_choice(writer, &DIRECTIONS, *to)?;
            writer.count(*arguments, ANY).and(writer.count(*result, ANY))
        })?;
        writer.list(&self.kinds, ANY, |writer, KindShape { name, fields }| {
            writer.text(name, ANY)?;
            writer.list(fields, ANY, |writer, FieldShape { name, audience, shape, initial }| {
                writer.text(name, ANY)?;
                write_choice(writer, &AUDIENCES, *audience)?;
                writer.write(shape)?;
                writer.list(initial, ANY, |writer, &component| writer.count(component as usize, u32::MAX))
            })
        })
    }
}

/// The number of values in a shape with its records written out, and its depth.
#[derive(Debug, Clone, Copy)]
struct Extent {
    values: usize,
    depth: usize,
}

/// A description that is being read.
#[derive(Default)]
struct Parser {
    description: Description,
    /// The extent of each record that has been read.
    extents: Vec<Extent>,
}

impl Description {
    /// Reads a description that may come from an untrusted peer or file.
    pub fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        require(bytes.len() <= MAX_DESCRIPTION_BYTES)?;
        decode_with(bytes, |reader| Parser::default().read(reader))
    }
}

impl Parser {
    fn read(mut self, reader: &mut Reader<'_>) -> Result<Description, Malformed> {
        self.description.enums = reader.vec(ANY, read_enum)?;
        for _ in 0..reader.count(ANY)? {
            self.read_record(reader)?;
        }
        let declarations = MAX_SCHEMA_DECLARATIONS as u32;
        let record = |reader: &mut Reader<'_>| read_index(reader, self.extents.len());
        let structs = reader.vec(declarations, |reader| {
            Ok(NamedStruct { name: read_text(reader)?, record: record(reader)? })
        })?;
        let messages = reader.vec(declarations, |reader| {
            Ok(MessageShape {
                name: read_text(reader)?,
                to: read_choice(reader, &DIRECTIONS)?,
                channel: read_choice(reader, &Channel::BY_CODE)?,
                record: record(reader)?,
            })
        })?;
        let calls = reader.vec(declarations, |reader| {
            Ok(CallShape {
                name: read_text(reader)?,
                to: read_choice(reader, &DIRECTIONS)?,
                arguments: record(reader)?,
                result: record(reader)?,
            })
        })?;
        let kinds = reader.vec(MAX_KINDS as u32, |reader| self.read_kind(reader))?;
        require(!kinds.is_empty())?;
        require_distinct(&structs, |it| &it.name)?;
        require_distinct(&messages, |it| &it.name)?;
        require_distinct(&calls, |it| &it.name)?;
        require_distinct(&kinds, |it| &it.name)?;
        Ok(Description { structs, messages, calls, kinds, ..self.description })
    }

    fn read_record(&mut self, reader: &mut Reader<'_>) -> Result<(), Malformed> {
        let mut total = Extent { values: 0, depth: 0 };
        let mut members = Vec::new();
        for _ in 0..reader.count(ANY)? {
            let name = read_text(reader)?;
            let (shape, Extent { values, depth }) = self.read_shape(reader, 0)?;
            require(!matches!(shape, Shape::Map(..)))?;
            total = Extent { values: total.values + values, depth: total.depth.max(depth) };
            members.push(Member { name, shape, default: reader.bytes(ANY)?.into() });
        }
        require(total.values <= MAX_SCHEMA_VALUES && total.depth <= MAX_SHAPE_DEPTH)?;
        require_distinct(&members, |it| &it.name)?;
        self.description.records.push(members);
        self.extents.push(Extent { values: total.values.max(1), depth: total.depth + 1 });
        Ok(())
    }

    /// Reads a shape that is inside `nesting` other shapes.
    fn read_shape(&self, reader: &mut Reader<'_>, nesting: usize) -> Result<(Shape, Extent), Malformed> {
        require(nesting <= MAX_SHAPE_DEPTH)?;
        let inner = |reader: &mut Reader<'_>| {
            let (shape, extent) = self.read_shape(reader, nesting + 1)?;
            Ok((Box::new(shape), Extent { depth: extent.depth + 1, ..extent }))
        };
        let leaf = |shape| (shape, Extent { values: 1, depth: 0 });
        Ok(match reader.read::<u8>()? {
            0 => {
                let label = read_text(reader)?;
                let widths = reader.bytes(MAX_COMPONENTS as u32)?;
                require(!widths.is_empty() && widths.iter().all(|&width| width <= 32))?;
                leaf(Shape::Fixed { label, widths: widths.into() })
            }
            1 => leaf(Shape::Bytes { label: read_text(reader)? }),
            2 => leaf(Shape::Player),
            3 => leaf(Shape::Entity),
            4 => leaf(Shape::Enum(read_index(reader, self.description.enums.len())?)),
            5 => {
                let index = read_index(reader, self.extents.len())?;
                (Shape::Record(index), self.extents[index])
            }
            6 => inner(reader).map(|(value, extent)| (Shape::Optional(value), extent))?,
            7 => {
                let (item, extent) = inner(reader)?;
                (Shape::List(item, reader.read()?), extent)
            }
            8 if nesting == 0 => {
                let (key, _) = inner(reader)?;
                let (value, extent) = inner(reader)?;
                (Shape::Map(key, value, reader.read()?), extent)
            }
            _ => return Err(Malformed),
        })
    }

    fn read_kind(&self, reader: &mut Reader<'_>) -> Result<KindShape, Malformed> {
        let name = read_text(reader)?;
        let fields = reader.vec(MAX_COMPONENTS as u32, |reader| {
            let field = FieldShape {
                name: read_text(reader)?,
                audience: read_choice(reader, &AUDIENCES)?,
                shape: self.read_shape(reader, 0)?.0,
                initial: reader.vec(MAX_COMPONENTS as u32, |reader| Ok(reader.count(u32::MAX)? as u32))?,
            };
            require(matches!(
                field.shape,
                Shape::Fixed { .. } | Shape::Enum(_) | Shape::List(..) | Shape::Map(..)
            ))?;
            require(field.initial.len() == self.description.widths(&field).len())?;
            Ok(field)
        })?;
        let has_position = fields
            .first()
            .is_some_and(|first| first.audience == Audience::Everyone && first.initial.len() >= 3);
        require(
            has_position && fields.iter().map(|field| field.initial.len()).sum::<usize>() <= MAX_COMPONENTS,
        )?;
        require_distinct(&fields, |it| &it.name)?;
        Ok(KindShape { name, fields })
    }
}

fn read_enum(reader: &mut Reader<'_>) -> Result<EnumShape, Malformed> {
    let values = reader.vec(MAX_SCHEMA_VALUES as u32, |reader| {
        let name = read_text(reader)?;
        let number = reader.read()?;
        Ok(EnumValue { name, number, fallback: Some(reader.read()?).filter(|&fallback| fallback != number) })
    })?;
    require(!values.is_empty() && values.is_sorted_by(|a, b| a.number < b.number))?;
    Ok(EnumShape { values })
}

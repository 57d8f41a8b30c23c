//! Makes a random schema in which every declaration has the version that added it. It also encodes random values directly
//! for any pair of versions, which is the reference for what the translation must give.

use std::fmt::Write;

use roomcast::codec::{Encode, Writer, encode};
use roomcast::{InvalidValue, PlayerId, Rng};

pub const VERSIONS: u32 = 4;

#[derive(Debug, Clone)]
pub enum Type {
    Bool,
    Ranged(i64, i64),
    Long,
    Text,
    Enum(usize),
    OptionalPlayer,
    Optional(Box<Type>),
    Struct(usize),
    List(Box<Type>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Int(i64),
    Text(String),
    /// The fields of a struct in the newest version, the items of a list, or what an optional field holds.
    Many(Vec<Value>),
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub since: u32,
    pub ty: Type,
    /// It is `None` for a type whose default is empty, or is made of the defaults of its fields.
    pub default: Option<Value>,
    pub audience: &'static str,
}

#[derive(Debug)]
pub struct Declaration {
    pub name: String,
    pub since: u32,
    pub fields: Vec<Field>,
}

#[derive(Debug)]
struct EnumValue {
    number: i64,
    since: u32,
    fallback: Option<usize>,
}

#[derive(Debug, Default)]
pub struct RandomSchema {
    enums: Vec<Vec<EnumValue>>,
    structs: Vec<Declaration>,
    pub packets: Vec<Declaration>,
    pub kinds: Vec<Declaration>,
}

fn since(rng: &mut Rng) -> u32 {
    rng.below(VERSIONS as usize + 2).saturating_sub(1).max(1) as u32
}

impl RandomSchema {
    pub fn new(rng: &mut Rng) -> Self {
        let mut schema = Self::default();
        for _ in 0..2 {
            let mut values = vec![EnumValue { number: 0, since: 1, fallback: None }];
            for index in 1..6 {
                let number = (10 * index as i64 + rng.below(10) as i64) * [1, -1][rng.below(2)];
                let since = since(rng);
                let fallback =
                    Some(rng.below(2 * index)).filter(|&to| to < index && values[to].since <= since);
                values.push(EnumValue { number, since, fallback });
            }
            schema.enums.push(values);
        }
        for index in 0..3 {
            let fields = schema.fields(rng, false);
            schema.structs.push(Declaration { name: format!("Struct{index}"), since: 1, fields });
        }
        for index in 0..6 {
            let fields = schema.fields(rng, false);
            schema.packets.push(Declaration { name: format!("Packet{index}"), since: since(rng), fields });
        }
        for index in 0..4 {
            let (name, since) =
                if index == 0 { ("Player".into(), 1) } else { (format!("Kind{index}"), since(rng)) };
            let fields = schema.fields(rng, true);
            schema.kinds.push(Declaration { name, since, fields });
        }
        schema
    }

    fn fields(&self, rng: &mut Rng, is_entity: bool) -> Vec<Field> {
        let field = |index| {
            let ty = match rng.below(if is_entity { 6 } else { 9 }) {
                0 => Type::List(self.plain_type(rng).into()),
                6 => Type::Optional(self.plain_type(rng).into()),
                7 => Type::OptionalPlayer,
                8 => self.plain_type(rng),
                _ => scalar(rng),
            };
            let since = since(rng);
            let has_default =
                !matches!(ty, Type::List(_) | Type::Optional(_) | Type::OptionalPlayer | Type::Struct(_));
            let default = has_default.then(|| self.value(&ty, since, rng));
            let audience = if is_entity { ["everyone", "team", "owner"][rng.below(3)] } else { "" };
            Field { name: format!("f{index}"), since, ty, default, audience }
        };
        (0..6).map(field).collect()
    }

    fn plain_type(&self, rng: &mut Rng) -> Type {
        Some(rng.below(self.structs.len() + 2))
            .filter(|&index| index < self.structs.len())
            .map_or_else(|| scalar(rng), Type::Struct)
    }

    /// Returns a value that a peer of this version can send.
    pub fn value(&self, ty: &Type, version: u32, rng: &mut Rng) -> Value {
        match ty {
            Type::Bool => Value::Int(rng.below(2) as i64),
            Type::Ranged(min, max) => Value::Int(min + rng.below((max - min + 1) as usize) as i64),
            Type::Long => Value::Int(rng.bits() as i64),
            Type::Text => Value::Text("é가x".chars().take(rng.below(4)).collect()),
            Type::Enum(index) => {
                let known: Vec<_> =
                    self.enums[*index].iter().filter(|value| value.since <= version).collect();
                Value::Int(known[rng.below(known.len())].number)
            }
            Type::OptionalPlayer => Value::Int(rng.below(300) as i64),
            Type::Optional(inner) => {
                Value::Many((0..rng.below(2)).map(|_| self.value(inner, version, rng)).collect())
            }
            Type::List(item) => {
                Value::Many((0..rng.below(4)).map(|_| self.value(item, version, rng)).collect())
            }
            Type::Struct(index) => self.values(&self.structs[*index].fields, version, rng),
        }
    }

    pub fn values(&self, fields: &[Field], version: u32, rng: &mut Rng) -> Value {
        Value::Many(fields.iter().map(|field| self.value(&field.ty, version, rng)).collect())
    }

    pub fn default_of(&self, field: &Field) -> Value {
        field.default.clone().unwrap_or_else(|| match field.ty {
            Type::Struct(index) => {
                Value::Many(self.structs[index].fields.iter().map(|it| self.default_of(it)).collect())
            }
            Type::OptionalPlayer => Value::Int(0),
            _ => Value::Many(Vec::new()),
        })
    }

    /// Returns the number that a peer of this version reads for a number of an enum.
    pub fn known_number(&self, index: usize, number: i64, version: u32) -> Option<i64> {
        let values = &self.enums[index];
        let mut value = values.iter().find(|value| value.number == number)?;
        while value.since > version {
            value = &values[value.fallback?];
        }
        Some(value.number)
    }

    pub fn xml(&self, version: u32) -> String {
        let mut xml = format!("<schema name=\"random\" version=\"{version}\">\n");
        for (index, values) in self.enums.iter().enumerate() {
            write!(xml, "<enum name=\"Enum{index}\">").unwrap();
            for EnumValue { number, fallback, .. } in values.iter().filter(|value| value.since <= version) {
                let fallback = fallback
                    .map(|to| format!("fallback=\"V{}\"", values[to].number.abs()))
                    .unwrap_or_default();
                write!(xml, "<value name=\"V{}\" number=\"{number}\" {fallback}/>", number.abs()).unwrap();
            }
            xml += "</enum>\n";
        }
        for (tag, declarations) in
            [("struct", &self.structs), ("packet", &self.packets), ("entity", &self.kinds)]
        {
            for Declaration { name, fields, .. } in declarations.iter().filter(|it| it.since <= version) {
                let fields: String =
                    fields.iter().filter(|field| field.since <= version).map(field_xml).collect();
                writeln!(xml, "<{tag} name=\"{name}\">{fields}</{tag}>").unwrap();
            }
        }
        xml + "</schema>"
    }

    /// Encodes what a peer of the version `to` must read when a peer of the version `from` sends a value. Returns `None` if
    /// it must read nothing.
    pub fn encode(&self, content: Content<'_>, value: &Value, from: u32, to: u32) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        encode(&Encoding { schema: self, content, value, from, to }, &mut bytes).ok().map(|()| bytes)
    }
}

fn scalar(rng: &mut Rng) -> Type {
    let min = rng.below(20) as i64 - 10;
    [
        Type::Bool,
        Type::Ranged(min, min + [0, 5, 70_000][rng.below(3)]),
        Type::Long,
        Type::Text,
        Type::Enum(rng.below(2)),
    ][rng.below(5)]
    .clone()
}

fn field_xml(field: &Field) -> String {
    let default = match (&field.default, &field.ty) {
        (Some(Value::Int(number)), Type::Enum(_)) => format!(" default=\"V{}\"", number.abs()),
        (Some(Value::Int(number)), Type::Long) => format!(" default=\"{}\"", *number as u64),
        (Some(Value::Int(number)), _) => format!(" default=\"{number}\""),
        (Some(Value::Text(text)), _) => format!(" default=\"{text}\""),
        _ => String::new(),
    };
    let audience =
        if field.audience.is_empty() { String::new() } else { format!(" audience=\"{}\"", field.audience) };
    type_xml(&field.ty, &format!("name=\"{}\"{default}{audience}", field.name))
}

fn type_xml(ty: &Type, attributes: &str) -> String {
    match ty {
        Type::Bool => format!("<bool {attributes}/>"),
        Type::Ranged(min, max) => format!("<int min=\"{min}\" max=\"{max}\" {attributes}/>"),
        Type::Long => format!("<ulong {attributes}/>"),
        Type::Text => format!("<string max=\"6\" {attributes}/>"),
        Type::Enum(index) => format!("<enum type=\"Enum{index}\" {attributes}/>"),
        Type::OptionalPlayer => format!("<player optional=\"true\" {attributes}/>"),
        Type::Optional(inner) => type_xml(inner, &format!("optional=\"true\" {attributes}")),
        Type::Struct(index) => format!("<struct type=\"Struct{index}\" {attributes}/>"),
        Type::List(item) => format!("<list max=\"9\" {attributes}>{}</list>", type_xml(item, "")),
    }
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Fields(&'a [Field]),
    One(&'a Type),
}

#[derive(Clone, Copy)]
struct Encoding<'a> {
    schema: &'a RandomSchema,
    content: Content<'a>,
    value: &'a Value,
    from: u32,
    to: u32,
}

impl Encode for Encoding<'_> {
    fn encode(&self, writer: &mut Writer<'_>) -> Result<(), InvalidValue> {
        let Self { schema, from, to, .. } = *self;
        let inner = |ty, value| Self { content: Content::One(ty), value, ..*self };
        match (self.content, self.value) {
            (Content::Fields(fields), Value::Many(values)) => {
                for (field, value) in fields.iter().zip(values).filter(|(field, _)| field.since <= to) {
                    let default = schema.default_of(field);
                    let value = if field.since <= from { value } else { &default };
                    Encoding { content: Content::One(&field.ty), value, ..*self }.encode(writer)?;
                }
                Ok(())
            }
            (Content::One(Type::Bool), &Value::Int(number)) => writer.write(&(number == 1)),
            (Content::One(&Type::Ranged(min, max)), &Value::Int(number)) => writer.int(number, min, max),
            (Content::One(Type::Long), Value::Int(number)) => writer.write(number),
            (Content::One(Type::Text), Value::Text(text)) => writer.text(text, 6),
            (Content::One(&Type::Enum(index)), &Value::Int(number)) => {
                let numbers =
                    schema.enums[index].iter().filter(|value| value.since <= to).map(|value| value.number);
                let known = schema.known_number(index, number, to).ok_or(InvalidValue::OutOfRange)?;
                writer.int(known, numbers.clone().min().unwrap(), numbers.max().unwrap())
            }
            (Content::One(Type::OptionalPlayer), &Value::Int(number)) => {
                writer.write(&PlayerId::new(number as u32))
            }
            (Content::One(Type::Optional(ty)), Value::Many(values)) => {
                let is_known = |value: &&Value| match (&**ty, value) {
                    (&Type::Enum(index), &&Value::Int(number)) => {
                        schema.known_number(index, number, to).is_some()
                    }
                    _ => true,
                };
                writer.write(&values.first().filter(is_known).map(|value| inner(ty, value)))
            }
            (Content::One(Type::List(ty)), Value::Many(items)) => {
                writer.list(items, 9, |writer, item| inner(ty, item).encode(writer))
            }
            (Content::One(&Type::Struct(index)), _) => {
                Self { content: Content::Fields(&schema.structs[index].fields), ..*self }.encode(writer)
            }
            _ => panic!("{:?} is not of its type", self.value),
        }
    }
}

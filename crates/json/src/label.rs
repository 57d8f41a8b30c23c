//! The labels with which a schema's description names its plain types, such as `float min=0 max=1 precision=0.01`.

use std::fmt;
use std::str::FromStr;

use crate::types::{Steps, Type};

const INTEGERS: [&str; 8] = ["byte", "sbyte", "ushort", "short", "uint", "int", "ulong", "long"];

struct Label<'a>(&'a str);

impl Label<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// An attribute has a number for each axis, or one for all of them.
    fn steps(&self, axis: usize) -> Option<Steps> {
        let number = |name| self.text(name)?.split(',').cycle().nth(axis)?.parse().ok();
        Some(Steps { min: number("min")?, max: number("max")?, precision: number("precision")? })
    }

    fn axes(&self) -> Option<[Steps; 3]> {
        Some([self.steps(0)?, self.steps(1)?, self.steps(2)?])
    }
}

pub fn parse(text: &str) -> Option<Type> {
    let label = Label(text);
    Some(match text.split(' ').next()? {
        "bool" => Type::Bool,
        "integer" => Type::Integer { min: label.number("min")?, max: label.number("max")?, bytes: None },
        "float" => Type::Float(label.steps(0)),
        "double" => Type::Double,
        "vector" => Type::Vector(label.axes()),
        "rotation" => Type::Rotation(label.number("precision")),
        "motion" => Type::Motion { axes: label.axes()?, max_speed: label.number("max-speed")? },
        "spin" => Type::Spin { precision: label.number("precision")?, max_speed: label.number("max-speed")? },
        "string" => Type::String(label.number("max")?),
        "bytes" => Type::Bytes(label.number("max")?),
        // Only an entity's field has these labels, and it may hold no id.
        "player" => Type::Optional(Type::Player.into()),
        "entity" | "parent" => Type::Optional(Type::Entity.into()),
        tag => {
            let index = INTEGERS.iter().position(|&known| known == tag)?;
            let bytes = 1 << (index / 2);
            let values = 1i128 << (8 * bytes);
            let min = if index % 2 == 1 { -values / 2 } else { 0 };
            Type::Integer { min, max: min + values - 1, bytes: Some(bytes) }
        }
    })
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {} in steps of {}", self.min, self.max, self.precision)
    }
}

/// The type in words, for error messages.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = |[x, y, z]: &[Steps; 3]| {
            if x == y && y == z { x.to_string() } else { format!("with x {x}, y {y} and z {z}") }
        };
        match self {
            Self::Bool => write!(f, "a bool"),
            Self::Integer { min, max, .. } => write!(f, "an integer from {min} to {max}"),
            Self::Float(None) => write!(f, "a float"),
            Self::Float(Some(steps)) => write!(f, "a float {steps}"),
            Self::Double => write!(f, "a double"),
            Self::Vector(None) => write!(f, "a vector"),
            Self::Vector(Some(axes)) => write!(f, "a vector {}", ranges(axes)),
            Self::Rotation(None) => write!(f, "a rotation"),
            Self::Rotation(Some(precision)) => write!(f, "a rotation with the precision {precision}"),
            Self::Motion { axes, max_speed } => {
                write!(f, "a motion {} with speeds up to {max_speed}", ranges(axes))
            }
            Self::Spin { precision, max_speed } => {
                write!(f, "a spin with the precision {precision} and speeds up to {max_speed}")
            }
            Self::String(max) => write!(f, "a string of at most {max} bytes"),
            Self::Bytes(max) => write!(f, "at most {max} bytes in Base64"),
            Self::Player => write!(f, "a player's id"),
            Self::Entity => write!(f, "an entity's id"),
            Self::Enum(_) => write!(f, "a value of its enum"),
            Self::Struct(_) => write!(f, "a struct"),
            Self::Optional(value) => write!(f, "{value} or null"),
            Self::List { max, .. } => write!(f, "a list of at most {max} items"),
            Self::Map { max, .. } => write!(f, "a map of at most {max} entries"),
        }
    }
}

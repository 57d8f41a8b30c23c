//! The JSON forms of values that contain no others.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roomcast_wire::glam::{Quat, Vec3};
use roomcast_wire::{EntityId, Motion, PlayerId, Spin};
use serde_json::{Value, json};

use crate::types::Enum;

/// A Rust value that has a JSON form. Reading what was written gives exactly the same value.
pub(crate) trait Plain: Sized {
    fn to_json(&self) -> Value;
    fn from_json(json: &Value) -> Option<Self>;
}

impl Plain for i128 {
    fn to_json(&self) -> Value {
        u64::try_from(*self).map_or_else(|_| (*self as i64).into(), Value::from)
    }

    /// A program that edits JSON may write 5 as 5.0. That is accepted as far as a double is exact.
    fn from_json(json: &Value) -> Option<Self> {
        let is_exact = |real: &f64| real.fract() == 0.0 && real.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
        json.as_number()?.as_i128().or_else(|| json.as_f64().filter(is_exact).map(|real| real as i128))
    }
}

impl Plain for f32 {
    /// Writes 0.1, and not 0.10000000149011612, unless rounding twice would change the value.
    fn to_json(&self) -> Value {
        let short = self.to_string().parse().ok().filter(|&short: &f64| short as f32 == *self);
        short.unwrap_or(f64::from(*self)).into()
    }

    fn from_json(json: &Value) -> Option<Self> {
        Some(json.as_f64()? as f32).filter(|real| real.is_finite())
    }
}

fn reals<const N: usize>(json: &Value) -> Option<[f32; N]> {
    json.as_array()?.iter().map(f32::from_json).collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Plain for Vec3 {
    fn to_json(&self) -> Value {
        self.to_array().iter().map(f32::to_json).collect()
    }

    fn from_json(json: &Value) -> Option<Self> {
        reals(json).map(Self::from_array)
    }
}

impl Plain for Quat {
    fn to_json(&self) -> Value {
        self.to_array().iter().map(f32::to_json).collect()
    }

    fn from_json(json: &Value) -> Option<Self> {
        reals(json).map(Self::from_array)
    }
}

impl Plain for Motion {
    fn to_json(&self) -> Value {
        json!({ "position": self.position.to_json(), "velocity": self.velocity.to_json() })
    }

    fn from_json(json: &Value) -> Option<Self> {
        Some(Self {
            position: Vec3::from_json(&json["position"])?,
            velocity: Vec3::from_json(&json["velocity"])?,
        })
    }
}

impl Plain for Spin {
    fn to_json(&self) -> Value {
        json!({ "rotation": self.rotation.to_json(), "velocity": self.velocity.to_json() })
    }

    fn from_json(json: &Value) -> Option<Self> {
        Some(Self {
            rotation: Quat::from_json(&json["rotation"])?,
            velocity: Vec3::from_json(&json["velocity"])?,
        })
    }
}

impl Plain for Vec<u8> {
    fn to_json(&self) -> Value {
        BASE64_STANDARD.encode(self).into()
    }

    fn from_json(json: &Value) -> Option<Self> {
        BASE64_STANDARD.decode(json.as_str()?).ok()
    }
}

impl Plain for PlayerId {
    fn to_json(&self) -> Value {
        self.get().into()
    }

    fn from_json(json: &Value) -> Option<Self> {
        Self::new(i128::from_json(json)?.try_into().ok()?)
    }
}

/// The index and the generation, as in `"12v3"`.
impl Plain for EntityId {
    fn to_json(&self) -> Value {
        format!("{}v{}", self.index, self.generation).into()
    }

    fn from_json(json: &Value) -> Option<Self> {
        let (index, generation) = json.as_str()?.split_once('v')?;
        Some(Self { index: index.parse().ok()?, generation: generation.parse().ok()? })
    }
}

impl<T: Plain> Plain for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }

    fn from_json(json: &Value) -> Option<Self> {
        if json.is_null() { Some(None) } else { T::from_json(json).map(Some) }
    }
}

impl Enum {
    /// Returns a value's name, or its number if it has none.
    pub(crate) fn value_to_json(&self, number: i64) -> Value {
        self.names.get(&number).map_or(number.into(), |name| name.as_str().into())
    }

    pub(crate) fn value_from_json(&self, json: &Value) -> Option<i64> {
        let (min, max) = self.range();
        match json {
            Value::String(name) => self.number(name),
            _ => json.as_i64().filter(|number| self.is_open && (min..=max).contains(number)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_survive_their_text_bit_for_bit() {
        // The shortest text of the last one gives its neighbour, if it is read as a double and then rounded.
        let hard = [0.1, -0.0, f32::MAX, f32::MIN_POSITIVE, f32::from_bits(1), f32::from_bits(0x15ae_43fd)];
        let spread = (0..u32::MAX).step_by(99_991).map(f32::from_bits).filter(|real| real.is_finite());
        for real in hard.into_iter().chain(spread) {
            let read = f32::from_json(&real.to_json().to_string().parse().unwrap());
            assert_eq!(read.map(f32::to_bits), Some(real.to_bits()), "{real:e}");
        }
        assert_eq!(0.1f32.to_json().to_string(), "0.1");
    }
}

//! Join codes: short random text that people read aloud and type.

use std::fmt;
use std::str::FromStr;

use roomcast_wire::limits::JOIN_CODE_LENGTH;

use super::random_id;
use crate::RoomName;

/// It has no characters that look alike: no 0 and O, and no 1, I and L.
const ALPHABET: &[u8] = b"23456789ABCDEFGHJKMNPQRSTUVWXYZ";

/// A private room's name is this, followed by its code. So no table of codes is needed.
const ROOM_PREFIX: &str = "code:";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Code([u8; JOIN_CODE_LENGTH]);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a code has {JOIN_CODE_LENGTH} letters and digits, and never 0, 1, I, L or O; check it")]
pub(super) struct InvalidCode;

impl Code {
    pub(super) fn random() -> Self {
        let mut number = random_id();
        Self(std::array::from_fn(|_| {
            let digit = number % ALPHABET.len() as u64;
            number /= ALPHABET.len() as u64;
            ALPHABET[digit as usize]
        }))
    }

    /// Returns the name of the room that has this code.
    pub(super) fn room(self) -> RoomName {
        format!("{ROOM_PREFIX}{self}").parse().expect("it is short and plain")
    }

    /// Returns a room's code, if it has one.
    pub(super) fn of_room(room: RoomName) -> Option<Self> {
        let code: Self = room.as_str().strip_prefix(ROOM_PREFIX)?.parse().ok()?;
        (code.room() == room).then_some(code)
    }
}

impl FromStr for Code {
    type Err = InvalidCode;

    /// Accepts any letter case, and ignores spaces and hyphens.
    fn from_str(text: &str) -> Result<Self, InvalidCode> {
        let typed = text.bytes().filter(|&byte| !byte.is_ascii_whitespace() && byte != b'-');
        let code = Vec::from_iter(typed.map(|byte| byte.to_ascii_uppercase()));
        let code = Self(code.try_into().or(Err(InvalidCode))?);
        code.0.iter().all(|byte| ALPHABET.contains(byte)).then_some(code).ok_or(InvalidCode)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| write!(f, "{}", char::from(byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_as_people_type_it_but_its_room_has_one_name() {
        let code: Code = "ABCD2345".parse().unwrap();
        assert_eq!(" abcd-2345\n".parse(), Ok(code));
        for wrong in ["ABCD234", "ABCD23456", "ABCD234O", "ABCD23é"] {
            assert_eq!(wrong.parse::<Code>(), Err(InvalidCode));
        }
        assert_eq!(Code::of_room(code.room()), Some(code));
        assert_eq!(Code::of_room("code:abcd2345".parse().unwrap()), None);
    }
}

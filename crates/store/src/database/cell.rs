//! A parameter or a result of a statement that both backends can run.

use crate::{Result, damaged};

#[derive(Debug)]
pub(crate) enum Cell {
    Integer(i64),
    Text(String),
}

impl Cell {
    pub(crate) fn integer(&self) -> Result<i64> {
        match self {
            Self::Integer(value) => Ok(*value),
            Self::Text(_) => Err(damaged("the store has text in a column of numbers")),
        }
    }

    pub(crate) fn text(&self) -> Result<String> {
        match self {
            Self::Text(value) => Ok(value.clone()),
            Self::Integer(_) => Err(damaged("the store has a number in a column of text")),
        }
    }
}

impl From<i64> for Cell {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<&str> for Cell {
    fn from(value: &str) -> Self {
        Self::Text(value.into())
    }
}

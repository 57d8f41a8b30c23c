//! Where the library meets the operating system.

pub(crate) mod entropy;

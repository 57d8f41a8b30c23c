//! A writer of indented source code, and the doc comments that both generators use.

use roomcast_wire::Channel;

use crate::model::{Direction, Record, Role};

#[derive(Debug, Default)]
pub(crate) struct Code {
    text: String,
    depth: usize,
}

impl Code {
    /// Appends lines. After a line that ends with an opening bracket, lines are indented until one starts
    /// with a closing bracket.
    pub(crate) fn add(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().lines().map(str::trim) {
            if line.starts_with(['}', ']', ')']) {
                self.depth -= 1;
            }
            if !line.is_empty() {
                self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line]));
            }
            self.text.push('\n');
            if line.ends_with(['{', '[', '(']) {
                self.depth += 1;
            }
        }
    }

    /// Appends an empty line and then `lines`. The empty line is omitted at the start of a block.
    pub(crate) fn paragraph(&mut self, lines: impl AsRef<str>) {
        if !self.text.ends_with("{\n") {
            self.text.push('\n');
        }
        self.add(lines);
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}

/// Formats bytes as lines of numbers, for an array in either language.
pub(crate) fn byte_lines(bytes: &[u8]) -> String {
    bytes
        .chunks(32)
        .map(|line| line.iter().map(|byte| format!("{byte},")).collect::<String>() + "\n")
        .collect()
}

/// Returns the text of a record's doc comment.
pub(crate) fn summary(record: &Record) -> String {
    let direction = |to| match to {
        Direction::Server => "from a client to the server",
        Direction::Client => "from the server to a client",
        Direction::Either => "that goes either way",
    };
    match record.role {
        Role::Struct => "A struct of the schema.".into(),
        Role::Item => "An item of a list, or a value of a map.".into(),
        Role::Result => "The result of a call.".into(),
        Role::Call { to, .. } => format!("The arguments of a call {}.", direction(to)),
        Role::Message { to, channel, .. } => {
            let guarantee = match channel {
                Channel::Unreliable => "It may be lost",
                Channel::Newest => "The newest arrives",
                Channel::Unordered => "It arrives once, in any order",
                Channel::Ordered => "It arrives once, in order",
            };
            format!("A message {}. {guarantee}.", direction(to))
        }
    }
}

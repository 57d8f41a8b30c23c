//! The command line that any game gets, with the built-in games and the tools that go with them.

use std::process::ExitCode;

use roomcast::cli::Cli;
use roomcast::games::{arena, mine};

fn main() -> ExitCode {
    Cli::new(arena::app()).game(mine::app()).built_in_tools().main()
}

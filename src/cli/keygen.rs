//! `keygen`.

use clap::{ArgMatches, Args};

use super::{Cli, Exit, Run, exit};
use crate::PrivateKey;

/// Print a new private key, for --key-file; it also makes a good secret
#[derive(Debug, Args)]
pub(super) struct Keygen {}

impl Run for Keygen {
    fn run(self, _: &Cli, _: &ArgMatches) -> Result<(), Exit> {
        exit::print(PrivateKey::generate().to_hex())
    }
}

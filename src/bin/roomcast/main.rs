//! The command line that any game gets, with the built-in games and the tools that go with them.

fn main() -> std::process::ExitCode {
    roomcast::cli::Cli::built_in().main()
}

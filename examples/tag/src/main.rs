fn main() -> std::process::ExitCode {
    roomcast::cli::Cli::new(game::app()).bot(|| game::bot::Chaser).main()
}

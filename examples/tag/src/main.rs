fn main() -> std::process::ExitCode {
    roomcast::cli::main(tag::app())
}

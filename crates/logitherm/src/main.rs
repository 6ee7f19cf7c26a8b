fn main() -> std::process::ExitCode {
    logitherm::run(std::env::args_os()).into()
}

fn main() -> std::process::ExitCode {
    drystone::main()
}

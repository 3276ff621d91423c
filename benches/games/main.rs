//! Unchanged programs through `relaykit-cli forward` with default settings, beside a direct path.
//! docs/performance.md gives the method. With `check` it runs the checks, and otherwise it compares times.

#[cfg(target_os = "linux")]
mod run;

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    run::main()
}

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("the games need Linux, for their network namespace");
}

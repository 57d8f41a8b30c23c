//! Runs the game's server as a process of its own, on free ports of loopback.

use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::Result;
use super::http::{Endpoint, Metrics};
use super::process::Process;

/// The environment variable that tells a server that a trial has started it.
const IN_TRIAL: &str = "BANK_IN_TRIAL";

/// The arguments with which this program runs a build of the server.
#[derive(Clone, Copy)]
pub struct Build(pub &'static [&'static str]);

/// A server's settings, as environment variables without their `ROOMCAST_`.
#[derive(Clone)]
pub struct Settings(Vec<(&'static str, String)>);

impl Settings {
    pub fn new(store: &str) -> Self {
        let level = std::env::var("BANK_LOG").unwrap_or("off".into());
        let on_loopback = Self(Vec::new()).with("LISTEN", "127.0.0.1:0").with("HTTP", "127.0.0.1:0");
        on_loopback.with("STORE", store).with("LOG_LEVEL", level)
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.0.push((name, value.to_string()));
        self
    }

    pub fn directory(self, address: SocketAddr) -> Self {
        self.with("DIRECTORY", format!("redis://{address}"))
    }
}

pub struct Server {
    pub(super) endpoint: Endpoint,
    process: Process,
}

impl Server {
    /// Returns when the server takes players.
    pub fn start(build: Build, settings: &Settings) -> Result<Self> {
        let secret = hex::encode(roomcast_core::entropy::os_seed());
        let secret_file = NamedTempFile::new()?;
        std::fs::write(&secret_file, &secret)?;

        let mut command = Command::new(std::env::current_exe()?);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ROOMCAST_"))
        {
            command.env_remove(name);
        }
        command.envs(settings.0.iter().map(|(name, value)| (format!("ROOMCAST_{name}"), value)));
        command.env("ROOMCAST_SECRET_FILE", secret_file.path()).env(IN_TRIAL, "1");
        let mut process =
            Process(command.args(build.0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);

        let output = BufReader::new(process.0.stdout.as_mut().expect("it is piped"));
        let address = output
            .lines()
            .map_while(io::Result::ok)
            .find_map(|line| line.split_once(" http=")?.1.parse().ok());
        Ok(Self { endpoint: Endpoint { address: address.ok_or("a server did not start")?, secret }, process })
    }

    pub fn metrics(&self) -> Result<Metrics> {
        self.endpoint.metrics()
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        self.process.signal(name)
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.process.0.try_wait()?)
    }

    /// Returns the CPU time of the threads whose names start with `prefix`. It needs Linux.
    pub fn cpu_time(&self, prefix: &str) -> Result<Duration> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.0.id()));
        let mut total = Duration::ZERO;
        for thread in threads.map_err(|error| format!("reading CPU times needs Linux: {error}"))? {
            let path = thread?.path();
            let read = |file| std::fs::read_to_string(path.join(file)).unwrap_or_default();
            if read("comm").starts_with(prefix) {
                total +=
                    Duration::from_nanos(read("schedstat").split(' ').next().unwrap_or_default().parse()?);
            }
        }
        Ok(total)
    }
}

/// Makes a trial's server exit when the trial does, even if the trial is killed. Its standard input then closes.
pub fn exit_with_trial() {
    if std::env::var_os(IN_TRIAL).is_some() {
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(1);
        });
    }
}

//! Runs a Valkey for the servers' directory.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::process::Process;
use super::{PATIENCE, Result};

pub struct Valkey {
    pub address: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

impl Valkey {
    pub fn start() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let child = Command::new(std::env::var_os("VALKEY_SERVER").unwrap_or("valkey-server".into()))
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &address.port().to_string()])
            .current_dir(&folder)
            .stdout(Stdio::null())
            .spawn()
            .map_err(|error| {
                format!("cannot run Valkey: {error}; put valkey-server on the path, or set VALKEY_SERVER")
            })?;
        let mut process = Process(child);
        let deadline = Instant::now() + PATIENCE;
        while TcpStream::connect(address).is_err() {
            if process.0.try_wait()?.is_some() || Instant::now() > deadline {
                return Err("Valkey did not start".into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self { address, _process: process, _folder: folder })
    }
}

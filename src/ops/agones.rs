//! The Agones sidecar's REST API, as its `sdk.swagger.json` and `beta.swagger.json` give it.
//!
//! The calls block, so while the server runs they are made off the side thread.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Method, Request};

use super::loops::Loops;
use crate::Config;
use crate::limits::{AGONES_PERIOD, AGONES_START_TIMEOUT, AGONES_TIMEOUT, MAX_HEALTHY_SILENCE};

const START_PAUSE: Duration = Duration::from_millis(200);

/// The GameServer's port of this name is not one of the loops'.
const HTTP_PORT_NAME: &str = "http";

#[derive(Debug, thiserror::Error)]
pub(crate) enum AgonesError {
    #[error("the Agones sidecar on port {0} does not answer ({1}); run in a GameServer, or drop --agones")]
    Sidecar(u16, String),
    #[error("the GameServer has {0} ports for {1} threads; give its spec one UDP port for each")]
    Ports(usize, usize),
    #[error("the GameServer's address {0:?} does not resolve; set --public-address")]
    Address(String),
}

/// Protobuf's JSON leaves out what is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
struct GameServer {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    address: String,
    ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Port {
    name: String,
    port: u16,
}

#[derive(Clone)]
pub(super) struct Sidecar {
    agent: Agent,
    port: u16,
}

impl Sidecar {
    pub(super) fn new(port: u16) -> Self {
        // A pod's HTTP_PROXY is for the world outside it.
        let config =
            Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(AGONES_TIMEOUT));
        Self { agent: config.build().into(), port }
    }

    /// Gives each loop that has no public address the GameServer's address, and one of its ports in order.
    pub(super) fn fill_in_addresses(&self, configs: &mut [Config]) -> Result<(), AgonesError> {
        let Status { address, mut ports } = self.insist(|| {
            let body = self.call(Method::GET, "/gameserver", None)?;
            let GameServer { status } = serde_json::from_str(&body).map_err(|error| error.to_string())?;
            if status.address.is_empty() {
                Err("the GameServer has no address yet".into())
            } else {
                Ok(status)
            }
        })?;
        if configs.iter().all(|config| !config.public_addresses.is_empty()) {
            return Ok(());
        }
        ports.retain(|port| port.name != HTTP_PORT_NAME);
        if ports.len() < configs.len() {
            return Err(AgonesError::Ports(ports.len(), configs.len()));
        }
        // Some clouds give a name, and a token holds only numbers.
        let resolved =
            (&*address, 0).to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        let ip = resolved.ok_or(AgonesError::Address(address))?.ip();
        configs.iter_mut().zip(ports).for_each(|(config, Port { port, .. })| {
            config.public_addresses = vec![(ip, port).into()];
        });
        Ok(())
    }

    pub(super) fn ready(&self) -> Result<(), AgonesError> {
        self.insist(|| self.post("/ready"))
    }

    pub(super) fn shut_down(&self) {
        if let Err(error) = self.post("/shutdown") {
            tracing::warn!(error, "Agones could not be told of the shutdown");
        }
    }

    /// Reports health while the loops tick, a drain included, and the count of players when it changes.
    pub(super) async fn attend(self, loops: Loops) {
        let (mut counted, mut health, mut count) = (None, Trouble::default(), Trouble::default());
        loop {
            if loops.silence() <= MAX_HEALTHY_SILENCE {
                let outcome = self.off_thread(|sidecar| sidecar.post("/health")).await;
                health.note(outcome, "Agones cannot be told that the server is healthy");
            }
            let players =
                loops.figures().await.ok().map(|figures| (figures.players, figures.sessions.capacity));
            if let Some((count_now, capacity)) = players.filter(|_| players != counted) {
                // Protobuf's JSON has 64-bit numbers as strings.
                let body = json!({ "count": count_now.to_string(), "capacity": capacity.to_string() });
                let patch =
                    |sidecar: Self| sidecar.call(Method::PATCH, "/v1beta1/counters/players", Some(body));
                let outcome = self.off_thread(move |sidecar| patch(sidecar).map(drop)).await;
                counted = players.filter(|_| outcome.is_ok());
                count.note(
                    outcome,
                    "Agones takes no count of players; give the GameServer a counter `players`",
                );
            }
            tokio::time::sleep(AGONES_PERIOD).await;
        }
    }

    async fn off_thread(
        &self,
        call: impl FnOnce(Self) -> Result<(), String> + Send + 'static,
    ) -> Result<(), String> {
        let sidecar = self.clone();
        tokio::task::spawn_blocking(move || call(sidecar)).await.map_err(|error| error.to_string())?
    }

    /// The sidecar may start after the server does.
    fn insist<T>(&self, call: impl Fn() -> Result<T, String>) -> Result<T, AgonesError> {
        let (started, mut trouble) = (Instant::now(), Trouble::default());
        loop {
            match call() {
                Err(error) if started.elapsed() < AGONES_START_TIMEOUT => {
                    trouble.note(Err(error), "waiting for the Agones sidecar");
                    std::thread::sleep(START_PAUSE);
                }
                outcome => return outcome.map_err(|error| AgonesError::Sidecar(self.port, error)),
            }
        }
    }

    fn post(&self, path: &str) -> Result<(), String> {
        self.call(Method::POST, path, Some(json!({}))).map(drop)
    }

    fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<String, String> {
        let send = || {
            let request =
                Request::builder().method(method).uri(format!("http://localhost:{}{path}", self.port));
            let mut response = match body {
                Some(body) => {
                    self.agent.run(request.header("content-type", "application/json").body(body.to_string())?)
                }
                None => self.agent.run(request.body(())?),
            }?;
            response.body_mut().read_to_string()
        };
        send().map_err(|error: ureq::Error| error.to_string())
    }
}

/// Logs the first of a run of failures.
#[derive(Default)]
struct Trouble {
    is_known: bool,
}

impl Trouble {
    fn note(&mut self, outcome: Result<(), String>, meaning: &str) {
        if let (false, Err(error)) = (std::mem::replace(&mut self.is_known, outcome.is_err()), outcome) {
            tracing::warn!(error, "{meaning}");
        }
    }
}

//! A server's HTTP routes, as a game's backend uses them.

use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use roomcast::ConnectToken;
use serde_json::{Value, json};

use super::Result;

/// A bot that asks a paused server tries again after this time.
const JOIN_TIMEOUT: Duration = Duration::from_secs(1);
const METRICS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub secret: String,
}

impl Endpoint {
    pub fn join(&self, room: &str, client_id: u64) -> Result<ConnectToken> {
        let mut response = agent(JOIN_TIMEOUT)
            .post(format!("http://{}/v1/join", self.address))
            .header("authorization", format!("Bearer {}", self.secret))
            .send(json!({ "room": room, "client_id": client_id }).to_string())?;
        let answer: Value = serde_json::from_slice(&response.body_mut().read_to_vec()?)?;
        let token = answer["token"].as_str().ok_or_else(|| answer.to_string())?;
        Ok(ConnectToken::from_bytes(&BASE64_STANDARD.decode(token)?)?)
    }

    pub fn metrics(&self) -> Result<Metrics> {
        let mut response = agent(METRICS_TIMEOUT)
            .get(format!("http://{}/metrics", self.address))
            .header("authorization", format!("Bearer {}", self.secret))
            .call()?;
        Ok(Metrics(response.body_mut().read_to_string()?))
    }
}

fn agent(timeout: Duration) -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(timeout)).build().into()
}

/// A server's metrics at one moment.
pub struct Metrics(String);

impl Metrics {
    /// `series` is a name with its labels, as `/metrics` writes them.
    pub fn get(&self, series: &str) -> Result<f64> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        Ok(value.ok_or_else(|| format!("the server has no metric {series}"))?.parse()?)
    }

    /// Returns the upper bound and the cumulative count of each bucket of a histogram.
    pub fn buckets(&self, histogram: &str) -> Vec<(f64, f64)> {
        let start = format!("{histogram}_bucket{{le=\"");
        let buckets = self.0.lines().filter_map(|line| line.strip_prefix(&start)?.split_once("\"} "));
        buckets.filter_map(|(bound, count)| Some((bound.parse().ok()?, count.parse().ok()?))).collect()
    }
}

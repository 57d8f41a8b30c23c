//! The address of a store, as `--store` gives it.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Config, Host, SslMode};

/// A SQLite file, or a PostgreSQL database. `Display` and `Debug` show no user name and no password.
#[derive(Clone)]
pub struct Address(pub(crate) Backend);

#[derive(Clone)]
pub(crate) enum Backend {
    Sqlite(PathBuf),
    Postgres(Box<PostgresUrl>),
}

#[derive(Clone)]
pub(crate) struct PostgresUrl {
    pub(crate) config: Config,
    /// A file of the certificates to trust, in place of the system's.
    pub(crate) root_certificates: Option<PathBuf>,
    redacted: String,
}

/// The reason why a text is not an [`Address`]. It never repeats the text, which may hold a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the store's address cannot be read; {0}")]
pub struct AddressError(&'static str);

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match (&*scheme.to_ascii_lowercase(), rest.strip_prefix("//")) {
            ("sqlite", after_slashes) => match after_slashes.unwrap_or(rest) {
                "" | ":memory:" => {
                    Err(AddressError("name a file after `sqlite:`, or write `none` to save nothing"))
                }
                file => Ok(Self(Backend::Sqlite(file.into()))),
            },
            ("postgres" | "postgresql", Some(rest)) => Ok(Self(Backend::Postgres(parse_url(rest)?.into()))),
            _ => {
                Err(AddressError("write sqlite:FILE, postgres://user:password@host[:port]/database, or none"))
            }
        }
    }
}

/// Reads what follows `postgres://`.
fn parse_url(url: &str) -> Result<PostgresUrl, AddressError> {
    // Otherwise a part of the password would be taken for the host, and would appear in errors.
    if url.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(['@', '?'])) {
        return Err(AddressError("in a user name or a password, write @ as %40 and ? as %3F"));
    }
    let (location, query) = url.split_once('?').unwrap_or((url, ""));
    let mut ssl_mode = None;
    let mut root_certificates = None;
    let mut for_driver = Vec::new();
    let mut shown = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        match name {
            "sslmode" => ssl_mode = Some(parse_ssl_mode(value)?),
            "sslrootcert" if value == "system" => {}
            "sslrootcert" => {
                root_certificates = Some((*percent_decode_str(value).decode_utf8_lossy()).into())
            }
            _ => for_driver.push(parameter),
        }
        if matches!(name, "sslmode" | "sslrootcert" | "host" | "port" | "dbname") {
            shown.push(parameter);
        }
    }
    let mut config = Config::from_str(&format!("postgres://{location}?{}", for_driver.join("&")))
        .ok()
        .filter(|config| !config.get_hosts().is_empty())
        .ok_or(AddressError(
            "write postgres://user:password@host[:port]/database, and check the parameters after `?`",
        ))?;
    let is_local = config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_local);
    config.ssl_mode(ssl_mode.unwrap_or(match root_certificates {
        Some(_) => SslMode::Require,
        None if is_local => SslMode::Disable,
        None => SslMode::Prefer,
    }));
    let location = location.split_once('@').map_or(location.into(), |(_, host)| format!("***@{host}"));
    let redacted = format!("postgres://{location}?{}", shown.join("&")).trim_end_matches('?').into();
    Ok(PostgresUrl { config, root_certificates, redacted })
}

/// Whenever TLS is used, the certificate and the host's name are verified. So the three strict modes are the same.
fn parse_ssl_mode(mode: &str) -> Result<SslMode, AddressError> {
    match mode {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err(AddressError("sslmode is one of disable, prefer, require and verify-full")),
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Sqlite(file) => write!(f, "sqlite:{}", file.display()),
            Backend::Postgres(url) => f.write_str(&url.redacted),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_a_password_is_shown() {
        for (text, shown) in [
            ("postgres://me:hush@db:5433/game", Some("postgres://***@db:5433/game")),
            ("POSTGRESQL://me:hu/sh@db/game?sslmode=require", Some("postgres://***@db/game?sslmode=require")),
            ("postgres://db/game?user=me&password=hush", Some("postgres://db/game")),
            ("postgres://me:a@hush@db/game", None),
            ("postgres://db/game?password=a@hush", None),
            ("postgres://db/game?password=a&hush=b", None),
            ("postgres://me:hush/game", None),
            ("host=db password=hush", None),
        ] {
            let parsed = text.parse::<Address>();
            assert_eq!(parsed.as_ref().ok().map(Address::to_string).as_deref(), shown, "{text}");
            assert!(!format!("{parsed:?}").contains("hush"), "{text}");
        }
    }

    #[test]
    fn only_a_database_on_this_machine_is_reached_without_tls_by_default() {
        let mode = |url| parse_url(url).unwrap().config.get_ssl_mode();
        assert_eq!(["localhost/a", "127.0.0.1/a", "[::1]/a"].map(mode), [SslMode::Disable; 3]);
        assert_eq!(["db/a", "localhost,db/a"].map(mode), [SslMode::Prefer; 2]);
        assert_eq!(
            ["db/a?sslmode=verify-full", "localhost/a?sslrootcert=ca.pem"].map(mode),
            [SslMode::Require; 2]
        );
    }
}

//! Parses the values of `--auth`: `guest`, and `jwks=URL,issuer=ISSUER,audience=AUDIENCE`.

use axum::http::Uri;

use crate::ops::is_loopback;

const SYNTAX: &str = "write `guest`, or `jwks=URL,issuer=ISSUER,audience=AUDIENCE`";

/// The ways in which players may sign in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Methods {
    pub(super) allows_guests: bool,
    pub(super) providers: Vec<ProviderOptions>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ProviderOptions {
    pub(super) url: Uri,
    pub(super) issuer: String,
    pub(super) audience: String,
}

impl Methods {
    /// A value may list several methods with commas, because an environment variable can be set only once.
    pub(crate) fn parse(values: &[String]) -> Result<Self, String> {
        let mut methods = Self::default();
        for value in values {
            let mut parts = value.split(',').map(str::trim).peekable();
            while let Some(part) = parts.next() {
                if part.eq_ignore_ascii_case("guest") {
                    methods.allows_guests = true;
                    continue;
                }
                let url =
                    part.strip_prefix("jwks=").ok_or(format!("--auth cannot use {part:?}; {SYNTAX}"))?;
                let mut issuer = None;
                let mut audience = None;
                while let Some((name, value)) = parts.peek().and_then(|part| part.split_once('=')) {
                    match name {
                        "issuer" if issuer.is_none() => issuer = Some(value),
                        "audience" if audience.is_none() => audience = Some(value),
                        _ => break,
                    }
                    parts.next();
                }
                let issuer = required("issuer", issuer)?;
                let audience = required("audience", audience)?;
                methods.providers.push(ProviderOptions { url: key_set_url(url)?, issuer, audience });
            }
        }
        Ok(methods)
    }
}

/// A provider signs the tokens of all its customers with the same keys, so neither claim may go unchecked.
fn required(name: &str, value: Option<&str>) -> Result<String, String> {
    value.filter(|value| !value.is_empty()).map(String::from).ok_or_else(|| {
        format!("--auth jwks=URL has no {name}, so it would accept the players of other games; {SYNTAX}")
    })
}

fn key_set_url(text: &str) -> Result<Uri, String> {
    let url: Uri = text.parse().map_err(|cause| format!("--auth jwks= is not a URL: {cause}; {SYNTAX}"))?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback);
    match url.scheme_str() {
        _ if url.authority().is_some_and(|authority| authority.as_str().contains('@')) => {
            Err("--auth jwks= has a user name or a password; give the public URL of the key set".into())
        }
        Some("https") => Ok(url),
        Some("http") if is_local => Ok(url),
        _ => Err(format!("anyone on the network could replace the keys at {url}; use an https:// URL")),
    }
}

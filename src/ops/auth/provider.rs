//! Checks a JSON Web Token (JWT) from an OpenID provider, as RFC 8725 recommends.

use std::sync::Arc;

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Algorithm, Validation};
use roomcast_wire::limits::JWT_LEEWAY;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::key_set::{ALGORITHMS, KeySet};
use super::methods::ProviderOptions;
use crate::ops::failure::Failure;

pub(super) struct Provider {
    issuer: String,
    audience: String,
    key_set: Arc<KeySet>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    /// Extensions that a reader must understand. This one understands none.
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    /// jsonwebtoken checks the time, but would ignore a value that is not a number.
    #[serde(rename = "nbf")]
    _not_before: Option<f64>,
}

/// Returns the issuer and the subject of a token that one of the providers has signed.
pub(super) async fn verify(providers: &[Provider], token: &str) -> Result<(String, String), Failure> {
    if providers.is_empty() {
        let message =
            "this server has no provider; start it with --auth jwks=URL,issuer=ISSUER,audience=AUDIENCE";
        return Err(Failure::new(StatusCode::NOT_FOUND, "not_found", message));
    }
    let token = token.trim();
    let header: Header = segment(token, 0).ok_or_else(|| invalid("it is not a JWT"))?;
    let algorithm = header.alg.parse().ok().filter(|algorithm| ALGORITHMS.contains(algorithm));
    let algorithm = algorithm.ok_or_else(|| invalid("it is not signed with a public-key algorithm"))?;
    if header.crit.is_some() {
        return Err(invalid("it needs an extension that this server does not have"));
    }
    // The claims are read before the signature is checked, but only to choose the provider.
    let claims = segment::<Claims>(token, 1).filter(|claims| !claims.sub.is_empty());
    let claims =
        claims.ok_or_else(|| invalid("it has no issuer or no subject, or a claim has the wrong type"))?;
    let mut failure = invalid("it is from another issuer");
    for provider in providers.iter().filter(|provider| provider.issuer == claims.iss) {
        match provider.verify(token, algorithm, header.kid.as_deref()).await {
            Ok(()) => return Ok((claims.iss, claims.sub)),
            Err(refusal) => failure = refusal,
        }
    }
    Err(failure)
}

impl Provider {
    pub(super) fn start(ProviderOptions { url, issuer, audience }: ProviderOptions) -> Self {
        Self { issuer, audience, key_set: KeySet::start(url) }
    }

    async fn verify(&self, token: &str, algorithm: Algorithm, key_id: Option<&str>) -> Result<(), Failure> {
        let key = self.key_set.find(key_id, algorithm).await?;
        let key = key.ok_or_else(|| invalid("its key is not in the provider's key set"))?;
        let mut validation = Validation::new(algorithm);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.validate_nbf = true;
        validation.leeway = JWT_LEEWAY.as_secs();
        jsonwebtoken::decode::<IgnoredAny>(token, &key, &validation).map(drop).map_err(explain)
    }
}

fn segment<T: DeserializeOwned>(token: &str, index: usize) -> Option<T> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(index)?).ok()?).ok()
}

fn explain(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::ExpiredSignature => invalid("it has expired"),
        ErrorKind::ImmatureSignature => invalid("it is not valid yet"),
        ErrorKind::InvalidAudience => invalid("it is for another audience"),
        ErrorKind::MissingRequiredClaim(name) => invalid(&format!("it has no valid {name} claim")),
        _ => invalid("its signature is wrong"),
    }
}

fn invalid(cause: &str) -> Failure {
    let message = format!("the token is refused, because {cause}; send a new ID token from the provider");
    Failure::new(StatusCode::UNAUTHORIZED, "invalid_token", message)
}

//! HTTPS, with a certificate that is loaded again when its files change.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use roomcast_wire::limits::{MAX_SETTINGS_FILE_BYTES, TLS_HANDSHAKE_TIMEOUT, TLS_RELOAD_INTERVAL};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{Error, ServerConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::ops::{lock, read_text};

const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n\
    {\"error\":\"https_required\",\"message\":\"this port speaks only HTTPS; use an https:// address\"}";

/// The text of the certificate's file, and of the key's.
type Texts = [String; 2];

#[derive(Clone)]
pub(crate) struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    config: Arc<Mutex<Arc<ServerConfig>>>,
    first_texts: Texts,
}

impl Tls {
    pub(crate) fn load(certificate: &Path, key: &Path) -> Result<Self, String> {
        let first_texts = read(certificate, key)?;
        let config = Arc::new(Mutex::new(configure(&first_texts, certificate, key)?));
        Ok(Self { certificate: certificate.into(), key: key.into(), config, first_texts })
    }

    /// Compares the files' contents, because a symbolic link that is swapped, as in Kubernetes, may not change a time.
    pub(super) async fn reload_forever(self) {
        let mut handled = Ok(self.first_texts.clone());
        let mut previous = handled.clone();
        loop {
            sleep(TLS_RELOAD_INTERVAL).await;
            let paths = (self.certificate.clone(), self.key.clone());
            let Ok(texts) = tokio::task::spawn_blocking(move || read(&paths.0, &paths.1)).await else {
                return;
            };
            // Files that have changed since the last look may still be being written.
            if texts == previous && texts != handled {
                handled.clone_from(&texts);
                match texts.clone().and_then(|texts| configure(&texts, &self.certificate, &self.key)) {
                    Ok(config) => {
                        *lock(&self.config) = config;
                        tracing::info!("loaded the new TLS certificate");
                    }
                    Err(error) => tracing::warn!(error, "keeping the old TLS certificate"),
                }
            }
            previous = texts;
        }
    }

    /// Returns `None` if the handshake fails or takes too long. That is normal, and is not logged.
    pub(super) async fn accept(&self, mut stream: TcpStream) -> Option<TlsStream<TcpStream>> {
        let handshake = async {
            let mut first = [0];
            stream.peek(&mut first).await.ok()?;
            // An HTTP method starts with a capital letter, and no TLS record does.
            if first[0].is_ascii_uppercase() {
                // Closing with unread data would reset the connection.
                let _ = stream.read(&mut vec![0; 8192]).await;
                let _ = stream.write_all(USE_HTTPS).await;
                return None;
            }
            let acceptor = TlsAcceptor::from(lock(&self.config).clone());
            acceptor.accept(stream).await.ok()
        };
        timeout(TLS_HANDSHAKE_TIMEOUT, handshake).await.ok()?
    }
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tls").field("certificate", &self.certificate).finish_non_exhaustive()
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the cipher that we build anyway")]
fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Returns the settings of an HTTPS client that trusts the system's certificate authorities. It reads them from disk.
pub(crate) fn client_tls() -> TlsConfig {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = Vec::from_iter(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
    TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .unversioned_rustls_crypto_provider(crypto_provider())
        .build()
}

fn read(certificate: &Path, key: &Path) -> Result<Texts, String> {
    let text = |what, path: &Path| {
        let text = read_text(File::open(path), MAX_SETTINGS_FILE_BYTES);
        let text = text.map_err(|cause| unusable(what, path, &cause))?;
        // A file that was joined from several may have a byte-order mark in the middle, and pasted text may be indented.
        Ok::<_, String>(text.replace('\u{feff}', "").lines().flat_map(|line| [line.trim(), "\n"]).collect())
    };
    Ok([text("certificate", certificate)?, text("key", key)?])
}

/// No error quotes the files, because either may contain the key.
fn configure(texts: &Texts, certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>, String> {
    const DAMAGED: &str = "it is cut short or damaged; copy it again";
    let bad_certificate = |cause| unusable("certificate", certificate, cause);
    let bad_key = |cause| unusable("key", key, cause);
    let chain = CertificateDer::pem_slice_iter(texts[0].as_bytes()).collect::<Result<Vec<_>, _>>();
    let chain = chain.map_err(|_| bad_certificate(DAMAGED))?;
    if chain.is_empty() {
        return Err(bad_certificate("it holds no certificate; give a PEM file with BEGIN CERTIFICATE"));
    }
    if texts[1].contains("ENCRYPTED PRIVATE KEY") || texts[1].contains("Proc-Type: 4,ENCRYPTED") {
        return Err(bad_key("it has a passphrase; remove that with `openssl pkey -in OLD -out NEW`"));
    }
    let private_key = PrivateKeyDer::from_pem_slice(texts[1].as_bytes()).map_err(|error| match error {
        pem::Error::NoItemsFound => {
            bad_key("it holds no private key; give a PEM file with BEGIN PRIVATE KEY")
        }
        _ => bad_key(DAMAGED),
    })?;
    let builder =
        ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions();
    let config =
        builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key));
    let mut config = config.map_err(|error| match error {
        Error::InconsistentKeys(_) => bad_key(
            "it does not match the first certificate; give the key of that certificate, and put the server's own \
             certificate first",
        ),
        Error::InvalidCertificate(_) => {
            bad_certificate("its first certificate is damaged, or is not X.509 version 3; get a new one")
        }
        _ => bad_key("it is damaged or of another type; use RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519"),
    })?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
}

fn unusable(what: &str, path: &Path, cause: &str) -> String {
    format!("cannot use the TLS {what} file {}: {cause}", path.display())
}

//! TLS for PostgreSQL. The certificate and the host's name are always verified.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::PostgresUrl;
use crate::{Result, unavailable};

pub(super) fn connector(url: &PostgresUrl) -> Result<MakeRustlsConnect> {
    let mut roots = RootCertStore::empty();
    match &url.root_certificates {
        _ if url.config.get_ssl_mode() == SslMode::Disable => {}
        None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
        Some(file) => {
            let unusable =
                |cause: &str| unavailable(format_args!("cannot use sslrootcert {}: {cause}", file.display()));
            let certificates =
                CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots.add_parsable_certificates(certificates.map_err(|cause| unusable(&cause.to_string()))?);
            if roots.is_empty() {
                return Err(unusable(
                    "it holds no certificate; save it as PEM, in UTF-8 with no byte-order mark",
                ));
            }
        }
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is the cipher that we build anyway"
    )]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ClientConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .map_err(unavailable)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

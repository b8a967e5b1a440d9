//! The certificates that a grant trusts: the system's, and those of its `roots` file.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// Reading these takes milliseconds, so only a connection that needs them does.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

#[derive(Clone)]
pub(crate) struct Trust(RootCertStore);

impl Trust {
    pub fn read(file: Option<&Path>, base: &Path) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        let Some(file) = file else { return Ok(Trust(roots)) };
        let unreadable = |why: &dyn std::fmt::Display| {
            format!("cannot read certificates from {}: {why}", file.display())
        };
        let all = CertificateDer::pem_file_iter(base.join(file)).map_err(|why| unreadable(&why))?;
        for certificate in all {
            let certificate = certificate.map_err(|why| unreadable(&why))?;
            roots.add(certificate).map_err(|why| unreadable(&why))?;
        }
        if roots.is_empty() {
            Err(unreadable(&"it holds none in PEM form"))
        } else {
            Ok(Trust(roots))
        }
    }

    pub fn with_system_roots(&self) -> Self {
        let mut roots = SYSTEM_ROOTS.clone();
        roots.extend(self.0.roots.iter().cloned());
        Trust(roots)
    }

    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere")]
    pub fn into_config(self) -> ClientConfig {
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(self.0)
            .with_no_client_auth()
    }
}

/// Says why a handshake failed, and what to do if the certificate is merely unknown.
pub(crate) fn explain(cause: &dyn std::fmt::Display) -> String {
    let cause = cause.to_string();
    match cause.contains("UnknownIssuer") {
        true => format!("{cause}; to trust its issuer, add `roots = \"FILE.pem\"` to the grant"),
        false => cause,
    }
}

//! Listeners whose addresses are handed to hardware.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::files;

/// Binds `address`. For port 0 it takes the port noted in `port_file` if that is still free, so
/// that URLs given to BMCs and agents outlive a restart.
pub async fn listen(address: SocketAddr, port_file: &Path) -> Result<TcpListener> {
    let any_port = address.port() == 0;
    let noted = fs::read_to_string(port_file).ok().and_then(|text| text.trim().parse().ok());
    if any_port
        && let Some(port) = noted
        && let Ok(listener) = TcpListener::bind((address.ip(), port)).await
    {
        return Ok(listener);
    }
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    if any_port {
        files::write_private(port_file, format!("{}\n", listener.local_addr()?.port()).as_bytes())
            .with_context(|| format!("cannot write {}", port_file.display()))?;
    }
    Ok(listener)
}

/// How others reach a listener: the URL that `option` gave, or else its address.
pub fn public_url(
    option: &str,
    given: Option<&http::Uri>,
    listening: SocketAddr,
    scheme: &str,
) -> Result<String> {
    let Some(url) = given else {
        anyhow::ensure!(
            !listening.ip().is_unspecified(),
            "{option} is needed, because agents cannot dial {listening}"
        );
        return Ok(format!("{scheme}://{listening}"));
    };
    anyhow::ensure!(
        url.scheme_str() == Some(scheme) && url.path() == "/",
        "{option} must have the form {scheme}://HOST:PORT, and is {url}"
    );
    Ok(url.to_string())
}

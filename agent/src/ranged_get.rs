//! An HTTP request for part of a file, whose body is left on the socket.
//!
//! An HTTP client reads into buffers of its own, and to copy an image out of them takes a sixth of
//! the CPU that writing it does.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use http::response::Parts;
use http::{Response, Uri};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const LONGEST_HEAD: u64 = 16 << 10;
const MOST_HEADERS: usize = 64;

pub async fn get(uri: &Uri, area: &Range<u64>) -> Result<(Parts, impl AsyncRead + Unpin + use<>)> {
    let authority = uri.authority().context("the address names no host")?;
    let address = (authority.host().trim_matches(['[', ']']), authority.port_u16().unwrap_or(80));
    let mut socket = BufReader::new(TcpStream::connect(address).await?);
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let (first, last) = (area.start, area.end - 1);
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {authority}\r\nRange: bytes={first}-{last}\r\n\r\n");
    socket.write_all(request.as_bytes()).await?;

    let (mut text, mut lines) = (Vec::new(), (&mut socket).take(LONGEST_HEAD));
    loop {
        ensure!(lines.read_until(b'\n', &mut text).await? > 0, "the reply has no whole head");
        if let Some(head) = parse(&text)? {
            return Ok((head, socket));
        }
    }
}

/// `None` while the head is not whole.
fn parse(text: &[u8]) -> Result<Option<Parts>> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut parsed = httparse::Response::new(&mut headers);
    if parsed.parse(text).context("the reply is not HTTP")?.is_partial() {
        return Ok(None);
    }
    let head = Response::builder().status(parsed.code.unwrap_or_default());
    let head = parsed.headers.iter().fold(head, |head, it| head.header(it.name, it.value));
    Ok(Some(head.body(())?.into_parts().0))
}

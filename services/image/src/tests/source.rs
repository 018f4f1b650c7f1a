//! A web server with images on it, and the faults of real ones.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone)]
pub enum Page {
    File(Vec<u8>),
    Tagged(Vec<u8>, &'static str),
    WithoutLength(Vec<u8>),
    /// Hangs up halfway.
    Truncated(Vec<u8>),
    /// Stops halfway until it is released.
    Held(Vec<u8>),
    Redirect(String),
}

#[derive(Clone)]
pub struct Source {
    address: SocketAddr,
    pages: Arc<Mutex<HashMap<String, Page>>>,
    /// The path and the lower-cased head of each request.
    requests: Arc<Mutex<Vec<(String, String)>>>,
    released: watch::Sender<bool>,
}

impl Source {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (pages, requests, released) = Default::default();
        let source = Self { address: listener.local_addr().unwrap(), pages, requests, released };
        let server = source.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(server.clone().answer(connection));
            }
        });
        source
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    /// Returns the page's URL.
    pub fn put(&self, path: &str, page: Page) -> String {
        self.pages.lock().insert(path.into(), page);
        self.url(path)
    }

    pub fn requests(&self, path: &str) -> Vec<String> {
        let requests = self.requests.lock();
        requests.iter().filter(|(each, _)| each == path).map(|(_, head)| head.clone()).collect()
    }

    pub fn release(&self) {
        self.released.send_replace(true);
    }

    async fn answer(self, connection: TcpStream) -> std::io::Result<()> {
        let (mut connection, mut request) = (BufReader::new(connection), String::new());
        while connection.read_line(&mut request).await? > 2 {}
        let Some(target) = request.split([' ', '?']).nth(1) else { return Ok(()) };
        let (path, request) = (target[1..].to_owned(), request.to_lowercase());
        let page = self.pages.lock().get(&path).cloned();
        self.requests.lock().push((path, request.clone()));

        let ok = |body: &[u8]| format!("200 OK\r\nContent-Length: {}", body.len());
        let (head, body): (String, &[u8]) = match &page {
            None => ("404 Not Found".into(), b"<html>"),
            Some(Page::Redirect(url)) => (format!("302 Found\r\nLocation: {url}"), b""),
            Some(Page::Tagged(_, etag)) if request.contains(etag) => ("304 Same".into(), b""),
            Some(Page::Tagged(body, etag)) => (format!("{}\r\nETag: {etag}", ok(body)), body),
            Some(Page::WithoutLength(body)) => ("200 OK".into(), body),
            Some(Page::File(body) | Page::Truncated(body) | Page::Held(body)) => (ok(body), body),
        };
        let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n");
        let (first_half, second_half) = body.split_at(body.len() / 2);
        connection.write_all(&[head.as_bytes(), first_half].concat()).await?;
        match page {
            Some(Page::Truncated(_)) => return Ok(()),
            Some(Page::Held(_)) => drop(self.released.subscribe().wait_for(|&go| go).await),
            _ => {}
        }
        connection.write_all(second_half).await
    }
}

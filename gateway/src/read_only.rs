//! A client that cannot change the cluster, whatever its account may do.

use http::{Method, Request};
use kube::Client;
use kube::client::Body;
use tower::{BoxError, service_fn};

/// Lets only GET through, which is all that reads, lists and watches use.
pub fn client(inner: Client) -> Client {
    let namespace = inner.default_namespace().to_owned();
    let service = service_fn(move |request: Request<Body>| {
        let inner = inner.clone();
        async move {
            if request.method() != Method::GET {
                return Err(BoxError::from("this gateway only observes"));
            }
            Ok(inner.send(request).await?)
        }
    });
    Client::new(service, namespace)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;

    #[tokio::test]
    async fn only_reads_reach_the_api_server() {
        let arrived = Arc::new(Mutex::new(Vec::new()));
        let log = arrived.clone();
        let server = service_fn(move |request: Request<Body>| {
            log.lock().push(request.method().clone());
            async { Ok::<_, Infallible>(http::Response::new(Body::empty())) }
        });
        let client = client(Client::new(server, "default"));
        for method in [Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::GET] {
            let request = Request::builder().method(&method).uri("/api").body(Vec::new()).unwrap();
            assert_eq!(client.request_text(request).await.is_ok(), method == Method::GET);
        }
        assert_eq!(*arrived.lock(), [Method::GET]);
    }
}

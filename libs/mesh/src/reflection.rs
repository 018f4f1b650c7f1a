//! Server reflection. Its index takes megabytes and few ask for it, so the first call builds it.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use tonic::server::NamedService;
use tonic_reflection::server::{Builder, Error};
use tower::Service;

use crate::server::GrpcService;

/// The current protocol and the older one, each listing `services`.
pub fn servers(services: Vec<&'static str>) -> (impl GrpcService, impl GrpcService) {
    let builder = move || {
        let builder = Builder::configure()
            .register_encoded_file_descriptor_set(rackwright_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET);
        services.iter().fold(builder, |builder, name| builder.with_service_name(*name))
    };
    let again = builder.clone();
    (Deferred::new(move || builder().build_v1()), Deferred::new(move || again().build_v1alpha()))
}

type Build<S> = Box<dyn FnOnce() -> S + Send>;

#[derive(Clone)]
struct Deferred<S>(Arc<LazyLock<S, Build<S>>>);

impl<S> Deferred<S> {
    fn new(build: impl FnOnce() -> Result<S, Error> + Send + 'static) -> Self {
        let build = || build().expect("the descriptors were compiled with this program");
        Self(Arc::new(LazyLock::new(Box::new(build))))
    }
}

impl<S: NamedService> NamedService for Deferred<S> {
    const NAME: &'static str = S::NAME;
}

impl<S: Service<R> + Clone, R> Service<R> for Deferred<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    /// A generated server is always ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> S::Future {
        S::clone(&self.0).call(request)
    }
}

//! The glue between [`super::Verbs`] and a generated gRPC service.

/// Implements a generated service trait for a struct that has a `verbs: Verbs<_>` field.
///
/// Each verb is given with its request and response types. `fields` names the resource in those
/// messages, and the list of them. A derived kind leaves out Apply and Delete. Any further
/// methods of the service follow as they are.
#[macro_export]
macro_rules! resource_service {
    (
        impl $service:path, for $server:ty;
        fields: $one:ident, $many:ident;
        $apply:ident($apply_request:ty) -> $apply_response:ident;
        $delete:ident($delete_request:ty) -> $delete_response:ident;
        $get:ident($get_request:ty) -> $get_response:ident;
        $list:ident($list_request:ty) -> $list_response:ident;
        $watch:ident($watch_request:ty) -> $stream:ident<$watch_response:ident>;
        $($more:tt)*
    ) => {
        $crate::resource_service! {
            impl $service, for $server;
            fields: $one, $many;
            $get($get_request) -> $get_response;
            $list($list_request) -> $list_response;
            $watch($watch_request) -> $stream<$watch_response>;

            async fn $apply(&self, request: tonic::Request<$apply_request>) -> tonic::Result<tonic::Response<$apply_response>> {
                let (caller, request) = (rackwright_mesh::Caller::of(&request), request.into_inner());
                let sent = request.$one.ok_or_else(|| rackwright_mesh::status::invalid(stringify!($one), "is required"))?;
                let (stored, effect) = self.verbs.apply(caller, sent, request.validate_only).await?;
                let name = stored.metadata.as_ref().map(|it| it.name.clone()).unwrap_or_default();
                Ok(rackwright_mesh::audit::applied($apply_response { $one: Some(stored), effect: effect.into() }, effect, name))
            }

            async fn $delete(&self, request: tonic::Request<$delete_request>) -> tonic::Result<tonic::Response<$delete_response>> {
                let (caller, request) = (rackwright_mesh::Caller::of(&request), request.into_inner());
                let key = $crate::Key::new(&request.namespace, &request.name);
                let gone = self.verbs.delete(caller, &key, &request.uid, request.origin(), request.forget).await?;
                Ok(tonic::Response::new($delete_response { gone }))
            }

            $($more)*
        }
    };
    (
        impl $service:path, for $server:ty;
        fields: $one:ident, $many:ident;
        $get:ident($get_request:ty) -> $get_response:ident;
        $list:ident($list_request:ty) -> $list_response:ident;
        $watch:ident($watch_request:ty) -> $stream:ident<$watch_response:ident>;
        $($more:tt)*
    ) => {
        #[tonic::async_trait]
        impl $service for $server {
            type $stream = $crate::api::NoticeStream<$watch_response>;

            async fn $get(&self, request: tonic::Request<$get_request>) -> tonic::Result<tonic::Response<$get_response>> {
                let shown = self.verbs.shown_to(rackwright_mesh::Caller::of(&request));
                let key = $crate::Key::new(&request.get_ref().namespace, &request.get_ref().name);
                Ok(tonic::Response::new($get_response { $one: Some(shown(self.verbs.get(&key)?)) }))
            }

            async fn $list(&self, request: tonic::Request<$list_request>) -> tonic::Result<tonic::Response<$list_response>> {
                let shown = self.verbs.shown_to(rackwright_mesh::Caller::of(&request));
                let request = request.into_inner();
                let filter = $crate::api::Filter::new(&request.namespace, "", &request.label_selector)?;
                let ($many, next_page_token) = self.verbs.list(&filter, request.page_size, &request.page_token)?;
                Ok(tonic::Response::new($list_response { $many: $many.into_iter().map(shown).collect(), next_page_token }))
            }

            async fn $watch(&self, request: tonic::Request<$watch_request>) -> tonic::Result<tonic::Response<Self::$stream>> {
                let shown = self.verbs.shown_to(rackwright_mesh::Caller::of(&request));
                let request = request.into_inner();
                let filter = $crate::api::Filter::new(&request.namespace, &request.name, &request.label_selector)?;
                let notices = self.verbs.watch(filter, request.after, move |notice| $watch_response {
                    change: notice.change.into(),
                    $one: notice.resource.map(shown),
                    cursor: notice.cursor,
                });
                notices.map(tonic::Response::new)
            }

            $($more)*
        }
    };
}

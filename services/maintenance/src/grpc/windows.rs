//! `WindowService` and `HistoryService`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::maintenance::v1::history_service_server::HistoryService;
use rackwright_proto::maintenance::v1::window_service_server::WindowService;
use rackwright_proto::maintenance::v1::*;
use rackwright_store::api::{Reader, Verbs, View};
use rackwright_store::{Edit, Error, Key, resource_service};
use tonic::{Request, Response, Result, Status};

use super::intake::take_mirror;
use super::{actor, check_reason};
use crate::history;
use crate::record::{EntryRecord, WindowRecord};
use crate::schedule::HOME;
use crate::scheduler::Scheduler;

pub struct WindowApi {
    pub verbs: Verbs<Windows>,
    pub scheduler: Arc<Scheduler>,
}

resource_service! {
    impl WindowService, for WindowApi;
    fields: window, windows;
    get_window(GetWindowRequest) -> GetWindowResponse;
    list_windows(ListWindowsRequest) -> ListWindowsResponse;
    watch_windows(WatchWindowsRequest) -> WatchWindowsStream<WatchWindowsResponse>;

    async fn abort_window(&self, request: Request<AbortWindowRequest>) -> Result<Response<AbortWindowResponse>> {
        let AbortWindowRequest { namespace, name, reason, actor: who } = request.get_ref();
        let window = self.end(&Key::new(namespace, name), Action::Aborted, &actor(Caller::of(&request), who)?, reason).await?;
        Ok(Response::new(AbortWindowResponse { window: Some(window) }))
    }

    async fn release_window(&self, request: Request<ReleaseWindowRequest>) -> Result<Response<ReleaseWindowResponse>> {
        let ReleaseWindowRequest { namespace, name, reason, actor: who } = request.get_ref();
        let window = self.end(&Key::new(namespace, name), Action::Released, &actor(Caller::of(&request), who)?, reason).await?;
        Ok(Response::new(ReleaseWindowResponse { window: Some(window) }))
    }

    async fn record_window(&self, request: Request<RecordWindowRequest>) -> Result<Response<RecordWindowResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        let mirror = request.into_inner().window.unwrap_or_default();
        let metadata = mirror.metadata.as_ref().filter(|metadata| !metadata.name.is_empty() && !metadata.uid.is_empty());
        let key = Key::new(HOME, &metadata.ok_or_else(|| status::invalid("window.metadata", "needs a name and a UID"))?.name);
        if mirror.status.as_ref().is_none_or(|status| status.phase() == WindowPhase::Unspecified) {
            return Err(status::invalid("window.status.phase", "is required"));
        }
        while let Err(error) = self.record(&key, &mirror).await {
            if !matches!(error, Error::Conflict) {
                return Err(error.into());
            }
        }
        Ok(Response::new(RecordWindowResponse { window: Some(self.verbs.get(&key)?) }))
    }

    async fn forget_window(&self, request: Request<ForgetWindowRequest>) -> Result<Response<ForgetWindowResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        let forget = |window: Option<&WindowRecord>| match window {
            Some(window) if window.status.phase() != WindowPhase::Done => Err(status::unmet("status.phase", "the window is still open")),
            Some(window) if !window.concluded => Err(Status::unavailable("the window's claims are still being told")),
            _ => Ok(Edit::Remove),
        };
        self.verbs.records().update(&Key::new(HOME, &request.get_ref().name), forget).await?;
        Ok(Response::new(ForgetWindowResponse {}))
    }

    async fn report_sync(&self, request: Request<ReportSyncRequest>) -> Result<Response<ReportSyncResponse>> {
        Caller::of(&request).require(Role::Gateway)?;
        if request.get_ref().store_id != self.verbs.records().store().id() {
            return Err(status::unmet("store_id", "the resources were sent to another store"));
        }
        self.scheduler.synced.send_modify(|since| _ = since.get_or_insert_with(SystemTime::now));
        Ok(Response::new(ReportSyncResponse {}))
    }
}

impl WindowApi {
    async fn end(&self, key: &Key, action: Action, who: &str, reason: &str) -> Result<Window> {
        check_reason(reason)?;
        let end = |window: &mut WindowRecord| {
            let before = window.inbox.clone();
            let verb = if action == Action::Released { "released" } else { "aborted" };
            window.inbox.doomed.get_or_insert_with(|| format!("{verb} by {who}: {reason}"));
            window.inbox.released |= action == Action::Released;
            if window.inbox == before {
                return Ok(Vec::new());
            }
            let entry =
                history::entry(action, window.spec.target.clone(), reason, SystemTime::now());
            let entry = Entry { window: key.name.clone(), actor: who.into(), ..entry };
            Ok(vec![history::add(&self.scheduler.records.history, entry)?])
        };
        self.verbs.edit_with(key, end).await
    }

    async fn record(&self, key: &Key, mirror: &Window) -> Result<(), Error> {
        let records = &self.scheduler.records;
        let stored = records.windows.get(key);
        let mut revisions = HashMap::new();
        let find = |key: &Key| {
            let stored = records.claims.get(key)?;
            revisions.insert(key.clone(), stored.revision);
            Some(stored.record.clone())
        };
        let known = stored.as_ref().map(|stored| &stored.record);
        let Some((window, claims)) = take_mirror(mirror, known, SystemTime::now(), find) else {
            return Ok(());
        };
        let mut writes = Vec::new();
        for claim in claims {
            let key = Key::of(&claim.metadata);
            writes.push(records.claims.put(key.clone(), revisions.get(&key).copied(), claim)?);
        }
        let revision = stored.map(|stored| stored.revision);
        writes.push(records.windows.put(key.clone(), revision, window)?);
        records.windows.store().commit(writes).await.map(drop)
    }
}

pub struct Windows;

impl View for Windows {
    type Record = WindowRecord;
    type Message = Window;

    fn view(&self, window: &WindowRecord, _: Reader) -> Window {
        Window {
            metadata: None,
            spec: Some(window.spec.0.clone()),
            status: Some(window.status.0.clone()),
        }
    }
}

pub struct HistoryApi {
    pub verbs: Verbs<Entries>,
}

resource_service! {
    impl HistoryService, for HistoryApi;
    fields: entry, entries;
    get_entry(GetEntryRequest) -> GetEntryResponse;
    list_entries(ListEntriesRequest) -> ListEntriesResponse;
    watch_entries(WatchEntriesRequest) -> WatchEntriesStream<WatchEntriesResponse>;
}

pub struct Entries;

impl View for Entries {
    type Record = EntryRecord;
    type Message = Entry;

    fn view(&self, record: &EntryRecord, _: Reader) -> Entry {
        record.entry.0.clone()
    }
}

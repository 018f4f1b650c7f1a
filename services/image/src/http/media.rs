//! Boot media by their secret URLs.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::Response;
use rackwright_store::Stored;

use super::relay::RemoteFile;
use super::{Content, Server, amend, find, unreadable};
use crate::medium::{Disc, ForeignInitrd, INITRD_NAME, KERNEL_NAME, Medium, Payload, Template};

/// Makes UEFI HTTP boot take a file for a CD.
const ISO_TYPE: &str = "application/vnd.efi-iso";

/// One host's ISO, and where the kernel and its initrd are in it.
struct Assembly {
    iso: Content,
    kernel: Range<u64>,
    initrd: Range<u64>,
}

#[derive(Clone, Copy)]
enum File {
    Iso,
    Kernel,
    Initrd,
}

pub async fn iso(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
    request: Parts,
) -> Response {
    let mut response = server.serve_medium(&request, name.strip_suffix(".iso"), File::Iso).await;
    if response.status().is_success() {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(ISO_TYPE));
    }
    response
}

pub async fn linux_file(
    State(server): State<Arc<Server>>,
    Path((token, name)): Path<(String, String)>,
    request: Parts,
) -> Response {
    match name.as_str() {
        KERNEL_NAME => server.serve_medium(&request, Some(&token), File::Kernel).await,
        INITRD_NAME => server.serve_medium(&request, Some(&token), File::Initrd).await,
        _ => server.respond::<Medium>(&request, Err(StatusCode::NOT_FOUND)),
    }
}

impl Server {
    async fn serve_medium(&self, request: &Parts, token: Option<&str>, file: File) -> Response {
        let medium = match find(&self.media, token) {
            Ok(medium) => medium,
            Err(code) => return self.respond::<Medium>(request, Err(code)),
        };
        let content = match self.open(&medium.record, file).await {
            Ok(content) => content.ok_or(StatusCode::NOT_FOUND),
            Err(error) => Err(unreadable(&medium, &error)),
        };
        self.hand_out(request, &medium, content).await
    }

    /// Responds, and notes that somebody came for the medium.
    pub(super) async fn hand_out(
        &self,
        request: &Parts,
        medium: &Stored<Medium>,
        content: Result<Content, StatusCode>,
    ) -> Response {
        let response = self.respond::<Medium>(request, content);
        let fetched = request.method == Method::GET && response.status().is_success();
        if fetched && medium.record.first_fetch.is_none() {
            let now = SystemTime::now();
            amend(&self.media, medium, |it| it.first_fetch = it.first_fetch.or(Some(now))).await;
        }
        response
    }

    async fn open(&self, medium: &Medium, file: File) -> io::Result<Option<Content>> {
        if let (Payload::ForeignIso(url), File::Iso) = (&medium.recipe.payload, file) {
            return self.open_remote("ISO", url).await.map(Some);
        }
        let Some(template) = &medium.template else { return Ok(None) };
        let Assembly { iso, kernel, initrd } = self.assemble(medium, template).await?;
        Ok(Some(match file {
            File::Iso => iso,
            File::Kernel => iso.part(kernel),
            File::Initrd => iso.part(initrd),
        }))
    }

    async fn assemble(&self, medium: &Medium, template: &Template) -> io::Result<Assembly> {
        let file = tokio::fs::File::open(template.path(&self.templates_dir)).await?;
        let blank = Assembly {
            iso: Content::on_disk(file.into_std().await, template.size),
            kernel: template.linux.kernel.clone(),
            initrd: template.linux.initrd_offset..template.slot_offset,
        };
        let Assembly { iso, kernel, initrd } = match &medium.recipe.payload {
            Payload::ForeignInitrd(foreign) => {
                self.around(foreign, medium, template, blank.iso.part(blank.kernel)).await?
            }
            _ => blank,
        };
        // Only zeros lie between the initrd and the slot, so the two are also one initrd.
        let config = Content::in_memory(medium.initramfs()?);
        let with_config = initrd.start..initrd.end + config.size();
        Ok(Assembly { iso: iso.overlaid(initrd.end, config), kernel, initrd: with_config })
    }

    /// Lays out a disc with an empty slot around a third party's files.
    async fn around(
        &self,
        foreign: &ForeignInitrd,
        medium: &Medium,
        template: &Template,
        own_kernel: Content,
    ) -> io::Result<Assembly> {
        let kernel = match &foreign.kernel_url {
            Some(url) => self.open_remote("kernel", url).await?,
            None => own_kernel,
        };
        let initrd = self.open_remote("initrd", &foreign.url).await?;
        let image = self.boot_images.get(medium.recipe.platform).map_err(io::Error::other)?;
        let arguments = medium.kernel_arguments(template);
        let disc = Disc::lay_out(&image.loader, kernel.size(), initrd.size(), &arguments)
            .map_err(io::Error::other)?;

        let mut iso = Content::zeros(disc.size)
            .overlaid(disc.kernel.start, kernel)
            .overlaid(disc.initrd_offset, initrd);
        for (offset, bytes) in disc.structures {
            iso = iso.overlaid(offset, Content::in_memory(bytes));
        }
        Ok(Assembly { iso, kernel: disc.kernel, initrd: disc.initrd_offset..disc.slot_offset })
    }

    async fn open_remote(&self, what: &str, url: &str) -> io::Result<Content> {
        let opened = RemoteFile::open(&self.client, url).await;
        let cause = |error| io::Error::other(format!("the third party's {what}: {error}"));
        opened.map(Content::remote).map_err(cause)
    }
}

//! Compressed and converted images, made by the usual programs.

use futures::future::join_all;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{ImageFormat, OsImageSpec};
use rackwright_sparse::{Map, Run};

use super::images::{SIZE, spec};
use super::source::{Page, Source};
use super::*;

const MIB: usize = 1 << 20;

/// Data at the start and in the middle of 3 MiB.
pub fn thin_disk(seed: u64) -> Vec<u8> {
    let mut image = disk(seed, 3 * MIB);
    image[20_000..2 * MIB].fill(0);
    image[2 * MIB + 20_000..].fill(0);
    image
}

/// Runs commands beside a file `in`, and returns the file `out`.
pub fn made_from(input: &[u8], commands: &[&str]) -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("in"), input).unwrap();
    for command in commands {
        run(directory.path(), command);
    }
    fs::read(directory.path().join("out")).unwrap()
}

pub fn compressed(input: &[u8], program: &str) -> Vec<u8> {
    made_from(input, &[&format!("{program} -1 in"), "find . -name in.* -exec mv {} out ;"])
}

pub fn converted(raw: &[u8], format: &str) -> Vec<u8> {
    made_from(raw, &[&format!("qemu-img convert -f raw -O {format} in out")])
}

/// What an agent would put on a disk.
pub async fn expanded(download: &Download) -> Vec<u8> {
    let file = fetch(&download.url).await;
    assert_eq!((file.len() as u64, &blake3(&file)), (download.size_bytes, &download.blake3));
    let map = Map::parse(&file, download.size_bytes).unwrap();
    let mut image = vec![0; download.expanded_bytes as usize];
    for run in map.runs(0..map.size()) {
        if let Run::Data(data) = run {
            let stored = map.stored(data.clone());
            image[data.start as usize..data.end as usize]
                .copy_from_slice(&file[stored.start as usize..stored.end as usize]);
        }
    }
    image
}

/// With the right checksum, whatever is wrong with the file.
fn offer(source: &Source, name: &str, file: Vec<u8>, format: ImageFormat) -> OsImageSpec {
    let checksum = sha256(&file);
    OsImageSpec { format: format.into(), ..spec(&source.put(name, Page::File(file)), &checksum) }
}

async fn assert_refused(options: Options, cases: Vec<(Vec<u8>, ImageFormat, &str)>) {
    let (service, source) = (Service::start(options, PATIENT).await, Source::start().await);
    for (index, (file, format, cause)) in cases.into_iter().enumerate() {
        let name = index.to_string();
        let message = service.failure(&name, &offer(&source, &name, file, format)).await;
        assert!(message.contains(cause), "case {index}: {message}");
    }
    assert!(service.files("cache/images").is_empty() && service.files("cache/partial").is_empty());
}

#[tokio::test]
async fn every_form_of_an_image_becomes_the_same_sparse_file() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let raw = thin_disk(1);
    let first = service.ready("raw", &offer(&source, "raw", raw.clone(), ImageFormat::Raw)).await;
    assert!(first.size_bytes < 140_000 && expanded(&first).await == raw);

    let mut forms = vec![
        (converted(&raw, "qcow2"), ImageFormat::Qcow2),
        (converted(&raw, "qcow2 -o compat=0.10"), ImageFormat::Unspecified),
        (converted(&raw, "qcow2 -c -o compression_type=zstd"), ImageFormat::Qcow2),
        (compressed(&converted(&raw, "qcow2"), "xz"), ImageFormat::Qcow2),
        (converted(&raw, "vdi"), ImageFormat::Vdi),
        (converted(&raw, "vmdk"), ImageFormat::Vmdk),
        (converted(&raw, "vmdk -o subformat=streamOptimized"), ImageFormat::Vmdk),
        (compressed(&raw, "pzstd"), ImageFormat::Unspecified),
    ];
    for program in ["gzip", "xz", "zstd", "bzip2"] {
        let streams = raw.chunks(2 * MIB + 9).flat_map(|part| compressed(part, program));
        forms.push((streams.collect(), ImageFormat::Raw));
    }
    for (index, (file, format)) in forms.into_iter().enumerate() {
        let name = index.to_string();
        let download = service.ready(&name, &offer(&source, &name, file, format)).await;
        assert_eq!(Download { url: first.url.clone(), ..download }, first, "form {index}");
    }
    assert!(service.files("cache/images").len() == 1 && service.files("cache/partial").is_empty());
}

#[tokio::test]
async fn a_hundred_hosts_at_once_cause_one_download_and_a_restart_none() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let qcow2 = converted(&thin_disk(1), "qcow2");
    let spec = spec(&source.put("os.qcow2", Page::Held(qcow2.clone())), &sha256(&qcow2));
    let hosts: Vec<_> = (0..100).map(|host| format!("host-{host}")).collect();
    for asked in join_all(hosts.iter().map(|host| service.ask(host, &spec))).await {
        asked.unwrap();
    }
    source.release();
    let first = service.ready(&hosts[0], &spec).await;
    for host in &hosts {
        assert_eq!(service.ready(host, &spec).await.blake3, first.blake3);
    }

    let service = service.restart().await;
    assert!(expanded(&service.ready("late", &spec).await).await == thin_disk(1));
    assert_eq!(source.requests("os.qcow2").len(), 1);
}

#[tokio::test]
async fn an_image_that_refers_to_other_files_is_refused() {
    let raw = thin_disk(1);
    let made = |commands: &[&str]| made_from(&raw, commands);
    let split = "qemu-img convert -f raw -O vmdk -o subformat=twoGbMaxExtentSparse in";
    let mut hollow = converted(&raw, "vmdk");
    hollow[12..20].fill(0);
    let mut changes = converted(&raw, "vdi");
    changes[0x4c] = 4;
    let cases = [
        (made(&["qemu-img create -f qcow2 -b in -F raw out"]), "has a backing file"),
        (
            made(&["qemu-img create -f qcow2 -b in -F raw q", "gzip q", "mv q.gz out"]),
            "has a backing file",
        ),
        (converted(&raw, "qcow2 -o data_file=data"), "has an external data file"),
        (converted(&raw, "vmdk -o subformat=monolithicFlat"), "refers to other files"),
        (made(&[&format!("{split} v"), "mv v-s001 out"]), "refers to other files"),
        (
            made(&["qemu-img create -f vmdk v 3M", "qemu-img create -f vmdk -b v -F vmdk out"]),
            "refers to other files",
        ),
        (hollow, "refers to other files"),
        (changes, "only the changes to another image"),
    ];
    let cases = cases.map(|(file, cause)| (file, ImageFormat::Unspecified, cause));
    assert_refused(options(), cases.into()).await;
}

#[tokio::test]
async fn a_truncated_file_is_refused_even_with_its_own_checksum() {
    let raw = thin_disk(1);
    let without = |count: usize, mut file: Vec<u8>| {
        file.truncate(file.len() - count);
        file
    };
    let mut cases = Vec::new();
    for program in ["gzip", "xz", "zstd", "bzip2"] {
        for count in [1, 10_000] {
            let file = without(count, compressed(&raw, program));
            cases.push((file, ImageFormat::Raw, "stream is truncated or damaged"));
        }
    }
    for format in ["qcow2", "vdi", "vmdk"] {
        let file = without(100_000, converted(&raw, format));
        cases.push((file, ImageFormat::Unspecified, "image that is truncated or damaged"));
    }
    cases.extend([
        (b"QFI\xfb".into(), ImageFormat::Qcow2, "qcow2 image that is cut short"),
        (compressed(&raw[..MIB], "gzip"), ImageFormat::Raw, "its partition table needs 3145728"),
        (converted(&raw[..MIB], "qcow2"), ImageFormat::Qcow2, "its partition table needs 3145728"),
    ]);
    assert_refused(options(), cases).await;
}

#[tokio::test]
async fn content_that_is_not_what_it_should_be_is_refused() {
    let raw = thin_disk(1);
    let (qcow2, gzip) = (converted(&raw, "qcow2"), compressed(&raw, "gzip"));
    let cases = vec![
        (qcow2.clone(), ImageFormat::Raw, "its format is given as raw, but it is qcow2"),
        (compressed(&qcow2, "zstd"), ImageFormat::Vmdk, "given as vmdk, but it is qcow2"),
        (gzip.clone(), ImageFormat::Qcow2, "given as qcow2, but it is raw"),
        (compressed(&gzip, "xz"), ImageFormat::Raw, "it is compressed twice"),
        (converted(&raw, "vhdx"), ImageFormat::Unspecified, "it is a vhdx image, not a raw"),
        (converted(&noise(1, SIZE), "qcow2"), ImageFormat::Qcow2, "it has no partition table"),
    ];
    assert_refused(options(), cases).await;
}

#[tokio::test]
async fn a_cached_image_does_not_excuse_a_wrong_format() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let spec = offer(&source, "os", converted(&thin_disk(1), "qcow2"), ImageFormat::Unspecified);
    service.ready("unset", &spec).await;
    let as_raw = OsImageSpec { format: ImageFormat::Raw.into(), ..spec };
    assert!(service.failure("raw", &as_raw).await.contains("given as raw"));
}

#[tokio::test]
async fn data_counts_against_the_cache_and_empty_space_does_not() {
    let small = || Options { image_cache_size: 2 * MIB as u64, ..options() };
    let mut bomb = thin_disk(1);
    bomb[20_000..].fill(1);
    let resized = |size: &str| {
        let resize = format!("qemu-img resize -f qcow2 out {size}");
        made_from(&thin_disk(1), &["qemu-img convert -f raw -O qcow2 in out", &resize])
    };
    let cases = vec![
        (compressed(&bomb, "zstd"), ImageFormat::Raw, "larger than the cache"),
        (converted(&bomb, "qcow2 -c"), ImageFormat::Qcow2, "larger than the cache"),
        (resized("3T"), ImageFormat::Qcow2, "a disk of more than 2.0 TiB"),
    ];
    assert_refused(small(), cases).await;

    let (service, source) = (Service::start(small(), PATIENT).await, Source::start().await);
    service.ready("raw", &offer(&source, "raw", thin_disk(2), ImageFormat::Raw)).await;
    let vast = offer(&source, "vast", resized("1T"), ImageFormat::Qcow2);
    let download = service.ready("vast", &vast).await;
    assert!(download.expanded_bytes == 1 << 40 && download.size_bytes < 140_000);
}

use clap::Parser;

use super::media::boot_image;
use super::*;

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    options: Options,
}

fn parse(arguments: &str) -> Result<Options, clap::Error> {
    let words = ["rackwright"].into_iter().chain(arguments.split_whitespace());
    CommandLine::try_parse_from(words).map(|line| line.options)
}

async fn refusal(options: Options) -> String {
    let directory = TempDir::new().unwrap();
    format!("{:#}", crate::start(options, context(directory.path()).await).await.err().unwrap())
}

#[test]
fn options_take_units_and_default_alike() {
    assert_eq!(format!("{:?}", parse("").unwrap()), format!("{:?}", Options::default()));
    let options = parse("--image-cache-size 2Gi --url-lifetime 60m").unwrap();
    assert_eq!((options.image_cache_size, options.url_lifetime), (2 << 30, HOUR));
    assert!(parse("--url-lifetime 0s").is_err());
}

#[tokio::test]
async fn addresses_that_nobody_could_use_are_refused() {
    for (arguments, cause) in [
        ("--image-url http://127.0.0.1/?a=b", "--image-url must have no credentials, query"),
        ("--image-url ftp://127.0.0.1", "--image-url must be an http or https URL"),
        ("--image-url https://127.0.0.1", "--image-agent-url must be an http URL"),
    ] {
        let refusal = refusal(parse(arguments).unwrap()).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
    let wildcard = crate::link::BaseUrl::of(&options(), "[::]:80".parse().unwrap());
    assert!(wildcard.err().unwrap().to_string().contains("--image-url is required"));
}

#[tokio::test]
async fn an_incomplete_boot_image_is_named() {
    for (file, content, cause) in [
        ("vmlinuz", None, "cannot read vmlinuz"),
        ("initrd.img", Some(""), "initrd.img is empty"),
        ("cmdline", Some("quiet\nro\n"), "cmdline has more than one line"),
        ("cmdline", Some("quiet ; ro"), "cmdline must hold no iPXE syntax"),
    ] {
        let image = boot_image(10);
        let path = image.path().join(file);
        content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        let refusal = refusal(Options { boot_image: Some(image.path().into()), ..options() }).await;
        assert!(refusal.contains(cause) && refusal.contains("boot image in /"), "{refusal}");
    }
}

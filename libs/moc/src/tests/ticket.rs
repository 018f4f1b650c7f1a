//! Login documents, as people paste them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::Ticket;

const TOKEN: &str = "secret-token";

fn document() -> String {
    let authority = rcgen::generate_simple_self_signed(["agent".into()]).unwrap().cert.pem();
    let certificate = BASE64_STANDARD.encode(authority);
    format!("name: shop\ntoken: {TOKEN}\ncertificate: {certificate}\ncloudport: 55000\n")
}

fn complaint(document: impl AsRef<[u8]>) -> String {
    let error = Ticket::read(document.as_ref()).err().expect("it was read");
    assert!(!format!("{error:?}").contains(TOKEN), "{error:?}");
    error.to_string()
}

#[test]
fn a_file_from_windows_is_read() {
    let crlf = document().replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [document().into_bytes(), crlf.into_bytes(), marked.into_bytes(), utf16] {
        let ticket = Ticket::read(&bytes).unwrap();
        assert_eq!((ticket.identity.as_str(), ticket.token.to_str().unwrap()), ("shop", TOKEN));
        assert!(ticket.authority.starts_with("-----BEGIN CERTIFICATE-----"));
    }
}

#[test]
fn a_missing_field_is_named() {
    for field in ["name", "token", "certificate"] {
        let without = document().replace(&format!("{field}:"), "other:");
        assert_eq!(complaint(without), format!("the login has no {field}"));
    }
}

#[test]
fn no_complaint_quotes_the_token() {
    let edited = |from: &str, to: &str| complaint(document().replace(from, to));
    assert!(complaint(TOKEN).contains("not YAML"));
    assert!(edited(TOKEN, &format!("[{TOKEN}")).contains("not YAML"));
    assert!(edited(TOKEN, &format!("\"{TOKEN}\\nmore\"")).contains("characters that no token has"));
    assert!(edited("certificate: ", &format!("certificate: {TOKEN}")).contains("not base64"));
    assert!(complaint(document().repeat(200)).contains("64 KiB"));
}

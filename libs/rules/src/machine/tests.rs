use super::*;

#[test]
fn sizes_have_the_agents_numbers() {
    let sizes = ["Default", "Standard_A2_v2", "Standard_K8S5_v1", "Standard_NC96_H100", "Custom"];
    assert_eq!(sizes.map(|it| size_number(it).ok()), [0, 2, 22, 53, 98].map(Some));
}

#[test]
fn an_unknown_size_is_refused_with_the_whole_list() {
    for name in ["", "A2_v2", "standard_a2_v2", "Standard_Default", "Unsupported"] {
        let cause = size_number(name).expect_err(name);
        assert!(cause.contains("Default, ") && cause.ends_with("NC96_H100"), "{cause}");
        assert!(cause.len() < 900);
    }
}

#[test]
fn a_key_may_be_wrapped_or_absent() {
    assert_eq!(decode_key("c3NoLWVkMjU1\r\nMTkgRVhBTVBMRQ==\n"), Ok("ssh-ed25519 EXAMPLE".into()));
    assert_eq!(decode_key(""), Ok(String::new()));
}

#[test]
fn a_bad_key_is_told_by_its_mistake() {
    let cause = |key: &str| decode_key(key).expect_err(key);
    assert!(cause("ssh-rsa AAAA me@here").contains("encode it"));
    assert!(cause("!!").contains("not base64"));
    assert!(
        cause(&BASE64_STANDARD.encode("-----BEGIN OPENSSH PRIVATE KEY-----")).contains("private")
    );
    assert!(cause(&BASE64_STANDARD.encode("hello")).contains("authorized_keys"));
}

#[test]
fn the_default_image_follows_the_version() {
    let name = |os_type: &str, version: &str| {
        let (os_type, kubernetes_version) = (os_type.into(), version.into());
        image_name(&Image { os_type, kubernetes_version, ..Image::default() })
    };
    assert_eq!(name("", "v1.30.4").as_deref(), Some("Linux_k8s_1-30-4"));
    assert_eq!(name("Windows2022", "1.31-rc.1").as_deref(), Some("Windows2022_k8s_1-31-0"));
    assert_eq!([name("", ""), name("", "latest"), name("", "1.2.3.4")], [None, None, None]);
}

//! The login for an image, from its pull secret.

use rackwright_oci::{Login, read_docker_config, registry_name};

use super::reference::Reference;

/// Of the entries that cover the image, takes the most specific. No error quotes the config.
pub fn find(config: &[u8], image: &Reference) -> Result<Login, String> {
    let entries = read_docker_config(config)
        .ok_or("the pull secret is not a Docker config.json or .dockercfg")?;
    let Reference { registry, repository, .. } = image;
    let name = format!("{}/{repository}/", registry_name(registry));
    let covering = entries.into_iter().filter(|it| name.starts_with(&format!("{}/", it.scope)));
    let entry = covering
        .max_by_key(|it| it.scope.len())
        .ok_or_else(|| format!("the pull secret has no entry for {registry}"))?;
    let malformed = || format!("the pull secret's entry for {registry} has no user and password");
    entry.login.ok_or_else(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(config: &str, image: &str) -> Result<String, String> {
        let image = Reference::parse(&format!("oci://{image}").parse().unwrap()).unwrap();
        find(config.as_bytes(), &image).map(|login| login.user)
    }

    #[test]
    fn the_most_specific_entry_for_the_registry_is_taken() {
        let config = r#"{
            "https://index.docker.io/v1/": {"auth": "aHViOnB3"},
            "r.example": {"username": "all", "password": "pw"},
            "r.example/team": {"username": "team", "password": "pw"},
            "r.example:5000": {"auth": "?"}
        }"#;
        assert_eq!(user(config, "docker.io/me/os").unwrap(), "hub");
        assert_eq!(user(config, "R.example/team/os:1").unwrap(), "team");
        assert_eq!(user(config, "r.example/teams/os").unwrap(), "all");
        assert!(user(config, "r.example:5000/os").unwrap_err().contains("no user and"));
        let stranger = user(config, "r.example.org/os").unwrap_err();
        assert_eq!(stranger, "the pull secret has no entry for r.example.org");
        assert!(user("hunter2", "r.example/os").unwrap_err().ends_with("or .dockercfg"));
    }
}

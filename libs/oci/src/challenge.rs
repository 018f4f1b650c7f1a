//! From a registry's 401 to a token.

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;
use serde::Deserialize;
use url::Url;

/// A registry's demand for a bearer token.
pub struct Challenge(String);

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Challenge {
    /// `None` if the registry wants the login itself.
    pub fn among(headers: &HeaderMap) -> Option<Self> {
        headers.get_all(WWW_AUTHENTICATE).iter().find_map(|value| {
            let (scheme, parameters) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| Self(parameters.to_owned()))
        })
    }

    /// Where to ask for the token, which may be at another host. `usual_scope` stands in if the
    /// registry names none.
    pub fn token_url(&self, usual_scope: Option<&str>) -> Option<Url> {
        let mut url = Url::parse(self.parameter("realm")?).ok()?;
        let (service, scope) = (self.parameter("service"), self.parameter("scope").or(usual_scope));
        for (key, value) in [("service", service), ("scope", scope)] {
            if let Some(value) = value {
                url.query_pairs_mut().append_pair(key, value);
            }
        }
        Some(url)
    }

    /// From `realm="A",scope="B,C"`.
    fn parameter(&self, name: &str) -> Option<&str> {
        let parts: Vec<_> = self.0.split('"').collect();
        let mut pairs = parts.as_chunks().0.iter();
        pairs.find_map(|[before, value]| {
            let key = before.trim_end_matches([' ', '=']).rsplit([',', ' ']).next()?;
            key.eq_ignore_ascii_case(name).then_some(*value)
        })
    }
}

/// The token in a token service's answer.
pub fn granted_token(answer: &[u8]) -> Option<String> {
    let Grant { token, access_token } = serde_json::from_slice(answer).ok()?;
    token.into_iter().chain(access_token).find(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token_url(header: &str) -> Option<String> {
        let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, header.parse().unwrap())]);
        Challenge::among(&headers)?.token_url(Some("usual")).map(String::from)
    }

    #[test]
    fn a_challenge_leads_to_the_token_service() {
        let full = r#"bearer error=denied, Realm="https://t.example/",service="r",scope="a,b""#;
        assert_eq!(token_url(full).unwrap(), "https://t.example/?service=r&scope=a%2Cb");
        let bare = r#"Bearer realm="https://t.example/""#;
        assert_eq!(token_url(bare).unwrap(), "https://t.example/?scope=usual");
        assert_eq!(token_url(r#"Basic realm="https://t.example/""#), None);
    }
}

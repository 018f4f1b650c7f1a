//! The keys of a BMC secret, and passwords that every BMC takes.

pub const USERNAME: &str = "username";
pub const PASSWORD: &str = "password";
/// What a rotation gives to the BMCs.
pub const NEXT_PASSWORD: &str = "nextPassword";

/// IPMI holds 20 bytes, and some BMCs only 16.
const LENGTH: usize = 16;
/// The two signs need no quoting in a shell, a URL or YAML.
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// A value of a BMC secret, without the whitespace around it. None if it is blank or not text.
pub fn text(value: &[u8]) -> Option<&str> {
    str::from_utf8(value).ok().map(str::trim).filter(|text| !text.is_empty())
}

/// A random password of about 90 bits.
pub fn generate() -> Result<String, getrandom::Error> {
    loop {
        let mut bytes = [0; LENGTH];
        getrandom::fill(&mut bytes)?;
        let password = bytes.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]);
        if is_complex(&password) {
            return Ok(password.map(char::from).iter().collect());
        }
    }
}

/// Vendors ask for several classes of characters, and refuse repeats and runs such as "abc".
fn is_complex(password: &[u8]) -> bool {
    let classes: [fn(&u8) -> bool; 4] = [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
        u8::is_ascii_punctuation,
    ];
    let are_apart = |pair: &[u8]| pair[0].abs_diff(pair[1]) > 1;
    password.first().is_some_and(u8::is_ascii_alphabetic)
        && classes.iter().all(|class| password.iter().any(class))
        && password.to_ascii_lowercase().windows(2).all(are_apart)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn passwords_are_distinct_short_and_complex() {
        let passwords: HashSet<_> = (0..100).map(|_| generate().unwrap()).collect();
        assert_eq!(passwords.len(), 100);
        assert!(passwords.iter().all(|it| it.len() == 16 && is_complex(it.as_bytes())));
        assert!(is_complex(b"Xk4-mT9q"));
        for weak in ["xk4-mt9q", "Xk4zmT9q", "Xkz-mTzq", "-Xk4mT9q", "Xk4-aBc9", "Xk4-mmT9"] {
            assert!(!is_complex(weak.as_bytes()), "{weak}");
        }
    }
}

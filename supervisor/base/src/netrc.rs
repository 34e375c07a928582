//! Reads `~/.netrc`.

/// A `default` entry is not used: it would go to any host that the session names.
pub fn netrc_login(text: &str, host: &str, user: Option<&str>) -> Option<(String, String)> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut words = lines
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(str::split_whitespace);
    let mut entries: Vec<[&str; 3]> = Vec::new();
    while let Some(key) = words.next() {
        if matches!(key, "machine" | "default") {
            entries.push([""; 3]);
        }
        let field = ["machine", "login", "password"]
            .iter()
            .position(|name| *name == key);
        if let Some((field, entry)) = field.zip(entries.last_mut()) {
            entry[field] = words.next().unwrap_or_default().trim_matches('"');
        }
    }
    let [_, login, password] = entries.into_iter().find(|[machine, login, _]| {
        machine.eq_ignore_ascii_case(host) && user.is_none_or(|user| user == *login)
    })?;
    Some((login.to_owned(), password.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_gives_only_the_named_hosts_login() {
        let text = "\u{feff}machine A.example login one password 1\r\n# machine b.example login x\r\n\
                    machine a.example\r\n password \"2\"\r\n login two\r\ndefault login any password 3\r\n";
        let login = |user: &str, password: &str| Some((user.to_owned(), password.to_owned()));
        assert_eq!(netrc_login(text, "a.example", None), login("one", "1"));
        assert_eq!(
            netrc_login(text, "a.example", Some("two")),
            login("two", "2")
        );
        assert_eq!(netrc_login(text, "a.example", Some("any")), None);
        assert_eq!(netrc_login(text, "b.example", None), None);
    }
}

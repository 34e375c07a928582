//! What may be signed: a commit or a tag, as git writes them. A key signs nothing else for a session.

/// What the owner is told of an object.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Object {
    pub is_commit: bool,
    /// The tag's name, or the first line of the commit's message.
    pub title: String,
}

impl Object {
    pub fn parse(bytes: &[u8]) -> Option<Object> {
        let text = String::from_utf8_lossy(bytes);
        let (head, message) = text.split_once("\n\n").filter(|_| !bytes.contains(&0))?;
        // A line that starts with a space continues a header, as in a merged tag.
        let lines = head.split('\n').filter(|line| !line.starts_with(' '));
        let headers: Vec<(&str, &str)> = lines
            .map(|line| line.split_once(' '))
            .collect::<Option<_>>()?;
        let (is_commit, title) = match &headers[..] {
            _ if head.starts_with(' ') => return None,
            [("tree", tree), rest @ ..] if is_hash(tree) && is_rest_of_commit(rest) => {
                (true, message.lines().next().unwrap_or_default())
            }
            [
                ("object", object),
                ("type", _),
                ("tag", name),
                ("tagger", who),
            ] if is_hash(object) && is_person(who) => (false, *name),
            _ => return None,
        };
        let title = title.to_owned();
        Some(Object { is_commit, title })
    }
}

fn is_rest_of_commit(headers: &[(&str, &str)]) -> bool {
    let is_parent = |(name, hash): &&(&str, &str)| *name == "parent" && is_hash(hash);
    let parents = headers.iter().take_while(is_parent).count();
    matches!(&headers[parents..], [("author", author), ("committer", committer), ..]
        if is_person(author) && is_person(committer))
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// `Name <address> 1700000000 +0100`
fn is_person(text: &str) -> bool {
    let time = text.rsplit_once("> ").filter(|(who, _)| who.contains('<'));
    time.and_then(|(_, time)| time.split_once(' '))
        .is_some_and(|(seconds, zone)| {
            seconds.parse::<i64>().is_ok() && zone.parse::<i16>().is_ok()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commits_and_tags_are_objects() {
        let (hash, who) = ("a".repeat(40), "A <a@example.invalid> 1 +0100");
        let commit =
            format!("tree {hash}\nparent {hash}\nauthor {who}\ncommitter {who}\n\nFix\n\nWhy\n");
        let tag = format!("object {hash}\ntype commit\ntag v1\ntagger {who}\n\nOne\n");
        let read = |text: &str| Object::parse(text.as_bytes()).map(|it| (it.is_commit, it.title));
        assert_eq!(read(&commit), Some((true, "Fix".into())));
        assert_eq!(read(&tag), Some((false, "v1".into())));
        for other in [
            String::new(),
            "I owe you\n\n".into(),
            format!(" I owe you\n{commit}"),
            format!("certificate version 0.1\npusher {who}\n\n"),
            commit.replace("tree a", "tree z"),
            commit.replace("committer", "someone"),
            commit.replace("+0100", "soon"),
            commit.replace("Why", "\0"),
        ] {
            assert_eq!(read(&other), None, "{other}");
        }
    }
}

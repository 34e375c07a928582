//! The shapes that the formats share, as zapbox's rule text.

use zapbox_policy::UserTier;

pub type Rules = Result<Vec<String>, &'static str>;

const MOST_ALTERNATIVES: usize = 256;
pub const EVERY_COMMAND: &str =
    "it covers every command; `--probe yes` asks about each, and `--probe no` about none";
pub const EXCEPTION: &str = "it makes an exception, and zapbox's rules have none";

/// What a pattern says about arguments after those that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Any,
    Nothing,
}

pub fn tier(word: &str) -> Option<UserTier> {
    match word.trim().to_lowercase().as_str() {
        "allow" => Some(UserTier::Allow),
        "ask" | "prompt" => Some(UserTier::Ask),
        "deny" | "forbidden" => Some(UserTier::Never),
        _ => None,
    }
}

/// The name of the program that a pattern starts with.
pub fn program(pattern: &str) -> &str {
    let first = pattern.split_whitespace().next().unwrap_or("*");
    let first = first.strip_suffix(":*").unwrap_or(first);
    first.rsplit('/').next().unwrap_or(first)
}

/// A command rule from words in which `*` and `**` mean what they mean here.
pub fn command(tier: UserTier, words: &[&str], rest: Rest) -> Rules {
    let is_syntax = |c: char| c.is_whitespace() || "|&;<>()$`\"'\\".contains(c);
    let is_no_word = |word: &&str| word.is_empty() || word.contains(is_syntax);
    match words {
        [] => return Err(EVERY_COMMAND),
        [first, ..] if first.contains(['*', '?']) => return Err(EVERY_COMMAND),
        [first, ..] if first.contains('=') => {
            return Err("it starts with a variable, and a rule starts with a program");
        }
        _ if words.iter().any(is_no_word) => {
            return Err("it has quotes or shell syntax, and a rule names one command by its words");
        }
        [first, ..] if tier == UserTier::Allow && first.contains('/') => {
            return Err("it allows a program by its path, and a rule here goes by the name alone");
        }
        [.., last] if tier == UserTier::Allow && rest == Rest::Nothing && last.ends_with('*') => {
            return Err("its last `*` is one word, and here would allow more after it");
        }
        _ => {}
    }
    let text = words.join(" ");

    // Bare, such text could be taken for a path or a tool.
    let is_plain = words[0].starts_with(char::is_lowercase)
        && !text.contains(['/', '*', ':'])
        && !text.contains("__");
    Ok(vec![match rest {
        Rest::Nothing => format!("Bash({text})"),
        Rest::Any if is_plain => text,
        Rest::Any => format!("cmd:{text}"),
    }])
}

/// A rule for each way of choosing one word at each position.
pub fn commands(tier: UserTier, positions: &[Vec<String>]) -> Rules {
    let count = (positions.iter().map(Vec::len)).fold(1, usize::saturating_mul);
    if !(1..=MOST_ALTERNATIVES).contains(&count) {
        return Err("it has no alternative, or more than 256");
    }
    let mut rules = Vec::new();
    // The digits of `number` choose the words, and the last position changes fastest.
    for mut number in 0..count {
        let mut words = Vec::new();
        for choices in positions.iter().rev() {
            words.push(choices[number % choices.len()].as_str());
            number /= choices.len();
        }
        words.reverse();
        rules.extend(command(tier, &words, Rest::Any)?);
    }
    Ok(rules)
}

/// A pattern over a command's whole text, in which `*` is any run of characters.
pub fn wildcard_command(tier: UserTier, pattern: &str) -> Rules {
    let mut words: Vec<&str> = pattern.split_whitespace().collect();
    let mut rest = Rest::Nothing;
    if let Some(last) = words.pop_if(|last| last.ends_with('*')) {
        rest = Rest::Any;
        let stem = last.trim_end_matches('*');
        if !stem.is_empty() {
            // `diff*` covers at least the word `diff`, which is all that an allow keeps of it.
            let whole_word = tier == UserTier::Allow || words.is_empty();
            words.push(if whole_word { stem } else { last });
        }
    }
    if tier == UserTier::Allow && words.iter().any(|word| word.contains(['*', '?'])) {
        return Err("it has a wildcard before its end, which could allow more here");
    }
    for word in words.iter_mut().filter(|word| **word == "*") {
        *word = "**";
    }
    command(tier, &words, rest)
}

/// `Name(specifier)` as its two parts. An empty specifier and `*` both mean any.
pub fn split_tool(text: &str) -> (&str, Option<&str>) {
    let text = text.trim();
    match text.strip_suffix(')').and_then(|open| open.split_once('(')) {
        Some((name, specifier)) => (
            name.trim(),
            Some(specifier.trim()).filter(|it| !matches!(*it, "" | "*")),
        ),
        None => (text, None),
    }
}

pub fn takes_paths(tool: &str) -> bool {
    matches!(tool, "Read" | "Edit" | "Write")
}

/// A rule for a tool other than the shell. A relative path starts at the top of the project.
pub fn tool(tier: UserTier, name: &str, specifier: Option<&str>) -> Rules {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-*".contains(c);
    if !name.chars().all(is_name)
        || !(name.starts_with(char::is_uppercase) || name.starts_with("mcp__"))
    {
        return Err("it names no tool that zapbox has rules for");
    }
    Ok(vec![match specifier {
        None => name.to_owned(),
        Some(_) if name == "Write" && tier == UserTier::Allow => {
            return Err(
                "it allows one tool to write there, and a rule here would allow every edit",
            );
        }
        Some(glob) if takes_paths(name) => format!("{name}({})", path(tier, glob)?),
        Some(domain) if name == "WebFetch" && domain.starts_with("domain:") => {
            format!("{name}({domain})")
        }
        Some(_) => return Err("zapbox matches this tool by its name alone"),
    }])
}

fn path(tier: UserTier, glob: &str) -> Result<&str, &'static str> {
    let anchored = glob.trim_end_matches('/').contains('/') && !glob.starts_with("**/");
    if tier == UserTier::Allow && anchored && !glob.starts_with(['/', '~']) {
        return Err(
            "it allows a path from the top of the project, which here would match at any depth",
        );
    }
    Ok(glob.trim_start_matches("./"))
}

/// As [`tool`], for a glob that must match the whole path, from the top of the project.
pub fn whole_path_tool(tier: UserTier, name: &str, glob: &str) -> Rules {
    let last = glob.rsplit('/').next().unwrap_or(glob);
    if tier == UserTier::Allow && !last.contains('*') {
        return Err("it allows one path, and a rule here would allow all that is below it too");
    }
    let is_placed = glob.starts_with(['/', '~']) || glob.starts_with("**/");
    let start = if is_placed { "" } else { "./" };
    tool(tier, name, Some(&format!("{start}{glob}")))
}

/// A glob whose `*` crosses folders, as one whose `**` does.
pub fn across_folders(glob: &str) -> String {
    let part = |part: &str| match part {
        "*" | "**" => "**".to_owned(),
        _ if part.starts_with('*') => format!("**/{part}"),
        _ => part.to_owned(),
    };
    let mut parts: Vec<String> = glob.split('/').map(part).collect();
    parts.dedup_by(|next, last| next == "**" && last == "**");
    parts.join("/")
}

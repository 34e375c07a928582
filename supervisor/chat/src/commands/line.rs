//! Whether a text is a command. All who ask must get one answer, or a text could act twice.

pub enum Line<'a> {
    /// Its name in lower case, and the rest.
    Command(String, &'a str),
    ForAnotherBot,
    Prose,
}

/// `/name@bot rest`. A text that starts with a path, such as `/etc/hosts`, is no command.
pub fn split<'a>(text: &'a str, bot_name: &str) -> Line<'a> {
    let line = text.trim().strip_prefix('/').unwrap_or_default();
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    // A keyboard may add a full stop, and `/stop.` must not go to the agent.
    let word = word.trim_end_matches(['.', '!']);
    let (name, addressee) = word.split_once('@').unwrap_or((word, bot_name));
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        Line::Prose
    } else if addressee.eq_ignore_ascii_case(bot_name) {
        Line::Command(name.to_ascii_lowercase(), rest.trim_start())
    } else {
        Line::ForAnotherBot
    }
}

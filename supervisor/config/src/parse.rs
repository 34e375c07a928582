//! Walks a file's text key by key, and names the line of whatever is wrong.

use std::ops::Range;

use toml_edit::{Document, InlineTable, Item, TableLike, Value};
use zapbox_base::{Context, Shown};

use super::excerpt;
use super::keys::{self, Key, Shape};

pub const FENCE: &str = "remove the ``` lines that came with the pasted text";

type Visit<'a> = dyn FnMut(&'static Key, Value) -> Result<(), String> + 'a;
/// What is wrong, and where in the text.
type Fault = (Option<Range<usize>>, String);

/// Calls `visit` with each value, and with each item of a list.
pub fn each_value(text: &str, context: &Context, visit: &mut Visit) -> Result<(), String> {
    walk(document(text, context)?.as_table(), "", visit, context)
        .map_err(|fault| located(text, fault, context))
}

pub fn document<'a>(text: &'a str, context: &Context) -> Result<Document<&'a str>, String> {
    Document::parse(text).map_err(|error| {
        let (_, line) = line_at(text, error.span());
        let mut problem = excerpt(error.message(), context);
        if let Some(hint) = hint(line) {
            problem = format!("{hint} ({problem})");
        }
        located(text, (error.span(), problem), context)
    })
}

fn walk(
    table: &dyn TableLike,
    prefix: &str,
    visit: &mut Visit,
    context: &Context,
) -> Result<(), Fault> {
    for (part, item) in table.iter() {
        let here = || table.key(part).and_then(|key| key.span());
        // A quoted "rules.ask" is one key to TOML, and edits would not find it.
        let quote = if part.contains('.') { "\"" } else { "" };
        let name = format!("{prefix}{quote}{part}{quote}");
        if let Some(section) = item.as_table_like().filter(|_| keys::is_section(&name)) {
            walk(section, &format!("{name}."), visit, context)?;
            continue;
        }
        let key = keys::find(&name, context).map_err(|problem| (here(), problem))?;
        let in_key = |problem: String| format!("{name}: {problem}");
        for (span, value) in items(key, item).map_err(|problem| (here(), in_key(problem)))? {
            visit(key, value).map_err(|problem| (span.or_else(here), in_key(problem)))?;
        }
    }
    Ok(())
}

type Spanned = (Option<Range<usize>>, Value);

/// The one value of a plain key, or the items of a list in either of TOML's spellings.
pub fn items(key: &Key, item: &Item) -> Result<Vec<Spanned>, String> {
    let spanned = |value: &Value| (value.span(), value.clone());
    let leaf = keys::leaf(key.name);
    if key.shape == Shape::Table {
        return entries(item).ok_or_else(|| format!("expected a section; write [{leaf}]"));
    }
    let is_list = key.shape == Shape::List || (key.shape == Shape::OneOrList && item.is_array());
    match (is_list, item) {
        (true, Item::Value(Value::Array(list))) => Ok(list.iter().map(spanned).collect()),
        (true, Item::ArrayOfTables(tables)) => Ok(tables
            .iter()
            .map(|table| (table.span(), table.clone().into_inline_table().into()))
            .collect()),
        (true, _) => Err(format!("expected a list; write {leaf} = [\"...\"]")),
        (false, Item::Value(value)) => Ok(vec![spanned(value)]),
        (false, _) => Err(format!("expected a value; write {leaf} = ...")),
    }
}

/// Each entry of a section, as a table of one.
fn entries(section: &Item) -> Option<Vec<Spanned>> {
    let section = section.as_table_like()?;
    let entry = |(name, item): (&str, &Item)| {
        let entry = InlineTable::from_iter([(name, item.clone().into_value().ok()?)]);
        Some((section.key(name)?.span(), entry.into()))
    };
    section.iter().map(entry).collect()
}

/// The usual causes of a line that is not TOML.
fn hint(line: &str) -> Option<&'static str> {
    Some(if line.contains(['“', '”', '‘', '’', '„']) {
        "this line has curly quotes; type straight ones, \" or '"
    } else if line.contains('\r') {
        "lines end in a lone carriage return; save the file with LF or CRLF line ends"
    } else if line.chars().any(|c| c != '\t' && !Shown::is_visible(c)) {
        "this line has an invisible character or a no-break space; type it again"
    } else if line.contains('\\') {
        "a backslash in \"...\" starts an escape; use '...' for text that has one"
    } else if line.starts_with("```") {
        FENCE
    } else if line.trim_start().starts_with([';', '/']) {
        "a comment starts with #"
    } else if line.trim_start().starts_with('{') && line.contains("\":") {
        "this is JSON; `zapbox rule import` reads other tools' files"
    } else {
        return None;
    })
}

fn located(text: &str, (span, problem): Fault, context: &Context) -> String {
    let (number, line) = line_at(text, span);
    let line = excerpt(line.trim(), context);
    format!("line {number}: {problem}\n    {line}")
}

/// The number and the text of the line on which `span` starts.
fn line_at(text: &str, span: Option<Range<usize>>) -> (usize, &str) {
    let start = span.map_or(0, |span| span.start).min(text.trim_end().len());
    let before = memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count();
    (before + 1, text.lines().nth(before).unwrap_or_default())
}

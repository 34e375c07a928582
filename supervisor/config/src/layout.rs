//! Changes to a TOML document that keep its comments and its shape.

use toml_edit::{Array, ArrayOfTables, Decor, DocumentMut, Item, RawString, Table, Value};

use super::keys::{self, Key};

const INDENT: &str = "\n    ";

/// A key's value, or `Item::None`.
pub fn get<'a>(document: &'a DocumentMut, key: &Key) -> &'a Item {
    let found = (key.name.split('.')).try_fold(document.as_item(), |item, name| item.get(name));
    found.unwrap_or(&Item::None)
}

/// The place of a key's value. Its section is made if need be.
pub fn slot<'a>(document: &'a mut DocumentMut, key: &Key) -> Result<&'a mut Item, String> {
    match keys::section(key.name) {
        Some(section) => slot_in(document, section, keys::leaf(key.name)),
        None => Ok(&mut document[key.name]),
    }
}

/// The place of `leaf` in the section `name`.
pub fn slot_in<'a>(
    document: &'a mut DocumentMut,
    name: &str,
    leaf: &str,
) -> Result<&'a mut Item, String> {
    if !document.contains_key(name) {
        // Comments at the end of the file are about what is above them.
        let above = raw(Some(document.trailing())).trim_end().to_owned();
        let mut section = Table::new();
        if !above.is_empty() {
            section.decor_mut().set_prefix(format!("{above}\n\n"));
            document.set_trailing("");
        }
        document.insert(name, Item::Table(section));
    }
    match &mut document[name] {
        section if section.is_table_like() => Ok(&mut section[leaf]),
        _ => Err(format!(
            "`{name}` is not a section; run `zapbox config edit`"
        )),
    }
}

/// Replaces a value, and keeps the comment after it.
pub fn set(slot: &mut Item, mut value: Value) {
    if let Some(old) = slot.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *slot = Item::Value(value);
}

/// The list in `slot`, which is made if it is absent.
pub fn list(slot: &mut Item) -> Result<&mut Array, String> {
    match slot {
        Item::None => *slot = Item::Value(Array::new().into()),
        Item::ArrayOfTables(tables) => *slot = Item::Value(inlined(tables).into()),
        _ => {}
    }
    slot.as_array_mut().ok_or_else(|| "expected a list".into())
}

/// `[[tables]]` as a plain list, with each table's comments above its item.
fn inlined(tables: &ArrayOfTables) -> Array {
    let mut list = Array::new();
    for table in tables {
        let mut decors = vec![table.decor()];
        for (name, item) in table {
            decors.extend(table.key(name).map(|key| key.leaf_decor()));
            decors.extend(item.as_value().map(Value::decor));
        }
        let around = decors.iter().flat_map(|it| [it.prefix(), it.suffix()]);
        let lines = around.flat_map(|text| raw(text).lines()).map(str::trim);
        let comments = lines.filter(|line| !line.is_empty());
        let above: String = comments.flat_map(|comment| [INDENT, comment]).collect();
        let item = Value::from(table.clone().into_inline_table());
        list.push_formatted(item.decorated(above + INDENT, ""));
    }
    list.set_trailing("\n");
    list.set_trailing_comma(true);
    list
}

/// A list stays on one line while it is short, and then takes a line for each item.
pub fn push(list: &mut Array, mut value: Value) {
    const SHORT: usize = 3;
    let mut gap = raw(Some(list.trailing())).to_owned();
    let mut indent = None;
    if let Some(last) = list.get_mut(list.len().saturating_sub(1)) {
        gap.insert_str(0, raw(last.decor().suffix()));
        last.decor_mut().set_suffix("");
        let before = raw(last.decor().prefix());
        indent = before.rfind('\n').map(|line| before[line..].to_owned());
    }
    if indent.is_none() && !gap.contains('\n') {
        if list.len() < SHORT && value.is_str() {
            list.set_trailing("");
            return list.push(value);
        }
        for item in list.iter_mut() {
            if !raw(item.decor().prefix()).contains('\n') {
                item.decor_mut().set_prefix(INDENT);
            }
        }
    }
    let indent = indent.as_deref().unwrap_or(INDENT);
    *value.decor_mut() = Decor::new(format!("{}{indent}", gap.trim_end()), "");
    list.push_formatted(value);
    list.set_trailing("\n");
    list.set_trailing_comma(true);
}

/// The text before an item holds the comment on the item above, so it moves to what follows.
pub fn remove(list: &mut Array, index: usize) {
    let removed = list.remove(index);
    let decor = removed.decor();
    let join = |after: Option<&RawString>| {
        let before = raw(decor.prefix());
        let after = format!("{}{}", raw(decor.suffix()), raw(after));
        match after.trim_start_matches([' ', '\t']) {
            line_end if line_end.starts_with(['\r', '\n']) => {
                format!("{}{line_end}", before.trim_end())
            }
            rest => format!("{before}{rest}"),
        }
    };
    match list.get_mut(index) {
        Some(next) => {
            let before = join(next.decor().prefix());
            next.decor_mut().set_prefix(before);
        }
        None => {
            let end = join(Some(list.trailing()));
            let is_blank = end.trim_matches(' ').is_empty();
            list.set_trailing(if is_blank { "" } else { &end });
        }
    }
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

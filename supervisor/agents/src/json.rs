//! JSON whose shape is the agent's to decide. What has another shape reads as empty.

use serde_json::Value;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The text at `pointer` in each entry of `table` that is not switched off.
pub fn each(table: &Value, pointer: &str) -> Vec<String> {
    entries(table)
        .filter(|(_, entry)| entry["enabled"] != false)
        .filter_map(|(_, entry)| Some(entry.pointer(pointer)?.as_str()?.to_owned()))
        .collect()
}

/// Lays one layer of settings over another. Objects are merged, and otherwise `upper` wins.
pub fn overlay(lower: &mut Value, upper: Value, joins_lists: bool) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (key, value) in upper {
                overlay(lower.entry(key).or_insert(Value::Null), value, joins_lists);
            }
        }
        (Value::Array(lower), Value::Array(upper)) if joins_lists => lower.extend(upper),
        (lower, upper) => *lower = upper,
    }
}

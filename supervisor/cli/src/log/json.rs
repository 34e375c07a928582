//! The ledger as JSON.

use serde::Serialize;
use serde_json::{Map, Value};
use zapbox_base::time::precise_timestamp;
use zapbox_store::{Action, Event};

use super::Row;

#[derive(Serialize)]
struct Flat<'a> {
    seq: u64,
    time: String,
    session: &'a str,
    event: Value,
    #[serde(flatten)]
    fields: Map<String, Value>,
    hash: &'a str,
}

/// One flat object.
pub fn entry(row: &Row) -> String {
    let entry = &row.numbered.entry;
    let Ok(Value::Object(mut fields)) = serde_json::to_value(&entry.event) else {
        unreachable!("an event is a JSON object");
    };
    if let Some(verdict) = entry.event.verdict() {
        fields.insert("verdict".into(), verdict.name().into());
    }
    if let Some((kind, action)) = &row.about {
        fields.insert("kind".into(), serde_json::json!(kind));
        put(&mut fields, "action", action);
    }
    if let Event::Start { argv, .. } = &entry.event {
        put(&mut fields, "argv", argv);
    }
    // An event that we do not know must not pose as another entry.
    fields.retain(|name, _| !matches!(&**name, "seq" | "time" | "session" | "hash"));
    crate::out::json_line(&Flat {
        seq: row.numbered.seq,
        time: precise_timestamp(entry.time),
        session: &entry.session,
        event: fields.remove("event").unwrap_or_default(),
        fields,
        hash: &row.numbered.hash,
    })
}

fn put(fields: &mut Map<String, Value>, name: &str, action: &Action) {
    let text = match action {
        Action::Text(text) => text.as_str().into(),
        Action::Hash(hash) => {
            fields.insert(format!("{name}_hash"), hash.as_str().into());
            Value::Null
        }
    };
    fields.insert(name.into(), text);
}

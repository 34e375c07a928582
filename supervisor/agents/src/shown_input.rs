//! What the owner is shown of a tool's arguments.

use serde_json::Value;
use zapbox_policy::ToolKind;

/// How much of an edit's arguments the owner is shown after its paths.
const SHOWN_OF_EDIT: usize = 2000;

pub fn shown_input(kind: &ToolKind, input: &Value) -> String {
    let input = input.to_string();
    let ToolKind::Edit(paths) = kind else {
        return input;
    };
    // The files come first, where no length of new text can push them out of sight.
    let (shown, rest) = input.split_at(input.floor_char_boundary(SHOWN_OF_EDIT));
    match rest.len() {
        0 => format!("{paths:?} {shown}"),
        more => format!("{paths:?} {shown} and {more} bytes more"),
    }
}

//! Reads a unified diff into a sheet, with each file's name and counts above its lines.

use super::sheet::{Sheet, Style};

#[derive(Default)]
struct File<'a> {
    name: &'a str,
    lines: Vec<&'a str>,
}

pub fn read(unified: &str) -> Sheet {
    let (mut sheet, mut file) = (Sheet::default(), File::default());
    // What the hunk has left of old and new lines. Within it, `--- x` is a line that was removed.
    let (mut old, mut new) = (0_usize, 0_usize);
    let mut lines = unified.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        let in_hunk = old > 0 || new > 0;
        if !in_hunk
            && let Some(before) = line.strip_prefix("--- ")
            && let Some(after) = lines.next_if(|next| next.starts_with("+++ "))
        {
            file.move_to(&mut sheet);
            file.name = name(before, &after[4..]);
        } else if in_hunk || line.starts_with(['@', '+', '-', '\\']) {
            (old, new) = match line.chars().next() {
                Some('@') => lengths(line).unwrap_or((usize::MAX, usize::MAX)),
                Some('-') => (old.saturating_sub(1), new),
                Some('+') => (old, new.saturating_sub(1)),
                Some('\\') => (old, new),
                _ => (old.saturating_sub(1), new.saturating_sub(1)),
            };
            file.lines.push(line);
        } else if !line.trim().is_empty() {
            file.move_to(&mut sheet);
            sheet.write(line.trim(), Style::default());
            sheet.end_lines(1, Style::default());
        }
    }
    file.move_to(&mut sheet);
    sheet
}

impl File<'_> {
    fn move_to(&mut self, sheet: &mut Sheet) {
        let (File { name, lines }, prose) = (std::mem::take(self), Style::default());
        if !name.is_empty() {
            let [added, removed] =
                ['+', '-'].map(|sign| lines.iter().filter(|line| line.starts_with(sign)).count());
            sheet.write(name, prose.code());
            sheet.write(&format!(" +{added} -{removed}\n"), prose);
        }
        if !lines.is_empty() {
            // A change of line endings is a change, so a carriage return is shown.
            sheet.block(&lines.join("\n").replace('\r', "\\r"), "diff");
            sheet.end_lines(1, prose);
        }
    }
}

fn name<'a>(before: &'a str, after: &'a str) -> &'a str {
    let (name, side) = match after.trim_end() {
        "/dev/null" => (before.trim_end(), "a/"),
        after => (after, "b/"),
    };
    name.strip_prefix(side).unwrap_or(name)
}

/// The 2 and the 3 of `@@ -1,2 +1,3 @@`.
fn lengths(header: &str) -> Option<(usize, usize)> {
    let mut ranges = header.strip_prefix("@@ -")?.split(' ');
    let mut length = || (ranges.next()?.split_once(',')).map_or(Some(1), |it| it.1.parse().ok());
    length().zip(length())
}

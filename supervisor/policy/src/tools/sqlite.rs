//! Tells when a framework's database is a SQLite file, which undo can bring back.

use std::path::Path;

use super::{Texts, Tool};
use crate::Command;
use crate::arguments::is_among;

/// Each tool, and where it finds its database. `*` is any folder of the current one.
const SETTINGS: [(&str, &str); 6] = [
    ("prisma", "prisma/schema.prisma"),
    ("artisan", ".env"),
    ("rails rake", "config/database.yml"),
    ("manage.py", "*/settings.py"),
    ("alembic", "alembic.ini"),
    ("drizzle-kit", "drizzle.config.ts"),
];
/// Any of these leaves a doubt.
const SERVERS: &str =
    "postgres pgsql mysql maria mssql sqlserver sqlsrv oracle mongo cockroach turso libsql d1-http";
/// These lead a tool to other settings.
const OPTIONS: &str = "--schema --settings --config -c --env --database --url -x --env-file -C --dir --cwd --prefix -F --filter -w --workspace workspace";

pub fn uses_only_sqlite(tool: &Tool, command: &Command, texts: &Texts) -> bool {
    let given = || {
        command
            .argv
            .iter()
            .map(|it| it.to_string_lossy())
            .chain(tool.words.iter().map(Into::into))
    };
    let is_elsewhere = |word: &str| {
        is_among(word.split('=').next().unwrap_or(word), OPTIONS)
            || word.contains("://")
            || word.contains("../")
            || word.ends_with("/manage.py")
                && word != "./manage.py"
                && Path::new(word).parent() != Some(&command.cwd)
    };
    let is_redirected = || given().any(|word| is_elsewhere(&word));
    let settings = SETTINGS
        .iter()
        .find(|(names, _)| is_among(&tool.name, names));
    let Some((_, place)) = settings.filter(|_| tool.is_here && !is_redirected()) else {
        return false;
    };
    let files = match place.strip_prefix("*/") {
        Some(name) => Vec::from_iter(
            texts
                .machine
                .visible_entries(&command.cwd)
                .iter()
                .map(|it| Path::new(it).join(name)),
        ),
        None => vec![place.into()],
    };
    let read = |file: &Path| texts.file(&command.cwd.join(file));
    let settings = in_force(&String::from_iter(files.iter().filter_map(|it| read(it))));
    let is_about_database = |name: &str| {
        ["DATABASE", "DB_", "SETTINGS_MODULE"]
            .iter()
            .any(|it| name.contains(it))
    };
    let variables = command
        .env
        .iter()
        .filter(|(name, _)| is_about_database(&name.to_string_lossy()));
    let variables = String::from_iter(variables.map(|(_, value)| format!("{}\n", value.display())));
    let all = settings.clone()
        + &in_force(&read(".env".as_ref()).unwrap_or_default())
        + &in_force(&variables);
    settings.contains("sqlite")
        && !variables.contains('\0')
        && !SERVERS.split(' ').any(|name| all.contains(name))
}

/// In lower case, and without the lines that are comments.
fn in_force(text: &str) -> String {
    let is_comment = |line: &&str| {
        ["#", "//", ";"]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    Vec::from_iter(text.lines().filter(|line| !is_comment(line)))
        .join("\n")
        .to_lowercase()
}

//! The clients of databases, and the statements that each is given.

use std::ffi::OsString;
use std::path::Path;

use super::pattern::only_explains;
use super::{Input, Texts, Tool, sql};
use crate::arguments::{Syntax, is_among};
use crate::part::Sign;

#[derive(Clone, Copy)]
enum Language {
    Sql(sql::Dialect),
    Redis,
    Mongo,
}

struct Client {
    names: &'static str,
    /// The words after its name, for a tool that does more than this.
    subcommand: &'static str,
    /// `TEXT` gives statements, and `FILE` a file of them.
    options: &'static str,
    /// The first operand that is a statement.
    statements_from: usize,
    language: Language,
}

const fn client(
    names: &'static str,
    subcommand: &'static str,
    options: &'static str,
    language: Language,
) -> Client {
    Client {
        names,
        subcommand,
        options,
        statements_from: usize::MAX,
        language,
    }
}

impl Client {
    const fn with_operands_from(self, statements_from: usize) -> Client {
        Client {
            statements_from,
            ..self
        }
    }
}

const POSTGRES: Language = Language::Sql(sql::Dialect::Postgres);
const MYSQL: Language = Language::Sql(sql::Dialect::MySql);
const OTHER_SQL: Language = Language::Sql(sql::Dialect::Other);

#[rustfmt::skip]
const CLIENTS: &[Client] = &[
    client("psql usql", "", "c|command|TEXT= f|file|FILE= d= h= p= U= l|list v= o= F= P= R=", POSTGRES),
    client("mysql mariadb mycli", "", "e|execute|init-command|TEXT= p? u= h= P= D= S=", MYSQL),
    client("cockroach", "sql", "e|execute|TEXT= f|file|FILE=", POSTGRES),
    client("clickhouse-client clickhouse", "", "q|query|TEXT= queries-file|FILE= h= u= d=", MYSQL),
    client("sqlcmd", "", "Q|q|query|TEXT= i|input-file|FILE= S= U= P= d=", OTHER_SQL),
    client("cqlsh", "", "e|execute|TEXT= f|file|FILE= u= p= k=", OTHER_SQL),
    client("snowsql snow", "", "q|query|TEXT= f|filename|FILE=", OTHER_SQL),
    client("bq", "query", "", MYSQL).with_operands_from(1),
    client("turso", "db shell", "", OTHER_SQL).with_operands_from(3),
    client("wrangler", "d1 execute --remote", "command|TEXT= file|FILE=", OTHER_SQL),
    client("prisma", "db execute", "file|FILE=", POSTGRES),
    client("supabase", "db query", "f|file|FILE=", POSTGRES).with_operands_from(2),
    client("heroku", "pg:psql", "c|command|TEXT= f|file|FILE=", POSTGRES),
    client("manage.py django-admin", "dbshell", "", POSTGRES),
    client("rails", "dbconsole", "", POSTGRES),
    client("redis-cli valkey-cli keydb-cli", "", "h= p= a= u= n= s= r= i= user= pass= cacert= cert= key=", Language::Redis).with_operands_from(0),
    client("mongosh mongo", "", "eval|TEXT= f|file|FILE= u= p=", Language::Mongo),
];

/// As they stand in a script with its texts emptied and its spaces taken out.
const MONGO_LOSSES: [&str; 7] = [
    ".dropDatabase(",
    ".drop(",
    ".deleteMany({})",
    ".deleteMany()",
    ".remove({})",
    ".updateMany({},",
    "{dropDatabase:",
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CLIENTS.iter().flat_map(|it| it.names.split(' '))
}

pub fn is_client(name: &str) -> bool {
    names().any(|it| it == name)
}

/// The sign for the first statement that loses data. Its words are our own, never a file's.
pub fn data_loss(tool: &Tool, cwd: &Path, source: &Texts) -> Option<(Sign, String)> {
    let is_called = |it: &&Client| {
        is_among(&tool.name, it.names)
            && it
                .subcommand
                .split_whitespace()
                .all(|word| tool.words.iter().any(|it| it == word))
    };
    let client = CLIENTS
        .iter()
        .find(is_called)
        .filter(|_| !only_explains(tool))?;
    let words = Vec::from_iter(tool.words.iter().map(OsString::from));
    let arguments = Syntax::exact(client.options).parse(&words);
    let operands = arguments
        .operands
        .get(client.statements_from..)
        .unwrap_or_default();
    let operands = (!operands.is_empty()).then(|| operands.join(" ".as_ref()));
    let given = arguments.values("TEXT").chain(operands.as_deref());
    let mut texts = Vec::from_iter(given.map(|it| it.to_string_lossy().into_owned()));

    let scripts = (arguments.operands.iter()).filter(|it| it.as_encoded_bytes().ends_with(b".js"));
    let mut files = Vec::from_iter(
        arguments
            .values("FILE")
            .map(OsString::from)
            .chain(scripts.cloned()),
    );
    let is_input = |file: &OsString| is_among(file, "- /dev/stdin");
    let reads_input = (texts.is_empty() && files.is_empty() && !arguments.has("list"))
        || files.iter().any(is_input);
    files.retain(|it| tool.is_here && !is_input(it));
    match Some(&tool.input).filter(|_| reads_input) {
        Some(Input::Callers) => texts.extend(source.machine.waiting_input()),
        Some(Input::Text(given)) => {
            texts.extend(source.admits(&given.text).then(|| given.text.clone()))
        }
        Some(Input::Files(fed)) => files.extend(fed.iter().cloned()),
        None => {}
    }
    let included = texts
        .iter()
        .flat_map(|it| it.split(['\n', ';']))
        .filter_map(|line| {
            let (command, file) = line.trim().split_once(' ')?;
            is_among(command, r"source SOURCE \. \i \ir \include")
                .then(|| file.trim_matches([' ', '\'']).into())
        });
    files.extend(Vec::<OsString>::from_iter(
        included.filter(|_| tool.is_here),
    ));

    let files = files.iter().filter_map(|file| source.file(&cwd.join(file)));
    let loss = (texts.into_iter().chain(files)).find_map(|text| client.language.loss(&text))?;
    Some((Sign::DataLoss, format!("{loss} through {}", tool.name)))
}

impl Language {
    fn loss(self, text: &str) -> Option<&'static str> {
        match self {
            Language::Sql(dialect) => sql::loss(text, dialect),
            Language::Redis => {
                let mut commands = text
                    .lines()
                    .filter_map(|line| line.split_whitespace().next());
                (commands.any(|it| is_among(it.to_ascii_lowercase(), "flushall flushdb")))
                    .then_some("a flush of every key")
            }
            Language::Mongo => {
                let code = only_code(text);
                (MONGO_LOSSES.iter().any(|it| code.contains(it)))
                    .then_some("a drop, or a change to every document")
            }
        }
    }
}

/// Some JavaScript without its texts, its comments and its spaces.
fn only_code(mut script: &str) -> String {
    let mut code = String::new();
    while let Some(first) = script.chars().next() {
        let rest = &script[first.len_utf8()..];
        let after = |end: &str| rest.split_once(end).map_or("", |(_, after)| after);
        script = match first {
            '/' if rest.starts_with('/') => after("\n"),
            '/' if rest.starts_with('*') => after("*/"),
            '\'' | '"' | '`' => {
                let mut is_escaped = false;
                let ends = |c| {
                    let was_escaped = is_escaped;
                    is_escaped = !was_escaped && c == '\\';
                    !was_escaped && c == first
                };
                rest.split_once(ends).map_or("", |(_, after)| after)
            }
            _ => {
                code.extend(Some(first).filter(|it| !it.is_whitespace()));
                rest
            }
        };
    }
    code
}

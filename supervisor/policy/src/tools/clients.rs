//! The clients of databases, and the statements that each is given.

use std::path::Path;

use super::pattern::only_explains;
use super::{Input, Texts, Tool, os_words, sql};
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
    client("psql usql", "", "c|command|TEXT= f|file|FILE= d= h= p= U= v= o= F= P= R=", POSTGRES),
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
    let arguments = Syntax::exact(client.options).parse(&os_words(&tool.words));
    let operands = arguments
        .operands
        .get(client.statements_from..)
        .unwrap_or_default();
    let read = |file: &std::ffi::OsStr| source.file(&cwd.join(file));

    let given = arguments
        .values("TEXT")
        .map(|it| it.to_string_lossy().into_owned());
    let mut texts = Vec::from_iter(given.chain(
        (!operands.is_empty()).then(|| operands.join(" ".as_ref()).to_string_lossy().into_owned()),
    ));
    let files = Vec::from_iter(arguments.values("FILE").filter(|it| *it != "-"));
    if texts.is_empty() && files.is_empty() {
        match &tool.input {
            Input::Callers => texts.extend(source.machine.waiting_input()),
            Input::Text(given) => {
                texts.extend(source.admits(&given.text).then(|| given.text.clone()))
            }
            Input::Files(files) => texts.extend(files.iter().filter_map(|it| read(it))),
        }
    }
    let files = files.into_iter().filter(|_| tool.is_here).filter_map(read);
    let loss = texts
        .into_iter()
        .chain(files)
        .find_map(|text| match client.language {
            Language::Sql(dialect) => sql::loss(&text, dialect),
            Language::Redis => {
                let mut commands = text
                    .lines()
                    .filter_map(|line| line.split_whitespace().next());
                commands
                    .any(|it| is_among(it.to_ascii_lowercase(), "flushall flushdb"))
                    .then_some("a flush of every key")
            }
            Language::Mongo => {
                let code = without_texts(&text);
                MONGO_LOSSES
                    .iter()
                    .any(|it| code.contains(it))
                    .then_some("a drop, or a change to every document")
            }
        })?;
    Some((Sign::DataLoss, format!("{loss} through {}", tool.name)))
}

fn without_texts(script: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let is_code = |c: &char| {
        match quote {
            Some(_) if std::mem::take(&mut is_escaped) => {}
            Some(open) if *c == open => quote = None,
            Some(_) => is_escaped = *c == '\\',
            None if "'\"`".contains(*c) => quote = Some(*c),
            None => return !c.is_whitespace(),
        }
        false
    };
    script.chars().filter(is_code).collect()
}

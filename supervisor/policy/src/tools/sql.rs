//! Finds the statement in some SQL that drops data, or changes every row.
//!
//! It reads sqlparser's tokens, and not its tree: a server runs much that no grammar knows, and one
//! such statement must not hide the next.

use sqlparser::dialect::{GenericDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

#[derive(Clone, Copy)]
pub enum Dialect {
    Postgres,
    MySql,
    Other,
}

/// Of `DO` blocks in one another.
const DEEPEST: usize = 2;
/// What a pipe holds, less what a writer may leave unused.
const MAY_BE_CUT: usize = 32 << 10;

pub fn loss(text: &str, dialect: Dialect) -> Option<&'static str> {
    loss_within(text, dialect, 0)
}

fn loss_within(text: &str, dialect: Dialect, depth: usize) -> Option<&'static str> {
    let mut tokens = tokens(text, dialect);
    // A long text may have been cut in the middle of a statement, before its condition.
    if text.len() >= MAY_BE_CUT {
        tokens.truncate(
            tokens
                .iter()
                .rposition(|it| *it == Token::SemiColon)
                .unwrap_or(tokens.len()),
        );
    }
    let word = |at: usize| tokens.get(at).map_or(NoKeyword, keyword);
    let has = |wanted| tokens.iter().any(|it| keyword(it) == wanted);
    // A rehearsal. MySQL would commit at the first drop.
    if matches!(dialect, Dialect::Postgres) && word(0) == BEGIN && !has(COMMIT) && !has(END) {
        let last = tokens.iter().rfind(|it| **it != Token::SemiColon);
        if last.map(keyword) == Some(ROLLBACK)
            && tokens.iter().filter(|it| keyword(it) == ROLLBACK).count() == 1
        {
            return None;
        }
    }
    // For each open bracket, the change that has not yet met a condition which names something.
    let mut open: Vec<Option<Change>> = vec![None];
    let mut statement = NoKeyword;
    for (at, token) in tokens.iter().chain([&Token::SemiColon]).enumerate() {
        // SQL Server needs no semicolon, and has `IF ... DROP`.
        let is_start = at == 0
            || (matches!(dialect, Dialect::Other) && word(at) == DROP)
            || matches!(
                tokens[at - 1],
                Token::SemiColon | Token::LParen | Token::RParen
            )
            || matches!(word(at - 1), BEGIN | ANALYZE)
            || (depth > 0 && matches!(word(at - 1), THEN | ELSE));
        if at == 0 || tokens[at - 1] == Token::SemiColon {
            statement = word(at);
        }
        let is_call = tokens.get(at + 1) == Some(&Token::LParen);
        match (token, word(at)) {
            // A trigger's or a procedure's body does not run now.
            _ if statement == CREATE && *token != Token::SemiColon => {}
            (_, DROP) if is_start && matches!(word(at + 1), DATABASE | SCHEMA | TABLE | OWNED) => {
                return Some("a DROP");
            }
            (_, DROP)
                if is_start
                    && tokens
                        .get(at + 1)
                        .is_some_and(|it| it.to_string().eq_ignore_ascii_case("keyspace")) =>
            {
                return Some("a DROP");
            }
            (_, DROP)
                if statement == ALTER && matches!(word(at + 1), COLUMN | PARTITION | NoKeyword) =>
            {
                return Some("a DROP of a column");
            }
            (_, TRUNCATE) if is_start && !is_call => return Some("a TRUNCATE"),
            (_, DELETE) if is_start => {
                *open.last_mut()? = Some(Change::new("a DELETE of every row"))
            }
            (_, UPDATE) if is_start => {
                *open.last_mut()? = Some(Change::new("an UPDATE of every row"))
            }
            (Token::DollarQuotedString(body), _) if statement == DO && depth < DEEPEST => {
                if let Some(loss) = loss_within(&body.value, dialect, depth + 1) {
                    return Some(loss);
                }
            }
            (Token::LParen, _) => {
                // A condition in brackets is taken to name something.
                open.last_mut()?.take_if(|it| it.is_in_condition);
                open.push(None);
            }
            (Token::RParen | Token::SemiColon, _) | (_, RETURNING) => {
                if let Some(change) = open.last_mut()?.take() {
                    return Some(change.what);
                }
                open.truncate((open.len() - usize::from(*token == Token::RParen)).max(1));
            }
            (_, WHERE) => open
                .last_mut()?
                .iter_mut()
                .for_each(|it| it.is_in_condition = true),
            (_, LIMIT | TOP | JOIN) => *open.last_mut()? = None,
            (Token::Word(_), name) if !matches!(name, TRUE | AND | OR) => {
                open.last_mut()?.take_if(|it| it.is_in_condition);
            }
            _ => {}
        }
    }
    None
}

#[derive(Clone)]
struct Change {
    what: &'static str,
    is_in_condition: bool,
}

impl Change {
    fn new(what: &'static str) -> Change {
        Change {
            what,
            is_in_condition: false,
        }
    }
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => NoKeyword,
    }
}

/// Those before any fault, without comments and the client's own commands, such as `\c app`.
fn tokens(text: &str, dialect: Dialect) -> Vec<Token> {
    let dialect: &dyn sqlparser::dialect::Dialect = match dialect {
        Dialect::Postgres => &PostgreSqlDialect {},
        Dialect::MySql => &MySqlDialect {},
        Dialect::Other => &GenericDialect {},
    };
    // What is not known yet is some name.
    let text = text
        .trim_start_matches('\u{feff}')
        .replace('\0', "unknown_text");
    // A client's command may have a lone quote.
    let lines = text.lines().map(|line| {
        if line.trim_start().starts_with('\\') {
            ";"
        } else {
            line
        }
    });
    let (text, mut all) = (Vec::from_iter(lines).join("\n"), Vec::new());
    let _ = Tokenizer::new(dialect, &text).tokenize_with_location_into_buf(&mut all);
    let mut is_clients = false;
    let kept = all.into_iter().filter_map(|it| match it.token {
        Token::Backslash => (!std::mem::replace(&mut is_clients, true)).then_some(Token::SemiColon),
        Token::Whitespace(space) => {
            is_clients &= space != Whitespace::Newline;
            None
        }
        // SQL Server's end of a batch.
        Token::Word(word)
            if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("go") =>
        {
            Some(Token::SemiColon)
        }
        token => (!is_clients).then_some(token),
    });
    kept.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOSSES: [&str; 12] = [
        "drop table if exists a cascade",
        "DROP\nSCHEMA public",
        "truncate only a",
        "delete from a",
        "delete from a where 1 = 1",
        "DELETE FROM a WHERE true RETURNING id",
        "update a set b = (select c from d where e = 1)",
        "with gone as (delete from a returning id) select * from gone where id = 1",
        "with b as (select 1) update a set c = 1",
        "alter table a drop column b",
        "do $$ begin if true then truncate a; end if; end $$",
        "explain analyze delete from a",
    ];
    const HARMLESS: [&str; 14] = [
        "select 'drop table a; truncate b'",
        "select \"delete\", truncate(1.5, 0) from a for update",
        "/* drop table a; */ select 1",
        "delete from a where id in (1, 2)",
        "delete from a where (b = 1)",
        "update a set b = 1 where c",
        "insert into a (b) values (1) on conflict (b) do update set b = 2",
        "create table a (b int references c (d) on delete cascade on update cascade)",
        "create function f() returns void as $$ delete from a $$ language sql",
        "grant select, update, delete, truncate on a to b",
        "alter table a drop constraint b, alter column c drop not null",
        "drop index a",
        "explain delete from a",
        "unknown statement of some server",
    ];

    #[test]
    fn a_loss_is_found_among_any_other_statements_and_nowhere_else() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let mut statements =
                Vec::from_iter((0..rng.usize(..5)).map(|_| HARMLESS[rng.usize(..HARMLESS.len())]));
            let is_loss = round % 2 == 0;
            if is_loss {
                statements.insert(
                    rng.usize(..=statements.len()),
                    LOSSES[rng.usize(..LOSSES.len())],
                );
            }
            let text = statements
                .join([";", " ;\r\n", "; -- drop table b\n", ";\n\\c app\n"][rng.usize(..4)]);
            assert_eq!(loss(&text, Dialect::Postgres).is_some(), is_loss, "{text}");
            let cut = &text[rng.usize(..=text.len())..];
            let _ = [Dialect::Postgres, Dialect::MySql, Dialect::Other].map(|it| loss(cut, it));
        }
    }

    #[test]
    fn what_is_rolled_back_loses_nothing() {
        assert_eq!(
            loss("begin; delete from a; rollback;", Dialect::Postgres),
            None
        );
        for text in [
            "begin; delete from a; commit; rollback",
            "begin; rollback; truncate a; rollback",
        ] {
            assert!(loss(text, Dialect::Postgres).is_some(), "{text}");
        }
        assert!(loss("begin; drop table a; rollback", Dialect::MySql).is_some());
    }
}

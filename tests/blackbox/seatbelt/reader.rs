//! Reads a Seatbelt profile, and decides as Seatbelt is reported to. It is a model, not the kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use regex_lite::Regex;

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Word(String),
    Text(String),
    List(Vec<Form>),
}

pub struct Rule {
    pub allows: bool,
    pub operations: Vec<String>,
    /// Any one is enough, and none matches everything.
    pub filters: Vec<Form>,
}

/// The rules after `(deny default)`, with each parameter's value in its place.
pub struct Rules(pub Vec<Rule>);

impl Rules {
    /// Panics unless the text is balanced, and uses exactly the parameters given.
    pub fn read(text: &str, parameters: &BTreeMap<String, String>) -> Rules {
        let mut forms = list(&mut text.chars().peekable(), false).into_iter();
        let head: Vec<String> = forms.by_ref().take(2).map(|it| it.to_string()).collect();
        assert_eq!(head, ["(version 1)", "(deny default)"]);
        let mut used = BTreeSet::new();
        let rules = forms.map(|form| rule(form.filled(parameters, &mut used)));
        let rules = Rules(rules.collect());
        assert_eq!(used, parameters.keys().cloned().collect());
        rules
    }

    /// The last match wins, but any match for the operation itself beats one for its wildcard.
    /// `subject` is a path, an address, or a name.
    pub fn allows(&self, operation: &str, subject: &str) -> bool {
        let last = |is_named: &dyn Fn(&String) -> bool| {
            self.0.iter().rfind(|rule| {
                let matches = |filter: &Form| filter.matches(subject);
                rule.operations.iter().any(is_named)
                    && (rule.filters.is_empty() || rule.filters.iter().any(matches))
            })
        };
        last(&|name| name == operation)
            .or_else(|| last(&|name| covers(name, operation)))
            .is_some_and(|rule| rule.allows)
    }
}

/// Whether `wildcard` is one, and stands for `operation` among others.
pub fn covers(wildcard: &str, operation: &str) -> bool {
    (wildcard.strip_suffix('*')).is_some_and(|family| operation.starts_with(family))
}

fn list(text: &mut Peekable<Chars>, is_nested: bool) -> Vec<Form> {
    let mut forms = Vec::new();
    while let Some(first) = text.next() {
        match first {
            '(' => forms.push(Form::List(list(text, true))),
            ')' if is_nested => return forms,
            ')' => panic!("a bracket closes nothing"),
            ';' => drop(text.find(|next| *next == '\n')),
            // `#"..."` is a regular expression. No string in a profile needs an escaped quote.
            '#' => assert_eq!(text.peek(), Some(&'"')),
            '"' => forms.push(Form::Text(text.take_while(|next| *next != '"').collect())),
            _ if first.is_whitespace() => {}
            _ => {
                let is_letter = |next: &char| !next.is_whitespace() && !"()".contains(*next);
                let rest = std::iter::from_fn(|| text.next_if(is_letter));
                forms.push(Form::Word([first].into_iter().chain(rest).collect()));
            }
        }
    }
    assert!(!is_nested, "a bracket is left open");
    forms
}

fn rule(form: Form) -> Rule {
    let (verb, rest) = form.call();
    assert!(["allow", "deny"].contains(&verb), "{form}");
    let (operations, filters): (Vec<Form>, _) =
        (rest.iter().cloned()).partition(|form| matches!(form, Form::Word(_)));
    Rule {
        allows: verb == "allow",
        operations: operations.iter().map(Form::to_string).collect(),
        filters,
    }
}

impl Form {
    fn call(&self) -> (&str, &[Form]) {
        if let Form::List(forms) = self
            && let [Form::Word(name), rest @ ..] = &forms[..]
        {
            return (name, rest);
        }
        panic!("{self} is not a call")
    }

    fn text(&self) -> &str {
        match self {
            Form::Text(text) => text,
            _ => panic!("{self} is not a string"),
        }
    }

    fn filled(&self, parameters: &BTreeMap<String, String>, used: &mut BTreeSet<String>) -> Form {
        if !matches!(self, Form::List(_)) {
            return self.clone();
        }
        let (name, rest) = self.call();
        let rest: Vec<Form> = rest.iter().map(|it| it.filled(parameters, used)).collect();
        match name {
            "param" => {
                used.insert(rest[0].text().to_owned());
                Form::Text(parameters[rest[0].text()].clone())
            }
            "regex-quote" => Form::Text(regex_lite::escape(rest[0].text())),
            "string-append" => Form::Text(rest.iter().map(Form::text).collect()),
            _ => Form::List([vec![Form::Word(name.to_owned())], rest].concat()),
        }
    }

    fn matches(&self, subject: &str) -> bool {
        let (name, rest) = self.call();
        let any = |fits: &dyn Fn(&str) -> bool| rest.iter().map(Form::text).any(fits);
        match (name, rest) {
            ("require-all", _) => rest.iter().all(|filter| filter.matches(subject)),
            ("require-not", [filter]) => !filter.matches(subject),
            ("literal" | "global-name" | "sysctl-name", _) => any(&|text| text == subject),
            ("sysctl-name-prefix", _) => any(&|text| subject.starts_with(text)),
            ("subpath", _) => any(&|text| Path::new(subject).starts_with(text)),
            ("regex", _) => any(&|text| Regex::new(text).unwrap().is_match(subject)),
            ("remote" | "local", [_, Form::Text(address)]) => {
                let (host, port) = address.split_once(':').unwrap();
                let fits = |pattern: &str, part: &str| pattern == "*" || pattern == part;
                (subject.split_once(':')).is_some_and(|it| fits(host, it.0) && fits(port, it.1))
            }
            ("remote" | "local", [_, path]) => path.matches(subject),
            // A subject is a file unless it is a folder on this machine.
            ("vnode-type", [Form::Word(kind)]) if kind == "REGULAR-FILE" => {
                !Path::new(subject).is_dir()
            }
            // No subject here is a terminal that the session made, or a command's number.
            ("extension" | "ioctl-command", _) => false,
            _ => panic!("the model knows no {self}"),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Form::Word(word) => write!(out, "{word}"),
            Form::Text(text) => write!(out, "\"{text}\""),
            Form::List(forms) => {
                let forms: Vec<String> = forms.iter().map(Form::to_string).collect();
                write!(out, "({})", forms.join(" "))
            }
        }
    }
}

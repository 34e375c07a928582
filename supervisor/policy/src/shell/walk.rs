//! Goes through a tree as bash would, but down every branch.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::limits::{Budget, DEEPEST, check_depth};
use super::state::{Effects, State};
use super::tree::{Node, Parts};
use super::value::{HOLE, Value, feeders};
use super::{Result, Script, Step, Unreadable, outline};

/// How many rounds of `for` loops, nested ones multiplied, are followed value by value.
const MOST_ROUNDS: usize = 256;

/// One level of a script is a few of its tree. Functions stack their trees on one another.
const TALLEST_TREE: usize = 10 * (DEEPEST + 1);

/// What a command prints, where its words alone decide that.
pub type Printed = Option<String>;

/// Where standard input comes from.
#[derive(Clone)]
pub enum Input {
    /// A file, or whatever the script itself was given.
    File(Rc<[usize]>),
    /// A pipe, a heredoc or a here-string.
    Stream(Rc<Value>),
}

impl Input {
    pub fn none() -> Input {
        Input::File(Rc::new([]))
    }

    pub fn stream(text: Value) -> Input {
        Input::Stream(Rc::new(text))
    }

    pub fn fed_by(&self) -> &[usize] {
        match self {
            Input::File(fed_by) => fed_by,
            Input::Stream(text) => &text.fed_by,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Input::File(_) => None,
            Input::Stream(text) => text.known(),
        }
    }
}

/// A function, or an alias.
pub struct Function {
    pub body: Arc<Node>,
    /// The steps from reading it where it was defined, with unknown arguments.
    pub defined: Range<usize>,
    /// How many calls of it are under way.
    pub calls: usize,
}

pub struct Walker {
    pub steps: Vec<Step>,
    pub budget: Budget,
    pub state: State,
    pub input: Input,
    pub functions: BTreeMap<String, Function>,
    /// The wrappers around the command at hand.
    pub wrappers: Vec<Vec<Value>>,
    /// How many wrappers, functions and inner scripts are open.
    depth: usize,
    height: usize,
    rounds: usize,
}

impl Walker {
    pub fn new(script: &Script) -> Walker {
        Walker {
            steps: Vec::new(),
            budget: Budget::full(),
            state: State::new(script),
            input: Input::none(),
            functions: BTreeMap::new(),
            wrappers: Vec::new(),
            depth: 0,
            height: 0,
            rounds: 1,
        }
    }

    pub fn node(&mut self, node: &Node) -> Result<Printed> {
        self.budget.spend(8)?;
        if self.height == TALLEST_TREE {
            return Err(Unreadable::TooDeep);
        }
        self.height += 1;
        let silent = |()| None;
        let printed = match node {
            Node::Simple {
                assignments,
                words,
                redirections,
            } => self.simple(assignments, words, redirections),
            Node::Sequence(nodes) => self.sequence(nodes),
            Node::Pipeline(stages) => self.pipeline(stages),
            Node::Subshell(body) => self.apart(|walker| walker.node(body)),
            Node::Redirected(body, redirections) => self.redirected(body, redirections),

            Node::Branches(arms) => self.branches(arms).map(silent),
            Node::Loop(round) => self.repeat(|walker| walker.node(round)).map(silent),
            Node::For { name, words, body } => self.each(name, words.as_deref(), body).map(silent),
            Node::Function(name, body) => self.define(name, body.clone()).map(silent),
            Node::Words(words) => words
                .iter()
                .try_for_each(|word| self.whole(word).map(drop))
                .map(silent),
            Node::Invalid => self.run(&[Value::unknown(Vec::new())], Vec::new()),
        };
        self.height -= 1;
        printed
    }

    /// In a subshell, which changes nothing for the commands after it.
    pub fn apart<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.state.mark();
        let walked = walk(self);
        self.state.rewind(mark);
        walked
    }

    /// Something that may not run, or not to its end. The caller merges its effects.
    pub fn branch<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<Effects> {
        let mark = self.state.mark();
        walk(self)?;
        Ok(self.state.rewind(mark))
    }

    pub fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        check_depth(self.depth + 1)?;
        self.depth += 1;
        let walked = walk(self);
        self.depth -= 1;
        walked
    }

    pub fn reading<T>(&mut self, input: Input, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.input, input);
        let walked = walk(self);
        self.input = outer;
        walked
    }

    /// Parses the text that `eval` or an inner shell is given.
    pub fn parse(&mut self, text: &str) -> Result<Node> {
        outline::parse_late(text, self.depth, &mut self.budget)
    }

    /// Runs `body` in a subshell, and gives what it prints with the steps that print it.
    pub fn output_of(&mut self, body: &Node, input: Input) -> Result<Value> {
        let first = self.steps.len();
        let printed = self.reading(input, |walker| walker.apart(|walker| walker.node(body)))?;
        let fed_by = Vec::from_iter(first..self.steps.len());
        self.budget.spend(fed_by.len())?;
        Ok(Value {
            fed_by,
            ..Value::new(printed.unwrap_or(HOLE.into()))
        })
    }

    fn sequence(&mut self, nodes: &[Node]) -> Result<Printed> {
        let mut all = Some(String::new());
        for node in nodes {
            all = all.zip(self.node(node)?).map(|(all, more)| all + &more);
        }
        Ok(all)
    }

    fn pipeline(&mut self, stages: &[Node]) -> Result<Printed> {
        let mut input = self.input.clone();
        for stage in stages {
            input = Input::stream(self.output_of(stage, input)?);
        }
        Ok(input.text().map(str::to_owned))
    }

    fn branches(&mut self, arms: &[Node]) -> Result<()> {
        let effects = arms
            .iter()
            .map(|arm| self.branch(|walker| walker.node(arm)));
        let effects = effects.collect::<Result<_>>()?;
        self.merge(effects).map(drop)
    }

    pub fn merge(&mut self, branches: Vec<Effects>) -> Result<bool> {
        self.state.merge(branches, &mut self.budget)
    }

    /// A round starts with what the last one left, so read rounds until one changes nothing known.
    fn repeat(&mut self, round: impl Fn(&mut Self) -> Result<Printed>) -> Result<()> {
        loop {
            let effects = self.branch(&round)?;
            if !self.merge(vec![effects])? {
                return Ok(());
            }
        }
    }

    fn each(&mut self, name: &str, words: Option<&[Parts]>, body: &Node) -> Result<()> {
        let values = self.arguments(words.unwrap_or_default())?;
        // Outside its round it may have any of the values, since a `break` can end the loop.
        self.state
            .set(name, Value::unknown(feeders(&values)), false);
        let outer = self.rounds;
        if values.is_empty() || outer * values.len() > MOST_ROUNDS {
            return self.repeat(|walker| walker.node(body));
        }
        self.rounds *= values.len();
        for value in &values {
            self.repeat(|walker| {
                walker.state.set(name, value.clone(), false);
                walker.node(body)
            })?;
        }
        self.rounds = outer;
        Ok(())
    }

    /// Reads the body here too, since a later command line may call it.
    pub fn define(&mut self, name: &str, body: Arc<Node>) -> Result<()> {
        let first = self.steps.len();
        self.apart(|walker| {
            walker.state.position.arguments = None;
            walker.node(&body)
        })?;
        let function = Function {
            body,
            defined: first..self.steps.len(),
            calls: 0,
        };
        self.functions.insert(name.to_owned(), function);
        Ok(())
    }
}

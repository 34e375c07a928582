//! From rable's tree of an outline to ours. No other file names rable.

use std::sync::Arc;
use std::thread;

use rable::ListOperator::{And, Background, Or};
use rable::NodeKind as Kind;

use super::Outline;
use crate::shell::tree::{Node, Opens, Part, Parts, Redirection};
use crate::shell::{Result, Unreadable};

/// rable nests a list one level for each operator, and recurses through it. An outline with more
/// than these is parsed on a stack that is sized for it.
const FEW_OPERATORS: usize = 200;
const STACK_PER_OPERATOR: usize = 2 << 10;
const STACK_BASE: usize = 16 << 20;

pub fn parse(outline: Outline) -> Result<Node> {
    if outline.operators <= FEW_OPERATORS {
        return convert(outline);
    }
    let thread =
        thread::Builder::new().stack_size(STACK_BASE + outline.operators * STACK_PER_OPERATOR);
    let parsing = thread
        .spawn(|| convert(outline))
        .map_err(|_| Unreadable::TooLong)?;
    parsing.join().map_err(|_| Unreadable::Syntax)?
}

fn convert(outline: Outline) -> Result<Node> {
    let nodes = rable::parse(&outline.text, true).map_err(|_| Unreadable::Syntax)?;
    let mut lifted = Lifted(outline.parts);
    let tree = Node::Sequence(lifted.nodes(&nodes)?);
    // A part that found no place in the tree would run without being judged.
    if lifted.0.iter().any(Option::is_some) {
        return Err(Unreadable::Syntax);
    }
    Ok(tree)
}

/// The parts that were lifted out of the outline and are not yet put back.
struct Lifted(Vec<Option<Part>>);

impl Lifted {
    fn nodes(&mut self, nodes: &[rable::Node]) -> Result<Vec<Node>> {
        nodes.iter().map(|node| self.node(node)).collect()
    }

    fn boxed(&mut self, node: &rable::Node) -> Result<Box<Node>> {
        self.node(node).map(Box::new)
    }

    fn node(&mut self, node: &rable::Node) -> Result<Node> {
        match &node.kind {
            Kind::Command {
                assignments,
                words,
                redirects,
            } => Ok(Node::Simple {
                assignments: self.words(assignments)?,
                words: self.words(words)?,
                redirections: self.redirections(redirects)?,
            }),
            Kind::List { .. } => self.list(node),
            Kind::Pipeline { commands, .. } => Ok(Node::Pipeline(self.nodes(commands)?)),
            Kind::Negation { pipeline } | Kind::Time { pipeline, .. } => self.node(pipeline),
            Kind::Coproc { command, .. } => Ok(Node::Subshell(self.boxed(command)?)),
            Kind::Function { name, body } => {
                Ok(Node::Function(name.clone(), Arc::new(self.node(body)?)))
            }
            // rable writes `{ a; } |& b` as a pipeline with `2>&1` for one stage.
            Kind::Empty | Kind::Redirect { .. } => Ok(Node::Sequence(Vec::new())),
            _ => match self.compound(node)? {
                (body, []) => Ok(body),
                (body, redirects) => Ok(Node::Redirected(
                    Box::new(body),
                    self.redirections(redirects)?,
                )),
            },
        }
    }

    fn compound<'a>(&mut self, node: &'a rable::Node) -> Result<(Node, &'a [rable::Node])> {
        Ok(match &node.kind {
            Kind::Subshell { body, redirects } => (Node::Subshell(self.boxed(body)?), redirects),
            Kind::BraceGroup { body, redirects } => (self.node(body)?, redirects),
            Kind::If { redirects, .. } => (self.conditional(node)?, redirects),
            Kind::While {
                condition,
                body,
                redirects,
            }
            | Kind::Until {
                condition,
                body,
                redirects,
            } => {
                let round = Node::Sequence(vec![self.node(condition)?, self.node(body)?]);
                (Node::Loop(Box::new(round)), redirects)
            }
            Kind::For {
                var,
                words,
                body,
                redirects,
            }
            | Kind::Select {
                var,
                words,
                body,
                redirects,
            } => {
                let each = Node::For {
                    name: var.clone(),
                    words: words.as_ref().map(|words| self.words(words)).transpose()?,
                    body: self.boxed(body)?,
                };
                (each, redirects)
            }
            Kind::ForArith {
                init,
                body,
                redirects,
                ..
            } => {
                let round = vec![Node::Words(vec![self.parts(init)?]), self.node(body)?];
                (Node::Loop(Box::new(Node::Sequence(round))), redirects)
            }
            Kind::Case {
                word,
                patterns,
                redirects,
            } => {
                let (mut words, mut arms) = (vec![self.word(word)?], Vec::new());
                for arm in patterns {
                    words.extend(self.words(&arm.patterns)?);
                    arms.extend(self.nodes(arm.body.as_slice())?);
                }
                let parts = vec![Node::Words(words), Node::Branches(arms)];
                (Node::Sequence(parts), redirects)
            }
            Kind::ArithmeticCommand {
                raw_content,
                redirects,
                ..
            } => (Node::Words(vec![self.parts(raw_content)?]), redirects),
            Kind::ConditionalExpr { body, redirects } => (self.test(body)?, redirects),
            _ => return Err(Unreadable::Syntax),
        })
    }

    /// Flattens a list without recursion, since it is as deep as it is long.
    fn list(&mut self, list: &rable::Node) -> Result<Node> {
        let mut items = Vec::new();
        let mut ahead = vec![(list, None)];
        while let Some((node, after)) = ahead.pop() {
            if let Kind::List { items } = &node.kind {
                let items = items.iter().rev();
                ahead.extend(items.map(|item| (&item.command, item.operator.or(after))));
            } else {
                items.push((node, after));
            }
        }
        let mut sequence = Vec::new();
        for chain in items.split_inclusive(|(_, after)| !matches!(after, Some(And | Or))) {
            let mut nodes = vec![self.node(chain[0].0)?];
            // Each later command, with the operator before it.
            let rest = Vec::from_iter(chain.windows(2).map(|pair| (pair[0].1, pair[1].0)));
            // What follows `&&` runs only if all before it did, back to the last `||`.
            for run in rest.chunk_by(|one, next| [one.0, next.0] == [Some(And); 2]) {
                let run = Result::from_iter(run.iter().map(|(_, node)| self.node(node)))?;
                nodes.push(Node::Branches(vec![Node::Sequence(run)]));
            }
            match chain {
                [.., (_, Some(Background))] => {
                    sequence.push(Node::Subshell(Box::new(Node::Sequence(nodes))))
                }
                _ => sequence.append(&mut nodes),
            }
        }
        Ok(Node::Sequence(sequence))
    }

    /// An `if`, with each `elif` as one more arm.
    fn conditional(&mut self, node: &rable::Node) -> Result<Node> {
        let (mut always, mut arms) = (Vec::new(), Vec::new());
        let mut next = Some(node);
        while let Some(rest) = next.take() {
            match &rest.kind {
                Kind::If {
                    condition,
                    then_body,
                    else_body,
                    redirects,
                } if arms.is_empty() || redirects.is_empty() => {
                    let mut arm = vec![self.node(condition)?, self.node(then_body)?];
                    if arms.is_empty() {
                        always.push(arm.remove(0));
                    }
                    arms.push(Node::Sequence(arm));
                    next = else_body.as_deref();
                }
                _ => arms.push(self.node(rest)?),
            }
        }
        always.push(Node::Branches(arms));
        Ok(Node::Sequence(always))
    }

    fn test(&mut self, body: &rable::Node) -> Result<Node> {
        let (mut words, mut ahead) = (Vec::new(), vec![body]);
        while let Some(node) = ahead.pop() {
            match &node.kind {
                Kind::BinaryTest { left, right, .. }
                | Kind::CondAnd { left, right }
                | Kind::CondOr { left, right } => ahead.extend([&**right, &**left]),
                Kind::UnaryTest { operand: inner, .. }
                | Kind::CondNot { operand: inner }
                | Kind::CondParen { inner } => ahead.push(inner),
                _ => words.push(self.word(node)?),
            }
        }
        Ok(Node::Words(words))
    }

    fn redirections(&mut self, nodes: &[rable::Node]) -> Result<Vec<Redirection>> {
        nodes.iter().map(|node| self.redirection(node)).collect()
    }

    fn redirection(&mut self, node: &rable::Node) -> Result<Redirection> {
        let Kind::Redirect { op, target, fd, .. } = &node.kind else {
            return Err(Unreadable::Syntax);
        };
        let opens = match op.as_str() {
            "<" => Opens::Read,
            "<>" => Opens::Both,
            "<<<" => Opens::Text,
            "<&" | ">&" | ">&-" => Opens::Copy,
            _ => Opens::Write,
        };
        let target = match (&target.kind, opens) {
            (Kind::Word { value, .. }, Opens::Text) => self.put_back(value)?,
            _ => self.word(target)?,
        };
        Ok(Redirection {
            opens,
            is_input: *fd == 0 || (*fd < 0 && op.starts_with('<')),
            target,
        })
    }

    fn words(&mut self, nodes: &[rable::Node]) -> Result<Vec<Parts>> {
        nodes.iter().map(|node| self.word(node)).collect()
    }

    fn word(&mut self, node: &rable::Node) -> Result<Parts> {
        match &node.kind {
            Kind::Word { value, .. } | Kind::CondTerm { value, .. } => self.parts(value),
            _ => Err(Unreadable::Syntax),
        }
    }

    fn parts(&mut self, text: &str) -> Result<Parts> {
        let parts = self.put_back(text)?;
        // Then `<<` was no heredoc, as in `a[1<<2]=x`, and its "body" is commands.
        if parts.iter().any(|part| matches!(part, Part::Document(_))) {
            return Err(Unreadable::Syntax);
        }
        Ok(parts)
    }

    fn put_back(&mut self, text: &str) -> Result<Parts> {
        // rable ends no word inside an open `[`, and takes a missing word for an empty one.
        let is_open =
            |(_, after): (&str, &str)| after.contains([';', '\n']) && !after.contains(']');
        if text.is_empty() || text.rsplit_once('[').is_some_and(is_open) {
            return Err(Unreadable::Syntax);
        }
        let pieces = text
            .split('\'')
            .enumerate()
            .filter(|(_, piece)| !piece.is_empty());
        let part = |(place, piece): (usize, &str)| match place % 2 {
            0 => Some(Part::Bare(piece.to_owned())),
            _ => self.0.get_mut(piece.parse::<usize>().ok()?)?.take(),
        };
        pieces
            .map(part)
            .collect::<Option<_>>()
            .ok_or(Unreadable::Syntax)
    }
}

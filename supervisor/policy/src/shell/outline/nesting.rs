//! Which brackets and compound commands are open at a point in the text.
//!
//! This is enough to measure depth and to find the `)` that ends a substitution. It accepts much
//! that is not valid, and leaves the refusal to the parser.

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Parenthesis,
    /// Of an array or an extended wildcard, which go on being one word.
    InWord,
    Block,
    Test,
    CaseHead,
    CasePattern,
    CaseArm,
}

/// What a `)` turned out to close.
#[derive(PartialEq)]
pub enum Closed {
    Nothing,
    Group,
    PartOfWord,
}

#[derive(Default)]
pub struct Nesting {
    open: Vec<Open>,
    /// Past a command's first word, where `if` is only an argument.
    in_command: bool,
    /// The next word names a function or a coprocess.
    naming: bool,
    /// How many `!` in a row. The parser recurses on each.
    negations: usize,
    pub after_for: bool,
}

impl Nesting {
    pub fn depth(&self) -> usize {
        self.open.len() + self.negations
    }

    /// Whether commands can stand here, rather than patterns, tests or the elements of an array.
    pub fn holds_commands(&self) -> bool {
        let is_plain =
            |open: &Open| matches!(open, Open::Parenthesis | Open::Block | Open::CaseArm);
        self.open.iter().all(is_plain)
    }

    pub fn starts_command(&self) -> bool {
        !self.in_command && self.holds_commands()
    }

    pub fn word(&mut self, word: &str) {
        let counts = self.starts_command() || self.open.contains(&Open::Test);
        self.negations = if word == "!" && counts {
            self.negations + 1
        } else {
            0
        };
        self.after_for = word == "for";
        match (self.open.last(), word) {
            (Some(Open::CaseHead), "in") => self.turn(Open::CasePattern),
            (Some(Open::CasePattern), "esac") | (Some(Open::Test), "]]") => drop(self.open.pop()),
            _ if self.starts_command() => self.first_word(word),
            _ => {}
        }
    }

    fn first_word(&mut self, word: &str) {
        match (word, self.open.last()) {
            ("if" | "while" | "until" | "for" | "select" | "{", _) => self.open.push(Open::Block),
            ("case", _) => self.open.push(Open::CaseHead),
            ("[[", _) => self.open.push(Open::Test),
            ("fi" | "done" | "}", Some(Open::Block)) | ("esac", Some(Open::CaseArm)) => {
                self.open.pop();
            }
            ("then" | "elif" | "else" | "do" | "!" | "time" | "function" | "coproc", _) => {}
            _ => self.in_command = !self.naming,
        }
        self.naming = matches!(word, "function" | "coproc" | "for" | "select");
    }

    /// `;`, `&`, `|` or a new line.
    pub fn separator(&mut self) {
        self.in_command = false;
    }

    /// `;;` or `;&`.
    pub fn end_arm(&mut self) {
        if self.open.last() == Some(&Open::CaseArm) {
            self.turn(Open::CasePattern);
        }
    }

    pub fn open(&mut self, in_word: bool) {
        if in_word {
            self.open.push(Open::InWord);
        } else if self.open.last() != Some(&Open::CasePattern) {
            self.open.push(Open::Parenthesis);
            self.separator();
        }
    }

    pub fn close(&mut self) -> Closed {
        match self.open.pop() {
            None => return Closed::Nothing,
            Some(Open::InWord) => return Closed::PartOfWord,
            Some(Open::CasePattern) => self.open.push(Open::CaseArm),
            Some(_) => {}
        }
        self.separator();
        Closed::Group
    }

    fn turn(&mut self, into: Open) {
        self.open.pop();
        self.open.push(into);
    }
}

//! What a shell remembers between commands: its variables, arguments and folder.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use zapbox_base::paths::without_dots;

use super::limits::Budget;
use super::value::Value;
use super::{Result, Script};

/// How many folders a script may be in at once, as far as we keep track.
const MOST_FOLDERS: usize = 4;
const MOST_PUSHED: usize = 16;
const LONGEST_PATH: usize = 4096;

/// Each folder that the shell may be in. `None` stands for any other.
pub type Folders = Rc<[Option<PathBuf>]>;

#[derive(Clone)]
pub struct Variable {
    pub value: Value,
    pub exported: bool,
    /// The shell that set it. Its children see it only if it is exported.
    shell: usize,
}

/// All but the variables. It is small, so it is saved whole.
#[derive(Clone)]
pub struct Position {
    pub folders: Folders,
    pub previous: Folders,
    pushed: Vec<Folders>,
    /// `$1` and on, if they are known.
    pub arguments: Option<Rc<[Value]>>,
    /// How many shells have started one another to get here.
    pub shell: usize,
}

/// A moment to go back to.
pub struct Mark {
    changes: usize,
    position: Position,
}

/// What a branch did, which may or may not have happened.
pub struct Effects {
    variables: Vec<(String, Variable)>,
    position: Position,
}

pub struct State {
    inherited: BTreeMap<String, Value>,
    variables: BTreeMap<String, Variable>,
    exported: BTreeSet<String>,
    /// What each assignment replaced. Undoing them costs less than copying every variable.
    changes: Vec<(String, Option<Variable>)>,
    pub position: Position,
}

pub fn nowhere() -> Folders {
    Rc::new([None])
}

impl State {
    pub fn new(script: &Script) -> State {
        let inherited = script.env.iter().filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), Value::new(value.to_str()?)))
        });
        State {
            inherited: inherited.collect(),
            variables: BTreeMap::new(),
            exported: BTreeSet::new(),
            changes: Vec::new(),
            position: Position {
                folders: Rc::new([Some(script.cwd.clone())]),
                previous: nowhere(),
                pushed: Vec::new(),
                arguments: None,
                shell: 0,
            },
        }
    }

    pub fn get(&self, name: &str) -> Value {
        let folder = |folders: &Folders| match &folders[..] {
            [Some(folder)] => folder.to_str().map(Value::new),
            _ => None,
        };
        let value = match (self.variables.get(name), name) {
            (Some(set), _) if set.exported || set.shell == self.position.shell => {
                Some(set.value.clone())
            }
            (Some(_), _) => None,
            (None, "PWD") => folder(&self.position.folders),
            (None, "OLDPWD") => folder(&self.position.previous),
            (None, _) => self
                .argument(name)
                .or_else(|| self.inherited.get(name).cloned()),
        };
        value.unwrap_or_else(|| Value::unknown(Vec::new()))
    }

    fn argument(&self, name: &str) -> Option<Value> {
        let place = name.parse::<usize>().ok()?.checked_sub(1)?;
        let arguments = self.position.arguments.as_ref()?;
        // One that is missing may be there after all: an unknown word can be several.
        arguments.get(place).cloned()
    }

    pub fn assigned(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name)
    }

    pub fn set(&mut self, name: &str, value: Value, export: bool) {
        // `PATH` decides what runs, and every shell inherits one, whether or not we know its value.
        let is_inherited = name == "PATH" || self.inherited.contains_key(name);
        let variable = Variable {
            value,
            exported: export || self.exported.contains(name) || is_inherited,
            shell: self.position.shell,
        };
        self.replace(name, Some(variable));
    }

    pub fn replace(&mut self, name: &str, variable: Option<Variable>) {
        let old = self.store(name, variable);
        self.changes.push((name.to_owned(), old));
    }

    fn store(&mut self, name: &str, variable: Option<Variable>) -> Option<Variable> {
        if variable.as_ref().is_some_and(|variable| variable.exported) {
            self.exported.insert(name.to_owned());
        } else {
            self.exported.remove(name);
        }
        match variable {
            Some(variable) => self.variables.insert(name.to_owned(), variable),
            None => self.variables.remove(name),
        }
    }

    /// What the script itself has put into the environment.
    pub fn exports(&self) -> Vec<(String, Value)> {
        let export = |name: &String| Some((name.clone(), self.variables.get(name)?.value.clone()));
        self.exported.iter().filter_map(export).collect()
    }

    /// Where `cd target` leads. Like the shell's, its `..` takes off a name and follows no link.
    pub fn folders_at(&self, target: &Value) -> Folders {
        let Some(target) = target.exact().map(Path::new) else {
            return nowhere();
        };
        let reach = |from: Option<&Path>| {
            let folder = without_dots(&from?.join(target));
            (folder.as_os_str().len() <= LONGEST_PATH).then_some(folder)
        };
        if target.is_absolute() {
            return Rc::new([reach(Some(Path::new("/")))]);
        }
        self.position
            .folders
            .iter()
            .map(|from| reach(from.as_deref()))
            .collect()
    }

    pub fn enter(&mut self, folders: Folders) {
        self.position.previous = mem::replace(&mut self.position.folders, folders);
    }

    pub fn push_folder(&mut self, folders: Folders) {
        if self.position.pushed.len() == MOST_PUSHED {
            self.position.pushed.remove(0);
        }
        self.position.pushed.push(self.position.folders.clone());
        self.enter(folders);
    }

    pub fn pop_folder(&mut self) {
        let folders = self.position.pushed.pop().unwrap_or_else(nowhere);
        self.enter(folders);
    }

    pub fn mark(&self) -> Mark {
        Mark {
            changes: self.changes.len(),
            position: self.position.clone(),
        }
    }

    /// Undoes all that happened since `mark`.
    pub fn rewind(&mut self, mark: Mark) -> Effects {
        let mut variables = Vec::new();
        for (name, old) in self.changes.split_off(mark.changes).into_iter().rev() {
            let undone = self.store(&name, old);
            variables.extend(undone.map(|variable| (name, variable)));
        }
        Effects {
            variables,
            position: mem::replace(&mut self.position, mark.position),
        }
    }

    /// Takes in branches of which any or none may have run, and says whether that lost knowledge.
    ///
    /// The folder before a branch that moved becomes unknown. If it stayed a candidate, then
    /// `mkdir t && cd t; cd ..` would seem able to leave the project.
    pub fn merge(&mut self, branches: Vec<Effects>, budget: &mut Budget) -> Result<bool> {
        let mut lost = false;
        let mut folders = BTreeSet::new();
        for branch in branches {
            for (name, variable) in branch.variables {
                let old = self.get(&name);
                budget.spend(old.cost())?;
                if old != variable.value || variable.exported != self.exported.contains(&name) {
                    lost |= old.known().is_some();
                    let fed_by = BTreeSet::from_iter([old.fed_by, variable.value.fed_by].concat());
                    let either = Value::unknown(Vec::from_iter(fed_by));
                    self.set(&name, either, variable.exported);
                }
            }
            let position = branch.position;
            if position.folders != self.position.folders {
                folders.extend(position.folders.iter().cloned().chain([None]));
            }
            if position.arguments.is_none() {
                lost |= self.position.arguments.take().is_some();
            }
        }
        if !folders.is_empty() {
            lost |= !self.position.folders.contains(&None);
            self.position.folders = folders.into_iter().take(MOST_FOLDERS).collect();
            self.position.previous = nowhere();
            self.position.pushed.clear();
        }
        Ok(lost)
    }
}

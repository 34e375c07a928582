//! The changes that commands make to a configuration file.

use std::collections::HashSet;

use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};
use zapbox_base::{Context, HostRule};
use zapbox_policy::{UserRule, UserTier};

use super::keys::{self, Key};
use super::{Config, File, TIERS, excerpt, layout, parse, values};
use crate::Error;

/// A rule as a command or another tool's file gives it.
pub fn new_rule(
    tier: UserTier,
    text: &str,
    reason: Option<&str>,
    observe: bool,
    context: &Context,
) -> Result<UserRule, String> {
    let mut rule = values::rule_from_text(tier, text, context)?;
    rule.reason = values::reason(reason.unwrap_or_default())?;
    rule.observe = observe;
    Ok(rule)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Added {
    New,
    /// It was there with another reason or `observe`.
    Changed,
    AlreadyThere,
}

impl File<'_> {
    /// Adds each word to the list named `key`, unless the list has it. One bad word adds none.
    pub fn append(&self, key: &str, words: &[String]) -> Result<(), Error> {
        let key = keys::find(key, self.context).map_err(Error::Setting)?;
        self.change(|document| {
            if !key.list {
                return Err(format!("{} is not a list", key.name));
            }
            let (slot, items) = list(document, key)?;
            let mut there: HashSet<&str> = items.iter().filter_map(Value::as_str).collect();
            for word in words {
                let value = self.accepted(key, word.into())?;
                if there.insert(word) {
                    layout::push(layout::list(slot)?, value);
                }
            }
            Ok(())
        })
    }

    /// Replaces a key's value. A list takes a word for each item, or one word that is a TOML list.
    pub fn set(&self, key: &str, words: &[String]) -> Result<(), Error> {
        let key = keys::find(key, self.context).map_err(Error::Setting)?;
        self.change(|document| {
            let value = match words {
                [word] if !key.list => self.scalar(key, word)?,
                _ if !key.list => return Err(format!("{} takes one value", key.name)),
                _ => {
                    let mut list = Array::new();
                    for item in items_from(words)? {
                        layout::push(&mut list, self.accepted(key, item)?);
                    }
                    list.into()
                }
            };
            layout::set(layout::slot(document, key)?, value);
            Ok(())
        })
    }

    /// Sets or removes one agent's folder. Returns whether it had one.
    pub(crate) fn set_agent_dir(&self, agent: &str, dir: Option<&str>) -> Result<bool, Error> {
        let key = keys::find("agents.dirs", self.context).map_err(Error::Setting)?;
        self.change(|document| {
            // On a copy, so that looking makes no empty section.
            let dirs = layout::slot(&mut document.clone(), key)?
                .as_inline_table()
                .cloned();
            let mut dirs = dirs.unwrap_or_default();
            let had = dirs.remove(agent).is_some();
            dirs.extend(dir.map(|dir| (agent, dir)));
            dirs.fmt();
            if had || dir.is_some() {
                layout::set(layout::slot(document, key)?, dirs.into());
            }
            Ok(had)
        })
    }

    pub fn add_rule(&self, rule: &UserRule) -> Result<Added, Error> {
        self.change(|document| {
            let (slot, rules) = rules(document, rule.tier(), self.context)?;
            let same =
                |old: &Option<UserRule>| old.as_ref().is_some_and(|old| old.id() == rule.id());
            let Some(index) = rules.iter().position(same) else {
                layout::push(layout::list(slot)?, rule_value(rule));
                return Ok(Added::New);
            };
            let mut new = rule.clone();
            let old = rules[index].as_ref();
            new.reason = new.reason.or_else(|| old?.reason.clone());
            if old == Some(&new) {
                return Ok(Added::AlreadyThere);
            }
            layout::list(slot)?.replace(index, rule_value(&new));
            Ok(Added::Changed)
        })
    }

    /// Adds rules that the caller found missing, in one edit.
    pub(super) fn add_missing(&self, new: &[UserRule]) -> Result<(), Error> {
        self.change(|document| {
            for tier in TIERS {
                if new.iter().any(|rule| rule.tier() == tier) {
                    let (slot, old) = rules(document, tier, self.context)?;
                    let mut old: HashSet<_> = old.iter().flatten().map(UserRule::text).collect();
                    for rule in new.iter().filter(|rule| rule.tier() == tier) {
                        if old.insert(rule.text()) {
                            layout::push(layout::list(slot)?, rule_value(rule));
                        }
                    }
                }
            }
            Ok(())
        })
    }

    /// Removes the rule with this text or id, from `tier` if one is named, and returns its id.
    pub fn remove_rule(&self, name: &str, tier: Option<UserTier>) -> Result<Option<String>, Error> {
        let name = name.trim();
        self.change(|document| {
            let mut found = Vec::new();
            for tier in TIERS
                .into_iter()
                .filter(|one| tier.is_none_or(|tier| tier == *one))
            {
                // On a copy, so that looking makes no empty section.
                let (_, items) = list(&mut document.clone(), rule_key(tier, self.context)?)?;
                let id = |text| format!("{}:{text}", tier.name());
                let named = |(index, item)| {
                    let text = values::rule_text(item)?;
                    (text == name || id(text) == name).then(|| (tier, index, id(text)))
                };
                found.extend(items.iter().enumerate().filter_map(named));
            }
            let Some((tier, _, id)) = found.first().cloned() else {
                return Ok(None);
            };
            if let Some((.., other)) = found.iter().find(|(other, ..)| *other != tier) {
                let (id, other) = (excerpt(&id, self.context), excerpt(other, self.context));
                return Err(format!(
                    "it is in two lists; remove \"{id}\" or \"{other}\""
                ));
            }
            let slot = layout::slot(document, rule_key(tier, self.context)?)?;
            for (_, index, _) in found.iter().rev() {
                layout::remove(layout::list(slot)?, *index);
            }
            Ok(Some(id))
        })
    }

    /// Digits are a number, unless the key takes only text, as a project called 2048 is.
    fn scalar(&self, key: &Key, word: &str) -> Result<Value, String> {
        let text = self.accepted(key, word.into());
        match word.parse::<i64>() {
            Ok(number) => (self.accepted(key, number.into())).or_else(|why| text.or(Err(why))),
            Err(_) => text,
        }
    }

    /// Checked by itself, so that the message blames the value and not a line of the file.
    fn accepted(&self, key: &Key, value: Value) -> Result<Value, String> {
        if self.project.is_some() && matches!(key.from_project, keys::FromProject::Never) {
            return Err(format!("a project cannot set {}", key.name));
        }
        (key.apply)(&mut Config::default(), &value, self)
            .map(|()| value)
            .map_err(|problem| format!("{}: {problem}", key.name))
    }
}

fn rule_key(tier: UserTier, context: &Context) -> Result<&'static Key, String> {
    keys::find(&format!("rules.{}", tier.name()), context)
}

fn list<'a>(
    document: &'a mut DocumentMut,
    key: &Key,
) -> Result<(&'a mut Item, Vec<Value>), String> {
    let slot = layout::slot(document, key)?;
    if slot.is_none() {
        return Ok((slot, Vec::new()));
    }
    let items = parse::items(key, slot).map_err(|problem| format!("{}: {problem}", key.name))?;
    Ok((slot, items.into_iter().map(|(_, value)| value).collect()))
}

/// A tier's list, with `None` for each item that is no rule.
fn rules<'a>(
    document: &'a mut DocumentMut,
    tier: UserTier,
    context: &Context,
) -> Result<(&'a mut Item, Vec<Option<UserRule>>), String> {
    let (slot, items) = list(document, rule_key(tier, context)?)?;
    let rules = items
        .iter()
        .map(|item| values::rule(tier, item, context).ok());
    Ok((slot, rules.collect()))
}

fn rule_value(rule: &UserRule) -> Value {
    if rule.reason.is_none() && !rule.observe {
        return rule.text().into();
    }
    let mut table = InlineTable::from_iter([("rule", rule.text())]);
    if let Some(reason) = &rule.reason {
        table.insert("reason", reason.into());
    }
    if rule.observe {
        table.insert("observe", true.into());
    }
    table.into()
}

fn items_from(words: &[String]) -> Result<Vec<Value>, String> {
    match words {
        // An IPv6 address starts with a bracket too.
        [word] if word.starts_with('[') && HostRule::parse(word).is_err() => {
            match word.trim_end().parse() {
                Ok(Value::Array(list)) => Ok(list.into_iter().map(undecorated).collect()),
                _ => Err(
                    "that is not a TOML list; write [\"a\", \"b\"], or a word for each item".into(),
                ),
            }
        }
        _ => Ok(words.iter().map(Value::from).collect()),
    }
}

fn undecorated(mut value: Value) -> Value {
    value.decor_mut().clear();
    value
}

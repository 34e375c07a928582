//! The changes that commands make to a configuration file.

use std::collections::HashSet;

use toml_edit::{Array, InlineTable, Item, Value};
use zapbox_base::{HostRule, Opening};
use zapbox_policy::{UserRule, UserTier};

use super::keys::{self, FromProject, Key, Shape};
use super::{Config, File, Given, TIERS, excerpt, layout, parse, values};
use crate::Error;

#[derive(Debug, PartialEq, Eq)]
pub enum Added {
    New,
    /// It was there with another reason, `observe` or `agent_only`.
    Changed,
    AlreadyThere,
}

impl File<'_> {
    /// Adds each word to the list named `key`, unless the list has it. One bad word adds none.
    pub fn append(&self, key: &str, words: &[String]) -> Result<(), Error> {
        let key = keys::find(key, self.context).map_err(Error::Setting)?;
        self.change(|document| {
            if !matches!(key.shape, Shape::List | Shape::OneOrList) {
                return Err(format!("{} is not a list", key.name));
            }
            let slot = layout::slot(document, key)?;
            let items = items(key, slot)?;
            if slot.is_str() {
                layout::set(
                    slot,
                    Array::from_iter(items.iter().filter_map(Value::as_str)).into(),
                );
            }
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

    /// Adds it to the list of its kind.
    pub fn open(&self, opening: &Opening) -> Result<(), Error> {
        let target = opening.target.to_str();
        let target = target.ok_or_else(|| self.unwritten("the name is not UTF-8"))?;
        self.append(opening.kind.key(), &[target.to_owned()])
    }

    /// Replaces a key's value. A list takes a word for each item, or one word that is a TOML list.
    pub fn set(&self, key: &str, words: &[String]) -> Result<(), Error> {
        if let Some((table, name)) = keys::entry(key) {
            return self.set_entry(table, name, words);
        }
        let key = keys::find(key, self.context).map_err(Error::Setting)?;
        self.change(|document| {
            let value = match words {
                _ if key.shape == Shape::Table => {
                    return Err(format!("name one entry, as in {}.NAME", key.name));
                }
                [word] if key.shape == Shape::OneOrList && !word.starts_with('[') => {
                    self.scalar(key, word)?
                }
                _ if matches!(key.shape, Shape::List | Shape::OneOrList) => {
                    let mut list = Array::new();
                    for item in items_from(words)? {
                        layout::push(&mut list, self.accepted(key, item)?);
                    }
                    list.into()
                }
                [word] => self.scalar(key, word)?,
                _ => return Err(format!("{} takes one value", key.name)),
            };
            layout::set(layout::slot(document, key)?, value);
            Ok(())
        })
    }

    /// The value is a word, a list as [`File::set`] takes it, or a TOML table.
    fn set_entry(&self, table: &Key, name: &str, words: &[String]) -> Result<(), Error> {
        self.change(|document| {
            let value = match (words, &items_from(words)?[..]) {
                ([word], _) if word.starts_with('{') => {
                    word.parse().map_err(|_| "that is not a TOML table")?
                }
                (_, [one]) => one.clone(),
                (_, items) => Value::from_iter(items),
            };
            self.accepted(table, Value::from_iter([(name, value.clone())]))?;
            layout::set(layout::slot_in(document, table.name, name)?, value);
            Ok(())
        })
    }

    /// Sets or removes one agent's folder. Returns whether it had one.
    pub(crate) fn set_agent_dir(&self, agent: &str, dir: Option<&str>) -> Result<bool, Error> {
        let key = keys::find("agents.dirs", self.context).map_err(Error::Setting)?;
        self.change(|document| {
            let dirs = layout::get(document, key).as_inline_table();
            let mut dirs = dirs.cloned().unwrap_or_default();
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
            let (tier, mut new) = (rule.tier(), rule.clone());
            let key = self.rules_key(tier)?;
            let slot = layout::slot(document, key)?;
            let items = items(key, slot)?;
            let old = items.iter().enumerate().find_map(|(index, item)| {
                let old = Given(item, self).rule(tier).ok()?;
                (old.text() == rule.text()).then_some((index, old))
            });
            let Some((index, old)) = old else {
                layout::push(layout::list(slot)?, rule_value(rule));
                return Ok(Added::New);
            };
            new.reason = new.reason.or(old.reason.clone());
            if old == new {
                return Ok(Added::AlreadyThere);
            }
            layout::list(slot)?.replace(index, rule_value(&new));
            Ok(Added::Changed)
        })
    }

    /// Adds the rules that the file lacks, in one edit.
    pub(super) fn add_missing(&self, new: &[UserRule]) -> Result<(), Error> {
        self.change(|document| {
            for tier in TIERS {
                let key = self.rules_key(tier)?;
                let old = items(key, layout::get(document, key))?;
                let mut old: HashSet<_> = old.iter().filter_map(values::rule_text).collect();
                let of_tier = new.iter().filter(|rule| rule.tier() == tier);
                for rule in of_tier.filter(|rule| old.insert(rule.text())) {
                    let list = layout::list(layout::slot(document, key)?)?;
                    layout::push(list, rule_value(rule));
                }
            }
            Ok(())
        })
    }

    /// Removes the rule with this text or id, from `tier` if one is named, and returns its id.
    pub fn remove_rule(&self, name: &str, tier: Option<UserTier>) -> Result<Option<String>, Error> {
        let name = name.trim();
        self.change(|document| {
            let mut removed: Option<String> = None;
            for tier in tier.as_ref().map_or(&TIERS[..], std::slice::from_ref) {
                let key = self.rules_key(*tier)?;
                let items = items(key, layout::get(document, key))?;
                let texts = items.iter().map(values::rule_text).enumerate().rev();
                let earlier = removed.clone();
                for (index, text) in texts.filter_map(|(index, text)| Some((index, text?))) {
                    let id = format!("{}:{text}", tier.name());
                    if text != name && id != name {
                        continue;
                    }
                    if let Some(other) = &earlier {
                        let [id, other] = [&id, other].map(|it| excerpt(it, self.context));
                        return Err(format!(
                            "it is in two lists; remove \"{other}\" or \"{id}\""
                        ));
                    }
                    layout::remove(layout::list(layout::slot(document, key)?)?, index);
                    removed = Some(id);
                }
            }
            Ok(removed)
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
        if self.project.is_some() && key.from_project == FromProject::Never {
            return Err(format!("a project cannot set {}", key.name));
        }
        keys::apply(key, Given(&value, self), &mut Config::default())
            .map(|()| value)
            .map_err(|problem| format!("{}: {problem}", key.name))
    }

    fn rules_key(&self, tier: UserTier) -> Result<&'static Key, String> {
        keys::find(&format!("rules.{}", tier.name()), self.context)
    }
}

/// The items of a list, which may be absent.
fn items(key: &Key, list: &Item) -> Result<Vec<Value>, String> {
    if list.is_none() {
        return Ok(Vec::new());
    }
    let items = parse::items(key, list).map_err(|problem| format!("{}: {problem}", key.name))?;
    Ok(items.into_iter().map(|(_, value)| value).collect())
}

fn rule_value(rule: &UserRule) -> Value {
    if rule.reason.is_none() && !rule.observe && !rule.agent_only {
        return rule.text().into();
    }
    let mut table = InlineTable::from_iter([("rule", rule.text())]);
    if let Some(reason) = &rule.reason {
        table.insert("reason", reason.into());
    }
    if rule.observe {
        table.insert("observe", true.into());
    }
    if rule.agent_only {
        table.insert("agent_only", true.into());
    }
    table.into()
}

fn items_from(words: &[String]) -> Result<Vec<Value>, String> {
    // An IPv6 address starts with a bracket too.
    if !matches!(words, [word] if word.starts_with('[') && HostRule::parse(word).is_err()) {
        return Ok(words.iter().map(Value::from).collect());
    }
    let Ok(Value::Array(mut list)) = words[0].trim_end().parse() else {
        return Err(
            "that is not a TOML list; write [\"a\", \"b\"], or a word for each item".into(),
        );
    };
    list.iter_mut().for_each(|item| item.decor_mut().clear());
    Ok(list.into_iter().collect())
}

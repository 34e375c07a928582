//! The entries that the owner asked for, read in pages.

use std::collections::VecDeque;

use zapbox_base::Context;
use zapbox_chat::tables::conversations;
use zapbox_store::{Action, Event, Filter, Kind, Numbered, Store};

use crate::{Error, open_store};

const PAGE: usize = 1000;

/// An entry, with what it takes to understand it alone.
pub struct Row {
    pub numbered: Numbered,
    /// What an action or an ask is about. For an answer, what was asked, unless that is pruned.
    pub about: Option<(Kind, Action)>,
}

pub struct Reader {
    pub(super) store: Store,
    pub(super) filter: Filter,
}

impl Reader {
    /// The filter's session may be any unique prefix of an id.
    pub fn open(context: &Context, mut filter: Filter) -> Result<Reader, Error> {
        let store = open_store(context)?;
        // This records the end of a session that died. A full disk must not keep us from reading.
        let _ = store.close_crashed();
        if let Some(prefix) = &filter.session {
            // A conversation has no session of its own id if its first start failed.
            let conversation = || conversations::get(&store, prefix).ok().map(|it| it.id);
            let found = store.find_session(prefix);
            filter.session = Some(found.or_else(|unknown| conversation().ok_or(unknown))?);
        }
        Ok(Reader { store, filter })
    }

    /// The number that the last `most` entries come after, and whether that leaves any out.
    pub fn before_last(&self, most: usize) -> Result<(u64, bool), Error> {
        let wanted = most.saturating_add(1);
        if wanted > PAGE {
            // So many entries are not held at once. Their numbers are small.
            let mut last = VecDeque::new();
            self.each_after(0, |row| {
                if last.len() == wanted {
                    last.pop_front();
                }
                last.push_back(row.numbered.seq);
                Ok(())
            })?;
            let has_earlier = last.len() == wanted;
            return Ok((if has_earlier { last[0] } else { 0 }, has_earlier));
        }
        let mut numbers = Vec::new();
        for filter in self.filters()? {
            let tail = self.store.ledger_tail(&filter, wanted)?;
            numbers.extend(tail.iter().map(|numbered| numbered.seq));
        }
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers.get(most).map_or((0, false), |seq| (*seq, true)))
    }

    /// Visits the entries after number `seq`, oldest first. Returns the number to go on from.
    pub fn each_after(
        &self,
        seq: u64,
        mut visit: impl FnMut(Row) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        self.scan(seq, self.filters()?, |numbered| visit(self.row(numbered)?))
    }

    /// As [`Reader::each_after`], for the entries that pass any of `filters`.
    pub(super) fn scan(
        &self,
        mut seq: u64,
        mut filters: Vec<Filter>,
        mut visit: impl FnMut(Numbered) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        // The end is fixed first. Otherwise one session's new entry could carry us past another's,
        // and a busy session could keep us here for ever.
        let newest = self.store.ledger_tail(&Filter::default(), 1)?;
        let end = newest.last().map_or(seq, |last| last.seq.max(seq));

        while !filters.is_empty() {
            let mut page = Vec::new();
            for filter in std::mem::take(&mut filters) {
                let mut more = self.store.ledger_after(seq, &filter, PAGE)?;
                more.retain(|numbered| numbered.seq <= end);
                filters.extend((!more.is_empty()).then_some(filter));
                page.append(&mut more);
                page.sort_by_key(|numbered| numbered.seq);
                page.truncate(PAGE);
            }
            for numbered in page {
                seq = numbered.seq;
                visit(numbered)?;
            }
        }
        Ok(end)
    }

    /// One for each session of a conversation, which gains another whenever it resumes.
    fn filters(&self) -> Result<Vec<Filter>, Error> {
        let sessions = match &self.filter.session {
            Some(id) => conversations::sessions(&self.store, id)?,
            None => Vec::new(),
        };
        if sessions.is_empty() {
            return Ok(vec![self.filter.clone()]);
        }
        let filter = |id| Filter {
            session: Some(id),
            ..self.filter.clone()
        };
        Ok(sessions.into_iter().map(filter).collect())
    }

    fn row(&self, numbered: Numbered) -> Result<Row, Error> {
        let about = |event: &Event| match event {
            Event::Action { kind, action, .. } | Event::Ask { kind, action, .. } => {
                Some((*kind, action.clone()))
            }
            _ => None,
        };
        let about = match &numbered.entry.event {
            Event::Answer { .. } => self.store.ask_before(&numbered)?.as_ref().and_then(about),
            event => about(event),
        };
        Ok(Row { numbered, about })
    }
}

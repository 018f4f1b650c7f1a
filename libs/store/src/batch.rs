//! What a run of transactions comes to, worked out before any row is written.

use std::collections::BTreeMap;

use crate::{Key, Revision};

/// A record's kind and key.
pub(crate) type RowId<'a> = (&'static str, &'a Key);

/// One row's change, made only if the row is still at `expected`.
pub(crate) struct RowChange {
    pub kind: &'static str,
    pub key: Key,
    /// `None` expects no row.
    pub expected: Option<Revision>,
    /// `None` removes the row.
    pub sealed: Option<Vec<u8>>,
}

impl RowChange {
    pub fn id(&self) -> RowId<'_> {
        (self.kind, &self.key)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub revision: Revision,
    pub last_removal: Revision,
}

/// A row as it is read.
pub(crate) struct Row {
    pub kind: String,
    pub key: Key,
    pub revision: Revision,
    /// `None` if it was removed.
    pub sealed: Option<Vec<u8>>,
}

/// A row that is removed has no bytes.
type Writes<'a> = BTreeMap<RowId<'a>, (Revision, Option<&'a [u8]>)>;

pub(crate) struct Batch<'a> {
    pub head: Head,
    pub writes: Writes<'a>,
    stored: BTreeMap<RowId<'a>, Revision>,
}

impl<'a> Batch<'a> {
    /// `stored` has each row that a transaction will name, unless there is no such row.
    pub fn new(head: Head, stored: BTreeMap<RowId<'a>, Revision>) -> Self {
        Self { head, writes: Writes::new(), stored }
    }

    /// Returns the first of the transaction's consecutive revisions, or `None` if it meets a
    /// conflict and changes nothing.
    pub fn add(&mut self, changes: &'a [RowChange]) -> Option<Revision> {
        let (mut head, mut own) = (self.head, Writes::new());
        for change in changes {
            let id = change.id();
            let current = match own.get(&id).or(self.writes.get(&id)) {
                Some((revision, sealed)) => sealed.map(|_| *revision),
                None => self.stored.get(&id).copied(),
            };
            if current != change.expected || current.is_none() && change.sealed.is_none() {
                return None;
            }
            head.revision.0 += 1;
            if change.sealed.is_none() {
                head.last_removal = head.revision;
            }
            own.insert(id, (head.revision, change.sealed.as_deref()));
        }
        self.writes.extend(own);
        let before = std::mem::replace(&mut self.head, head);
        Some(Revision(before.revision.0 + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transaction_sees_those_before_it_and_a_stale_one_leaves_no_trace() {
        let change = |name: &str, expected: Option<u64>, sealed: Option<u8>| RowChange {
            kind: "kind",
            key: Key::new("", name),
            expected: expected.map(Revision),
            sealed: sealed.map(|byte| vec![byte]),
        };
        let transactions = [
            vec![change("old", Some(3), Some(1))],
            vec![change("new", None, Some(2)), change("old", Some(3), Some(2))],
            vec![change("new", None, Some(3)), change("old", Some(8), None)],
            vec![change("new", None, Some(4))],
            vec![change("absent", None, None)],
        ];
        let (old, new) = (transactions[0][0].id(), transactions[1][0].id());
        let head = Head { revision: Revision(7), last_removal: Revision(0) };
        let mut batch = Batch::new(head, [(old, Revision(3))].into());
        let firsts: Vec<_> = transactions.iter().map(|changes| batch.add(changes)).collect();
        assert_eq!(firsts, [Some(Revision(8)), None, Some(Revision(9)), None, None]);
        assert_eq!(
            batch.writes,
            [(new, (Revision(9), Some(&[3][..]))), (old, (Revision(10), None))].into()
        );
        assert_eq!([batch.head.revision, batch.head.last_removal], [Revision(10); 2]);
    }
}

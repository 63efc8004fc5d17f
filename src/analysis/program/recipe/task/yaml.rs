//! A YAML document in which an alias shares the node of its anchor, so that no file can grow by being read.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};

use crate::model::limits;
use crate::model::text::{self, UNKNOWN};

/// Tables that are merged into one table with `<<`, at any depth.
const MOST_MERGED: usize = 16;
/// Entries that are searched for a fixed name. The schema of a Taskfile has fewer in any table.
const MOST_KEYS: usize = 64;

enum Content {
    Scalar(String),
    List(Vec<usize>),
    /// Names and values in turn.
    Table(Vec<usize>),
}

/// The nodes, each after those that it holds.
pub struct Document(Vec<Content>);

#[derive(Clone, Copy)]
pub struct Node<'d> {
    document: &'d Document,
    pub id: usize,
}

impl Document {
    /// The first document of a text.
    pub fn parse(source: &str) -> Option<Document> {
        let (mut nodes, mut anchors) = (Vec::new(), HashMap::new());
        // The anchor and the items so far of each list or table that is open.
        let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
        for event in Parser::new_from_str(source) {
            let (anchor, content) = match event.ok()?.0 {
                Event::SequenceStart(anchor, ..) | Event::MappingStart(anchor, ..) => {
                    open.push((anchor, Vec::new()));
                    (open.len() <= limits::NESTING).then_some(())?;
                    continue;
                }
                Event::Alias(anchor) => {
                    open.last_mut()?.1.push(*anchors.get(&anchor)?);
                    continue;
                }
                // An escape can spell a gap, which must not point at anything.
                Event::Scalar(value, _, anchor, _) if !text::is_known(&value) => {
                    (anchor, Content::Scalar(value.replace(text::is_gap, UNKNOWN)))
                }
                Event::Scalar(value, _, anchor, _) => (anchor, Content::Scalar(value.to_string())),
                Event::SequenceEnd => open.pop().map(|(anchor, items)| (anchor, Content::List(items)))?,
                Event::MappingEnd => open.pop().map(|(anchor, items)| (anchor, Content::Table(items)))?,
                _ => continue,
            };
            anchors.insert(anchor, nodes.len());
            nodes.push(content);
            match open.last_mut() {
                Some((_, items)) => items.push(nodes.len() - 1),
                None => return Some(Document(nodes)),
            }
        }
        None
    }

    pub fn root(&self) -> Node<'_> {
        self.node(self.0.len() - 1)
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { document: self, id }
    }
}

impl<'d> Node<'d> {
    pub fn text(self) -> Option<&'d str> {
        if let Content::Scalar(text) = &self.document.0[self.id] { Some(text) } else { None }
    }

    pub fn is_table(self) -> bool {
        matches!(self.document.0[self.id], Content::Table(_))
    }

    /// The items of a list. Anything else is a list of one.
    pub fn items(self) -> impl Iterator<Item = Node<'d>> {
        let (items, only) = match &self.document.0[self.id] {
            Content::List(items) => (&items[..], None),
            _ => (&[][..], Some(self)),
        };
        items.iter().map(move |id| self.document.node(*id)).chain(only)
    }

    /// The entries of a table, after those that it merges in.
    pub fn entries(self) -> Vec<(&'d str, Node<'d>)> {
        let mut tables = vec![self];
        let mut next = 0;
        while let Some(table) = tables.get(next).copied() {
            let merged = table.own_entries().filter(|(name, _)| *name == "<<").flat_map(|(_, value)| value.items());
            tables.extend(merged.take(MOST_MERGED - tables.len()));
            next += 1;
        }
        tables.into_iter().rev().flat_map(Node::own_entries).filter(|(name, _)| *name != "<<").collect()
    }

    fn own_entries(self) -> impl Iterator<Item = (&'d str, Node<'d>)> {
        let items = if let Content::Table(items) = &self.document.0[self.id] { &items[..] } else { &[] };
        let pairs = items.as_chunks().0.iter();
        pairs.filter_map(move |[name, value]| Some((self.document.node(*name).text()?, self.document.node(*value))))
    }

    /// A value of a table whose names are fixed.
    pub fn get(self, name: &str) -> Option<Node<'d>> {
        let find = |table: Node<'d>, name: &str| table.own_entries().take(MOST_KEYS).find(|(own, _)| *own == name);
        let merged = || find(self, "<<")?.1.items().take(MOST_MERGED).find_map(|table| find(table, name));
        find(self, name).or_else(merged).map(|(_, value)| value)
    }

    pub fn text_of(self, name: &str) -> Option<&'d str> {
        self.get(name)?.text()
    }

    pub fn items_of(self, name: &str) -> impl Iterator<Item = Node<'d>> + use<'d> {
        self.get(name).into_iter().flat_map(Node::items)
    }
}

use std::collections::HashMap;

use crate::{Error, Observer, Result};

pub(crate) trait Identified {
    fn id_and_place(&self) -> (&str, &str);
    fn has_same_content(&self, other: &Self) -> bool;
}

/// Items by id. A duplicate counts once, and one id for two different items is an error.
pub(super) struct Unique<T> {
    kind: &'static str,
    pub items: Vec<T>,
    indices: HashMap<String, usize>,
    pub repeats: usize,
    first_repeat: Option<String>,
}

impl<T: Identified> Unique<T> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, items: Vec::new(), indices: HashMap::new(), repeats: 0, first_repeat: None }
    }

    /// Returns the item's index.
    pub fn add(&mut self, item: T) -> Result<usize> {
        let (id, place) = item.id_and_place();
        let index = *self.indices.entry(id.to_owned()).or_insert(self.items.len());
        let Some(earlier) = self.items.get(index) else {
            self.items.push(item);
            return Ok(index);
        };
        let (kind, (_, earlier_place)) = (self.kind, earlier.id_and_place());
        if !earlier.has_same_content(&item) {
            return Err(Error::item(
                place,
                format!("the id `{id}` already names another {kind}, at {earlier_place}"),
            ));
        }
        self.first_repeat.get_or_insert_with(|| format!("{place} repeats {earlier_place}"));
        self.repeats += 1;
        Ok(index)
    }

    /// The items of the input called `name`, which must have some.
    pub fn finish(self, name: &str, observer: &dyn Observer) -> Result<Vec<T>> {
        let Self { kind, repeats, .. } = self;
        if let Some(example) = &self.first_repeat {
            observer
                .notice(&format!("a duplicate {kind} runs once ({repeats} left out): {example}"));
        }
        if self.items.is_empty() {
            Err(Error::item(name, format!("there are no {kind}s in it")))
        } else {
            Ok(self.items)
        }
    }
}

//! What is measured of a whole text.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use logitherm_math::{AGGREGATES, Feature, aggregates};

use crate::{Cell, Cells, collapse::Watch, source::Token};

pub(crate) const COLLAPSED: &str = "collapsed";
pub(crate) const COLLAPSE_KIND: &str = "collapse_kind";
pub(crate) const COLLAPSE_POSITION: &str = "collapse_position";

/// Every aggregate of every feature, then the baselines.
pub(crate) fn of_text(text: &str, tokens: &[Token]) -> Cells {
    let mut cells = Cells::default();
    for feature in Feature::ALL {
        let values = aggregates(tokens.iter().map(|token| token.features[feature]).collect());
        for (aggregate, value) in AGGREGATES.iter().zip(values) {
            cells.push(format!("{}.{aggregate}", feature.name()), value);
        }
    }
    cells.push("perplexity", cells.number("logprob_p.mean").map(|mean| libm::exp(-mean)));
    cells
        .push("gzip_ratio", (!text.is_empty()).then(|| gzip_size(text) as f64 / text.len() as f64));
    cells.push("tokens", tokens.len());
    cells.push("words", text.split_whitespace().count());
    cells
}

pub(crate) fn verdict(tokens: &[Token]) -> Cells {
    let (collapse, mut cells) = (Watch::over(tokens).verdict, Cells::default());
    cells.push(COLLAPSED, Cell::Bool(collapse.is_some()));
    cells.push(COLLAPSE_KIND, collapse.map(|collapse| collapse.kind.name()));
    cells.push(COLLAPSE_POSITION, collapse.map(|collapse| collapse.position));
    cells
}

pub(crate) fn gzip_size(text: &str) -> usize {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    let compressed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
    compressed.expect("writing to memory cannot fail").len()
}

use logitherm_engine::{Engine, Feed, SequenceId, Sink};

use crate::{Result, decode::Stepped};

/// Our engine, on threads of its own.
pub(super) struct PooledEngine {
    pub engine: Engine,
    pub pool: rayon::ThreadPool,
    /// Rows of the head past this only pad it. They are neither measured nor drawn.
    pub vocabulary: usize,
}

impl Stepped for PooledEngine {
    fn open(&mut self) -> SequenceId {
        self.engine.open()
    }

    fn fork(&mut self, parent: SequenceId) -> SequenceId {
        self.engine.fork(parent)
    }

    fn truncate(&mut self, sequence: SequenceId, length: usize) {
        self.engine.truncate(sequence, length);
    }

    fn free(&mut self, sequence: SequenceId) {
        self.engine.free(sequence);
    }

    fn step(&mut self, feeds: &[Feed], sink: Sink) -> Result<()> {
        let Self { engine, pool, vocabulary } = self;
        let unpadded =
            |feed, offset, row: &[f32]| sink(feed, offset, &row[..row.len().min(*vocabulary)]);
        Ok(pool.install(|| engine.step(feeds, &unpadded))?)
    }
}

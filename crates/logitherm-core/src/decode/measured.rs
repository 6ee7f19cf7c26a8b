use logitherm_math::{Features, Reading};

use crate::{
    model::Codec,
    source::{Passage, Token},
};

/// One position of a text. Drawn and given tokens both come through here, so they get the same bits.
pub(crate) struct Measured {
    pub id: u32,
    token: Token,
    head: Option<Features>,
}

impl Measured {
    pub fn new(reading: &mut Reading, id: u32, head: Option<usize>, codec: &Codec) -> Self {
        let token = Token {
            id: Some(id),
            bytes: codec.bytes(id),
            features: reading.features(Some(id)),
            bounds: None,
        };
        Self { id, token, head: head.map(|size| reading.head_features(size, Some(id))) }
    }

    pub fn append_to(self, passage: &mut Passage) {
        passage.tokens.push(self.token);
        passage.head_features.extend(self.head);
    }
}

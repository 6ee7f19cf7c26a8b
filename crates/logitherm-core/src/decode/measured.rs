use logitherm_math::{Features, Meter, Reading, RowError};

use crate::{
    model::Codec,
    source::{Finish, Gauge, Passage, Token},
};

/// One position of a text. Drawn and given tokens both come through here, so they get the same bits.
pub(crate) struct Measured {
    pub token: u32,
    exact: Features,
    head: Option<Features>,
}

impl Measured {
    pub fn new(
        meter: &mut Meter,
        logits: &[f32],
        gauge: Gauge,
        pick: impl FnOnce(&Reading) -> u32,
    ) -> Result<Self, RowError> {
        let mut reading = meter.read(logits, gauge.temperature)?;
        let token = pick(&reading);
        let exact = reading.features(Some(token));
        let head = gauge
            .head
            .map(|size| meter.head_features(logits, gauge.temperature, size, Some(token)));
        Ok(Self { token, exact, head: head.transpose()? })
    }
}

pub(super) fn passage(
    text: String,
    finish: Option<Finish>,
    measured: &[Measured],
    codec: &Codec,
) -> Passage {
    let token = |&Measured { token, exact, .. }: &Measured| Token {
        id: Some(token),
        bytes: codec.bytes(token),
        features: exact,
    };
    let head_features = measured.iter().filter_map(|measured| measured.head).collect();
    Passage { text, finish, tokens: measured.iter().map(token).collect(), head_features }
}

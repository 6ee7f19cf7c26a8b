//! The distances between p and q that need both probabilities of each token.

use fearless_simd::{f32x16, prelude::*};

use crate::{
    distribution::Distribution,
    lanes::{LANES, neg_ln_one_minus_half},
    row::{BLOCK, GAP_UNIT, block},
};

pub(crate) struct Distances {
    pub jensen_shannon: f64,
    pub total_variation: f64,
    pub hellinger: f64,
}

/// Each distance is a sum of terms that vanish where p equals q, so that nothing large cancels.
#[inline(always)]
pub(crate) fn distances<S: Simd>(simd: S, p: &Distribution, q: &Distribution) -> Distances {
    // Where both probabilities are above 0, the log of their ratio is far below this.
    const MAX_LOG_RATIO: f32 = 1000.0;
    let norm = |d: &Distribution| (1.0 / d.total.sqrt()) as f32;
    let slope = |d: &Distribution| (d.temperature.scale(GAP_UNIT.into()) as f32).min(f32::MAX);
    let (p_norm, q_norm, p_slope, q_slope) = (norm(p), norm(q), slope(p), slope(q));
    let offset = (q.log_total - p.log_total) as f32;
    let (mut p_spare, mut q_spare) = ([0.0; BLOCK], [0.0; BLOCK]);
    let mut totals = [0.0; 3];
    let blocks = p.roots.chunks_exact(BLOCK / LANES).zip(q.roots.chunks_exact(BLOCK / LANES));
    for (index, (p_roots, q_roots)) in blocks.enumerate() {
        let p_logits = block(p.row.logits, index, &mut p_spare);
        let q_logits = block(q.row.logits, index, &mut q_spare);
        let [mut mixing, mut absolute, mut squared] = [f32x16::splat(simd, 0.0); 3];
        for at in 0..BLOCK / LANES {
            let p_root = f32x16::load_array_ref(simd, &p_roots[at]) * p_norm;
            let q_root = f32x16::load_array_ref(simd, &q_roots[at]) * q_norm;
            squared = (p_root - q_root).mul_add_precise(p_root - q_root, squared);
            let (p_mass, q_mass) = (p_root * p_root, q_root * q_root);
            let (low, high) = (p_mass.min(q_mass), p_mass.max(q_mass));
            absolute += high - low;

            // With m = (p + q) / 2:
            // p ln(p/m) + q ln(q/m) = (p + q) ln(high/m) - low |ln(p/q)|.
            let spread = (high - low) / high.max(f32::MIN_POSITIVE);
            mixing = (high + low).mul_add_precise(neg_ln_one_minus_half(spread), mixing);
            let p_log = (p.row.gaps(simd, &p_logits[at]) * p_slope).max(-MAX_LOG_RATIO);
            let q_log = (q.row.gaps(simd, &q_logits[at]) * q_slope).max(-MAX_LOG_RATIO);
            mixing -= low * (p_log - q_log + offset).abs();
        }
        totals[0] += f64::from(mixing.reduce_sum());
        totals[1] += f64::from(absolute.reduce_sum());
        totals[2] += f64::from(squared.reduce_sum());
    }
    let [mixing, absolute, squared] = totals.map(|total| (total / 2.0).clamp(0.0, 1.0));
    Distances { jensen_shannon: mixing, total_variation: absolute, hellinger: squared.sqrt() }
}

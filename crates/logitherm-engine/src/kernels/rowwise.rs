//! Operations on one row of activations.

use std::f32::consts::LOG2_E;

use fearless_simd::{dispatch, f32x16, prelude::*};
use logitherm_math::lanes::{LANES, exp2_scaled};

use super::Kernel;

/// Normalises as many leading values of `row` as `weight` has, into `out`.
pub(crate) fn rms_norm(kernel: Kernel, row: &[f32], weight: &[f32], epsilon: f32, out: &mut [f32]) {
    let row = &row[..weight.len()];
    dispatch!(kernel.level, simd => {
        let (whole, rest) = row.as_chunks::<LANES>();
        let mut squares = f32x16::splat(simd, 0.0);
        for lanes in whole {
            let values = f32x16::load_array_ref(simd, lanes);
            squares = values.mul_add_precise(values, squares);
        }
        let sum = rest.iter().fold(squares.reduce_sum(), |sum, value| sum + value * value);
        let scale = 1.0 / (sum / row.len() as f32 + epsilon).sqrt();
        for ((out, value), weight) in out.iter_mut().zip(row).zip(weight) {
            *out = value * scale * weight;
        }
    });
}

/// silu(gate) · up, where `gate_up` holds the two padded rows one after the other.
pub(crate) fn swiglu(kernel: Kernel, gate_up: &[f32], out: &mut [f32]) {
    // Past this the sigmoid is 0 or 1 in f32, and the exponential would leave its range.
    const SATURATED: f32 = 60.0;
    let (gates, ups) = gate_up.as_chunks::<LANES>().0.split_at(gate_up.len() / LANES / 2);
    dispatch!(kernel.level, simd => {
        for ((gate, up), out) in gates.iter().zip(ups).zip(out.chunks_mut(LANES)) {
            let gate = f32x16::load_array_ref(simd, gate);
            let [decay] = exp2_scaled([gate.max(-SATURATED).min(SATURATED)], -LOG2_E);
            let product = gate / (decay + 1.0) * f32x16::load_array_ref(simd, up);
            match out.first_chunk_mut() {
                Some(whole) => product.store_array(whole),
                None => out.copy_from_slice(&product.to_array()[..out.len()]),
            }
        }
    });
}

/// Turns each dimension of a head with the one half a head further on.
/// `rotation` holds the cosines and then the sines.
#[inline(always)]
pub(super) fn rotate(head: &mut [f32], rotation: &[f32]) {
    let (cosines, sines) = rotation.split_at(head.len() / 2);
    let (front, back) = head.split_at_mut(cosines.len());
    for (((a, b), cos), sin) in front.iter_mut().zip(back).zip(cosines).zip(sines) {
        (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
    }
}

//! How weights lie in memory.
//!
//! A panel holds 32 outputs as two halves of 16, one after the other. A half is a run of pairs:
//! the weights of its 16 outputs for two neighbouring inputs. With 16-bit weights a pair is one
//! cache line, in the layout that AVX-512's bf16 dot product takes.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};
use half::{bf16, f16};
use logitherm_math::lanes::LANES;

use super::padded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Bf16,
    F16,
    F32,
}

/// Evaluates an expression with a type name bound to the [`Format`] of a [`Storage`].
macro_rules! with_format {
    ($storage:expr, $format:ident => $body:expr) => {
        match $storage {
            $crate::kernels::Storage::Bf16 => {
                type $format = $crate::kernels::Bf16;
                $body
            }
            $crate::kernels::Storage::F16 => {
                type $format = $crate::kernels::F16;
                $body
            }
            $crate::kernels::Storage::F32 => {
                type $format = $crate::kernels::F32;
                $body
            }
        }
    };
}
pub(crate) use with_format;

impl Storage {
    pub fn packed_bytes(self, outputs: usize, inputs: usize) -> usize {
        let pair = with_format!(self, F => size_of::<<F as Format>::Pair>());
        padded(outputs) / LANES * inputs.div_ceil(2) * pair
    }
}

/// The mask of a word's high half, hidden from the compiler. Knowing it, the compiler would use
/// a blend, which competes with the multiplications for their ports and costs a fifth of the speed.
#[derive(Clone, Copy)]
pub(crate) struct HighHalf(u32);

impl HighHalf {
    pub fn new() -> Self {
        Self(std::hint::black_box(0xFFFF_0000))
    }
}

pub(crate) trait Format: Copy + Send + Sync {
    type Element: Pod + Send + Sync;
    type Pair: Pod + Send + Sync;

    fn to_f32(element: Self::Element) -> f32;
    fn get(pair: &Self::Pair, lane: usize) -> [Self::Element; 2];
    fn set(pair: &mut Self::Pair, lane: usize, elements: [Self::Element; 2]);
    /// The weights of the even input (`ODD` false) or of the odd one, exactly, in f32.
    fn widen<S: Simd, const ODD: bool>(simd: S, pair: &Self::Pair, mask: HighHalf) -> f32x16<S>;
    /// Readies weights for the kernels, or says that they cannot take them.
    fn admit(_elements: &mut [Self::Element]) -> bool {
        true
    }
}

/// A format that the KV cache can be kept in.
pub(crate) trait CacheFormat: Format {
    fn from_f32(value: f32) -> Self::Element;
}

#[derive(Clone, Copy)]
pub(crate) struct Bf16;
#[derive(Clone, Copy)]
pub(crate) struct F16;
#[derive(Clone, Copy)]
pub(crate) struct F32;

/// Below 2^-56 a bf16 operand counts as 0. Products are then exact and no sum is denormal, so two
/// fused multiply-adds equal the AVX-512 dot product, which flushes denormals.
#[inline(always)]
fn flush_tiny(bits: u16) -> u16 {
    const SMALLEST: u16 = (127 - 56) << 7;
    if bits & 0x7FFF < SMALLEST { 0 } else { bits }
}

/// Rounds to the nearest bf16, ties to even.
#[inline(always)]
pub(super) fn round_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    flush_tiny((bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) >> 16) as u16)
}

/// The two 16-bit formats share a layout: the even input's weight is the low half of a word.
macro_rules! sixteen_bit_layout {
    () => {
        type Element = u16;
        type Pair = [u32; LANES];

        #[inline(always)]
        fn get(pair: &Self::Pair, lane: usize) -> [u16; 2] {
            bytemuck::cast(pair[lane])
        }

        #[inline(always)]
        fn set(pair: &mut Self::Pair, lane: usize, elements: [u16; 2]) {
            pair[lane] = bytemuck::cast(elements);
        }
    };
}

impl Format for Bf16 {
    sixteen_bit_layout!();

    fn to_f32(element: u16) -> f32 {
        bf16::from_bits(element).to_f32()
    }

    #[inline(always)]
    fn widen<S: Simd, const ODD: bool>(simd: S, pair: &Self::Pair, mask: HighHalf) -> f32x16<S> {
        let words = u32x16::load_array_ref(simd, pair);
        f32x16::from_bits(if ODD { words & mask.0 } else { words << 16 })
    }

    fn admit(elements: &mut [u16]) -> bool {
        elements.iter_mut().for_each(|bits| *bits = flush_tiny(*bits));
        true
    }
}

impl CacheFormat for Bf16 {
    #[inline(always)]
    fn from_f32(value: f32) -> u16 {
        round_to_bf16(value)
    }
}

impl Format for F16 {
    sixteen_bit_layout!();

    fn to_f32(element: u16) -> f32 {
        f16::from_bits(element).to_f32()
    }

    /// Moves the fields to their places in an f32, then multiplies by 2^112 to mend the bias.
    #[inline(always)]
    fn widen<S: Simd, const ODD: bool>(simd: S, pair: &Self::Pair, _: HighHalf) -> f32x16<S> {
        let words = u32x16::load_array_ref(simd, pair);
        let high: i32x16<S> = (if ODD { words } else { words << 16 }).cast_signed();
        f32x16::from_bits((high >> 3).cast_unsigned() & 0x8FFF_E000)
            * f32::from_bits((127 + 112) << 23)
    }

    /// `widen` would turn an infinity or a NaN into a large number, and hide the fault.
    fn admit(elements: &mut [u16]) -> bool {
        elements.iter().fold(true, |finite, bits| finite & (bits & 0x7C00 != 0x7C00))
    }
}

impl Format for F32 {
    type Element = f32;
    type Pair = [[f32; LANES]; 2];

    fn to_f32(element: f32) -> f32 {
        element
    }

    #[inline(always)]
    fn get(pair: &Self::Pair, lane: usize) -> [f32; 2] {
        [pair[0][lane], pair[1][lane]]
    }

    #[inline(always)]
    fn set(pair: &mut Self::Pair, lane: usize, elements: [f32; 2]) {
        [pair[0][lane], pair[1][lane]] = elements;
    }

    #[inline(always)]
    fn widen<S: Simd, const ODD: bool>(simd: S, pair: &Self::Pair, _: HighHalf) -> f32x16<S> {
        f32x16::load_array_ref(simd, &pair[usize::from(ODD)])
    }
}

impl CacheFormat for F32 {
    #[inline(always)]
    fn from_f32(value: f32) -> f32 {
        value
    }
}

/// Writes up to 32 rows of `inputs` weights into a zeroed panel.
pub(crate) fn pack_panel<F: Format>(rows: &[F::Element], inputs: usize, panel: &mut [F::Pair]) {
    // A strip of the panel stays in the first-level cache while 16 rows are spread over it.
    const STRIP: usize = 64;
    for (rows, half) in rows.chunks(LANES * inputs).zip(panel.chunks_mut(inputs.div_ceil(2))) {
        for (index, strip) in half.chunks_mut(STRIP).enumerate() {
            for (lane, row) in (0..LANES).zip(rows.chunks(inputs)) {
                let (whole, rest) = row[2 * STRIP * index..].as_chunks::<2>();
                for (pair, elements) in strip.iter_mut().zip(whole) {
                    F::set(pair, lane, *elements);
                }
                if let (Some(pair), [last]) = (strip.get_mut(whole.len()), rest) {
                    F::set(pair, lane, [*last, Zeroable::zeroed()]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_finite_f16_widens_exactly() {
        for bits in (0..=u16::MAX).filter(|&bits| F16::admit(&mut [bits])) {
            let pair = [u32::from(bits) << 16 | u32::from(!bits); LANES];
            let widened =
                F16::widen::<_, true>(fearless_simd::Fallback::new(), &pair, HighHalf::new())[0];
            assert_eq!(widened.to_bits(), f16::from_bits(bits).to_f32().to_bits());
        }
    }

    #[test]
    fn rounding_equals_the_half_crate_above_the_flush_point() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let tie_mask = if rng.bool() { 0xFFFF_8000 } else { u32::MAX };
            let value = f32::from_bits(rng.u32(..) & tie_mask);
            let nearest = bf16::from_f32(value);
            let expected =
                if nearest.to_f32().abs() < 2f32.powi(-56) { 0 } else { nearest.to_bits() };
            assert!(value.is_nan() || round_to_bf16(value) == expected, "{value}");
        }
    }
}

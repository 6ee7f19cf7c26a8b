//! Vector maths with the same bits on every instruction set.
//!
//! Vectors are always 16 lanes wide, whatever the hardware's width, so that partial sums are
//! the same everywhere. Only exactly rounded operations are used.

use fearless_simd::{Level, f32x16, prelude::*};

pub const LANES: usize = 16;

/// Every instruction set that this processor can run, from the portable one to the fastest.
pub fn levels() -> Vec<(&'static str, Level)> {
    let mut levels = vec![("portable", Level::fallback())];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(Level::new().as_avx2().map(|simd| ("avx2", simd.level())));
        levels.extend(Level::new().as_avx512().map(|simd| ("avx512", simd.level())));
    }
    #[cfg(target_arch = "aarch64")]
    levels.extend(Level::new().as_neon().map(|simd| ("neon", simd.level())));
    levels
}

/// 2^(x · scale), within 2e-7 relative. The product must lie within ±126.
#[inline(always)]
pub fn exp2_scaled<S: Simd>(x: f32x16<S>, scale: f32) -> f32x16<S> {
    // Adding 1.5 · 2^23 rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    const MINIMAX: [f32; 5] = [0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147, 1.0];
    let shifted = x.mul_add_precise(scale, ROUNDER);
    let fraction = x.mul_sub_precise(scale, shifted - ROUNDER);
    let mut power = f32x16::splat(x.simd, 0.001_326_473);
    for coefficient in MINIMAX {
        power = power.mul_add_precise(fraction, coefficient);
    }
    f32x16::from_bits(power.to_bits() + (shifted.to_bits() << 23))
}

/// -ln(1 - u/2) for u from 0 to 1, within 1.5e-7, and exactly 0 at 0.
#[inline(always)]
pub(crate) fn neg_ln_one_minus_half<S: Simd>(u: f32x16<S>) -> f32x16<S> {
    const MINIMAX: [f32; 7] = [
        -0.014_455_963,
        0.021_630_121,
        -0.006_322_232_5,
        0.020_301_463,
        0.040_722_623,
        0.125_091_17,
        0.499_997_02,
    ];
    let mut sum = f32x16::splat(u.simd, 0.006_182_967_7);
    for coefficient in MINIMAX {
        sum = sum.mul_add_precise(u, coefficient);
    }
    sum * u
}

#[cfg(test)]
mod tests {
    use super::*;
    use fearless_simd::Fallback;

    fn at(x: f32) -> f32x16<Fallback> {
        f32x16::splat(Fallback::new(), x)
    }

    #[test]
    fn exp2_keeps_its_stated_accuracy() {
        for step in -125_000..125_000 {
            let x = step as f32 * 1e-3;
            let ratio = f64::from(exp2_scaled(at(x), 1.0)[0]) / f64::from(x).exp2();
            assert!((ratio - 1.0).abs() < 2e-7, "at {x}: {ratio}");
        }
        assert_eq!(exp2_scaled(at(0.0), f32::MAX)[0], 1.0);
    }

    #[test]
    fn ln_keeps_its_stated_accuracy() {
        for step in 0..=10_000 {
            let u = step as f32 * 1e-4;
            let exact = -(-f64::from(u) / 2.0).ln_1p();
            let error = f64::from(neg_ln_one_minus_half(at(u))[0]) - exact;
            assert!(error.abs() < 1.5e-7, "at {u}: {error}");
        }
    }
}

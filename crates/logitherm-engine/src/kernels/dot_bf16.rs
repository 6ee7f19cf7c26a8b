//! The step for AVX-512 with bf16: `vdpbf16ps` takes a pair of inputs in one instruction.

use std::arch::x86_64::{__m512, __m512bh, _mm512_dpbf16_ps, _mm512_set1_epi32};

use fearless_simd::{Level, f32x16, prelude::*, x86::Avx512};
use logitherm_math::lanes::LANES;

use super::{
    Kernel,
    tile::{MAX_ROWS, Step, Tile, accumulate},
};

pub(super) fn kernel() -> Option<Kernel> {
    let level = Level::new().as_avx512()?.level();
    // SAFETY: the pointer is handed out only once every feature of `run` has been detected.
    let dot = |tile: Tile<_, _>| unsafe { run(tile) };
    let kernel = Kernel { name: "avx512-bf16", level, dot_bf16: Some(dot), tile_rows: MAX_ROWS };
    is_x86_feature_detected!("avx512bf16").then_some(kernel)
}

/// These are the features of [`Avx512`] and bf16. With fewer, its operations would not inline.
#[target_feature(enable = "avx512bf16,adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f")]
#[target_feature(enable = "avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq")]
#[target_feature(enable = "bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand")]
#[target_feature(enable = "rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
fn run(tile: Tile<[u32; LANES], u32>) {
    accumulate(Avx512::assume_supported(), Dot, tile);
}

#[derive(Clone, Copy)]
struct Dot;

impl Step<Avx512> for Dot {
    type Weights = [u32; LANES];
    type Input = u32;

    #[inline(always)]
    fn step<const ROWS: usize, const HALVES: usize>(
        self,
        sums: &mut [[f32x16<Avx512>; HALVES]; ROWS],
        [weights, _]: [[&[u32; LANES]; HALVES]; 2],
        inputs: &[u32; ROWS],
    ) {
        for (sums, input) in sums.iter_mut().zip(inputs) {
            for (sum, weights) in sums.iter_mut().zip(weights) {
                // SAFETY: `Dot` is used only inside `run`, which has the features. The
                // transmutes are between 64-byte types for which any bits are valid.
                let added: __m512 = unsafe {
                    let weights: __m512bh = std::mem::transmute(*weights);
                    let input: __m512bh =
                        std::mem::transmute(_mm512_set1_epi32(input.cast_signed()));
                    _mm512_dpbf16_ps((*sum).into(), weights, input)
                };
                *sum = added.simd_into(sum.simd);
            }
        }
    }
}

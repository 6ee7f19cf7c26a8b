//! The one inner loop: a few rows of inputs times one panel, with the sums held in registers.
//!
//! Every sum takes its pairs of inputs in rising order, the odd input of a pair first. That is
//! the order of AVX-512's bf16 dot product, and the other instruction sets follow it.

use std::marker::PhantomData;

use bytemuck::Pod;
use fearless_simd::{dispatch, f32x16, prelude::*};
use logitherm_math::lanes::LANES;

use super::{Format, Kernel, format::HighHalf};

/// The sums of one row, by half of the panel.
pub(super) type Sums = [[f32; LANES]; 2];
pub(super) const MAX_ROWS: usize = 12;
pub(super) type DotKernel = fn(Tile<[u32; LANES], u32>);

pub(super) struct Tile<'a, Weights, Input> {
    pub panel: &'a [Weights],
    /// For each pair of inputs, every row's. It may end before the panel does.
    pub inputs: &'a [Input],
    /// Added to. Its length is the number of rows.
    pub sums: &'a mut [Sums],
    pub ahead: Ahead,
}

/// Memory to prefetch during a tile: a share of the panel that comes next.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    start: *const u8,
    half_bytes: usize,
    stride: usize,
}

impl Ahead {
    /// The first of `parts` parts of a panel. Prefetching evenly keeps memory busy the whole time.
    pub fn new<Weights>(panel: &[Weights], parts: usize) -> Self {
        let stride = size_of::<Weights>().div_ceil(parts);
        Self { start: panel.as_ptr().cast(), half_bytes: size_of_val(panel) / 2, stride }
    }

    /// The part after a tile of this many pairs.
    pub fn after(self, pairs: usize) -> Self {
        Self { start: self.start.wrapping_add(pairs * self.stride), ..self }
    }
}

#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// The only part that differs by instruction set: adding one pair of inputs to every sum.
pub(super) trait Step<S: Simd>: Copy {
    type Weights;
    type Input: Pod;
    /// Whether there are 32 registers of 16 lanes, which hold 12 rows of a whole panel.
    /// With fewer, a tile is 6 rows of half a panel.
    const WIDE: bool = <S::f32s as SimdBase<S>>::LEN == LANES;

    /// `weights` holds the same references twice, which the compiler cannot tell. A step that
    /// needs them twice then loads them twice, where keeping them would spill registers.
    fn step<const ROWS: usize, const HALVES: usize>(
        self,
        sums: &mut [[f32x16<S>; HALVES]; ROWS],
        weights: [[&Self::Weights; HALVES]; 2],
        inputs: &[Self::Input; ROWS],
    );
}

/// Widens the weights in registers, and uses fused multiply-adds.
#[derive(Clone, Copy)]
struct Fused<F>(HighHalf, PhantomData<F>);

impl<S: Simd, F: Format> Step<S> for Fused<F> {
    type Weights = F::Pair;
    type Input = [f32; 2];

    #[inline(always)]
    fn step<const ROWS: usize, const HALVES: usize>(
        self,
        sums: &mut [[f32x16<S>; HALVES]; ROWS],
        weights: [[&F::Pair; HALVES]; 2],
        inputs: &[[f32; 2]; ROWS],
    ) {
        self.add::<S, ROWS, HALVES, true>(sums, weights[0], inputs);
        self.add::<S, ROWS, HALVES, false>(sums, weights[1], inputs);
    }
}

impl<F: Format> Fused<F> {
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize, const HALVES: usize, const ODD: bool>(
        self,
        sums: &mut [[f32x16<S>; HALVES]; ROWS],
        weights: [&F::Pair; HALVES],
        inputs: &[[f32; 2]; ROWS],
    ) {
        let mut widened = sums[0];
        for half in 0..HALVES {
            widened[half] = F::widen::<S, ODD>(widened[half].simd, weights[half], self.0);
        }
        for row in 0..ROWS {
            for half in 0..HALVES {
                sums[row][half] =
                    widened[half].mul_add_precise(inputs[row][usize::from(ODD)], sums[row][half]);
            }
        }
    }
}

pub(super) fn max_rows<S: Simd>(_: S) -> usize {
    if <Fused<super::F32> as Step<S>>::WIDE { MAX_ROWS } else { MAX_ROWS / 2 }
}

#[inline(never)]
pub(super) fn accumulate_fused<F: Format>(kernel: Kernel, tile: Tile<F::Pair, [f32; 2]>) {
    dispatch!(kernel.level, simd => accumulate(simd, Fused::<F>(HighHalf::new(), PhantomData), tile));
}

#[inline(always)]
pub(super) fn accumulate<S: Simd, T: Step<S>>(
    simd: S,
    step: T,
    mut tile: Tile<T::Weights, T::Input>,
) {
    macro_rules! by_rows {
        ($($rows:literal)*) => {
            match tile.sums.len() {
                $($rows => if const { T::WIDE || $rows <= 2 } {
                    run::<S, T, $rows, 2>(simd, step, &mut tile, 0);
                } else if const { $rows <= MAX_ROWS / 2 } {
                    for half in 0..2 {
                        run::<S, T, $rows, 1>(simd, step, &mut tile, half);
                    }
                } else {
                    unreachable!("the tile is higher than the registers allow");
                },)*
                rows => unreachable!("a tile of {rows} rows"),
            }
        };
    }
    by_rows!(1 2 3 4 5 6 7 8 9 10 11 12);
}

#[inline(always)]
fn run<S: Simd, T: Step<S>, const ROWS: usize, const HALVES: usize>(
    simd: S,
    step: T,
    tile: &mut Tile<T::Weights, T::Input>,
    first_half: usize,
) {
    let inputs = tile.inputs.as_chunks::<ROWS>().0;
    let stored = &mut tile.sums[..ROWS];
    let mut halves = [[tile.panel; HALVES], [std::hint::black_box(tile.panel); HALVES]];
    let mut sums = [[f32x16::splat(simd, 0.0); HALVES]; ROWS];
    for half in 0..HALVES {
        for halves in &mut halves {
            let start = (first_half + half) * (tile.panel.len() / 2);
            halves[half] = &halves[half][start..][..inputs.len()];
        }
        for row in 0..ROWS {
            sums[row][half] = f32x16::load_array_ref(simd, &stored[row][first_half + half]);
        }
    }
    let Ahead { start, half_bytes, stride } = tile.ahead;
    let mut ahead = start.wrapping_add(first_half * half_bytes);
    #[allow(clippy::needless_range_loop, reason = "with one index, the bounds checks fold away")]
    for pair in 0..inputs.len() {
        let mut weights = [[&halves[0][0][pair]; HALVES]; 2];
        for half in 0..HALVES {
            weights[0][half] = &halves[0][half][pair];
            weights[1][half] = &halves[1][half][pair];
            prefetch(ahead.wrapping_add(half * half_bytes));
        }
        ahead = ahead.wrapping_add(stride);
        step.step(&mut sums, weights, &inputs[pair]);
    }
    for row in 0..ROWS {
        for half in 0..HALVES {
            sums[row][half].store_array(&mut stored[row][first_half + half]);
        }
    }
}

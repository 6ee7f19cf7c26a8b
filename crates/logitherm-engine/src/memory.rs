use memmap2::MmapMut;

use crate::Error;

/// Zeroed, page-aligned memory that counts as used only once it is touched.
pub(crate) fn allocate(bytes: usize) -> Result<MmapMut, Error> {
    const HUGE_PAGE: usize = 2 << 20;
    let memory = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE))
        .map_err(|source| Error::Memory { bytes, source })?;
    // Huge pages spare the TLB. A system that refuses them is only slower.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Working memory that is kept from step to step.
#[derive(Default)]
pub(crate) struct Workspace(Option<MmapMut>);

impl Workspace {
    /// Slices of the given lengths that start on cache lines, holding whatever was there before.
    pub fn split<const N: usize>(&mut self, lengths: [usize; N]) -> Result<[&mut [f32]; N], Error> {
        let whole_lines = |length: usize| length.next_multiple_of(64 / size_of::<f32>());
        let bytes = lengths.map(whole_lines).iter().sum::<usize>() * size_of::<f32>();
        let memory = match self.0.take().filter(|memory| memory.len() >= bytes) {
            Some(memory) => memory,
            None => allocate(bytes)?,
        };
        let mut rest: &mut [f32] = bytemuck::cast_slice_mut(self.0.insert(memory));
        Ok(lengths.map(|length| {
            &mut rest.split_off_mut(..whole_lines(length)).expect("the lengths were summed")
                [..length]
        }))
    }
}

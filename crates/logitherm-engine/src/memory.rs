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

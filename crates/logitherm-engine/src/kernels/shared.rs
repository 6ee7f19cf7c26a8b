use std::{marker::PhantomData, ops::Range};

/// A slice whose parts are written by several threads, in a pattern (columns of rows, scattered
/// pages) that `chunks_mut` cannot express.
pub(super) struct Shared<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: every access goes through the unsafe methods, whose callers rule out races.
unsafe impl<T: Send + Sync> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), length: slice.len(), borrow: PhantomData }
    }

    fn part(&self, range: Range<usize>) -> *mut [T] {
        assert!(range.start <= range.end && range.end <= self.length);
        std::ptr::slice_from_raw_parts_mut(self.start.wrapping_add(range.start), range.len())
    }

    /// Starts to fetch `range`, so that a later write does not wait for it.
    #[inline(always)]
    pub fn prefetch(&self, range: Range<usize>) {
        const LINE: usize = 64;
        for index in range.step_by(LINE / size_of::<T>()) {
            super::tile::prefetch(self.start.wrapping_add(index).cast());
        }
    }

    /// # Safety
    /// Nothing may write to `range` while the result lives.
    pub unsafe fn read(&self, range: Range<usize>) -> &[T] {
        // SAFETY: the range is in bounds, and the caller rules out writers.
        unsafe { &*self.part(range) }
    }

    /// # Safety
    /// Nothing else may use `range` while the result lives.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn write(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: the range is in bounds, and the caller rules out other users.
        unsafe { &mut *self.part(range) }
    }
}

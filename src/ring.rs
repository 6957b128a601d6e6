//! A fixed buffer in which new bytes overwrite the oldest.

use std::ops::Range;

#[derive(bytemuck::Zeroable)]
pub struct Ring<const SIZE: usize> {
    /// Bytes ever put in.
    end: u64,
    bytes: [u8; SIZE],
}

/// Where some bytes were put.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub struct Span {
    start: u64,
    length: usize,
}

impl<const SIZE: usize> Ring<SIZE> {
    /// Takes at most `SIZE` bytes.
    pub fn put(&mut self, bytes: &[u8]) -> Span {
        let span = Span {
            start: self.end,
            length: bytes.len(),
        };
        let [first, second] = Self::ranges(span);
        let (before_end, wrapped) = bytes.split_at(first.len());
        self.bytes[first].copy_from_slice(before_end);
        self.bytes[second].copy_from_slice(wrapped);
        self.end += bytes.len() as u64;
        span
    }

    /// How many more bytes can be put in before these are overwritten; `None` if they have been.
    pub fn room_before(&self, span: Span) -> Option<usize> {
        SIZE.checked_sub(usize::try_from(self.end - span.start).ok()?)
    }

    pub fn get(&self, span: Span) -> Vec<u8> {
        Self::ranges(span).map(|range| &self.bytes[range]).concat()
    }

    /// Up to the buffer's end, and then from its start.
    fn ranges(span: Span) -> [Range<usize>; 2] {
        let start = (span.start % SIZE as u64) as usize;
        let before_end = span.length.min(SIZE - start);
        [start..start + before_end, 0..span.length - before_end]
    }
}

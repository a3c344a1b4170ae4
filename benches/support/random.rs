//! Seeded inputs.

use std::ops::Range;

/// A linear congruential generator, with Knuth's constants.
pub struct Random(pub u64);

impl Random {
    pub fn vector(&mut self, len: usize, range: Range<f64>) -> Vec<f64> {
        let draw = |_| {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            range.start + (range.end - range.start) * (self.0 >> 11) as f64 / (1u64 << 53) as f64
        };
        (0..len).map(draw).collect()
    }
}

//! The cost of a k-means clustering.

use differentiate::differentiate;

/// The sum of each point's squared distance to its nearest centroid. Both come as rows of length `d`.
#[differentiate(hvp, wrt(centroids))]
pub fn cost(points: &[f64], centroids: &[f64], d: usize) -> f64 {
    let mut total = 0.0;
    for i in 0..points.len() / d {
        let mut nearest = f64::INFINITY;
        for j in 0..centroids.len() / d {
            let mut squared = 0.0;
            for k in 0..d {
                let gap = points[i * d + k] - centroids[j * d + k];
                squared += gap * gap;
            }
            nearest = nearest.min(squared);
        }
        total += nearest;
    }
    total
}

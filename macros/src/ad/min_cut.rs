//! A minimum cut, by Dinic's algorithm.

use std::collections::VecDeque;

pub const INFINITE: u64 = u64::MAX / 4;

pub const SOURCE: usize = 0;
pub const SINK: usize = 1;

pub struct Network {
    /// The target and spare capacity of each edge. An edge and its reverse are neighbours.
    edges: Vec<(usize, u64)>,
    outgoing: Vec<Vec<usize>>,
}

impl Network {
    pub fn new() -> Self {
        Self { edges: Vec::new(), outgoing: vec![Vec::new(); 2] }
    }

    pub fn node(&mut self) -> usize {
        self.outgoing.push(Vec::new());
        self.outgoing.len() - 1
    }

    pub fn edge(&mut self, from: usize, to: usize, capacity: u64) {
        for (from, to, capacity) in [(from, to, capacity), (to, from, 0)] {
            self.outgoing[from].push(self.edges.len());
            self.edges.push((to, capacity));
        }
    }

    /// Whether each node is on the source's side of the minimum cut nearest to the source.
    pub fn cut(mut self) -> Vec<bool> {
        loop {
            let levels = self.levels();
            if levels[SINK].is_none() {
                return levels.iter().map(Option::is_some).collect();
            }
            self.saturate(&levels);
        }
    }

    fn levels(&self) -> Vec<Option<usize>> {
        let mut levels = vec![None; self.outgoing.len()];
        levels[SOURCE] = Some(0);
        let mut queue = VecDeque::from([SOURCE]);
        while let Some(node) = queue.pop_front() {
            for &(next, spare) in self.outgoing[node].iter().map(|&edge| &self.edges[edge]) {
                if spare > 0 && levels[next].is_none() {
                    levels[next] = levels[node].map(|level| level + 1);
                    queue.push_back(next);
                }
            }
        }
        levels
    }

    /// Pushes flow along shortest paths until there are none. The search keeps its own stack, as paths can be long.
    fn saturate(&mut self, levels: &[Option<usize>]) {
        let (mut tried, mut path) = (vec![0; self.outgoing.len()], Vec::<usize>::new());
        loop {
            let node = path.last().map_or(SOURCE, |&edge| self.edges[edge].0);
            if node == SINK {
                let flow = path.iter().map(|&edge| self.edges[edge].1).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.edges[edge].1 -= flow;
                    self.edges[edge ^ 1].1 += flow;
                }
            } else if let Some(&edge) = self.outgoing[node].get(tried[node]) {
                let (next, spare) = self.edges[edge];
                let leads_on = spare > 0
                    && levels[next] == levels[node].map(|level| level + 1)
                    && (next == SINK || tried[next] < self.outgoing[next].len());
                if leads_on { path.push(edge) } else { tried[node] += 1 }
            } else if path.pop().is_none() {
                return;
            }
        }
    }
}

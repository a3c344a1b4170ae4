//! The ways in which numbers pass between processes.

use super::Place;

/// A linear map from what the processes send to what they receive. The runtime has one of each name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// To one process. It has no target here.
    Give,
    /// From one process. It has no source here.
    Gain,
    Broadcast,
    Reduce,
    AllReduce,
    ReduceScatter,
    Gather,
    AllGather,
    Scatter,
    AllToAll,
}

impl Route {
    pub fn transposed(self) -> Self {
        let pairs = [
            (Self::Give, Self::Gain),
            (Self::Broadcast, Self::Reduce),
            (Self::Gather, Self::Scatter),
            (Self::AllGather, Self::ReduceScatter),
        ];
        let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        both_ways.find(|&(route, _)| route == self).map_or(self, |(_, transposed)| transposed)
    }

    /// Its source and its target, which come first among the `places` of a message.
    pub fn ends(self, places: &[Place]) -> &[Place] {
        &places[..if matches!(self, Self::Give | Self::Gain) { 1 } else { 2 }]
    }

    /// Whether place number `k` is its target.
    pub fn writes(self, k: usize) -> bool {
        k == 1 || self == Self::Gain
    }
}

impl quote::ToTokens for Route {
    fn to_tokens(&self, tokens: &mut proc_macro2::TokenStream) {
        let name = quote::format_ident!("{}", format!("{self:?}"));
        tokens.extend(quote::quote!(__rt::mpi::Route::#name));
    }
}

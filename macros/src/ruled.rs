//! The sweeps of functions that have a `rule(..)`.

use crate::ad::checkpoint::replay::Replay;
use crate::ad::sweeps::kept_params;
use crate::front::rule::{self, Request};
use crate::front::{self, Hints};
use crate::ir::{Builder, Function, Region, Snippet, Sweep, Ty, Zone};
use crate::opt;
use crate::program::{Findings, Program, Variant, derive_one, padded};
use quote::ToTokens;
use std::cell::RefCell;

impl Program<'_> {
    /// Lowers `sweeps` in order. A reverse sweep that `follows` the rule's functions needs its forward sweep first.
    /// That one is followed by its replay, unless it can simply run again.
    pub fn rule_sweeps(
        &mut self,
        (id, pattern): &Variant,
        sweeps: &[Sweep],
        follows: bool,
    ) -> Result<Vec<(Sweep, Function)>, Findings> {
        let (source, state) = (self.unit.source(*id), RefCell::new(Ty::unit()));
        let empty = source.signature.empty_function();
        let pattern = padded(pattern, &empty);
        let (linear, kept) = (self.linearise(&empty, &pattern), kept_params(&empty, &pattern));
        let mut ends = empty.body.params.iter().chain(&empty.body.yields);
        let logs_state = kept != empty.zone_params || !ends.all(|&value| empty.ty(value).is_scalar());
        let mut made = Vec::new();
        for &sweep in sweeps {
            let mut stand_in =
                if sweep == Sweep::Primal { empty.clone() } else { derive_one(&linear, sweep) };
            stand_in.body = Region { insts: Vec::new(), ..stand_in.body };
            let request =
                Request { sweep, stand_in, active: &pattern.values, follows, logs_state, state: &state };
            let mut f = front::lower(self.unit, *id, Some(&request), &mut Hints::default())?;
            if !state.borrow().is_plain() {
                let message = "a higher derivative follows the functions of a rule; put `#[differentiate]` on all three, \
                               and save only numbers, or data with `#[derive(Differentiable)]`";
                let functions = || rule::functions(&source);
                return Err(Findings {
                    wanted: functions().map(|path| Snippet::new(path.to_token_stream())).collect(),
                    ..syn::Error::new_spanned(functions().nth(1), message).into()
                });
            }
            opt::normalise(&mut f);
            made.extend(if sweep == Sweep::Forward && logs_state {
                logged(&f, &kept)
            } else {
                vec![(sweep, f)]
            });
        }
        Ok(made)
    }

    /// A sweep that can be differentiated again.
    pub fn followed_rule(&mut self, variant: &Variant, sweep: Sweep) -> Result<Function, Findings> {
        let sweeps = match sweep {
            Sweep::Reverse => &[Sweep::Forward, sweep][..],
            Sweep::Replay => &[Sweep::Forward],
            _ => &[sweep],
        };
        let mut made = self.rule_sweeps(variant, sweeps, true)?;
        Ok(made.swap_remove(made.iter().position(|(made, _)| *made == sweep).unwrap_or(0)).1)
    }
}

/// A forward sweep that logs what it gives, and a replay that has only the parameters in `kept`.
fn logged(forward: &Function, kept: &[Zone]) -> Vec<(Sweep, Function)> {
    let (replay, mut b) = (Replay::with_params(forward, kept), Builder::new(forward.tables()));
    let (replaying, logging) =
        (replay.replaying(&mut b, &forward.body), replay.logging(&mut b, forward.body.clone()));
    let sweep = |zone_params: &[Zone], body| {
        let mut f = b.tables();
        (f.zone_params, f.body) = (zone_params.to_vec(), body);
        f
    };
    vec![(Sweep::Forward, sweep(&forward.zone_params, logging)), (Sweep::Replay, sweep(kept, replaying))]
}
